// A finding, with the way to its evidence.

import { el } from "../shared/dom.js";
import { linkTo } from "./shell.js";

/** @typedef {{where: string, function: string, source: string}} Place */
/** @typedef {{label: string, view: Record<string, string>}} Link */
/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {"high" | "medium" | "low"} severity
 * @property {string} title
 * @property {Place[]} places
 * @property {string[]} details its dependency and related lines
 * @property {string[]} evidence
 * @property {string} cost
 * @property {string} fix
 * @property {string} verify
 * @property {string} verifyNote
 * @property {Link[]} links
 */

const tones = { high: "bad", medium: "warn", low: "" };

/** @param {Link[]} links */
export function evidenceLinks(links) {
  const anchors = links.map(({ label, view }) => el("a", { class: "evidence", href: linkTo(view) }, label));
  return el("div", { class: "row" }, anchors);
}

/** @param {Finding} finding */
export function findingCard({
  rule,
  severity,
  title,
  places,
  details,
  evidence,
  cost,
  fix,
  verify,
  verifyNote,
  links,
}) {
  /** @param {string} label @param {string | Node} value */
  const fact = (label, value) => [el("dt", {}, label), el("dd", {}, value)];
  return el(
    "article",
    { class: `panel stack finding ${tones[severity]}`, "data-rule": rule },
    el(
      "div",
      { class: "row" },
      el("span", { class: "badge" }, severity.toUpperCase()),
      el("h2", {}, title),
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
    details.map((line) => el("p", { class: "mono muted" }, line)),
    evidence.map((text) => el("p", {}, text)),
    el(
      "dl",
      { class: "facts" },
      fact("Cost", cost),
      fact("Fix", fix),
      fact("Verify", el("div", {}, el("code", {}, verify), verifyNote && el("p", { class: "muted" }, verifyNote))),
    ),
    evidenceLinks(links),
  );
}
