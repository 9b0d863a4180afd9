// Quantities for people, to about three significant digits, in the units of the Go package internal/units.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** An exact count: 29,312. @param {number} n */
export function count(n) {
  return grouped.format(n);
}

/** An estimate or a rate: 0.4, 7.52, 29,300. @param {number} x */
export function about(x) {
  return significant.format(x || 0);
}

/** "1 thread", "3 threads". @param {number} n @param {string} noun */
export function plural(n, noun, nouns = `${noun}s`) {
  return `${count(n)} ${n === 1 ? noun : nouns}`;
}

/** @typedef {[size: number, name: string][]} Units Smallest first. */

/** @type {Units} */
export const byteUnits = [
  [1, "B"],
  [1e3, "kB"],
  [1e6, "MB"],
  [1e9, "GB"],
  [1e12, "TB"],
];

/** @type {Units} */
export const timeUnits = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
];

/** The largest unit of which x, once rounded, is at least one. @param {Units} units @param {number} x */
export function unitFor(units, x) {
  return units.findLast(([size]) => Math.abs(x) >= 0.9995 * size) ?? units[0];
}

/** A size in decimal units: 47 MB. @param {number} n */
export function bytes(n) {
  const [size, name] = unitFor(byteUnits, n);
  return `${about(n / size)} ${name}`;
}

/** Nanoseconds in one unit: 4 µs, 2.5 s, 12 min. @param {number} ns */
export function duration(ns) {
  const seconds = Math.abs(ns) / 1e9;
  if (ns === 0) return "0 s";
  if (seconds >= 2 * 86400) return `${about(ns / 86400e9)} days`;
  if (seconds >= 2 * 3600) return `${about(ns / 3600e9)} h`;
  if (seconds >= 120) return `${about(ns / 60e9)} min`;
  const [size, name] = unitFor(timeUnits, ns);
  return `${about(ns / size)} ${name}`;
}

/** A share, where 1 is the whole: 41.5%. What is not nothing never reads as 0%. @param {number} share */
export function percent(share, decimals = 1) {
  const least = 10 ** -decimals;
  if (share > 0 && share * 100 < least / 2) return `<${least.toFixed(decimals)}%`;
  return `${(share * 100).toFixed(decimals)}%`;
}

/** A value in a unit as pprof names them. @param {number} value @param {string} unit */
export function quantity(value, unit) {
  const ns = new Map([
    ["nanoseconds", 1],
    ["microseconds", 1e3],
    ["milliseconds", 1e6],
    ["seconds", 1e9],
  ]).get(unit);
  if (ns) return duration(value * ns);
  return unit === "bytes" ? bytes(value) : count(value);
}

/** @param {number} n */
const two = (n) => String(n).padStart(2, "0");

/** The local time of day of Unix milliseconds: 14:03:59. @param {number} ms */
export function clock(ms) {
  const date = new Date(ms);
  return `${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`;
}

/** The local date of Unix milliseconds: 2026-03-09. @param {number} ms */
export function day(ms) {
  const date = new Date(ms);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

/** 2026-03-09 14:03:59. @param {number} ms */
export function dateTime(ms) {
  return `${day(ms)} ${clock(ms)}`;
}
