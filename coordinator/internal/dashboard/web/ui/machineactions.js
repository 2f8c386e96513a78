// What an administrator can do to machines.
import { call, url } from "./api.js";
import { h } from "./dom.js";
import { count, dateTime } from "./format.js";
import { action, dialog, toast } from "./parts.js";

const running = (m) => m.phase === "Ready";
const exists = (m) => !["Deleting", "Deleted", "Failed"].includes(m.phase);

const verbs = {
  Drain: { when: (m) => running(m) && m.role !== "adopt" && !m.held, says: (pods) => `Its ${pods} are evicted, and it takes no more until it is uncordoned.` },
  Uncordon: { when: (m) => m.held || m.live?.cordoned, says: () => "It takes pods again." },
  Suspend: { when: (m) => running(m) && m.fleet, says: (pods) => `Its ${pods} are evicted, its disk is saved as a snapshot, and its server is deleted.` },
  Resume: { when: (m) => m.phase === "Suspended", says: () => "A new server is made from its snapshot, and billing starts again." },
  Recreate: { when: (m) => exists(m) && m.fleet, loses: true, says: () => "A new machine takes over, and this one is deleted with what is on its disk." },
  Delete: {
    when: exists, loses: true,
    says: (pods, m) => `Its ${pods} get 2 minutes to leave. ${m.fleet ? "Then its server is deleted with what is on its disk." : "Then it leaves the cluster."}`,
  },
};

function confirm(verb, m) {
  const { says, loses } = verbs[verb];
  dialog({
    title: `${verb} ${m.name}?`, verb, danger: loses,
    body: [h("p", says(count(m.live?.pods ?? 0, "pod"), m)),
      loses && m.fleet && h("label.check", h("input", { type: "checkbox", name: "consent" }), "Even if it holds local PersistentVolumes, whose data is then lost")],
    submit: async ({ consent }) => {
      const path = url`/v1/machines/${m.name}` + (verb === "Delete" ? "" : `/${verb.toLowerCase()}`) + (consent ? "?deleteLocalData=true" : "");
      await call(verb === "Delete" ? "DELETE" : "POST", path);
      toast(`${verb} of ${m.name} has started.`);
    },
  });
}

export const machineActions = (m) =>
  Object.keys(verbs).filter((verb) => verbs[verb].when(m)).map((verb) => action(verb, () => confirm(verb, m), verb === "Delete" ? ".risky" : ""));

export function addMachine() {
  const field = (label, name, placeholder) => h("label", label, h("input", { name, placeholder }));
  dialog({
    title: "Add a machine of your own", verb: "Create join command",
    body: [h("p.muted", "Ubuntu 22.04 or 24.04, or Debian 12 or 13. It may be behind NAT."),
      field("Name", "name", "The host's own"), field("Region", "region", "office"), field("Zone", "zone", "rack-1")],
    submit: async (spec) => {
      const invitation = await call("POST", "/v1/tokens", spec);
      const copy = (text) => [h("pre", { tabindex: 0 }, text), h("button", { type: "button", onclick: () => navigator.clipboard.writeText(text).then(() => toast("Copied.")) }, "Copy")];
      return h("div.stack",
        h("p", `Install the drover-agent package on the host, and run this there as root before ${dateTime(invitation.expires)}. It is shown once.`),
        copy(`DROVER_JOIN_TOKEN=${invitation.token} drover-agent join --server ${invitation.servers.join(",")} --ca-pin ${invitation.caPin}`),
        h("p.muted", "With SSH access, ", h("code", "drover machines add"), " does both for you."));
    },
  });
}
