// Draws the report of an experiment. The blocks are those of Go's package sheet.

import { el, facts } from "../shared/dom.js";
import { layout, notice, pageData } from "../shared/page.js";
import { curve, strips } from "./plots.js";

/** @import { Plot } from "./plots.js" */
/** @typedef {"" | "good" | "warn" | "bad" | "muted"} Tone */
/** @typedef {{columns: {title: string, number?: boolean}[], rows: {text: string, tone?: Tone}[][]}} Table */
/** @typedef {{label?: string, text: string, tone?: Tone, strong?: boolean}} Note */
/**
 * @typedef {object} Block
 * @property {string} [heading]
 * @property {{name: string, value: string}[]} [facts]
 * @property {Table} [table]
 * @property {Note[]} [notes]
 * @property {Plot[]} [strips]
 * @property {Plot[]} [curves]
 */

/** @param {Table} table */
function drawTable({ columns, rows }) {
  const align = columns.map((column) => (column.number ? "number" : column.title ? "" : "aside"));
  const head = columns.map(({ title }, i) => el("th", { class: align[i] }, title));
  const body = rows.map((row) =>
    el(
      "tr",
      {},
      row.map(({ text, tone = "" }, i) => el("td", { class: `${align[i]} ${tone}` }, text)),
    ),
  );
  return el(
    "div",
    { class: "panel figures" },
    el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)),
  );
}

/** @param {Note} note */
function drawNote({ label, text, tone = "", strong }) {
  if (label && tone !== "muted") return notice([el("b", {}, `${label}: `), text], tone);
  return el("p", { class: strong ? "conclusion" : tone }, label && `${label}: `, text);
}

/** @param {Plot[] | undefined} plots @param {(plot: Plot) => SVGElement} draw */
function drawPlots(plots, draw) {
  const figures = plots?.map((plot) => el("figure", { class: "panel" }, el("h3", {}, plot.title), draw(plot)));
  return figures && el("div", { class: "plots" }, figures);
}

/** @param {Block} block */
function drawBlock(block) {
  return [
    block.heading && el("h2", {}, block.heading),
    block.facts && facts(block.facts.map(({ name, value }) => [name, el("code", {}, value)])),
    block.table && drawTable(block.table),
    block.notes && el("div", { class: "stack" }, block.notes.map(drawNote)),
    drawPlots(block.strips, strips),
    drawPlots(block.curves, curve),
  ].filter((part) => part instanceof Node);
}

/** @type {{title: string, blocks: Block[]}} */
const sheet = pageData();
const main = layout({ title: sheet.title });
main.classList.add("sheet");
for (const block of sheet.blocks) main.append(...drawBlock(block));
