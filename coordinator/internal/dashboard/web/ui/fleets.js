import { call, get, session, url } from "./api.js";
import { h } from "./dom.js";
import { count, dateTime, hourly, monthly, number } from "./format.js";
import { machineTable } from "./machines.js";
import { action, attempt, badge, card, dialog, empty, facts, gauge, heading, notice, stat, table } from "./parts.js";

const newFleet = () => session.canAct && h("a.button.primary", { href: "#/new-fleet" }, "New Fleet");
const stateOf = ({ status }) => [badge(status.state), status.paused && badge("Paused")];
const againstLimit = ({ status }) => (status.limit < 0 ? number(status.machines) : `${number(status.machines)} of ${number(status.limit)}`);

export function fleetTable(fleets) {
  if (!fleets.length) return empty("No Fleets yet", "A Fleet says what may be bought: an account, its regions and a limit.", newFleet());
  return table({
    Name: (f) => h("a", { href: url`#/fleets/${f.metadata.name}` }, f.metadata.name),
    State: (f) => h("div.phase", stateOf(f)),
    "~Cloud": (f) => `${f.status.provider} ${f.spec.regions.join(", ")}`,
    Machines: (f) => h("div.phase", againstLimit(f), f.status.limit > 0 && h("span.wide", gauge("Machines against the limit", f.status.machines, f.status.limit))),
    "~Per hour": (f) => hourly(f.status.hourlyCost, f.status.currency),
    "~Per month": (f) => monthly(f.status.hourlyCost, f.status.currency),
  }, fleets);
}

export async function fleetsPage() {
  return [heading("Fleets", "What may be bought, and how it is set up", newFleet()), card("", fleetTable(await get("/v1/fleets")))];
}

function schedules({ spec, status }) {
  if (!spec.schedules?.length) return empty("No schedule rules", "A rule sets the machine count once, daily, weekly or monthly.");
  const stateOfRule = (rule) => status.schedules?.find((s) => s.name === rule.name) ?? {};
  const result = (r) => h("div", badge(r.applied ? "Applied" : "Skipped"), ` ${dateTime(r.at)} `, h("span.muted", r.message));
  return table({
    Rule: (rule) => rule.name, Count: (rule) => String(rule.count), "~Repeats": (rule) => `${rule.repeat} from ${rule.start.replace("T", " ")} ${rule.timeZone}`,
    "Next run": (rule) => stateOfRule(rule).nextRun && dateTime(stateOfRule(rule).nextRun),
    Results: (rule) => {
      const results = stateOfRule(rule).results ?? [];
      return results.length ? h("details", h("summary", count(results.length, "run")), results.map(result)) : "none yet";
    },
  }, spec.schedules);
}

function updateCard(update) {
  if (!update) return null;
  return card(["Update", badge(update.state)], h("div.bar", h("span", update.message ?? ""), h("span.muted", `${update.updated} of ${count(update.total, "machine")}`),
    gauge("Machines updated", update.updated, update.total)));
}

function policy({ spec, status }) {
  const onOff = (value) => (value === false ? "off" : "on");
  return [
    card("Scaling", facts({
      Size: spec.size?.count != null ? `fixed at ${status.min}` : `from ${status.min} to ${status.limit < 0 ? "any number" : status.limit}`,
      Types: spec.instanceTypes?.join(", ") ?? `any of ${count(status.offers, "offer")}`,
      "Scale down": `under ${spec.scaleDown.threshold}% for ${spec.scaleDown.after}`,
      "New machines stay": spec.scaleDown.minAge, "Use the paid hour": onOff(spec.scaleDown.usePaidTime),
    })),
    card("Spot", spec.spot ? facts({
      Compensation: onOff(spec.spot.compensation), "Fallback to on-demand": onOff(spec.spot.fallback),
      "On-demand base": String(spec.spot.onDemandBase ?? 0), "On-demand share": `${spec.spot.onDemandPercent ?? 0}%`,
    }) : h("p.muted", "Not allowed: every machine is on-demand.")),
  ];
}

function remove(f) {
  const { name } = f.metadata;
  dialog({
    title: `Delete Fleet ${name}?`, verb: "Delete", danger: true,
    body: [h("p", `Its ${count(f.status.machines, "machine")} and ${count(f.status.suspended, "suspended one")} are deleted, and what is on their disks is lost.`),
      h("label.check", h("input", { type: "checkbox", name: "consent" }), "Even if they hold local PersistentVolumes")],
    submit: ({ consent }) => call("DELETE", url`/v1/fleets/${name}` + (consent ? "?deleteLocalData=true" : "")).then(() => void (location.hash = "#/fleets")),
  });
}

export async function fleetPage({ name }) {
  const path = url`/v1/fleets/${name}`;
  const [f, machines, update] = await Promise.all([get(path), get("/v1/machines", { fleet: name, limit: 10 }), get(`${path}/update`).catch(() => null)]);
  const { status } = f;
  return [
    heading([name, " ", stateOf(f)], f.spec.description ?? `${status.provider} ${f.spec.regions.join(", ")}`,
      action(status.paused ? "Resume" : "Pause", attempt(() => call("POST", `${path}/${status.paused ? "resume" : "pause"}`))),
      session.canAct && h("a.button", { href: url`#/fleets/${name}/edit` }, "Edit"), action("Delete", () => remove(f), ".risky")),
    h("div.stack", status.message && notice(status.message, status.state === "Failed" ? "bad" : "warn"), updateCard(update)),
    h("div.stats", stat("Machines", againstLimit(f), `${number(status.ready)} Ready`), stat("Suspended", number(status.suspended), "kept as snapshots"),
      stat("Per hour", hourly(status.hourlyCost, status.currency), status.provider), stat("Per month", monthly(status.hourlyCost, status.currency), "at the present rate")),
    h("div.halves", policy(f)),
    card("Schedule", schedules(f)),
    card(["Machines", h("a", { href: url`#/machines?fleet=${name}` }, "See all")],
      machines.length ? machineTable(machines) : empty("No machines", "The first is bought when a pod is pending that this Fleet suits best.")),
  ];
}
