// The page's controls. They change the view, and paint.js paints it.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${id}`);
  return element;
}

const html = (/** @type {string} */ id) => byId(id, HTMLElement);
const input = (/** @type {string} */ id) => byId(id, HTMLInputElement);
const picture = byId("picture", SVGSVGElement);
const number = (/** @type {number} */ n) => n.toLocaleString("en");

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @type {(parent: Element, tag: string, className: string, text?: string) => HTMLElement} */
function append(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

const MOST_ZOOM = 3;
const STEP_MS = 650;

/** @type {Sheet[]} */
const sheets = JSON.parse(html("data").textContent ?? "");
/** @type {View} */
let view;
/** @type {number[]} each event's place on its host, from 1 */
let places = [];
/** @type {number[]} */
let matches = [];
let findingIndex = 0;
let player = 0; // the timer, while playing
let frameRequested = false;

/** @param {Sheet} sheet */
function openSheet(sheet) {
  const count = sheet.dots.length;
  const seen = sheet.lanes.map(() => 0);
  places = sheet.dots.map((dot) => ++seen[dot.host]);
  view = {
    sheet, width: 0, height: 0, gutter: 0, left: 0, top: 0, zoom: 1, size: 1, shown: count, chosen: NONE,
    relation: new Uint8Array(count), found: new Uint8Array(count), finding: undefined, clocks: input("clocks").checked,
  };
  document.title = html("title").textContent = sheet.title;
  html("caption").textContent = sheet.caption;
  html("findings").hidden = sheet.findings.length === 0;
  html("finding-pager").hidden = sheet.findings.length < 2;
  html("finding").textContent = sheet.findings[0]?.text ?? "";
  html("clock-switch").hidden = !sheet.dots[0]?.clock;
  html("save").hidden = !sheet.image;
  input("progress").max = String(count);
  html("legend").replaceChildren();
  for (const key of sheet.legend) {
    const item = append(html("legend"), "span", "");
    const swatch = add(item, "svg", {});
    if (key.class === "lost") addCross(swatch, 17, 8);
    else add(swatch, "rect", { class: key.class, x: 1, y: 1, width: 24, height: 14, rx: 4 });
    item.append(key.text);
  }
  pause();
  choose(NONE);
  measure();
  // All of it if that can be read, else its start.
  zoomTo(fittingZoom() >= 0.6 ? fittingZoom() : clamp(view.height / sheet.height, 0.7, 1.1), 0, 0);
  [view.left, view.top] = [-Infinity, -Infinity];
  redraw();
  search();
  if (sheet.findings.length) showFinding(0);
}

function measure() {
  ({ width: view.width, height: view.height } = picture.getBoundingClientRect());
  const probe = add(picture, "g", {});
  for (const lane of view.sheet.lanes) add(probe, "text", { class: "host" }, lane.short);
  view.gutter = Math.min(probe.getBoundingClientRect().width + 36, view.width / 3);
  probe.remove();
}

/** The width of the scene that is in view. */
const visibleWidth = () => (view.width - view.gutter) / view.zoom;

function fittingZoom() {
  const across = (view.width - view.gutter - 24) / view.sheet.width;
  return Math.min(across, view.height / view.sheet.height, 1.6);
}

/**
 * Zooms about a point of the picture.
 * @type {(zoom: number, x?: number, y?: number) => void}
 */
function zoomTo(zoom, x = (view.width + view.gutter) / 2, y = view.height / 2) {
  zoom = clamp(zoom, Math.min(fittingZoom(), 1), MOST_ZOOM);
  const size = zoom >= LEGIBLE_ZOOM ? zoom : clamp(view.height / view.sheet.height, 0.15, 0.8);
  view.left += (x - view.gutter) * (1 / view.zoom - 1 / zoom);
  view.top += y * (1 / view.size - 1 / size);
  [view.zoom, view.size] = [zoom, size];
  redraw();
}

/** Keeps the scene in view, centred where it is smaller, and paints it before the next frame. */
function redraw() {
  const spareX = view.sheet.width - visibleWidth();
  const spareY = view.sheet.height - view.height / view.size;
  view.left = spareX > 0 ? clamp(view.left, 0, spareX) : spareX / 2;
  view.top = spareY > 0 ? clamp(view.top, 0, spareY) : spareY / 2;
  const scroll = input("scroll");
  scroll.disabled = spareX <= 0;
  scroll.valueAsNumber = spareX > 0 ? view.left / spareX : 0;
  scroll.style.setProperty("--thumb", `${Math.max(30, ((view.width - 48) * visibleWidth()) / view.sheet.width)}px`);
  input("progress").valueAsNumber = view.shown;
  html("position").textContent = `${number(view.shown)} of ${number(view.sheet.dots.length)} events`;
  if (frameRequested) return;
  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    new Frame(view).paint(picture);
  });
}

/**
 * Scrolls to an event, unless it is well within view.
 * @param {number} event
 */
function reveal(event) {
  const { x, host } = view.sheet.dots[event];
  const { y } = view.sheet.lanes[host];
  const [width, height] = [visibleWidth(), view.height / view.size];
  if (x < view.left + 0.08 * width || x > view.left + 0.85 * width) view.left = x - 0.6 * width;
  if (y < view.top + 40 || y > view.top + height - 40) view.top = y - height / 2;
  redraw();
}

/** @param {number} index */
function showFinding(index) {
  const { findings, arrows, dots } = view.sheet;
  findingIndex = (index + findings.length) % findings.length;
  const finding = (view.finding = findings[findingIndex]);
  html("finding").textContent = finding.text;
  html("finding-count").textContent = `${findingIndex + 1} of ${number(findings.length)}`;
  const ends = (finding.messages ?? []).flatMap((i) => [arrows[i].send, arrows[i].receive]);
  const last = Math.max(NONE, ...(finding.events ?? []), ...ends);
  view.shown = dots.length;
  if (dots.length) reveal(last === NONE ? dots.length - 1 : last);
}

/** @param {number} shown */
function stepTo(shown) {
  view.shown = clamp(shown, 0, view.sheet.dots.length);
  if (view.chosen !== NONE) choose(NONE);
  describe(view.shown - 1);
  if (view.sheet.dots.length) reveal(Math.max(0, view.shown - 1));
}

/**
 * Steps by hand. A step forward from the end starts again, and any step starts from the chosen event.
 * @param {number} by
 */
function step(by) {
  pause();
  const from = view.chosen === NONE ? view.shown : view.chosen + 1;
  stepTo(by > 0 && from === view.sheet.dots.length ? 1 : from + by);
}

function pause() {
  clearInterval(player);
  player = 0;
  html("play").textContent = "Play";
}

function playOrPause() {
  if (player) return pause();
  step(1);
  html("play").textContent = "Pause";
  player = setInterval(() => {
    stepTo(view.shown + 1);
    if (view.shown === view.sheet.dots.length) pause();
  }, view.sheet.dots.length > 200 ? STEP_MS / 4 : STEP_MS);
}

/**
 * Returns an event's vector clock, and fills in how every event is related to it.
 * Causes come before effects, so one sweep each way finds them all.
 * @type {(event: number, relation: Uint8Array) => number[]}
 */
function relate(event, relation) {
  const { dots, arrows, lanes } = view.sheet;
  const arrived = arrows.filter((arrow) => arrow.receive !== NONE);
  const latest = lanes.map(() => NONE); // on each host, the last event of the past
  const earliest = lanes.map(() => Infinity); // and the first of the future
  latest[dots[event].host] = earliest[dots[event].host] = event;
  arrived.sort((a, b) => a.receive - b.receive);
  for (const { send, receive } of arrived) {
    const [from, to] = [dots[send].host, dots[receive].host];
    if (send >= earliest[from]) earliest[to] = Math.min(earliest[to], receive);
  }
  for (const { send, receive } of arrived.reverse()) {
    const [from, to] = [dots[send].host, dots[receive].host];
    if (receive <= latest[to]) latest[from] = Math.max(latest[from], send);
  }
  dots.forEach(({ host }, i) => (relation[i] = i <= latest[host] ? PAST : i >= earliest[host] ? FUTURE : CONCURRENT));
  relation[event] = CHOSEN;
  return latest.map((i) => (i === NONE ? 0 : places[i]));
}

/** @param {number} event */
const nameOf = (event) => `${view.sheet.lanes[view.sheet.dots[event].host].name}:${places[event]}`;

/**
 * Lights an event's causal past and future, or with NONE puts them out.
 * @param {number} event
 */
function choose(event) {
  view.chosen = event;
  if (event === NONE) return describe(NONE);
  pause();
  view.shown = view.sheet.dots.length;
  const clock = relate(event, view.relation);
  describe(event, `{${view.sheet.lanes.flatMap((lane, host) => (clock[host] ? [`${lane.name}: ${clock[host]}`] : [])).join(", ")}}`);
  const counts = [0, 0, 0, 0];
  for (const relation of view.relation) counts[relation]++;
  const tally = append(html("detail"), "div", "tally");
  append(tally, "span", "past", `${number(counts[PAST])} happened before`);
  append(tally, "span", "future", `${number(counts[FUTURE])} happened after`);
  append(tally, "span", "concurrent", `${number(counts[CONCURRENT])} concurrent`);
  html("detail").children[0].after(tally);
  reveal(event);
}

/** @type {(event: number, clock?: string) => void} */
function describe(event, clock = view.sheet.dots[event]?.clock) {
  const pane = html("detail");
  pane.replaceChildren();
  if (event === NONE) {
    append(pane, "div", "facts", "Click an event to light its causal past and future. Drag to move, Ctrl and the wheel to zoom, ← and → to step.");
    if (view.sheet.dots[0]?.clock) append(pane, "div", "facts", "Under each event is its vector clock, with the hosts in order from the top.");
    return;
  }
  const { text, time, source, fields = [] } = view.sheet.details[event];
  const heading = append(pane, "div", "");
  append(heading, "b", "", nameOf(event));
  append(heading, "span", "text", text);
  const facts = append(pane, "div", "facts");
  for (const fact of [clock && `clock ${clock}`, time && `at ${time}`, source, ...fields.map(([name, value]) => `${name}: ${value}`)]) {
    if (fact) append(facts, "span", "", fact);
  }
}

function search() {
  const wanted = input("search").value.trim().toLowerCase();
  const { details, dots, lanes } = view.sheet;
  const [, host, place] = /^(.*):(\d+)$/.exec(wanted) ?? [];
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(wanted);
  matches = [];
  view.found.fill(0);
  for (let i = 0; wanted && i < details.length; i++) {
    const named = places[i] === Number(place) && lanes[dots[i].host].name.toLowerCase() === host;
    if (named || has(details[i].text) || details[i].fields?.some(([, value]) => has(value))) {
      matches.push(i);
      view.found[i] = 1;
    }
  }
  html("matches").textContent = wanted ? `${number(matches.length)} found` : "";
  if (matches.length) reveal(matches[0]);
  redraw();
}

/** @param {boolean} backwards */
function nextMatch(backwards) {
  if (!matches.length) return;
  const index = backwards ? matches.findLastIndex((i) => i < view.chosen) : Math.max(0, matches.findIndex((i) => i > view.chosen));
  const wrapped = index < 0 ? matches.length - 1 : index;
  html("matches").textContent = `${number(wrapped + 1)} of ${number(matches.length)}`;
  choose(matches[wrapped]);
}

/**
 * Returns the event nearest to the pointer, if one is close.
 * @param {MouseEvent} pointer
 */
function eventAt(pointer) {
  const { dots, lanes } = view.sheet;
  const bounds = picture.getBoundingClientRect();
  const x = view.left + (pointer.clientX - bounds.left - view.gutter) / view.zoom;
  const y = view.top + (pointer.clientY - bounds.top) / view.size;
  const radius = Math.max(12, 22 * view.size);
  let [nearest, least] = [NONE, radius];
  for (let i = firstAt(dots, x - radius / view.zoom); i < dots.length && dots[i].x < x + radius / view.zoom; i++) {
    const distance = Math.hypot((dots[i].x - x) * view.zoom, (lanes[dots[i].host].y - y) * view.size);
    if (distance < least) [nearest, least] = [i, distance];
  }
  return nearest;
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([view.sheet.image ?? ""], { type: "image/svg+xml" }));
  link.download = "diagram.svg";
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @type {(shown: number) => void} */
function jump(shown) {
  pause();
  stepTo(shown);
}

/** @type {[button: string, keys: string[], action: () => void][]} */
const commands = [
  ["first", ["Home"], () => jump(0)],
  ["back", ["ArrowLeft"], () => step(-1)],
  ["play", [" "], playOrPause],
  ["step", ["ArrowRight"], () => step(1)],
  ["last", ["End"], () => jump(Infinity)],
  ["out", ["-"], () => zoomTo(view.zoom / 1.5)],
  ["fit", ["0"], () => zoomTo(fittingZoom())],
  ["in", ["+", "="], () => zoomTo(view.zoom * 1.5)],
  ["search", ["/"], () => input("search").focus()],
  ["save", [], save],
  ["finding", [], () => showFinding(findingIndex)],
  ["finding-back", [], () => showFinding(findingIndex - 1)],
  ["finding-next", [], () => showFinding(findingIndex + 1)],
];
for (const [button, , action] of commands) html(button).addEventListener("click", action);

document.addEventListener("keydown", (key) => {
  if (key.key === "Escape") {
    choose(NONE);
    redraw();
  }
  const typing = key.target instanceof HTMLInputElement || key.target instanceof HTMLSelectElement;
  const pressing = key.key === " " && key.target instanceof HTMLButtonElement;
  const command = commands.find(([, keys]) => keys.includes(key.key));
  if (!command || typing || pressing || key.ctrlKey || key.metaKey || key.altKey) return;
  key.preventDefault();
  command[2]();
});

input("search").addEventListener("input", search);
input("search").addEventListener("keydown", (key) => key.key === "Enter" && nextMatch(key.shiftKey));
input("progress").addEventListener("input", () => jump(input("progress").valueAsNumber));
input("scroll").addEventListener("input", () => {
  view.left = input("scroll").valueAsNumber * (view.sheet.width - visibleWidth());
  redraw();
});
input("clocks").addEventListener("change", () => {
  view.clocks = input("clocks").checked;
  redraw();
});

/** @type {{x: number, y: number, left: number, top: number, moved: boolean} | undefined} */
let drag;
picture.addEventListener("pointerdown", (pointer) => {
  if (pointer.button !== 0) return;
  drag = { x: pointer.clientX, y: pointer.clientY, left: view.left, top: view.top, moved: false };
  picture.setPointerCapture(pointer.pointerId);
});
picture.addEventListener("pointermove", (pointer) => {
  if (!drag) {
    const event = eventAt(pointer);
    picture.classList.toggle("pointing", event !== NONE);
    html("stage").title = event === NONE ? "" : `${nameOf(event)}  ${view.sheet.details[event].text}`;
    return;
  }
  const [dx, dy] = [pointer.clientX - drag.x, pointer.clientY - drag.y];
  drag.moved ||= Math.hypot(dx, dy) > 4;
  [view.left, view.top] = [drag.left - dx / view.zoom, drag.top - dy / view.size];
  redraw();
});
picture.addEventListener("pointerup", (pointer) => {
  if (drag && !drag.moved) {
    const event = eventAt(pointer);
    choose(event === view.chosen ? NONE : event);
    redraw();
  }
  drag = undefined;
});
picture.addEventListener("pointercancel", () => (drag = undefined));
picture.addEventListener("wheel", (wheel) => {
  wheel.preventDefault();
  if (wheel.ctrlKey || wheel.metaKey) {
    const bounds = picture.getBoundingClientRect();
    return zoomTo(view.zoom * Math.exp(-clamp(wheel.deltaY, -40, 40) / 100), wheel.clientX - bounds.left, wheel.clientY - bounds.top);
  }
  // When every lane is in view, a plain wheel moves through time.
  const tall = view.sheet.height * view.size > view.height + 1 && !wheel.shiftKey;
  view.left += (wheel.deltaX + (tall ? 0 : wheel.deltaY)) / view.zoom;
  view.top += tall ? wheel.deltaY / view.size : 0;
  redraw();
}, { passive: false });

const chooser = byId("sheets", HTMLSelectElement);
chooser.hidden = sheets.length < 2;
for (const sheet of sheets) chooser.add(new Option(sheet.title));
chooser.addEventListener("change", () => openSheet(sheets[chooser.selectedIndex]));

openSheet(sheets[0]);
new ResizeObserver(() => {
  measure();
  zoomTo(view.zoom);
}).observe(html("stage"));
