// The diagnosis: what is wrong, each finding with the way to its evidence, and what could not be seen.

import { el } from "../shared/dom.js";
import { notice } from "../shared/page.js";
import { linkTo } from "./shell.js";

/** @typedef {{where: string, function: string, source: string}} Place */
/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {"high" | "medium" | "low"} severity
 * @property {string} title
 * @property {Place[]} places
 * @property {string[]} evidence
 * @property {string} cost
 * @property {string} fix
 * @property {string} verify
 * @property {string} verifyNote
 * @property {{label: string, view: Record<string, string>}[]} links
 */
/** @typedef {{label: string, lines: string[]}} Fact */
/** @typedef {{heading: string, summary: Fact[], verdict: string, gaps: Fact[], warnings: string[], findings: Finding[]}} Diagnosis */

const tones = { high: "bad", medium: "warn", low: "" };

/** @param {Diagnosis} diagnosis */
export function diagnosisPanels({ heading, summary, verdict, gaps, warnings, findings }) {
  const unseen = el("details", { open: !findings.length }, el("summary", {}, "What was not seen"), factList(gaps));
  return [
    ...warnings.map((text) => notice(text, "warn")),
    el(
      "div",
      { class: findings.length ? "split" : "stack" },
      findings.length > 0 && el("div", { class: "stack" }, findings.map(card)),
      el(
        "section",
        { class: "panel stack summary" },
        el("h2", {}, heading),
        factList(summary),
        el("h3", { id: "verdict" }, verdict),
        gaps.length > 0 && unseen,
      ),
    ),
  ];
}

/** @param {Fact[]} list */
function factList(list) {
  /** @param {string} line */
  const paragraph = (line) => el("p", {}, line);
  const items = list.flatMap(({ label, lines }) => [el("dt", {}, label), el("dd", {}, lines.map(paragraph))]);
  return el("dl", { class: "facts" }, items);
}

/** @param {Finding} finding */
function card({ rule, severity, title, places, evidence, cost, fix, verify, verifyNote, links }) {
  /** @param {string} label @param {string | Node} value */
  const fact = (label, value) => [el("dt", {}, label), el("dd", {}, value)];
  return el(
    "article",
    { class: `panel stack finding ${tones[severity]}`, "data-rule": rule },
    el(
      "div",
      { class: "row" },
      el("span", { class: "badge" }, severity.toUpperCase()),
      el("h1", {}, title),
      el("span", { class: "muted mono" }, rule),
    ),
    places.flatMap((place, i) => [
      el(
        "p",
        { class: "mono" },
        el("span", { class: "muted" }, i > 0 && "called from ", place.where, place.where && " in "),
        place.function,
      ),
      place.source && el("pre", {}, place.source),
    ]),
    evidence.map((text) => el("p", {}, text)),
    el(
      "dl",
      { class: "facts" },
      fact("Cost", cost),
      fact("Fix", fix),
      fact("Verify", el("div", {}, el("code", {}, verify), verifyNote && el("p", { class: "muted" }, verifyNote))),
    ),
    el(
      "div",
      { class: "row" },
      links.map(({ label, view }) => el("a", { class: "evidence", href: linkTo(view) }, label)),
    ),
  );
}
