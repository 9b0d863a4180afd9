// Stands in for a page that cannot be shown. If that is for want of a run, it waits for the run.

import { el } from "../shared/dom.js";
import { layout, pageData } from "../shared/page.js";

const retryDelay = 1000;

/** @type {{title: string, message: string, awaits?: string}} */
const { title, message, awaits } = pageData();

layout({ home: "/" }).append(
  el(
    "section",
    { class: "panel stack welcome" },
    el("h1", {}, title),
    el("p", {}, message),
    awaits &&
      el("p", { class: "muted" }, "If topid has only just started, the charts appear here with its first upload."),
    el(
      "div",
      { class: "row" },
      location.search && el("a", { href: location.pathname }, "Reset the view"),
      el("a", { href: "/" }, "All runs"),
    ),
  ),
);

/** @param {string} path */
async function wait(path) {
  const response = await fetch(path).catch(() => undefined);
  if (response?.ok) location.reload();
  else setTimeout(wait, retryDelay, path);
}

if (awaits) setTimeout(wait, retryDelay, awaits);
