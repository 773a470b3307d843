// The wait graph: an arrow leads from a process to a lock that it waits for, and
// from a lock to a process that holds it. Whoever holds things up is on the right.

/** @import {Lock, LocksRequest, Party} from "./api.js" */
import { call } from "./api.js";
import { h, number, visible } from "./dom.js";
import { addressOf, who } from "./locks.js";

const [MOST_LOCKS, MOST_PARTIES] = [100, 50];
const MOST_LEAVES = 3; // of one lock; more are drawn as one
const [WIDTH, HEIGHT, COLUMN, ROW, MARGIN] = [176, 30, 236, 44, 24];

/**
 * @typedef {object} Vertex
 * @property {string} label
 * @property {boolean} lock
 * @property {Set<Vertex>} to
 * @property {Set<Vertex>} from
 * @property {number} x
 * @property {number} y
 */

/** @type {(label: string, lock: boolean) => Vertex} */
const vertex = (label, lock) => ({ label, lock, to: new Set(), from: new Set(), x: 0, y: 0 });

/** @type {(a: Vertex, b: Vertex) => void} */
function join(a, b) {
  a.to.add(b);
  b.from.add(a);
}

/**
 * Returns the locks' vertices. Processes that appear at one lock only make no
 * chain, so a crowd of them becomes one vertex.
 * @param {Lock[]} locks
 */
function build(locks) {
  /** @type {Map<string, Vertex>} */
  const processes = new Map();
  const appearances = Map.groupBy(locks.flatMap((lock) => [...(lock.holders ?? []), ...(lock.waiters ?? [])]), who);
  /** @type {(parties: Party[], count: number) => Vertex[]} */
  function vertices(parties, count) {
    const chained = parties.filter((party) => appearances.get(who(party))?.length !== 1);
    const drawn = count - chained.length > MOST_LEAVES ? chained : parties;
    const all = drawn.map(who).map((name) => {
      const process = processes.get(name) ?? vertex(name, false);
      processes.set(name, process);
      return process;
    });
    return count > drawn.length ? [...all, vertex(`${number(count - drawn.length)} ${drawn.length ? "more" : "requests"}`, false)] : all;
  }
  return locks.map(({ name, holders = [], waiters = [], holderCount = 0, waiterCount = 0 }) => {
    const lock = vertex(name, true);
    for (const holder of vertices(holders, holderCount)) join(lock, holder);
    for (const waiter of vertices(waiters, waiterCount)) join(waiter, lock);
    return lock;
  });
}

/** @type {(start: Vertex, next: (v: Vertex) => Iterable<Vertex>) => Set<Vertex>} */
function reach(start, next) {
  const seen = new Set([start]);
  for (const v of seen) for (const w of next(v)) seen.add(w);
  return seen;
}

/**
 * A process that waits for a lock that it holds has threads taking turns.
 * @type {(a: Vertex, b: Vertex) => boolean}
 */
const waitsForItself = (a, b) => b.lock && b.to.has(a);

/**
 * Returns the rings: sets of locks and processes that all wait for each other.
 * @param {Vertex[]} locks
 */
function rings(locks) {
  /** @type {Map<Vertex, Set<Vertex>>} */
  const found = new Map();
  for (const lock of locks) {
    if (found.has(lock)) continue;
    const ahead = reach(lock, (a) => [...a.to].filter((b) => !waitsForItself(a, b)));
    const ring = ahead.intersection(reach(lock, (b) => [...b.from].filter((a) => !waitsForItself(a, b))));
    if (ring.size > 1) for (const v of ring) found.set(v, ring);
  }
  return found;
}

/**
 * Places a connected part in columns, from the given height down, and returns its height.
 * @type {(part: Set<Vertex>, top: number) => number}
 */
function place(part, top) {
  /** @type {Map<Vertex, number>} */
  const columns = new Map();
  /** @type {(v: Vertex) => number} */
  function column(v) {
    if (!columns.has(v)) {
      columns.set(v, -1); // breaks a cycle
      columns.set(v, Math.max(-1, ...[...v.from].map(column)) + 1);
    }
    return columns.get(v) ?? 0;
  }
  const stacks = Map.groupBy(part, column);
  const rows = Math.max(...[...stacks.values()].map((stack) => stack.length));
  for (const [n, stack] of stacks) stack.forEach((v, i) => ([v.x, v.y] = [MARGIN + n * COLUMN, top + (i + (rows - stack.length) / 2) * ROW]));
  return rows * ROW;
}

/** @type {(a: Vertex, b: Vertex, cycle: boolean) => Element} */
function edge(a, b, cycle) {
  const [x1, y1, x2, y2] = [a.x + WIDTH, a.y + HEIGHT / 2, b.x, b.y + HEIGHT / 2];
  const [from, to, below] = [a.x + WIDTH / 2, b.x + WIDTH / 2, Math.max(a.y, b.y) + HEIGHT + 40];
  const [shaft, head] = b.x > a.x
    ? [`M${x1} ${y1}C${x1 + 30} ${y1} ${x2 - 36} ${y2} ${x2 - 8} ${y2}`, `M${x2} ${y2}l-9 -4v8z`]
    : [`M${from} ${a.y + HEIGHT}C${from} ${below} ${to} ${below} ${to} ${b.y + HEIGHT + 8}`, `M${to} ${b.y + HEIGHT}l-4 9h8z`];
  return h("g", { class: `edge ${b.lock ? "waits" : "holds"} ${cycle ? "cycle" : ""}` }, h("path", { class: "shaft", d: shaft }), h("path", { class: "head", d: head }));
}

/** @type {(v: Vertex, cycle: boolean) => Element} */
function box({ label, lock, x, y }, cycle) {
  const letters = [...visible(label)];
  const short = letters.length > 23 ? [...letters.slice(0, 10), "…", ...letters.slice(-12)] : letters;
  return h(lock ? "svg:a" : "g", { class: `${lock ? "lock" : "process"} ${cycle ? "cycle" : ""}`, href: lock && addressOf(label) },
    h("title", {}, visible(label)),
    h("rect", { x, y, width: WIDTH, height: HEIGHT, rx: lock ? 4 : HEIGHT / 2 }),
    h("text", { x: x + WIDTH / 2, y: y + HEIGHT / 2 + 4.5 }, short.join("")));
}

/** @param {LocksRequest} filter */
export async function waits(filter) {
  const reply = await call("Locks", { ...filter, contended: true, spaces: ["SPACE_LOCK"], pageSize: MOST_LOCKS, parties: MOST_PARTIES });
  if (!reply.locks?.length) return [h("div", { class: "card empty" }, filter.contains || filter.prefix ? "Nothing matches." : "Nobody is waiting for a lock.")];
  const locks = build(reply.locks);
  const ringOf = rings(locks);
  /** @type {Set<Vertex>} */
  const all = new Set();
  let height = MARGIN;
  for (const lock of locks.sort((a, b) => Number(ringOf.has(b)) - Number(ringOf.has(a)))) {
    if (all.has(lock)) continue;
    const part = reach(lock, (v) => [...v.from, ...v.to]);
    height += place(part, height) + 32;
    for (const v of part) all.add(v);
  }
  const width = Math.max(...[...all].map((v) => v.x)) + WIDTH + MARGIN;
  return [
    ringOf.size > 0 && h("p", { class: "banner bad" }, "The processes in red wait for each other. If each keeps its lock until it gets the next, this is a deadlock: evict one of them."),
    h("p", { class: "dim" }, "A dashed arrow leads from a process to the lock that it waits for, and a solid one on to the holder. ",
      Boolean(reply.next) && `Only the first ${number(locks.length)} locks with waiters are drawn: search to see others.`),
    h("div", { class: "card" }, h("svg", { class: "graph", width, height, "aria-label": "Wait graph" },
      [...all].flatMap((a) => [...a.to].map((b) => edge(a, b, Boolean(ringOf.get(a)?.has(b)) && !waitsForItself(a, b)))),
      [...all].map((v) => box(v, ringOf.has(v))))),
  ];
}
