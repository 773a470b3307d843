// Building and updating elements. A string only ever becomes a text node or an
// attribute's value, so a name cannot be taken for markup.

/** @typedef {Node | string | false | undefined} Child */

const SVG_TAGS = new Set(["svg", "svg:a", "g", "path", "rect", "text", "title", "polyline", "polygon"]);

/**
 * @param {string} tag
 * @param {Record<string, string | number | false>} attributes
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== false) element.setAttribute(name, String(value));
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * Makes shown like wanted, touching only what differs, so that a refresh does
 * not disturb the focus, a selection or a click that is under way.
 * @type {(shown: Node, wanted: Node) => void}
 */
export function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element && shown.tagName === wanted.tagName)) {
    shown.parentNode?.replaceChild(wanted, shown);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  const [have, want] = [[...shown.childNodes], [...wanted.childNodes]];
  want.forEach((child, i) => (have[i] ? update(have[i], child) : shown.append(child)));
  for (const spare of have.slice(want.length)) spare.remove();
}

/**
 * Spells out characters that are invisible or would reorder the text around them.
 * @param {string} text
 */
export const visible = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** A user's text, cut short where it would not fit. */
export const text = (value = "") => h("span", { class: "text", title: visible(value) }, visible(value));

/** @type {(words: string, tone: string) => Element} */
export const tag = (words, tone) => h("span", { class: `tag ${tone}` }, words);

/** @param {string | number} [value] */
export const number = (value = 0) => Number(value).toLocaleString("en", { maximumFractionDigits: Number(value) < 10 ? 1 : 0 });

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1e-6, "µs"];
  return `${number(seconds / size)} ${unit}`;
}

/**
 * A heading that starts with # is over a column of numbers.
 * @type {(headings: string[], rows: (Child | Child[])[][], empty: string) => Element}
 */
export function table(headings, rows, empty) {
  if (!rows.length) return h("div", { class: "card empty" }, empty);
  const style = headings.map((heading) => ({ class: heading.startsWith("#") && "number" }));
  return h("div", { class: "card" }, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading, i) => h("th", style[i], heading.replace("#", ""))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", style[i], cell)))))));
}
