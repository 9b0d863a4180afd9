import assert from "node:assert/strict";
import test from "node:test";
import { bytes, duration, percent } from "../static/shared/format.js";
import { linearTicks, niceCeiling, timeTicks } from "../static/shared/scale.js";
import { Viewport } from "../static/shared/zoom.js";

process.env.TZ = "Europe/Berlin";

const labels = (ticks) => ticks.map(({ label }) => label);

test("a value is rounded before its unit is chosen", () => {
  assert.deepEqual([999, 999.6, 47e6].map(bytes), ["999 B", "1 kB", "47 MB"]);
  assert.deepEqual([0, 999.7e6, -4e3, 720e9].map(duration), ["0 s", "1 s", "-4 µs", "12 min"]);
  assert.deepEqual([percent(0), percent(1e-6), percent(0.415)], ["0.0%", "<0.1%", "41.5%"]);
});

test("ticks share a unit and can be told apart", () => {
  assert.deepEqual(labels(linearTicks(0, 1.5e9, 4, "bytes")), ["0 GB", "0.5 GB", "1.0 GB", "1.5 GB"]);
  assert.deepEqual(labels(linearTicks(0, 0.3, 4, "percent")), ["0%", "0.1%", "0.2%", "0.3%"]);
  assert.deepEqual(labels(linearTicks(2e9, 2e9 + 2e3, 2, "nanoseconds")), ["2.000000 s", "2.000001 s", "2.000002 s"]);
  assert.deepEqual(linearTicks(5, 5, 4), []);
  assert.deepEqual([niceCeiling(0, 4), niceCeiling(101, 4)], [1, 150]);
});

test("time ticks stay round through the change to summer time", () => {
  const ticks = timeTicks(Date.parse("2026-03-28T17:00+01:00"), Date.parse("2026-03-29T14:00+02:00"), 4);
  assert.deepEqual(labels(ticks), ["18:00", "2026-03-29", "06:00", "12:00"]);
});

test("a viewport stays within its bounds and above its least span", () => {
  const view = new Viewport(0, 100, 10);
  view.set(95, 97);
  assert.deepEqual([view.from, view.to], [90, 100]);
  view.pan(-500);
  assert.deepEqual([view.from, view.to], [0, 10]);
  view.zoom(0.1, 10);
  assert.deepEqual([view.from, view.to], [0, 10]);
  view.zoom(1000);
  assert.equal(view.zoomed, false);
});
