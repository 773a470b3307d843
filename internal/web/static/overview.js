// The servers, and rates and latencies worked out from the coordinator's counters.

/** @import {Latency, Server, Status, Usage} from "./api.js" */
import { duration, h, number, table, tag, text } from "./dom.js";

const SHOWN_MS = 120_000;
const FIRST_BUCKET_S = 64e-6; // each after it is twice as wide

/** @typedef {{at: number, usage: Usage}} Sample */

/** @type {Sample[]} of one epoch, since each coordinator counts from zero */
let samples = [];
let epoch = "";

/** @param {Status} status */
export function remember({ usage, epoch: now = "" }) {
  const at = performance.now();
  samples = now === epoch ? samples.filter((sample) => sample.at > at - SHOWN_MS) : [];
  epoch = now;
  const soon = at - (samples.at(-1)?.at ?? -Infinity) < 500; // it would make a rate jump about
  if (usage && !soon) samples.push({ at, usage });
}

/** @typedef {(now: Sample, before: Sample) => number | undefined} Measure */

/** @type {(read: (usage: Usage) => number | undefined) => Measure} */
const level = (read) => (now) => read(now.usage) ?? 0;

/** @type {(read: (usage: Usage) => string | undefined) => Measure} */
const rate = (read) => (now, before) =>
  now === before ? undefined : ((Number(read(now.usage) ?? 0) - Number(read(before.usage) ?? 0)) * 1000) / (now.at - before.at);

/**
 * The bound of the bucket in which a share of the durations has been reached.
 * @type {(share: number, read: (usage: Usage) => Latency | undefined) => Measure}
 */
const quantile = (share, read) => (now, before) => {
  const counts = (read(now.usage)?.counts ?? []).map((n, i) => Number(n) - Number(read(before.usage)?.counts?.[i] ?? 0));
  let left = share * counts.reduce((a, b) => a + b, 0);
  return left > 0 ? FIRST_BUCKET_S * 2 ** counts.findIndex((n) => (left -= n) <= 0) : undefined;
};

const within = (/** @type {number} */ seconds) => `≤ ${duration(seconds)}`;

/** @type {[title: string, measure: Measure, format: (value: number) => string][]} */
const tiles = [
  ["Clients", level((u) => u.leases), number],
  ["Holders", level((u) => u.holders), number],
  ["Waiters", level((u) => u.waiters), number],
  ["Grants a second", rate((u) => u.grants), number],
  ["Commits a second", rate((u) => u.commits), number],
  ["Aborts a second", rate((u) => u.aborts), number],
  ["Wait for a lock, 99th percentile", quantile(0.99, (u) => u.activity?.lockWait), within],
  ["Journal write, 99th percentile", quantile(0.99, (u) => u.activity?.journalWrite), within],
];

/** @param {(typeof tiles)[number]} tile */
function chart([title, measure, format]) {
  const values = samples.map((sample, i) => measure(sample, samples[Math.max(0, i - 1)]));
  const highest = Math.max(...values.map((value) => value ?? 0)) || 1;
  const [start, end] = [samples[0].at, samples[samples.length - 1].at];
  const points = samples.map(({ at }, i) => `${(at - start) / (end - start || 1)},${1 - (values[i] ?? 0) / highest}`).join(" ");
  const latest = values.findLast((value) => value !== undefined);
  return h("div", { class: "card tile" }, h("span", { class: "dim" }, title), h("b", {}, latest === undefined ? "–" : format(latest)),
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      samples.length > 1 && [h("polygon", { points: `0,1 ${points} 1,1` }), h("polyline", { points })]));
}

/** @param {Server} server */
function clock({ clockOffset, clockBound = "0s" }) {
  if (!clockOffset) return "";
  const offset = parseFloat(clockOffset);
  return [(Math.abs(offset) < 1e-7 ? "" : offset < 0 ? "−" : "+") + duration(Math.abs(offset)), h("span", { class: "dim" }, ` ± ${duration(parseFloat(clockBound))}`)];
}

/** @param {Status} status */
export function overview({ coordinator, servers = [], usage, skew }) {
  const { expiries, evictions, deadlocks } = usage?.activity ?? {};
  return [
    !coordinator && h("p", { class: "banner bad" }, "This server reaches no coordinator. A cluster needs most of its servers running."),
    usage?.quarantine && h("p", { class: "banner warn" }, `This cluster was restored from a backup, and grants no lock for another ${duration(parseFloat(usage.quarantine))}.`),
    Boolean(usage?.unreported) && h("p", { class: "banner warn" }, `After a failover, ${number(usage?.unreported)} clients have yet to report. Their locks wait for them.`),
    usage && h("div", { class: "tiles" }, tiles.map(chart)),
    usage && h("p", { class: "dim" }, `The charts go back up to two minutes. Since this coordinator took over (epoch ${epoch}): `,
      `leases expired ${number(expiries)}, holders evicted ${number(evictions)}, deadlocks broken ${number(deadlocks)}.`),
    h("h2", {}, "Servers"),
    table(["Name", "Address", "State", "#Clock, against the median"], servers.map((server) => [
      [text(server.name), server.coordinator && tag("coordinator", "good")],
      text(server.address),
      server.reachable ? h("span", { class: "good" }, "up") : h("span", { class: "bad" }, "unreachable"),
      clock(server),
    ]), "No server is known."),
    servers.length > 1 && skew && h("p", { class: "dim" }, `The clocks are ${duration(parseFloat(skew))} apart.`),
  ];
}
