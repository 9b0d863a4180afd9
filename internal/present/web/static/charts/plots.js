// Turns the server's chart into what a TimeChart draws.

import { bytes, percent } from "../shared/format.js";

/** @import { Chart, CPUSeries, Named, Stats, Values } from "./types.js" */

/** @typedef {Named & {solid: Values, hatched?: Values, peak?: Values}} Layer */

/**
 * @typedef {object} Plot
 * @property {Pick<Chart, "starts" | "times" | "gap_before" | "gaps">} points
 * @property {"percent" | "bytes"} unit
 * @property {(value: number) => string} format
 * @property {Layer[]} layers are stacked, the first at the bottom.
 * @property {Layer} total
 * @property {number[]} peakAt the moment of each point's highest sample.
 * @property {Stats} [stats] of the total.
 * @property {{values: Values, describe: (point: number) => string}} [machine]
 */

/** @param {number} value a percentage of one CPU. */
export const cpuPercent = (value) => percent(value / 100);

/** @param {Values} a @param {Values} b */
const sum = (a, b) => a.map((value, i) => (value === null ? null : value + (b[i] ?? 0)));

/** @param {Chart} chart @param {string} mode "user", "system", or anything else for both. @returns {Plot} */
export function cpuPlot(chart, mode) {
  const alone = mode === "user" || mode === "system" ? mode : undefined;
  /** @param {CPUSeries} series @returns {Layer} */
  const layer = (series) => {
    const { id, name, pid, user, system, peak } = series;
    return alone ? { id, name, pid, solid: series[alone] } : { id, name, pid, solid: user, hatched: system, peak };
  };
  /** @type {Plot} */
  const plot = {
    points: chart,
    unit: "percent",
    format: cpuPercent,
    layers: chart.cpu.map(layer),
    total: layer(chart.total_cpu),
    peakAt: chart.cpu_peak_at,
    stats: alone ? undefined : chart.total.cpu,
  };
  if (chart.system) {
    const { cpu, io_wait, steal } = chart.system;
    const values = alone ? cpu[alone] : sum(cpu.user, cpu.system);
    /** @param {number | null} value @param {string} name */
    const part = (value, name) => (value ? `, ${cpuPercent(value)} ${name}` : "");
    /** @param {number} i */
    const describe = (i) => `${cpuPercent(values[i] ?? 0)}${part(io_wait[i], "I/O wait")}${part(steal[i], "stolen")}`;
    plot.machine = { values, describe };
  }
  return plot;
}

/** @param {Chart} chart @returns {Plot} */
export function memoryPlot(chart) {
  const { system } = chart;
  return {
    points: chart,
    unit: "bytes",
    format: bytes,
    layers: chart.memory.map((series) => ({ ...series, solid: series.mean })),
    total: { ...chart.total_memory, solid: chart.total_memory.mean },
    peakAt: chart.memory_peak_at,
    stats: chart.total.memory,
    machine: system && {
      values: system.memory.mean,
      describe: (i) =>
        `${bytes(system.memory.mean[i] ?? 0)} used${system.memory_total ? ` of ${bytes(system.memory_total)}` : ""}`,
    },
  };
}

/** The height of a layer at a point. @param {Layer} layer @param {number} i */
export function meanOf({ solid, hatched }, i) {
  return (solid[i] ?? 0) + (hatched?.[i] ?? 0);
}

/** The highest sample of a layer in a point. @param {Layer} layer @param {number} i */
export function peakOf(layer, i) {
  return layer.peak?.[i] ?? meanOf(layer, i);
}

/** Whether a point hides a peak, which it can only if it stands for several samples. @param {Layer} layer @param {number} i */
export function hidesPeak(layer, i) {
  const rounding = 0.01;
  return peakOf(layer, i) > meanOf(layer, i) * (1 + rounding) + 10 * rounding;
}

/** The point that covers a time, or -1. @param {Plot} plot @param {number} time */
export function pointAt({ points }, time) {
  const i = points.times.findIndex((end) => end >= time);
  return i >= 0 && (time >= points.starts[i] || (i > 0 && !points.gap_before[i])) ? i : -1;
}

/**
 * The point with the highest peak between two times, or -1. Of equal ones, the nearest to the middle.
 * @param {Plot} plot @param {number} from @param {number} to
 */
export function highestPoint({ points, total }, from, to) {
  /** @param {number} i */
  const offset = (i) => Math.abs(points.starts[i] + points.times[i] - from - to);
  let best = -1;
  for (const [i, end] of points.times.entries()) {
    if (end < from || points.starts[i] > to) continue;
    const gain = best < 0 ? 1 : peakOf(total, i) - peakOf(total, best);
    if (gain > 0 || (gain === 0 && offset(i) < offset(best))) best = i;
  }
  return best;
}
