import { get, url } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { age, bytes, dateTime, hourly, monthly, number, percent, span } from "./format.js";
import { machineActions } from "./machineactions.js";
import { phaseOf } from "./machines.js";
import { badge, card, empty, facts, heading, notice, segments, select, table } from "./parts.js";

const periods = { "15m": 0.25, "1h": 1, "6h": 6, "24h": 24, "7d": 168 };

// Figures change every 15 s, and the rest more slowly, so not every change in the cluster asks the agent again.
let remembered = {};
function recently(path, query) {
  const key = JSON.stringify([path, query]);
  remembered = Object.fromEntries(Object.entries(remembered).filter(([, entry]) => entry.until > Date.now()));
  return (remembered[key] ??= { reply: get(path, query), until: Date.now() + 4000 }).reply;
}

function charts(history, m, { query, link }, period) {
  const pod = query.pod ?? "";
  const controls = h("div.actions",
    select("Whose figures", pod, { "": "Whole machine", ...Object.fromEntries((history.pods ?? []).map((name) => [name, name])) }, (pod) => (location.hash = link({ pod }))),
    segments("Period", period, Object.fromEntries(Object.keys(periods).map((p) => [p, p])), (period) => link({ period })));
  if (!history.points?.length) {
    return card(["Usage", controls], empty("No figures", history.unavailable ? `This machine has none: ${history.unavailable}.` : "The first ones come half a minute after a start."));
  }
  const to = Date.now();
  const step = { s: 1e3, m: 6e4, h: 36e5 }[history.step.at(-1)] * parseInt(history.step, 10);
  const one = (label, format, keys, base) => h("div", h("h3", label), chart({
    label, format, base, points: history.points, period: periods[period] * 36e5, to, gap: 2.5 * step,
    series: Object.fromEntries(Object.entries(keys).map(([name, key]) => [name, (point) => point[key]])),
  }));
  const gpus = m.gpus > 0 || history.points.some((point) => point.gpuMemoryBytes);
  return card(["Usage", controls], h("div.charts",
    one("CPU", (value) => `${number(value)}m`, { Used: "cpuMillicores" }),
    one("Memory", bytes, { "Working set": "memoryBytes" }, 2),
    one("Network", (value) => `${bytes(value)}/s`, { In: "networkInBytesPerSecond", Out: "networkOutBytesPerSecond" }, 2),
    one("Reserved", percent, { CPU: "cpuReservedPercent", Memory: "memoryReservedPercent" }),
    !pod && [
      one("Disk", percent, { Used: "diskUsedPercent" }), one("Pods and containers", number, { Pods: "pods", Containers: "containers" }),
      gpus && [one("GPUs", percent, { Busy: "gpuBusyPercent" }), one("GPU memory", bytes, { Used: "gpuMemoryBytes" }, 2)],
    ]));
}

function serverFacts(m, node) {
  const template = m.template ?? {};
  const own = !m.fleet;
  return facts({
    Fleet: own ? "Self-managed" : h("a", { href: url`#/fleets/${m.fleet}` }, m.fleet),
    "Instance ID": !own && (m.server?.id ?? ""),
    Type: `${m.instanceType} ${m.cpu} vCPU, ${bytes(m.memoryMiB * 2 ** 20)}, ${m.arch}${m.gpus ? `, ${m.gpus} × ${m.gpuModel}` : ""}`,
    Capacity: !own && m.capacityType,
    Zone: [m.provider, m.zone].join(" "),
    Cost: !own && `${hourly(m.hourlyCost, m.currency)} an hour, ${monthly(m.hourlyCost, m.currency)} a month`,
    "Public address": m.server?.publicIP, "Private address": m.server?.privateIP, "Overlay address": m.overlayIP, "Pod CIDR": m.podCIDR,
    Image: !own && (template.image ?? "Ubuntu 24.04"),
    System: m.enrolment?.hardware.os,
    Disk: !own && [m.diskGiB && `${m.diskGiB} GiB`, template.diskType].filter(Boolean).join(" "),
    "SSH keys": !own && (template.sshKeys?.join(", ") ?? "none"),
    Multithreading: !own && (template.multithreading === false ? "off" : "on"),
    Kubernetes: node?.kubeletVersion,
    Agent: m.enrolment && `${m.enrolment.agentVersion}, ${m.live?.agentConnected ? "connected" : "not connected"}`,
    Age: age(m.stages[0].at),
  });
}

const stages = (m) => h("ol.timeline", m.stages.map((stage) => h("li",
  h("strong", stage.phase), h("span.muted", `${dateTime(stage.at)} · after ${span((new Date(stage.at) - new Date(m.stages[0].at)) / 1000)}`))));

function nodeCards(node, link) {
  const list = (title, pairs) => card(title, Object.keys(pairs ?? {}).length ? facts(pairs) : h("p.muted", "None."));
  const prose = (text) => h("span.prose", text);
  return [
    card("Pods", node.pods.length ? table({
      Name: (p) => h("a", { href: link({ pod: p.name }) }, p.name), Phase: (p) => badge(p.phase),
      "~CPU request": (p) => `${p.requests.cpuMillicores}m`, "~Memory request": (p) => bytes(p.requests.memoryBytes),
    }, node.pods) : empty("No pods", "An idle machine goes once its Fleet's scale-down time has passed.")),
    h("div.halves",
      card("Conditions", table({ Type: (c) => c.type, Status: (c) => c.status, "~Since": (c) => age(c.since), "~Message": (c) => prose(c.message) }, node.conditions ?? [])),
      card("Events", node.events?.length
        ? table({ Age: (e) => age(e.at), Reason: (e) => (e.warning ? h("span.badge.warn", e.reason) : e.reason), "~Message": (e) => prose(e.message) }, node.events.slice(0, 20))
        : h("p.muted", "None in the last hour."))),
    h("div.halves", list("Labels", node.labels), h("div.stack", list("Allocatable", node.allocatable),
      list("Taints", Object.fromEntries((node.taints ?? []).map((t) => [`${t.key}:${t.effect}`, t.value ?? ""]))), list("Annotations", node.annotations))),
  ];
}

const pathsCard = (paths) => card("Overlay paths", paths.length
  ? table({ To: (p) => h("a", { href: url`#/machines/${p.to}` }, p.to), State: (p) => badge(p.state), "~Through": (p) => p.via ?? p.endpoint }, paths.slice(0, 50))
  : h("p.muted", "It has not talked to another machine lately."));

export async function machinePage(place) {
  const { name, query, link } = place;
  const period = query.period in periods ? query.period : "1h";
  const path = url`/v1/machines/${name}`;
  const [m, node, history, paths] = await Promise.all([
    get(path), get(`${path}/node`).catch(() => null), recently(`${path}/metrics`, { period, pod: query.pod }),
    recently(url`/v1/network/${name}`).then((network) => network.paths ?? [], () => []),
  ]);
  return [
    heading([m.name, " ", phaseOf(m)], m.reason && `Bought ${m.reason}`, machineActions(m)),
    h("div.stack", m.live?.error && notice(m.live.error, "bad"), m.live?.activity && notice(m.live.activity, "busy"),
      m.removal && notice(`Removal: ${m.removal.reason}`, m.removal.failed ? "bad" : "warn")),
    h("div.split", card("Server", serverFacts(m, node)), card("Stages", stages(m))),
    charts(history, m, place, period),
    node && nodeCards(node, link),
    pathsCard(paths),
  ];
}
