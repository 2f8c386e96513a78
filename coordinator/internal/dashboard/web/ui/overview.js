import { call, get, url } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { fleetTable } from "./fleets.js";
import { age, bytes, count, hourly, monthly, number } from "./format.js";
import { action, attempt, card, empty, gauge, heading, notice, segments, stat, table } from "./parts.js";

const periods = { "1h": 1, "24h": 24, "7d": 168, "31d": 744 };

function costCard(overview, currency, { query, link }, period) {
  const by = query.by === "cloud" ? "byProvider" : "byFleet";
  const names = [...new Set(overview.costs.flatMap((point) => Object.keys(point[by])))].sort();
  const to = +new Date(overview.costs.at(-1).at);
  const now = overview.costs.at(-1)[by];
  const controls = h("div.actions",
    segments("Group by", query.by ?? "", { "": "Fleet", cloud: "Cloud" }, (by) => link({ by })),
    segments("Period", period, Object.fromEntries(Object.keys(periods).map((p) => [p, p])), (period) => link({ period })));
  if (!names.length) return card(["Cost per hour", controls], empty("Nothing has been spent", "Machines are bought when pods are pending and a Fleet allows it."));
  return card(["Cost per hour", controls], chart({
    label: "Cost per hour", points: overview.costs, held: true, period: periods[period] * 36e5, to, format: (value) => hourly(value, currency),
    series: Object.fromEntries(names.map((name) => [`${name} (${monthly(now[name] ?? 0, currency)} a month)`, (point) => point[by][name]])),
  }));
}

function capacityCard({ allocatable, requested }) {
  const bar = (label, key, format) => allocatable[key] > 0 &&
    h("div.bar", h("span", label), h("span.muted", `${format(requested[key])} of ${format(allocatable[key])}`), gauge(label, requested[key], allocatable[key]));
  if (!allocatable.cpuMillicores) return card("Requests against capacity", empty("No worker is Ready", "There is no capacity, and nothing to pay for."));
  return card("Requests against capacity", h("div.stack",
    bar("CPU", "cpuMillicores", (value) => count(value / 1000, "core")), bar("Memory", "memoryBytes", bytes), bar("GPUs", "gpus", number)));
}

function waitingCard(status) {
  if (status.waiting.length) {
    return card("Pods that get no machine", table({ Workload: (w) => w.workload, Pods: (w) => String(w.count), Reason: (w) => h("span.prose", w.reason) }, status.waiting));
  }
  return card("Pending pods", status.pendingPods
    ? empty(`${count(status.pendingPods, "pod")} pending`, "Machines for them are on their way.")
    : empty("Every pod has a place", "A pod that gets no machine shows up here, with the reason."));
}

const decisionsCard = (decisions) => card("Recent decisions", decisions.length
  ? h("ol.feed", decisions.slice(0, 8).map((d) => h("li",
    h("span", d.bought ? "Bought " : "Removing ", h("a", { href: url`#/machines/${d.machine}` }, d.machine), ` ${d.instanceType}`),
    h("time.muted", `${age(d.at)} ago`), h("span.muted", d.reason))))
  : empty("No decisions yet", "Each purchase and removal is listed here with its reason."));

export async function overviewPage(place) {
  const period = place.query.period in periods ? place.query.period : "24h";
  const [status, overview] = await Promise.all([get("/v1/status"), get("/v1/overview", { period })]);
  const bought = status.fleets.reduce((sum, f) => sum + f.status.machines, 0);
  const limit = status.fleets.some((f) => f.status.limit < 0) ? 0 : status.fleets.reduce((sum, f) => sum + f.status.limit, 0);
  const paused = status.fleets.length > 0 && status.fleets.every((f) => f.status.paused);
  const phases = Object.entries(status.machines).map(([phase, n]) => `${number(n)} ${phase}`).join(" · ");
  return [
    heading("Overview", `Kubernetes ${status.kubernetesVersion} · Drover ${status.version}`,
      status.fleets.length > 0 && action(paused ? "Resume autoscaling" : "Pause autoscaling", attempt(() => call("POST", paused ? "/v1/resume" : "/v1/pause")))),
    h("div.stack", paused && notice("Autoscaling is paused: nothing is bought for pending pods."), status.warnings.map((warning) => notice(warning))),
    h("div.stats",
      stat("Per hour", hourly(status.hourlyCost, status.currency), "machines, disks and addresses"),
      stat("Per month", monthly(status.hourlyCost, status.currency), "at the present rate"),
      stat("Fleet machines", limit ? `${number(bought)} of ${number(limit)}` : number(bought), phases ? `all machines: ${phases}` : "none yet"),
      stat("Pending pods", number(status.pendingPods), `${number(status.waiting.reduce((sum, w) => sum + w.count, 0))} without a machine coming`)),
    h("div.split", costCard(overview, status.currency, place, period), capacityCard(overview)),
    card("Fleets", fleetTable(status.fleets)),
    h("div.halves", waitingCard(status), decisionsCard(overview.decisions)),
  ];
}
