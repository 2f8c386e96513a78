// Signs in, picks the page for the address, and keeps it current.
import { call, changed, get, session } from "./api.js";
import { h, morph } from "./dom.js";
import { fleetForm } from "./fleetform.js";
import { fleetPage, fleetsPage } from "./fleets.js";
import { machinePage } from "./machine.js";
import { machinesPage } from "./machines.js";
import { notificationsPage } from "./notifications.js";
import { overviewPage } from "./overview.js";
import { attempt, empty, icon, notice } from "./parts.js";

const app = document.getElementById("app");

// A form is drawn once, because reading it again would undo what has been typed.
const routes = [
  [/^$/, overviewPage], [/^machines$/, machinesPage], [/^machines\/([^/]+)$/, machinePage], [/^fleets$/, fleetsPage],
  [/^new-fleet$/, fleetForm, "form"], [/^fleets\/([^/]+)\/edit$/, fleetForm, "form"], [/^fleets\/([^/]+)$/, fleetPage],
  [/^notifications$/, notificationsPage],
];

function locate() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const query = Object.fromEntries(new URLSearchParams(search));
  const link = (more) => `#/${path}?${new URLSearchParams(Object.entries({ ...query, ...more }).filter(([, value]) => value))}`;
  const [pattern, page, form] = routes.find(([pattern]) => pattern.test(path)) ?? [/()/, async () => empty("There is no such page", "Pick one from the menu.")];
  return { path, page, form, query, link, name: decodeURIComponent(path.match(pattern)[1] ?? "") };
}

function switchTheme() {
  const dark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

function sidebar(path, unread) {
  const entry = (to, name, text, more) =>
    h("a", { href: `#/${to}`, "aria-current": path.split("/")[0] === to && "page" }, icon(name), h("span.label", text), more);
  const tool = (name, text, onclick) => h("button", { type: "button", title: text, onclick }, icon(name), h("span.label", text));
  return [
    h("a.brand", { href: "#/" }, h("img", { src: "ui/logo.svg", alt: "" }), h("span.label", "Drover")),
    h("nav", { "aria-label": "Pages" }, entry("", "overview", "Overview"), entry("machines", "machines", "Machines"), entry("fleets", "fleets", "Fleets"),
      entry("notifications", "bell", "Notifications", unread > 0 && h("span.count", { "aria-label": `${unread} unread` }, unread > 99 ? "99+" : String(unread)))),
    h("div.tools", h("p.muted.label", `${session.me.name} · ${session.me.role}`), tool("theme", "Light or dark", switchTheme),
      tool("out", "Sign out", attempt(() => call("DELETE", "/v1/session").then(signedOut)))),
  ];
}

let [stream, drawn, drawing, stale] = [null, null, false, false];

async function draw() {
  const [place, hash] = [locate(), location.hash];
  const arrived = drawn !== place.path;
  const page = (arrived || !place.form) && place.page(place).catch((error) => {
    if (error.status === 401) throw error;
    return error.status === 404 ? empty("Not found", error.message) : notice(error.status ? error.message : "The coordinator does not answer. Trying again.", "bad");
  });
  const [content, unread] = await Promise.all([page, get("/v1/notifications", { unread: true }).catch(() => [])]);
  if (hash !== location.hash || !session.me) return;
  morph(app.querySelector("aside"), h("aside", sidebar(place.path, unread.length)));
  const main = app.querySelector("main");
  if (arrived) main.replaceChildren();
  if (content) morph(main, h("main", content));
  if (!arrived) return;
  document.title = `${main.querySelector("h1")?.textContent ?? ""} · Drover`;
  if (drawn !== null) main.querySelector("h1")?.focus();
  drawn = place.path;
}

// refresh draws one page at a time, and once more if something changed meanwhile.
async function refresh() {
  stale = true;
  if (drawing || document.hidden) return;
  for (drawing = true; stale && session.me; ) {
    stale = false;
    await draw().catch((error) => (error.status === 401 ? signedOut("Your session has ended.") : reportError(error)));
  }
  drawing = false;
}

function listen() {
  stream?.close();
  stream = new EventSource("/v1/changes");
  stream.onmessage = changed;
  // A browser gives up on a stream that was refused, as it is while a new leader is chosen.
  stream.onerror = () => setTimeout(() => session.me && (changed(), stream.readyState === EventSource.CLOSED && listen()), 1000);
}

function signedIn(me) {
  [session.me, drawn] = [me, null];
  app.replaceChildren(h("div.shell", h("aside"), h("main")));
  listen();
  refresh();
}

const signIn = (token) => call("POST", "/v1/session", { token: token.trim() }).then(signedIn, (error) => signedOut(error.message));

function signedOut(why) {
  stream?.close();
  session.me = null;
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "current-password" });
  app.replaceChildren(h("main.sign-in", h("form.card.stack", { onsubmit: (event) => (event.preventDefault(), signIn(token.value)) },
    h("img", { src: "ui/logo.svg", alt: "" }), h("h1", "Sign in to Drover"), typeof why === "string" && notice(why, "bad"),
    h("label", "Access token", token), h("button.primary", "Sign in"),
    h("p.muted", "The first token is in the coordinator's admin.yaml. ", h("code", "drover access create"), " makes more."))));
  token.focus();
}

// A token in a link is in the fragment, which no server or log sees, and is taken out of the history at once.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  history.replaceState(null, "", "#/");
  signIn(token);
  return true;
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("hashchange", () => followLink() || refresh());
addEventListener("drover:changed", refresh);
document.addEventListener("visibilitychange", refresh);
if (!followLink()) get("/v1/whoami").then(signedIn, () => signedOut());
