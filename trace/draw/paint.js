// Paints the part of a scene that is in view. The work for a frame is bounded
// by the size of the window, apart from one pass over plain numbers.

/**
 * These mirror the types of layout.go and page.go.
 * @typedef {{name: string, short: string, y: number}} Lane
 * @typedef {{x: number, host: number, caption?: string[], clock?: string, crash?: boolean}} Dot
 * @typedef {{send: number, receive: number, end: [number, number], lost?: boolean, colour?: number, label?: string, box?: [number, number, number]}} Arrow
 * @typedef {{kind: "rect" | "line" | "text", class: string, points: number[], text?: string}} Shape
 * @typedef {{text: string, time?: string, source?: string, fields?: [string, string][]}} Detail
 * @typedef {{text: string, events?: number[], messages?: number[]}} Finding
 * @typedef {{title: string, caption: string, width: number, height: number, lanes: Lane[], dots: Dot[], arrows: Arrow[],
 *   shapes: Shape[], legend: {class: string, text: string}[], details: Detail[], findings: Finding[], image?: string}} Sheet
 */

/**
 * What is being looked at. A point of the scene is painted (x - left) * zoom
 * from the gutter, and (y - top) * size from the top. Size is the zoom until
 * that gets too small; from then on only time is squeezed, and words are left out.
 * @typedef {object} View
 * @property {Sheet} sheet
 * @property {number} width of the picture, in pixels
 * @property {number} height
 * @property {number} gutter the pixels that the hosts' names take
 * @property {number} left
 * @property {number} top
 * @property {number} zoom
 * @property {number} size
 * @property {number} shown how many events have happened
 * @property {number} chosen an event, or NONE
 * @property {Uint8Array} relation of each event to the chosen one
 * @property {Uint8Array} found 1 for each event that the search matches
 * @property {Finding | undefined} finding
 * @property {boolean} clocks
 */

const NONE = -1;
const [CONCURRENT, PAST, FUTURE, CHOSEN] = [0, 1, 2, 3];
const RELATIONS = ["concurrent", "past", "future", "chosen"];
const LEGIBLE_ZOOM = 0.45;
const MOST_IN_DETAIL = 700; // events or messages; more are painted as a crowd
const MOST_IN_CROWD = 1500; // messages or shapes; more are sampled

/**
 * Adds an SVG element. Text only ever enters the page as textContent.
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function add(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  if (text) element.textContent = text;
  return parent.appendChild(element);
}

/** @type {(parent: Element, x: number, y: number) => void} */
function addCross(parent, x, y) {
  add(parent, "path", { class: "cross", d: `M${x - 6} ${y - 6}l12 12m0-12l-12 12` });
}

/**
 * Returns the first event at or to the right of x.
 * @type {(dots: Dot[], x: number) => number}
 */
function firstAt(dots, x) {
  let [low, high] = [0, dots.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (dots[middle].x < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Keeps at most so many items, evenly spread.
 * @template T
 * @param {T[]} items
 * @param {number} most
 */
function sample(items, most) {
  const stride = Math.ceil(items.length / most);
  return stride > 1 ? items.filter((_, i) => i % stride === 0) : items;
}

/** One frame. It paints in units of view.size pixels, from the gutter. */
class Frame {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.sheet = view.sheet;
    this.squeeze = view.zoom / view.size;
    this.width = (view.width - view.gutter) / view.size;
    const margin = 100; // words reach this far from their event
    this.from = view.left - margin / this.squeeze;
    this.to = view.left + (this.width + margin) / this.squeeze;
    this.above = view.top - margin;
    this.below = view.top + view.height / view.size + margin;
    this.wordy = view.zoom >= LEGIBLE_ZOOM;
  }

  /** @param {number} x in the scene */
  x(x) {
    return (x - this.view.left) * this.squeeze;
  }

  /** @param {number} event */
  y(event) {
    return this.sheet.lanes[this.sheet.dots[event].host].y;
  }

  /** @param {SVGSVGElement} picture */
  paint(picture) {
    const { view, sheet } = this;
    picture.replaceChildren();
    const world = add(picture, "g", { transform: `translate(${view.gutter} ${-view.top * view.size}) scale(${view.size})` });
    const lanes = sheet.lanes.filter((lane) => lane.y > this.above && lane.y < this.below);
    const end = Math.min(this.x(sheet.width), this.width);
    add(world, "path", { class: "lane", d: lanes.map((lane) => `M${Math.max(0, this.x(0))} ${lane.y}H${end}`).join("") });
    this.shapes(world);
    this.veil(world);

    const events = [];
    for (let i = firstAt(sheet.dots, this.from); i < sheet.dots.length && sheet.dots[i].x < this.to; i++) {
      if (this.y(i) > this.above && this.y(i) < this.below) events.push(i);
    }
    const messages = [];
    for (let i = 0; i < sheet.arrows.length; i++) {
      const { send, end } = sheet.arrows[i];
      if (end[0] < this.from || sheet.dots[send].x > this.to) continue;
      if (Math.max(this.y(send), end[1]) > this.above && Math.min(this.y(send), end[1]) < this.below) messages.push(i);
    }
    const [shafts, labels] = [add(world, "g", {}), add(world, "g", {})];
    if (messages.length > MOST_IN_DETAIL) this.messageCrowd(shafts, messages);
    for (const i of messages.length > MOST_IN_DETAIL ? (view.finding?.messages ?? []) : messages) this.message(shafts, labels, i);
    if (events.length > MOST_IN_DETAIL) this.eventCrowd(world, events);
    const marked = [...(view.finding?.events ?? []), view.chosen].filter((i) => i !== NONE);
    for (const i of events.length > MOST_IN_DETAIL ? marked : events) this.event(world, i);

    const edge = view.gutter + Math.max(0, this.x(0) * view.size);
    add(picture, "rect", { class: "paper", width: edge, height: view.height });
    for (const lane of lanes) {
      add(add(picture, "text", { class: "host", x: edge - 12, y: (lane.y - view.top) * view.size + 5 }, lane.short), "title", {}, lane.name);
    }
  }

  /** @param {Element} parent */
  shapes(parent) {
    const inView = this.sheet.shapes.filter(({ kind, points }) => {
      if (kind === "text") return this.wordy && points[0] > this.from - 400 && points[0] < this.to;
      return points.some((x, i) => i % 2 === 0 && x > this.from) && points.some((x, i) => i % 2 === 0 && x < this.to);
    });
    for (const shape of sample(inView, MOST_IN_CROWD)) {
      // A browser dashes the whole of a line, however little of it is in view.
      const clip = (/** @type {number} */ x) => (shape.points.length === 4 ? Math.min(Math.max(x, this.from), this.to) : x);
      const p = shape.points.map((value, i) => (i % 2 ? value : this.x(clip(value))));
      if (shape.kind === "rect") add(parent, "rect", { class: shape.class, x: p[0], y: p[1], width: p[2] - p[0], height: p[3] - p[1], rx: 5 });
      else if (shape.kind === "line") add(parent, "polyline", { class: shape.class, points: p.join(" ") });
      else add(parent, "text", { class: shape.class, x: p[0], y: p[1] }, shape.text);
    }
  }

  /**
   * Fades what lies beyond the present step.
   * @param {Element} parent
   */
  veil(parent) {
    const { shown } = this.view;
    if (shown === this.sheet.dots.length) return;
    const x = Math.max(-1, this.x(shown ? this.sheet.dots[shown - 1].x : 0));
    add(parent, "rect", { class: "veil", x, width: Math.max(0, this.width - x), height: this.sheet.height });
    add(parent, "path", { class: "now", d: `M${x} 30V${this.sheet.height}` });
  }

  /** @param {number} event */
  eventMood(event) {
    const { shown, chosen, relation } = this.view;
    if (event >= shown) return "ahead";
    return chosen === NONE ? "" : RELATIONS[relation[event]];
  }

  /** @param {Arrow} arrow */
  messageMood({ send, receive }) {
    const { shown, chosen, relation } = this.view;
    if (send >= shown) return "ahead";
    if (chosen === NONE) return "";
    if (relation[send] === FUTURE || relation[send] === CHOSEN) return "future";
    return relation[receive] === PAST || relation[receive] === CHOSEN ? "past" : "concurrent";
  }

  /** @type {(shafts: Element, labels: Element, index: number) => void} */
  message(shafts, labels, index) {
    const arrow = this.sheet.arrows[index];
    const travelling = arrow.receive === NONE || arrow.receive >= this.view.shown;
    const flagged = this.view.finding?.messages?.includes(index);
    const classes = `message c${arrow.colour ?? 0} ${this.messageMood(arrow)} ${travelling ? "unarrived" : ""} ${flagged ? "flagged" : ""}`;
    const group = add(shafts, "g", { class: classes });
    const [x1, y1, x2, y2] = [this.x(this.sheet.dots[arrow.send].x), this.y(arrow.send), this.x(arrow.end[0]), arrow.end[1]];
    if (arrow.lost) {
      add(group, "path", { class: "shaft", d: `M${x1} ${y1}L${x2} ${y2}` });
      addCross(group, x2, y2);
    } else {
      const [viaX, viaY] = [(x1 + x2) / 2, (y1 + y2) / 2 - (y1 === y2 ? 81 : 0)]; // a message to oneself arches
      const length = Math.hypot(x2 - viaX, y2 - viaY);
      const [dx, dy] = [(x2 - viaX) / length, (y2 - viaY) / length];
      const [baseX, baseY] = [x2 - 16 * dx, y2 - 16 * dy];
      add(group, "path", { class: "shaft", d: `M${x1} ${y1}Q${viaX} ${viaY} ${baseX} ${baseY}` });
      add(group, "path", { class: "head", d: `M${x2 - 6 * dx} ${y2 - 6 * dy}L${baseX + 4 * dy} ${baseY - 4 * dx}l${-8 * dy} ${8 * dx}z` });
    }
    if (arrow.box && this.wordy) {
      const [x, y, width] = [this.x(arrow.box[0]), arrow.box[1], arrow.box[2]];
      const label = add(labels, "g", { class: classes });
      add(label, "rect", { class: "pill", x: x - width / 2, y: y - 9, width, height: 18, rx: 9 });
      add(label, "text", { class: "label", x, y: y + 4 }, arrow.label);
    }
  }

  /** @type {(parent: Element, index: number) => void} */
  event(parent, index) {
    const { view } = this;
    const dot = this.sheet.dots[index];
    const [x, y] = [this.x(dot.x), this.y(index)];
    const group = add(parent, "g", { class: `event ${this.eventMood(index)}`, "data-event": index });
    if (view.found[index]) add(group, "circle", { class: "match", cx: x, cy: y, r: 13 });
    if (view.finding?.events?.includes(index)) add(group, "circle", { class: "ring", cx: x, cy: y, r: 11 });
    if (index === view.chosen) add(group, "circle", { class: "halo", cx: x, cy: y, r: 9.5 });
    if (dot.crash) addCross(group, x, y);
    else add(group, "circle", { class: "dot", cx: x, cy: y, r: 5.5 });
    if (!this.wordy) return;
    dot.caption?.forEach((line, i, lines) => add(group, "text", { class: "caption", x, y: y - 15 - 13 * (lines.length - 1 - i) }, line));
    if (view.clocks && dot.clock) add(group, "text", { class: "clock", x, y: y + 23 }, dot.clock);
  }

  /** @type {(parent: Element, messages: number[]) => void} */
  messageCrowd(parent, messages) {
    /** @type {Record<string, string>} */
    const paths = {};
    for (const i of sample(messages, MOST_IN_DETAIL)) {
      const arrow = this.sheet.arrows[i];
      const mood = this.messageMood(arrow) || `c${arrow.colour ?? 0}`;
      paths[mood] = `${paths[mood] ?? ""}M${this.x(this.sheet.dots[arrow.send].x)} ${this.y(arrow.send)}L${this.x(arrow.end[0])} ${arrow.end[1]}`;
    }
    for (const [mood, d] of Object.entries(paths)) add(parent, "path", { class: `crowd ${mood}`, d });
  }

  /**
   * Paints a tick for the events in every few pixels of a lane.
   * @type {(parent: Element, events: number[]) => void}
   */
  eventCrowd(parent, events) {
    /** @type {Record<string, string>} */
    const paths = {};
    const spacing = 3 / this.view.size;
    const reached = new Float64Array(2 * this.sheet.lanes.length).fill(-Infinity); // matches have their own, so that none is lost
    for (const i of events) {
      const { x, host } = this.sheet.dots[i];
      const found = this.view.found[i];
      if (this.x(x) < reached[2 * host + found]) continue;
      reached[2 * host + found] = this.x(x) + spacing;
      const [mood, half] = found ? ["found", 16] : [this.eventMood(i), 7];
      paths[mood] = `${paths[mood] ?? ""}M${this.x(x)} ${this.y(i) - half}v${2 * half}`;
    }
    for (const [mood, d] of Object.entries(paths)) add(parent, "path", { class: `ticks event ${mood}`, d });
  }
}
