// The page's one tooltip.

import { el, fill } from "./dom.js";

/** @import { Child } from "./dom.js" */

const tooltip = el("div", { class: "tooltip", role: "tooltip", hidden: true });
const distance = 14;

addEventListener("scroll", hideTooltip, { capture: true, passive: true });

/**
 * Shows content beside the pointer, on the side where it fits.
 * @param {{clientX: number, clientY: number}} pointer
 * @param {...(Child | Child[])} content
 */
export function showTooltip({ clientX, clientY }, ...content) {
  if (!tooltip.isConnected) document.body.append(tooltip);
  fill(tooltip, ...content).hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const page = document.documentElement;
  const x = clientX + distance + width <= page.clientWidth ? clientX + distance : clientX - distance - width;
  const y = Math.min(clientY + distance, page.clientHeight - height - distance);
  tooltip.style.translate = `${Math.max(0, Math.round(x))}px ${Math.max(0, Math.round(y))}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
