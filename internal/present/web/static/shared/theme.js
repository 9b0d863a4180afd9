// Light and dark: the system's choice until the reader makes one, and the colours of theme.css for canvases.

import { el, svg } from "./dom.js";

const storageKey = "gowhy-theme";
const root = document.documentElement;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();
/** @type {Map<string, string>} */
const resolved = new Map();

/** How many series have a colour of their own. */
export const seriesCount = 10;

try {
  const saved = localStorage.getItem(storageKey);
  if (saved) root.dataset.theme = saved;
} catch {
  // Storage can be forbidden, as on some file:// pages. The system's theme then stands.
}
systemDark.addEventListener("change", changed);

function changed() {
  resolved.clear();
  changes.dispatchEvent(new Event("change"));
}

export function isDark() {
  return root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches;
}

/** @param {() => void} listener @param {AbortSignal} [signal] */
export function onThemeChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

/** The present value of the colour `--name`, for a canvas. @param {string} name */
export function color(name) {
  let value = resolved.get(name);
  if (!value) {
    // The property's own computed value is still light-dark(…), which a canvas cannot use.
    const probe = root.appendChild(el("span", { style: { color: `var(--${name})` } }));
    value = getComputedStyle(probe).color;
    probe.remove();
    resolved.set(name, value);
  }
  return value;
}

/** The name of the i-th series' colour, for color() or var(). @param {number} i */
export function series(i) {
  return `series-${i % seriesCount}`;
}

/** The page's font, for a canvas. @param {number} [size] */
export function font(size = 11) {
  return `${size}px ${getComputedStyle(root).getPropertyValue("--font")}`;
}

function toggle() {
  const theme = isDark() ? "light" : "dark";
  // A choice that agrees with the system goes back to following it.
  const followsSystem = (theme === "dark") === systemDark.matches;
  if (followsSystem) delete root.dataset.theme;
  else root.dataset.theme = theme;
  changed();
  try {
    if (followsSystem) localStorage.removeItem(storageKey);
    else localStorage.setItem(storageKey, theme);
  } catch {
    // The choice lasts as long as the page.
  }
}

export function themeToggle() {
  const label = "Switch between light and dark";
  return el(
    "button",
    { id: "theme", class: "quiet", title: label, "aria-label": label, onclick: toggle },
    svg(
      "svg",
      { width: 16, height: 16, viewBox: "0 0 16 16" },
      svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor", "stroke-width": 1.5 }),
      svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" }),
    ),
  );
}
