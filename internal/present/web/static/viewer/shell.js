// The frame of the viewer and of a report: a header with tabs, and the tab that the URL names.

import { el, fill } from "../shared/dom.js";
import { layout, notice, tabs } from "../shared/page.js";
import { hideTooltip } from "../shared/tooltip.js";
import { linkWith, onNavigate, param, setParams } from "../shared/urlstate.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Changes } from "../shared/urlstate.js" */
/**
 * Mount fills root, and may return a function that cleans up. The signal says that the reader has moved on.
 * @typedef {{id: string, label: string, mount: (root: HTMLElement, signal: AbortSignal) => unknown}} Tab
 */

/** The parameters that choose a profile, which outlast a change of tab. */
export const choiceParams = ["kind", "type", "group", "growth", "focus", "ignore", "label", "graph"];

let show = () => {};

/** Moves to a view, as a step that Back undoes. @param {Changes} changes */
export function navigate(changes) {
  setParams(changes, { push: true });
  show();
}

/** Changes that drop every parameter of the present view. */
function cleared() {
  const now = new URLSearchParams(linkWith({}, "").slice(1));
  return Object.fromEntries([...now.keys()].map((name) => [name, null]));
}

/** A link to a view that has nothing of the present one. @param {Changes} view */
export function linkTo(view) {
  return linkWith({ ...cleared(), ...view });
}

/** A link to another tab, on the same profile. @param {string} tab @param {Changes} [more] */
export function tabLink(tab, more = {}) {
  return linkTo({ tab, ...Object.fromEntries(choiceParams.map((name) => [name, param(name)])), ...more });
}

/** @param {string} href */
function follow(href) {
  const { search, hash } = new URL(href, location.href);
  navigate({ ...cleared(), ...Object.fromEntries(new URLSearchParams((search || hash).slice(1))) });
  scrollTo(0, 0);
}

/** @param {{title: string, tabs: Tab[], tools?: Child}} app */
export function start(app) {
  const current = () => app.tabs.find(({ id }) => id === param("tab")) ?? app.tabs[0];
  const items = app.tabs.map(({ id, label }) => ({ id, label, href: linkTo({ tab: id }) }));
  const bar = tabs(items, current().id, (id) => follow(tabLink(id)));
  const main = layout({ title: app.title, tabs: bar.element, tools: app.tools });
  let leaving = new AbortController();

  show = async () => {
    leaving.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    const tab = current();
    const root = el("div", { class: "tab", "data-view": tab.id });
    hideTooltip();
    bar.select(tab.id);
    fill(main, root);
    try {
      const cleanUp = await tab.mount(root, signal);
      if (typeof cleanUp !== "function") return;
      if (signal.aborted) cleanUp();
      else signal.addEventListener("abort", () => cleanUp());
    } catch (error) {
      if (!signal.aborted) fill(root, notice(/** @type {Error} */ (error).message, "bad"));
    }
  };

  main.addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("a");
    const plain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey);
    if (!plain || link?.pathname !== location.pathname || link.hasAttribute("download")) return;
    event.preventDefault();
    follow(link.href);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (main.querySelector("input[type=search]"))?.focus();
  });
  onNavigate(show);
  show();
}
