// Draws a plot. Each point is a step as wide as the time that it covers, and nothing is drawn across a gap.

import { color, onThemeChange } from "../shared/theme.js";
import { hidesPeak, peakOf } from "./plots.js";

/** @import { Scale } from "../shared/scale.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Plot } from "./plots.js" */
/** @import { Values } from "./types.js" */

/** @typedef {{context: CanvasRenderingContext2D, plot: Plot, x: Scale, y: Scale}} Stage */

/** The pixel columns of each point. Whole pixels keep the steps sharp. @param {Stage} stage */
function columns({ plot: { points }, x }) {
  /** @param {number} time */
  const snap = (time) => Math.round(x.pixel(time) * devicePixelRatio) / devicePixelRatio;
  return points.times.map((end, i) => {
    const left = snap(i === 0 || points.gap_before[i] ? points.starts[i] : points.times[i - 1]);
    return { left, right: Math.max(snap(end), left + 1) };
  });
}

/** @param {Stage} stage @param {Palette} palette @param {string} [highlight] the id of a layer to bring out. */
export function drawStack(stage, palette, highlight) {
  const { context, plot, y } = stage;
  const edges = columns(stage);
  const floor = edges.map(() => 0);
  /** Lays values on the floor, and raises it. @param {Values} values */
  const band = (values) => {
    const path = new Path2D();
    for (const [i, { left, right }] of edges.entries()) {
      const value = values[i];
      if (!value) continue;
      const bottom = y.pixel(floor[i]);
      floor[i] += value;
      path.rect(left, bottom, right - left, y.pixel(floor[i]) - bottom);
    }
    return path;
  };
  const dims = plot.layers.some(({ id }) => id === highlight);
  for (const layer of plot.layers) {
    context.globalAlpha = dims && layer.id !== highlight ? 0.18 : 1;
    context.fillStyle = color(palette.name(layer.id));
    context.fill(band(layer.solid));
    if (!layer.hatched) continue;
    const path = band(layer.hatched);
    context.fill(path);
    context.fillStyle = stripes(context);
    context.fill(path);
  }

  // Stacked peaks would show totals that never were, so the peak of the total rises behind the means.
  context.globalAlpha = 1;
  for (const [i, { left, right }] of edges.entries()) {
    if (!hidesPeak(plot.total, i)) continue;
    const top = y.pixel(peakOf(plot.total, i));
    context.fillStyle = color("peak");
    context.fillRect(left, top, right - left, y.pixel(floor[i]) - top);
    context.fillStyle = color("muted");
    context.fillRect(left, top, right - left, 1);
  }
}

/** @param {Stage} stage @param {Values} values */
export function drawLine(stage, values) {
  const { context, plot, y } = stage;
  context.beginPath();
  for (const [i, { left, right }] of columns(stage).entries()) {
    const value = values[i];
    if (value === null) continue;
    if (plot.points.gap_before[i] || values[i - 1] === null) context.moveTo(left, y.pixel(value));
    else context.lineTo(left, y.pixel(value));
    context.lineTo(right, y.pixel(value));
  }
  context.strokeStyle = color("machine");
  context.stroke();
}

/** @param {Stage} stage */
export function drawGaps({ context, plot, x, y }) {
  const label = "no samples";
  context.textAlign = "center";
  for (const gap of plot.points.gaps) {
    const left = Math.max(x.start, x.pixel(gap.from));
    const width = Math.max(1, Math.min(x.end, x.pixel(gap.to)) - left);
    if (x.pixel(gap.to) < x.start) continue;
    context.fillStyle = color("gap");
    context.fillRect(left, y.end, width, y.start - y.end);
    context.fillStyle = color("warn");
    context.fillRect(left, y.start - 2, width, 2);
    if (width > context.measureText(label).width + 8) context.fillText(label, left + width / 2, (y.start + y.end) / 2);
  }
}

/** @type {CanvasPattern | null} */
let pattern = null;
onThemeChange(() => {
  pattern = null;
});

/** The hatching that tells system time from user time, in any colour. @param {CanvasRenderingContext2D} context */
function stripes(context) {
  if (!pattern) {
    const size = 5;
    const tile = new OffscreenCanvas(size, size);
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.strokeStyle = color("hatch");
    pen.lineWidth = 1.5;
    for (const shift of [0, size, 2 * size]) {
      pen.moveTo(shift + size, -size);
      pen.lineTo(shift - 2 * size, 2 * size);
    }
    pen.stroke();
    pattern = context.createPattern(tile, "repeat");
  }
  return pattern ?? color("hatch");
}
