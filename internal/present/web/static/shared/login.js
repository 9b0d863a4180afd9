// Stands in for any page until the browser has shown the token. The address stays as it is, and never holds the token.

import { el, fill } from "./dom.js";
import { layout, notice } from "./page.js";

const token = el("input", {
  type: "password",
  "aria-label": "Token",
  autocomplete: "current-password",
  required: true,
});
const problem = el("div");

/** @param {SubmitEvent} event */
async function signIn(event) {
  event.preventDefault();
  const response = await fetch("/-/login", { method: "POST", body: token.value.trim() }).catch(() => undefined);
  if (response?.ok) location.reload();
  else fill(problem, notice(response ? "That is not this server's token." : "The server does not answer.", "bad"));
}

layout({}).append(
  el(
    "form",
    { class: "panel stack login", onsubmit: signIn },
    el("h1", {}, "This server needs its token"),
    el("p", { class: "muted" }, "It was given in GOWHY_SERVER_TOKEN or --server-token-file when the server started."),
    token,
    el("button", { class: "primary" }, "Sign in"),
    problem,
  ),
);
token.focus();
