// A canvas that is sharp at any pixel density and follows its box and the theme, and the axes drawn on it.

import { el } from "./dom.js";
import { color, font, onThemeChange } from "./theme.js";

/** @import { Scale, Tick } from "./scale.js" */

export class Surface {
  #canvas = el("canvas");
  #draw;
  #frame = 0;
  #disposed = new AbortController();
  #observer = new ResizeObserver(() => this.#paint());
  /** The box to put in the page. It has no height until CSS or its style gives it one. */
  element = el("div", { class: "surface" }, this.#canvas);
  width = 0;
  height = 0;

  /** @param {(context: CanvasRenderingContext2D, width: number, height: number) => void} draw works in CSS pixels, on a clear canvas. */
  constructor(draw) {
    this.#draw = draw;
    this.#observer.observe(this.element);
    onThemeChange(() => this.redraw(), this.#disposed.signal);
    this.#followDensity();
  }

  /** Draws before the next frame, once however often it is called. */
  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  /** Where a pointer event fell, in the pixels that draw uses. @param {MouseEvent} event */
  point(event) {
    const box = this.element.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /** Lets go of a surface that has left the page for good. */
  dispose() {
    this.#observer.disconnect();
    this.#disposed.abort();
  }

  /** A move to another screen changes the density and not the size. */
  #followDensity() {
    const changed = () => {
      this.redraw();
      this.#followDensity();
    };
    const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
    density.addEventListener("change", changed, { once: true, signal: this.#disposed.signal });
  }

  #paint() {
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    const context = this.#canvas.getContext("2d");
    if (!context || !this.width || !this.height) return;
    // Setting the size also clears the canvas and its state.
    this.#canvas.width = Math.round(this.width * devicePixelRatio);
    this.#canvas.height = Math.round(this.height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = font();
    this.#draw(context, this.width, this.height);
  }
}

/**
 * Draws grid lines from top to bottom, and labels centred on labelY.
 * @param {CanvasRenderingContext2D} context @param {Scale} scale @param {Tick[]} ticks
 * @param {number} top @param {number} bottom
 */
export function drawXAxis(context, scale, ticks, top, bottom, labelY = bottom + 12) {
  context.save();
  context.textAlign = "center";
  context.textBaseline = "middle";
  const width = context.canvas.width / devicePixelRatio;
  for (const { value, label } of ticks) {
    const x = Math.round(scale.pixel(value));
    context.fillStyle = color("grid");
    context.fillRect(x, top, 1, bottom - top);
    const half = context.measureText(label).width / 2;
    context.fillStyle = color("muted");
    if (x >= half && x + half <= width) context.fillText(label, x, labelY);
  }
  context.restore();
}

/**
 * Draws grid lines from left to right, and labels to their left.
 * @param {CanvasRenderingContext2D} context @param {Scale} scale @param {Tick[]} ticks
 * @param {number} left @param {number} right
 */
export function drawYAxis(context, scale, ticks, left, right) {
  context.save();
  context.textAlign = "right";
  context.textBaseline = "middle";
  for (const { value, label } of ticks) {
    const y = Math.round(scale.pixel(value));
    context.fillStyle = color(value === 0 ? "border" : "grid");
    context.fillRect(left, y, right - left, 1);
    context.fillStyle = color("muted");
    context.fillText(label, left - 8, y);
  }
  context.restore();
}
