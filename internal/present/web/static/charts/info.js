// What topid noted about the machine when the run began.

import { el, facts } from "../shared/dom.js";
import { bytes, count, dateTime, duration } from "../shared/format.js";
import { pageData } from "../shared/page.js";
import { runFrame, stateOf } from "./frame.js";

/** @type {{run: import("./types.js").Run, text: string}} */
const { run, text } = pageData();

const summary = facts([
  ["Host", run.host],
  ["CPUs", run.cpus > 0 && run.cpus],
  ["First sample", run.samples > 0 && dateTime(run.start)],
  ["Last sample", run.samples > 0 && dateTime(run.end)],
  ["Samples", count(run.samples)],
  ["Interval", run.interval_seconds > 0 && duration(run.interval_seconds * 1e9)],
  ["Size", bytes(run.bytes)],
  ["State", stateOf(run).help],
]);
const hint = [
  "Store the output of your own commands here with ",
  el("code", {}, 'topid -chart -info "cmd1,cmd2"'),
  ".",
];

runFrame(run, "info").main.append(
  el("section", { class: "panel stack" }, el("h2", {}, "Run"), summary),
  el(
    "section",
    { class: "panel stack" },
    el("h2", {}, "Machine"),
    text && el("pre", {}, text),
    el("p", { class: "muted" }, hint),
  ),
);
