// The range of time and the filter, which the charts and the shares have in common.

import { el, fill } from "../shared/dom.js";
import { clock, dateTime, day, duration, plural } from "../shared/format.js";
import { segmented } from "../shared/page.js";
import { param, setParams } from "../shared/urlstate.js";

/** @import { ChartAnswer } from "./types.js" */

const defaultFilter = "2,10,10,20";

/** @type {[seconds: string, label: string][]} */
const presets = [
  ["60", "1 min"],
  ["300", "5 min"],
  ["3600", "1 h"],
  ["21600", "6 h"],
  ["86400", "24 h"],
  ["", "All"],
];

export class Toolbar {
  #range = el("strong", { id: "range", class: "number" });
  #detail = el("span", { class: "muted" });
  #presets;
  #limits = Array.from({ length: 4 }, () => el("input", { type: "number", min: 0, step: "any", required: true }));
  #filter = el("button", { id: "filter", popovertarget: "filter-form" });

  /** @param {() => void} onChange follows a change to the URL. */
  constructor(onChange) {
    this.#presets = segmented(presets, "", (last) => {
      setParams({ last, from: null, to: null }, { push: true });
      onChange();
    });
    this.#presets.element.title = "Show the end of the run, and follow it";
    const spacer = el("div", { class: "spacer" });
    const controls = [this.#presets.element, this.#filter, this.#filterForm(onChange)];
    this.element = el("div", { class: "row toolbar" }, this.#range, this.#detail, spacer, controls);
  }

  /** @param {() => void} onChange */
  #filterForm(onChange) {
    /** @param {string} filter */
    const apply = (filter) => {
      setParams({ filter: filter === defaultFilter ? null : filter }, { push: true });
      form.hidePopover();
      onChange();
    };
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      apply(this.#limits.map((input) => input.valueAsNumber).join(","));
    };
    /** @param {string} name @param {HTMLInputElement[]} inputs @param {string} unit */
    const line = (name, [mean, peak], unit) => [
      el("strong", {}, name),
      el("label", {}, "mean above", mean, unit),
      el("label", {}, "or peak above", peak, unit),
    ];
    const form = el(
      "form",
      { id: "filter-form", popover: true, class: "panel", onsubmit },
      el("p", { class: "muted" }, "A process is drawn on its own if it passes. The rest are summed as “other”."),
      el("div", { class: "limits" }, line("CPU", this.#limits, "%"), line("Memory", this.#limits.slice(2), "MB")),
      el(
        "div",
        { class: "row" },
        el("button", { type: "button", id: "show-all", onclick: () => apply("0,0,0,0") }, "Show all"),
        el("button", { type: "button", onclick: () => apply(defaultFilter) }, "Default"),
        el("div", { class: "spacer" }),
        el("button", { class: "primary" }, "Apply"),
      ),
    );
    return form;
  }

  /** @param {ChartAnswer} answer @param {{from: number, to: number}} visible */
  show({ run, filter }, { from, to }) {
    const end = day(from) === day(to) ? clock(to) : dateTime(to);
    fill(this.#range, run.samples ? `${dateTime(from)} – ${end}` : "No samples yet");
    const zone = new Intl.DateTimeFormat("en-US", { timeZoneName: "short" }).formatToParts(from).at(-1)?.value;
    const details = [
      zone,
      duration((to - from) * 1e6),
      run.interval_seconds && `a sample every ${duration(run.interval_seconds * 1e9)}`,
      run.cpus && plural(run.cpus, "CPU"),
    ];
    fill(this.#detail, run.samples > 0 && details.filter(Boolean).join(" · "));

    this.#presets.select(param("from") || param("to") ? "none" : param("last"));
    for (const button of this.#presets.element.querySelectorAll("button")) {
      button.hidden = Number(button.value) * 1000 > run.end - run.start && button.value !== param("last");
    }

    const label = filter === defaultFilter ? "Filter" : `Filter: ${filter}`;
    if (label === this.#filter.textContent) return; // a live update must not undo typing
    fill(this.#filter, label);
    for (const [i, limit] of filter.split(",").entries()) this.#limits[i].value = limit;
  }
}
