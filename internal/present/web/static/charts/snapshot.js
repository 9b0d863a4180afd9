// The process tree at one sample, as topid prints it.

import { el } from "../shared/dom.js";
import { dateTime } from "../shared/format.js";
import { pageData } from "../shared/page.js";
import { linkWith } from "../shared/urlstate.js";
import { runFrame } from "./frame.js";

/** @type {{run: import("./types.js").Run, snapshot?: {time: number, previous: number, next: number, text: string}}} */
const { run, snapshot } = pageData();
const { main } = runFrame(run, "snapshot");

/** @param {string} id @param {string} label @param {number} at */
const step = (id, label, at) =>
  el("button", { id, disabled: !at, onclick: () => location.assign(linkWith({ at })) }, label);

if (snapshot) {
  const steps = el(
    "div",
    { class: "segmented" },
    step("earlier", "‹ Earlier", snapshot.previous),
    step("later", "Later ›", snapshot.next),
  );
  const head = el("div", { class: "row" }, el("h2", {}, `Snapshot at ${dateTime(snapshot.time)}`), steps);
  main.append(el("section", { class: "panel stack" }, head, el("pre", {}, snapshot.text)));
} else {
  main.append(
    el(
      "section",
      { class: "panel stack welcome" },
      el("h1", {}, "This run has no snapshots"),
      el("p", {}, run.original ? "It was stored without -snapshot." : "Its first sample has not arrived."),
      run.original && el("p", { class: "muted" }, "A click on a chart still shows the processes at any moment."),
    ),
  );
}
