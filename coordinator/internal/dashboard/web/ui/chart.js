// Draws figures over time.
import { h } from "./dom.js";
import { clock, dateTime } from "./format.js";

const [width, height, colours] = [600, 160, 6];

// ceiling rounds up to a figure that halves well.
function ceiling(value, base) {
  const unit = base ** Math.floor(Math.log(value || 1) / Math.log(base));
  const steps = base === 10 ? [1, 2, 4, 6, 8, 10] : [1, 2];
  return unit * steps.find((step) => step * unit >= value);
}

// chart takes series as {name: (point) => value}. Held values last until the next point and are stacked; others break at a gap.
export function chart({ label, points, series, format, period, to, held, gap, base = 10 }) {
  // A young history would be a sliver of the whole period.
  const from = to - Math.min(period, 1.1 * (to - new Date(points[0].at)) + 1000);
  const names = Object.keys(series);
  const times = points.map((point) => Math.max(new Date(point.at), from));
  const own = names.map((name) => points.map((point) => series[name](point) ?? 0));
  const tops = held ? own.map((_, s) => times.map((_, i) => own.slice(0, s + 1).reduce((sum, values) => sum + values[i], 0))) : own;
  const most = ceiling(Math.max(0, ...tops.flat()), base);
  const x = (time) => (((time - from) / (to - from)) * width).toFixed(1);
  const y = (value) => (height - (value / most) * height).toFixed(1);
  const line = (values) => values.map((value, i) => {
    if (i === 0 || times[i] - times[i - 1] > gap) return `M${x(times[i])} ${y(value)}h0`;
    return held ? `H${x(times[i])}V${y(value)}` : `L${x(times[i])} ${y(value)}`;
  }).join("");
  const read = (figure, i) => {
    figure.querySelectorAll("figcaption b").forEach((value, s) => (value.textContent = format(own[s][i])));
    figure.querySelector("time").textContent = i < times.length - 1 ? dateTime(times[i]) : "";
  };
  const onpointermove = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect();
    const time = from + ((clientX - box.left) / box.width) * (to - from);
    read(currentTarget.closest("figure"), Math.max(times.findLastIndex((t) => t <= time), 0));
  };
  const onpointerleave = ({ currentTarget }) => read(currentTarget.closest("figure"), times.length - 1);
  const tick = to - from > 2 * 864e5 ? (time) => new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" }) : clock;
  return h("figure.chart",
    h("div.y", [most, most / 2, 0].map((value) => h("span", format(value)))),
    h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label, onpointermove, onpointerleave },
      [0, 0.5, 1].map((share) => h("line", { x1: 0, x2: width, y1: share * height, y2: share * height })),
      tops.map((values, s) => [
        held && h(`path.area.c${s % colours}`, { d: `${line(values)}V${height}H${x(times[0])}z` }),
        h(`path.c${s % colours}`, { d: line(values) }),
      ]).reverse()),
    h("div.x", [from, (from + to) / 2, to].map((time) => h("span", tick(time)))),
    h("figcaption", names.map((name, s) => h(`span.key.c${s % colours}`, `${name} `, h("b", format(own[s].at(-1))))), h("time.muted")));
}
