// Each recent execution as a dot. Both axes are logarithmic.
import { html, show, svg } from "./dom.js";

const AREA = { left: 52, right: 536, top: 10, bottom: 298 };
const COLOURS = 6;

function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...values))));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)),
    place: (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low),
  };
}

function inUnits(value, units) {
  const step = Math.min(units.length - 1, Math.floor(Math.log10(value) / 3));
  return `${Number((value / 1000 ** step).toPrecision(3))} ${units[step]}`;
}

export const bytes = (value) => inUnits(value, ["B", "kB", "MB", "GB"]);
const time = (microseconds) => inUnits(microseconds, ["µs", "ms", "s"]);

/** `executions` are [target, input bytes, microseconds]. */
export function plot(figure, legend, executions, targetNames) {
  if (!executions.length) {
    show(figure, [svg("text", { x: 280, y: 160, "text-anchor": "middle" }, "No calls yet")]);
    show(legend, []);
    return;
  }
  const points = executions.map(([target, length, duration]) => ({
    target,
    length: Math.max(length, 1),
    duration: Math.max(duration, 1),
  }));
  const x = logAxis(points.map((point) => point.length), AREA.left, AREA.right);
  const y = logAxis(points.map((point) => point.duration), AREA.bottom, AREA.top);
  const colour = (target) => `series-${Math.max(0, targetNames.indexOf(target)) % COLOURS}`;

  show(figure, [
    ...x.ticks.flatMap((tick) => [
      svg("line", { x1: x.place(tick), x2: x.place(tick), y1: AREA.top, y2: AREA.bottom }),
      svg("text", { x: x.place(tick), y: AREA.bottom + 15, "text-anchor": "middle" }, bytes(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("line", { x1: AREA.left, x2: AREA.right, y1: y.place(tick), y2: y.place(tick) }),
      svg("text", { x: AREA.left - 6, y: y.place(tick) + 3, "text-anchor": "end" }, time(tick)),
    ]),
    ...points.map(({ target, length, duration }) =>
      svg("circle", { cx: x.place(length), cy: y.place(duration), r: 2.5, class: colour(target) }),
    ),
  ]);

  const groups = [...Map.groupBy(points, (point) => point.target)].sort();
  show(
    legend,
    groups.map(([target, own]) => {
      const median = own.map((point) => point.duration).sort((a, b) => a - b)[own.length >> 1];
      const dot = html("span", { class: colour(target), "aria-hidden": true }, "● ");
      return html("li", {}, dot, `${target}: median ${time(median)} over the last ${own.length}`);
    }),
  );
}
