// The pieces that pages are made of.
import { changed, session } from "./api.js";
import { h } from "./dom.js";

const icons = {
  overview: "M4 13h6V4H4zm10 7h6v-9h-6zM4 20h6v-3H4zM14 7h6V4h-6z",
  machines: "M4 5h16v6H4zm0 8h16v6H4zM8 8h.01M8 16h.01",
  fleets: "m12 3 9 5-9 5-9-5zm-9 9.5 9 5 9-5M3 17l9 5 9-5",
  bell: "M6 9a6 6 0 0 1 12 0c0 6 2 8 2 8H4s2-2 2-8m4 11h4",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10",
  out: "M10 4H5v16h5m5-4 4-4-4-4m4 4H9",
};
export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: icons[name] }));

const tones = {
  good: ["Ready", "Running", "Done", "Applied", "direct", "info"],
  bad: ["Failed", "NotReady", "Halted", "down", "failure"],
  quiet: ["Suspended", "Deleted", "Paused", "Cancelled"],
  warn: ["Draining", "Deleting", "Suspending", "Cordoned", "ScalingDown", "Skipped", "relayed", "warning"],
};
export const badge = (text) => h(`span.badge.${Object.keys(tones).find((tone) => tones[tone].includes(text)) ?? "busy"}`, text);

export const heading = (title, subtitle, ...actions) =>
  h("header.heading", h("div", h("h1", { tabindex: -1 }, title), subtitle && h("p.muted", subtitle)), h("div.actions", actions));

export const card = (title, ...body) => h("section.card", title && h("header", [title].flat().map((part, i) => (i ? part : h("h2", part)))), body);
export const empty = (title, advice, action) => h("div.empty", h("strong", title), h("p.muted", advice), action);
export const stat = (label, value, note) => h("section.card.stat", h("h2", label), h("p.figure", value), h("div.muted", note));
export const notice = (text, tone = "warn") => h(`p.notice.${tone}`, text);

export const gauge = (label, value, most) => h("progress", { value: Math.min(value, most), max: most || 1, "aria-label": label });

// table takes columns as {Title: (row) => cell}. A title that starts with "~" is left out on a phone.
export function table(columns, rows, key) {
  const cell = (tag, title, ...content) => h(title.startsWith("~") ? `${tag}.wide` : tag, ...content);
  return h("div.scroll", h("table",
    h("thead", h("tr", Object.keys(columns).map((title) => cell("th", title, { scope: "col" }, title.replace("~", ""))))),
    h("tbody", rows.map((row) => h("tr", { "data-key": key?.(row) }, Object.entries(columns).map(([title, make]) => cell("td", title, make(row) ?? "–")))))));
}

export const facts = (pairs) =>
  h("dl", Object.entries(pairs).filter(([, value]) => value != null && value !== false).map(([name, value]) => [h("dt", name), h("dd", value === "" ? "–" : value)]));

export const select = (label, value, options, onchange) =>
  h("select", { "aria-label": label, "data-key": value, onchange: (event) => onchange(event.target.value) },
    Object.entries(options).map(([option, text]) => h("option", { value: option, selected: option === value }, text)));

export const segments = (label, value, options, link) =>
  h("nav.segments", { "aria-label": label }, Object.entries(options).map(([option, text]) => h("a", { href: link(option), "aria-current": option === value && "true" }, text)));

export function toast(text, tone = "good") {
  const shown = h(`p.notice.${tone}`, text);
  document.getElementById("toasts").append(shown);
  setTimeout(() => shown.remove(), 5000);
}

// dialog asks before it runs submit, and shows a refusal in place. submit may return more content to show instead of closing.
export function dialog({ title, body, verb, danger, submit }) {
  const failure = h("p.notice.bad", { role: "alert", hidden: true });
  const go = h(danger ? "button.danger" : "button.primary", verb);
  const close = h("button", { type: "button", autofocus: danger, onclick: () => box.close() }, "Cancel");
  const content = h("div.stack", body);
  const onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    try {
      const more = await submit(Object.fromEntries(new FormData(event.target)));
      if (!(more instanceof Node)) return box.close();
      content.replaceChildren(more);
      go.hidden = failure.hidden = true;
      close.textContent = "Close";
    } catch (error) {
      Object.assign(failure, { hidden: false, textContent: error.message });
    } finally {
      go.disabled = false;
      changed();
    }
  };
  const box = h("dialog", { "aria-label": title }, h("form.stack", { onsubmit }, h("h2", title), content, failure, h("div.actions", close, go)));
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
}

// action is a button that only administrators get.
export const action = (text, onclick, style = "") => session.canAct && h(`button${style}`, { type: "button", onclick }, text);

// attempt runs a change that needs no confirmation.
export const attempt = (change) => () => change().catch((error) => toast(error.message, "bad")).finally(changed);
