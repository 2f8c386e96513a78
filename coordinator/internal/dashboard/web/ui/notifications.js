import { call, get, url } from "./api.js";
import { h } from "./dom.js";
import { dateTime } from "./format.js";
import { action, attempt, badge, card, empty, heading } from "./parts.js";

export async function notificationsPage() {
  const all = await get("/v1/notifications");
  const markRead = (notifications) => attempt(() => call("POST", "/v1/notifications/read", { ids: notifications.map((n) => n.id) }));
  const unread = all.filter((n) => !n.read);
  const entry = (n) => h(n.read ? "li" : "li.unread", { "data-key": n.id },
    h("span", badge(n.severity), " ", h("strong", n.subject)), h("time.muted", dateTime(n.at)), h("span.prose", n.message),
    h("div.actions", n.machine && h("a", { href: url`#/machines/${n.machine}` }, n.machine), !n.read && action("Mark read", markRead([n]))));
  return [
    heading("Notifications", "", unread.length > 0 && action("Mark all read", markRead(unread))),
    card("", all.length ? h("ol.feed", all.slice(0, 200).map(entry)) : empty("Nothing needs you", "Failures, and warnings before a lifetime or a Fleet ends, show up here.")),
  ];
}
