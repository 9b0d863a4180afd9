// Scales map values to pixels, and ticks put round, labelled values on an axis.

import { byteUnits, clock, day, timeUnits, unitFor } from "./format.js";

export class Scale {
  /** Maps from..to onto the pixels start..end. @param {number} from @param {number} to @param {number} start @param {number} end */
  constructor(from, to, start, end) {
    this.from = from;
    this.to = to;
    this.start = start;
    this.end = end;
  }

  /** @param {number} value */
  pixel(value) {
    return this.start + ((value - this.from) / (this.to - this.from || 1)) * (this.end - this.start);
  }

  /** @param {number} pixel */
  value(pixel) {
    return this.from + ((pixel - this.start) / (this.end - this.start || 1)) * (this.to - this.from);
  }
}

/** @typedef {{value: number, label: string}} Tick */
/** @typedef {"count" | "percent" | "bytes" | "nanoseconds"} AxisUnit A percent axis counts 100 for the whole. */

/** The least of 1, 2 or 5 times a power of ten that is at least rough. @param {number} rough */
function niceStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/** The top of an axis from zero that holds peak in at most `most` round steps. @param {number} peak @param {number} most */
export function niceCeiling(peak, most) {
  if (!(peak > 0)) return 1;
  const step = niceStep(peak / most);
  return Math.ceil(peak / step) * step;
}

/** @param {number} from @param {number} to @param {number} step */
function multiples(from, to, step) {
  const slack = 1e-6; // 0.3 / 0.1 falls just short of 3
  const first = Math.ceil(from / step - slack);
  return Array.from({ length: Math.floor(to / step + slack) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * Ticks at most `most` steps apart, all in one unit, with as many decimals as tell them apart.
 * @param {number} from @param {number} to @param {number} most @param {AxisUnit} [unit]
 * @returns {Tick[]}
 */
export function linearTicks(from, to, most, unit = "count") {
  if (!(to > from)) return [];
  const step = niceStep((to - from) / Math.max(1, most));
  const units = unit === "bytes" ? byteUnits : unit === "nanoseconds" ? timeUnits : undefined;
  const [size, name] = units ? unitFor(units, Math.max(Math.abs(from), Math.abs(to))) : [1, ""];
  const suffix = units ? ` ${name}` : unit === "percent" ? "%" : "";
  const decimals = Math.min(20, Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9)));
  const digits = new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return multiples(from, to, step).map((value) => ({
    value,
    label: (value ? digits.format(value / size) : 0) + suffix,
  }));
}

const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const wholeDay = 24 * hour;
const clockSteps = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * second, n * minute]),
  ...[1, 2, 3, 6, 12, 24].map((n) => n * hour),
].sort((a, b) => a - b);

/**
 * Ticks at round local times, for Unix milliseconds. Midnight is labelled with its date.
 * @param {number} from @param {number} to @param {number} most
 * @returns {Tick[]}
 */
export function timeTicks(from, to, most) {
  if (!(to > from)) return [];
  const rough = (to - from) / Math.max(1, most);
  const step =
    rough <= second / 2
      ? niceStep(Math.max(1, rough))
      : (clockSteps.find((size) => size >= rough) ?? niceStep(rough / wholeDay) * wholeDay);
  /** @param {number} ms */
  const offset = (ms) => new Date(ms).getTimezoneOffset() * minute;
  const zone = offset(from);
  return multiples(from - zone, to - zone, step).map((local) => {
    // Long steps follow the clock through a change to summer time. Short ones would fall on each other.
    const value = local + (step > hour ? offset(local + zone) : zone);
    const time = clock(value);
    if (step < second) return { value, label: `${time}.${String(value % second).padStart(3, "0")}` };
    if (time === "00:00:00") return { value, label: day(value) };
    return { value, label: step < minute ? time : time.slice(0, "00:00".length) };
  });
}
