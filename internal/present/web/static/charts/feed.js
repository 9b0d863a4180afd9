// Keeps the answer to the view in the URL up to date, as the view changes and as the run grows.

import { el, fill } from "../shared/dom.js";
import { getJSON, notice } from "../shared/page.js";
import { numberParam, param } from "../shared/urlstate.js";
import { apiPath } from "./frame.js";

/** @import { ChartAnswer, Run } from "./types.js" */

/** Lets a turn of the wheel come to rest before the server is asked. */
const settleDelay = 80;
/** The bounds of the pause between live updates. */
const shortestPause = 1000;
const longestPause = 10000;
/** A page keeps the server busy for at most one part in this many. */
const restFactor = 5;

export class Feed {
  #onAnswer;
  #timer = 0;
  #request = new AbortController();
  #stale = false;
  /** Says so while the server cannot answer. */
  problem = el("div", { hidden: true });

  /** @param {ChartAnswer} first @param {(answer: ChartAnswer) => void} onAnswer */
  constructor(first, onAnswer) {
    this.answer = first;
    this.#onAnswer = onAnswer;
    this.#schedule(this.#pause(0));
    document.addEventListener("visibilitychange", () => this.#schedule(0));
  }

  /** Follows a change to the range, the filter or the process. */
  reload() {
    this.#stale = true;
    this.#schedule(settleDelay);
  }

  /** @param {number} delay */
  #schedule(delay) {
    this.#request.abort();
    clearTimeout(this.#timer);
    const { ended, original } = this.answer.run;
    if (this.#stale || !(ended || original || document.hidden)) this.#timer = setTimeout(() => this.#update(), delay);
  }

  /** A chart whose points are minutes wide gains nothing from an update each second. @param {number} took */
  #pause(took) {
    const { from, to, times } = this.answer.chart;
    return Math.max(shortestPause, restFactor * took, Math.min((to - from) / (times.length + 1), longestPause));
  }

  async #update() {
    this.#request = new AbortController();
    const { signal } = this.#request;
    const began = performance.now();
    try {
      this.answer = await this.#fetch(signal);
    } catch (error) {
      if (signal.aborted) return;
      const reason = error instanceof Error ? error.message : String(error);
      fill(this.problem, notice(`${reason} This page shows the last answer, and keeps trying.`, "warn")).hidden = false;
      this.#schedule(2 * shortestPause);
      return;
    }
    this.#stale = false;
    this.problem.hidden = true;
    this.#onAnswer(this.answer);
    this.#schedule(this.#pause(performance.now() - began));
  }

  /** @param {AbortSignal} signal @returns {Promise<ChartAnswer>} */
  async #fetch(signal) {
    const known = this.answer.run;
    const inThePast = (numberParam("to") ?? Number.POSITIVE_INFINITY) < known.end;
    if (!this.#stale && (inThePast || !known.live)) {
      /** @type {{run: Run}} */
      const { run } = await getJSON(apiPath(known), {}, signal);
      if (inThePast || run.samples === known.samples) return { ...this.answer, run };
    }
    const query = ["from", "to", "last", "filter", "process"].map((name) => [name, param(name) || undefined]);
    return getJSON(`${apiPath(known)}/chart`, Object.fromEntries(query), signal);
  }
}
