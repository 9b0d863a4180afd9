// The tooltip of a chart: who used how much at one point.

import { el } from "../shared/dom.js";
import { clock, dateTime, duration, plural } from "../shared/format.js";
import { hidesPeak, meanOf, peakOf } from "./plots.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Layer, Plot } from "./plots.js" */

/** More lines than this would cover the charts. */
const mostLines = 10;

/** @param {Plot} plot @param {number} i @param {Palette} palette @param {string} [highlight] is listed in any case. */
export function pointReadout(plot, i, palette, highlight) {
  const { points, total, format, machine } = plot;
  const present = plot.layers.filter((layer) => peakOf(layer, i) > 0).sort((a, b) => peakOf(b, i) - peakOf(a, i));
  const listed = present.filter((layer, rank) => rank < mostLines || layer.id === highlight);
  const merged = [total, ...present].some((layer) => hidesPeak(layer, i));

  /** @type {[string, (layer: Layer) => number][]} */
  const columns = [[merged ? "mean" : total.hatched ? "total" : "", (layer) => meanOf(layer, i)]];
  if (total.hatched)
    columns.unshift(["user", (layer) => layer.solid[i] ?? 0], ["system", (layer) => layer.hatched?.[i] ?? 0]);
  if (merged) columns.push(["peak", (layer) => peakOf(layer, i)]);

  /** @param {Layer} layer @param {Child[]} name @param {string | false} look */
  const line = (layer, name, look) =>
    el(
      "tr",
      { class: look },
      el("td", {}, name),
      columns.map(([, value]) => el("td", { class: "number" }, format(value(layer)))),
    );
  const when = merged ? `${dateTime(points.starts[i])} – ${clock(points.times[i])}` : dateTime(points.times[i]);
  const table = el(
    "table",
    { class: "readout" },
    el(
      "tr",
      {},
      el("th", {}, when),
      columns.map(([name]) => el("th", { class: "number" }, name)),
    ),
    listed.map((layer) => line(layer, nameOf(layer, palette), layer.id === highlight && "current")),
    line(
      total,
      [present.length > listed.length ? `Total, with ${present.length - listed.length} more` : "Total"],
      "total",
    ),
  );
  const known = machine && machine.values[i] !== null;
  return [table, known && el("p", { class: "muted" }, `Whole machine: ${machine.describe(i)}`)];
}

/** A swatch, a name and a pid. @param {{id: string, name: string, pid: number}} named @param {Palette} palette */
export function nameOf({ id, name, pid }, palette) {
  return [palette.swatch(id), name, pid > 0 && el("span", { class: "muted" }, ` ${pid}`)];
}

/** @param {{from: number, to: number, samples: number}} gap */
export function gapReadout({ from, to, samples }) {
  const cause = samples
    ? `${plural(samples, "sample")} lost.`
    : "topid took none: the machine slept or stalled, or its clock was set.";
  return [el("strong", {}, `No samples for ${duration((to - from) * 1e6)}`), el("p", { class: "muted" }, cause)];
}
