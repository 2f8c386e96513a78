// Writes figures for people.

export const hoursPerMonth = 730;

export function money(amount, currency, digits = 2) {
  return new Intl.NumberFormat("en", { ...(currency && { style: "currency", currency }), minimumFractionDigits: digits, maximumFractionDigits: digits }).format(amount);
}

export const hourly = (amount, currency) => money(amount, currency, amount > 0 && amount < 1 ? 4 : 2);
export const monthly = (amount, currency) => money(amount * hoursPerMonth, currency);
export const number = (value) => new Intl.NumberFormat("en", { maximumFractionDigits: value < 10 ? 1 : 0 }).format(value);
export const percent = (value) => `${number(value)}%`;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(value) {
  const power = Math.min(Math.max(Math.floor(Math.log2(value || 1) / 10), 0), 4);
  return `${number(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(Math.floor(seconds / size), 0)}${unit}`;
}

export const age = (time) => span((Date.now() - new Date(time)) / 1000);
export const dateTime = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" });
