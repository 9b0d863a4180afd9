// The goroutines at one moment, grouped by their whole stack.

import { change } from "../flame/model.js";
import { el, meter, swatch } from "../shared/dom.js";
import { count, plural } from "../shared/format.js";
import { tabLink } from "./shell.js";

/** @import { Func, Graph, Pair } from "../flame/model.js" */
/** @typedef {{weight: Pair, labels: Record<string, string>, frames: (Func & {line: number})[]}} Stack */

/** So few stacks are all worth seeing at once. */
const openUpTo = 3;

/** @param {Stack["frames"][number]} frame */
const position = ({ file, line }) => (file ? `${file}:${line}` : "");

/** @param {Graph} graph @param {{stacks: Stack[], more: number}} answer */
export function stacksPanel(graph, { stacks, more }) {
  const most = Math.max(...stacks.map(({ weight }) => Math.max(...weight)));
  /** @param {Stack} stack @param {number} index */
  const item = ({ weight, labels, frames }, index) => {
    const start = frames.findLast(({ name }) => name !== "runtime.goexit") ?? frames[0];
    const at = frames.find((frame) => frame.class === "user") ?? start;
    const inside = frames[frames.indexOf(at) - 1];
    const state = labels.wait ?? labels.state;
    const figure = graph.compared ? `${count(weight[0])} (${change(graph, weight)})` : count(weight[0]);
    return el(
      "details",
      { open: index === 0 || stacks.length <= openUpTo },
      el(
        "summary",
        {},
        meter(figure, weight[0] / most),
        el("span", { class: "mono function-name" }, at.label),
        el("span", { class: "muted mono" }, position(at).split("/").at(-1)),
        state ? el("span", { class: "badge" }, state) : inside && el("span", { class: "muted" }, `in ${inside.label}`),
      ),
      el(
        "ul",
        { class: "mono" },
        frames.map((frame) => frameLine(graph, frame)),
        labelLines(labels),
      ),
    );
  };
  return el(
    "section",
    { class: "panel stack stacks" },
    el("h2", {}, `${graph.heading}; ${plural(stacks.length + more, "distinct stack")}`),
    el("div", {}, stacks.map(item)),
    more > 0 &&
      el(
        "p",
        { class: "muted" },
        `${plural(more, "rarer stack is", "rarer stacks are")} left out; the filters reach them.`,
      ),
  );
}

/** @param {Graph} graph @param {Stack["frames"][number]} frame */
function frameLine({ kind }, frame) {
  const href = tabLink("source", { kind, function: frame.name, line: frame.line });
  return el(
    "li",
    {},
    swatch(frame.color),
    el("a", { href, title: frame.name }, frame.label),
    el("span", { class: "muted" }, position(frame)),
  );
}

/** @param {Record<string, string>} labels */
function labelLines(labels) {
  return Object.entries(labels).map(([key, value]) => el("li", { class: "muted" }, `${key}=${value}`));
}
