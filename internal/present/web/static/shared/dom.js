// Builds elements. A string always becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/**
 * Attributes by their HTML names. `style` is an object of CSS properties, `onclick` and the like are functions,
 * and false, null and undefined leave an attribute out.
 * @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string> | ((event: any) => unknown)>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(assign(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/**
 * Replaces the children of parent.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child || child === 0) fragment.append(typeof child === "number" ? String(child) : child);
  }
  parent.replaceChildren(fragment);
  return parent;
}

/**
 * @template {HTMLElement | SVGElement} Target
 * @param {Target} element
 * @param {Attributes} attributes
 */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (typeof value === "object") {
      // The content security policy forbids the style attribute, but not this.
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return element;
}

/** A square of a CSS colour, for legends. @param {string} background */
export function swatch(background) {
  return el("span", { class: "swatch", style: { background } });
}

/** Names beside their values. A pair with an empty value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value || value === 0);
  return el(
    "dl",
    { class: "facts" },
    shown.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}

/** A figure on a bar as long as its share. @param {string} text @param {number} share */
export function meter(text, share) {
  return el("span", { class: "meter", style: { "--share": `${Math.min(1, share || 0) * 100}%` } }, text);
}
