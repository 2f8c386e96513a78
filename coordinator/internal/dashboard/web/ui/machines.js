import { changed, get, session, url } from "./api.js";
import { h } from "./dom.js";
import { age, hourly, monthly } from "./format.js";
import { addMachine, machineActions } from "./machineactions.js";
import { action, badge, card, empty, heading, segments, select, table } from "./parts.js";

const pageSize = 50;
const startup = ["Provisioning", "Provisioned", "Bootstrapped", "Joined", "Ready"];
const tabs = {
  "": ["Active", ["Pending", ...startup, "Resuming", "Draining", "Suspending", "Deleting"]],
  suspended: ["Suspended", ["Suspended"]],
  gone: ["Gone", ["Deleted", "Failed"]],
};

export function phaseOf(m) {
  if (m.phase !== "Ready") return badge(m.phase);
  return [badge(m.live?.nodeReady ? "Ready" : "NotReady"), m.live?.cordoned && badge("Cordoned")];
}

function progress(m) {
  const reached = startup.indexOf(m.phase);
  const doing = m.live?.error || m.live?.activity || m.removal?.reason;
  return [
    h("div.phase", phaseOf(m), reached >= 0 && m.phase !== "Ready" &&
      h("span.steps", { role: "img", "aria-label": `stage ${reached + 1} of ${startup.length}` }, startup.map((stage, i) => h(i <= reached ? "i.done" : "i", { title: stage })))),
    doing && h("div.muted.clip", { title: doing }, doing),
  ];
}

export function machineTable(machines, suspended) {
  return table({
    Name: (m) => h("a", { href: url`#/machines/${m.name}` }, m.name),
    Phase: progress,
    "~Fleet": (m) => (m.fleet ? h("a", { href: url`#/fleets/${m.fleet}` }, m.fleet) : "Self-managed"),
    "~Type": (m) => [m.instanceType || `${m.cpu} vCPU`, m.capacityType === "spot" && h("span.muted", " spot")],
    "~Place": (m) => [m.fleet && m.provider, m.zone].filter(Boolean).join(" ") || null,
    ...(suspended
      ? { "Storage a month": (m) => monthly(m.suspension?.hourlyCost ?? 0, m.currency) }
      : { "~Pods": (m) => String(m.live?.pods ?? 0), "~Per hour": (m) => (m.fleet ? hourly(m.hourlyCost, m.currency) : null) }),
    "~Age": (m) => age(m.stages[0].at),
    ...(session.canAct && {
      Actions: (m) => machineActions(m).length > 0 && h("details.menu", { name: "actions" }, h("summary", { "aria-label": `Actions for ${m.name}` }, "⋯"),
        h("div", { onclick: (event) => (event.target.closest("details").open = false) }, machineActions(m))),
    }),
  }, machines, (m) => m.id);
}

export async function machinesPage({ query, link }) {
  const tab = query.tab in tabs ? query.tab : "";
  const { search, fleet = "", provider = "", phase = "", after } = query;
  const [machines, fleets] = await Promise.all([
    get("/v1/machines", { search, fleet, provider, after, limit: pageSize + 1, phase: phase || tabs[tab][1].join(",") }), get("/v1/fleets"),
  ]);
  const shown = machines.slice(0, pageSize);
  // Typing replaces the address instead of filling the history with it.
  const narrow = (name) => (value) => (history.replaceState(null, "", link({ [name]: value, after: "" })), changed());
  const choices = (any, values) => ({ "": any, ...Object.fromEntries(values.map((value) => [value, value])) });
  const none = search || fleet || provider || phase
    ? empty("No machine matches", "Try fewer words or filters.", h("a.button", { href: "#/machines" }, "Clear filters"))
    : {
      "": empty("No machines yet", "They are bought when pods are pending and a Fleet allows it. You can also add your own."),
      suspended: empty("No suspended machines", "A suspended machine keeps its name and its disk, and costs only its snapshot."),
      gone: empty("Nothing has gone lately", "Deleted and failed machines stay here for a day."),
    }[tab];
  return [
    heading("Machines", "", action("Add your own", addMachine, ".primary")),
    h("div.filters",
      segments("Which machines", tab, Object.fromEntries(Object.entries(tabs).map(([key, [title]]) => [key, title])), (tab) => link({ tab, after: "", phase: "" })),
      h("input", { type: "search", value: search, placeholder: "Search name, type, zone, address", "aria-label": "Search", oninput: (event) => narrow("search")(event.target.value) }),
      select("Fleet", fleet, choices("All Fleets", fleets.map((f) => f.metadata.name)), narrow("fleet")),
      select("Provider", provider, choices("All providers", ["aws", "gcp", "hetzner", "self-managed"]), narrow("provider")),
      select("Phase", phase, choices("All phases", tabs[tab][1]), narrow("phase"))),
    card("", shown.length ? machineTable(shown, tab === "suspended") : none),
    h("div.actions", after && h("a.button", { href: link({ after: "" }) }, "First page"),
      machines.length > pageSize && h("a.button", { href: link({ after: shown.at(-1).name }) }, "Next page")),
  ];
}
