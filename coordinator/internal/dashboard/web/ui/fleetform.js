// Creates and edits a Fleet. The form changes a copy of the spec, so what it has no field for is kept.
import { call, get, url } from "./api.js";
import { h } from "./dom.js";
import { card, empty, heading, notice } from "./parts.js";

const read = (object, path) => path.split(".").reduce((inner, key) => inner?.[key], object);

function write(object, path, value) {
  const keys = path.split(".");
  const last = keys.pop();
  keys.reduce((inner, key) => (inner[key] ??= {}), object)[last] = value;
}

// Each kind says how a value goes into an input and comes out of it. An empty input leaves the default.
const kinds = {
  text: { show: (value) => ({ value }), take: (input) => input.value.trim() || undefined },
  number: { show: (value) => ({ type: "number", step: "any", value }), take: (input) => (input.value === "" ? undefined : input.valueAsNumber) },
  list: { show: (value) => ({ value: value?.join(", ") }), take: (input) => (input.value.trim() ? input.value.split(/[\s,]+/).filter(Boolean) : undefined) },
  time: { show: (value) => ({ type: "datetime-local", value }), take: (input) => input.value || undefined },
  onByDefault: { show: (value) => ({ type: "checkbox", checked: value !== false }), take: (input) => input.checked },
};

function sections(fleet, accounts, isNew, redraw) {
  const field = (label, path, kind, more = {}) => {
    const input = h("input", { name: path, ...kinds[kind].show(read(fleet, path)), ...more, oninput: () => write(fleet, path, kinds[kind].take(input)) });
    return input.type === "checkbox" ? h("label.check", input, label) : h("label", label, input);
  };
  const choice = (label, path, options, disabled) => h("label", label,
    h("select", { name: path, disabled, onchange: (event) => write(fleet, path, event.target.value) }, options.map((o) => h("option", { selected: o === read(fleet, path) }, o))));
  const button = (text, change) => h("button", { type: "button", onclick: () => (change(), redraw()) }, text);
  const { spec } = fleet;
  const rule = (_, i) => h("div.fields.rule",
    field("Name", `spec.schedules.${i}.name`, "text"), choice("Repeat", `spec.schedules.${i}.repeat`, ["once", "daily", "weekly", "monthly"]),
    field("First run", `spec.schedules.${i}.start`, "time"), field("Time zone", `spec.schedules.${i}.timeZone`, "text"),
    field("Machines", `spec.schedules.${i}.count`, "number"), button("Remove", () => spec.schedules.splice(i, 1)));
  return [
    card("What to buy", h("div.fields",
      field("Name", "metadata.name", "text", { required: true, disabled: !isNew }), choice("Account", "spec.account", accounts.map((a) => a.name), !isNew),
      field("Regions", "spec.regions", "list", { required: true, placeholder: "hel1, fsn1" }), field("Instance types", "spec.instanceTypes", "list", { placeholder: "Any" }),
      field("Description", "spec.description", "text"), field("Image", "spec.template.image", "text", { placeholder: "Ubuntu 24.04" }),
      field("Disk, GiB", "spec.template.diskGiB", "number", { placeholder: "Default" }))),
    card("Scaling", h("div.fields",
      field("Machine limit", "spec.limits.machines", "number", { placeholder: "10" }), field("Spend limit an hour", "spec.limits.hourlyCost", "number", { placeholder: "None" }),
      field("Minimum", "spec.size.min", "number", { placeholder: "0" }), field("Maximum", "spec.size.max", "number", { placeholder: "The limit" }),
      field("Fixed count", "spec.size.count", "number", { placeholder: "Autoscale" }), field("Scale down under, %", "spec.scaleDown.threshold", "number", { placeholder: "50" }),
      field("For at least", "spec.scaleDown.after", "text", { placeholder: "10m" }), field("Use up an hour that is paid for", "spec.scaleDown.usePaidTime", "onByDefault"))),
    card(["Spot", button(spec.spot ? "Forbid spot" : "Allow spot", () => (spec.spot = spec.spot ? undefined : {}))], spec.spot
      ? h("div.fields", field("On-demand base", "spec.spot.onDemandBase", "number", { placeholder: "0" }), field("On-demand share, %", "spec.spot.onDemandPercent", "number", { placeholder: "0" }),
        field("Replace on the notice", "spec.spot.compensation", "onByDefault"), field("Fall back to on-demand", "spec.spot.fallback", "onByDefault"))
      : h("p.muted", "Every machine is on-demand.")),
    card(["Schedule", button("Add a rule", () => (spec.schedules ??= []).push({ repeat: "daily", timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone }))],
      spec.schedules?.length ? h("div.stack", spec.schedules.map(rule)) : h("p.muted", "No rules.")),
    wholeSpec(fleet, redraw),
  ];
}

function wholeSpec(fleet, redraw) {
  const text = h("textarea", { rows: 16, spellcheck: "false", "aria-label": "The whole spec as JSON" });
  text.onchange = () => {
    try {
      fleet.spec = { ...JSON.parse(text.value) };
      redraw();
    } catch (error) {
      text.setCustomValidity(error.message);
      text.reportValidity();
    }
  };
  text.oninput = () => text.setCustomValidity("");
  return h("details.card", h("summary", { onclick: () => (text.value = JSON.stringify(fleet.spec, null, 2)) }, "Every setting, as JSON"), text);
}

// mark puts each problem beside its field, and the rest above the buttons.
function mark(form, error) {
  const problems = error.problems?.length ? error.problems : [{ field: "", message: error.message }];
  for (const { field, message } of problems) {
    const path = field.replace(/\[(\d+)\]/g, ".$1");
    const input = form.elements.namedItem(path) ?? form.elements.namedItem(path.replace(/\.\d+$/, ""));
    input?.setAttribute("aria-invalid", "true");
    if (input) input.after(h("span.problem", { role: "alert" }, message));
    else form.lastChild.before(h("div.problem", { role: "alert" }, notice([field, message].filter(Boolean).join(": "), "bad")));
  }
  form.querySelector("[aria-invalid]")?.focus();
}

export async function fleetForm({ name }) {
  const [accounts, stored] = await Promise.all([get("/v1/accounts"), name && get(url`/v1/fleets/${name}`)]);
  const title = heading(name ? `Edit ${name}` : "New Fleet");
  if (!accounts.length) return [title, card("", empty("Add a cloud account first", ["Keys do not go through a browser: run ", h("code", "drover accounts add"), "."]))];
  // The stored version goes along, so that a change made meanwhile is not overwritten.
  const fleet = stored || { apiVersion: "drover.dev/v1", kind: "Fleet", metadata: {}, spec: { account: accounts[0].name } };
  const body = h("div.stack");
  const redraw = () => body.replaceChildren(...sections(fleet, accounts, !name, redraw));
  const onsubmit = async (event) => {
    event.preventDefault();
    form.querySelectorAll(".problem").forEach((problem) => problem.remove());
    form.querySelectorAll("[aria-invalid]").forEach((input) => input.removeAttribute("aria-invalid"));
    const path = url`/v1/fleets/${fleet.metadata.name}`;
    if (!name && (await get(path).catch(() => null))) return mark(form, { problems: [{ field: "metadata.name", message: "a Fleet has this name already" }] });
    await call("PUT", path, fleet).then(() => (location.hash = url`#/fleets/${fleet.metadata.name}`), (error) => mark(form, error));
  };
  const form = h("form.stack", { onsubmit }, body,
    h("div.actions", h("a.button", { href: name ? url`#/fleets/${name}` : "#/fleets" }, "Cancel"), h("button.primary", name ? "Save" : "Create Fleet")));
  redraw();
  return [title, form];
}
