// The lists of locks, leaders and groups, and the page of one name. The service
// searches and pages, so their cost here does not grow with the number of locks.

/** @import {Lock, LocksRequest, Party, Space} from "./api.js" */
import { call } from "./api.js";
import { duration, h, number, table, tag, text, visible } from "./dom.js";

const PAGE = 50;
const MOST_PARTIES = 500; // on the page of one name

/** @param {Party} party */
export const who = ({ host, pid }) => (host || "unnamed") + (pid ? ` pid ${pid}` : "");

/** @param {string} name */
export const addressOf = (name) => `#name/${encodeURIComponent(name)}`;

const link = (/** @type {Lock} */ lock) => h("a", { href: addressOf(lock.name) }, text(lock.name));
const age = (/** @type {Party | undefined} */ party) => party && duration(parseFloat(party.age ?? "0"));

/** @param {Party} party */
const marks = (party) => [
  party.shared && tag("shared", "dim"),
  Boolean(party.limit) && tag(`limit ${party.limit}`, "dim"),
  party.evicted && tag("evicted", "bad"),
];

/** @type {(lock: Lock, party: Party) => Element | false} */
function evictButton({ name, space }, party) {
  return space !== "SPACE_GROUP" && !party.evicted &&
    h("button", { "data-evict": name, "data-token": party.token ?? "", "data-who": who(party) }, "Evict");
}

/** @param {Lock} lock */
function holder({ holders: [first] = [], holderCount = 0 }) {
  if (!first) return h("span", { class: "dim" }, "nobody");
  return [text(who(first)), holderCount > 1 && ` and ${number(holderCount - 1)} more`, ...marks(first)];
}

/** @type {Record<Space, {headings: string[], empty: string, row: (lock: Lock, first?: Party) => Parameters<typeof table>[1][0]}>} */
const lists = {
  SPACE_LOCK: {
    headings: ["Lock", "Held by", "Note", "#For", "#Waiting", "#Longest wait", "#"],
    empty: "No lock is held.",
    row: (lock, first) => [link(lock), holder(lock), text(first?.note), age(first), Boolean(lock.waiterCount) && number(lock.waiterCount),
      age(lock.waiters?.[0]), first && lock.holderCount === 1 && evictButton(lock, first)],
  },
  SPACE_LEADER: {
    headings: ["Election", "Leader", "Value", "#Term", "#For", "#Other candidates", "#"],
    empty: "Nobody stands for election.",
    row: (lock, first) => [link(lock), holder(lock), text(first?.value), first?.token, age(first), number(lock.waiterCount), first && evictButton(lock, first)],
  },
  SPACE_GROUP: {
    headings: ["Group", "#Members", "Oldest member", "#For"],
    empty: "No group takes its views from this service.",
    row: (lock, first) => [link(lock), number(lock.holderCount), first && text(who(first)), age(first)],
  },
};

/**
 * @param {Space} space
 * @param {LocksRequest} filter
 * @param {number} page from 1
 */
export async function list(space, filter, page) {
  const { locks = [], next } = await call("Locks", { ...filter, spaces: [space], pageSize: PAGE, parties: 1 });
  const { headings, row, empty } = lists[space];
  return [
    table(headings, locks.map((lock) => row(lock, lock.holders?.[0])), filter.contains || filter.prefix || filter.contended || filter.after ? "Nothing matches." : empty),
    (page > 1 || Boolean(next)) && h("div", { class: "buttons" },
      h("span", { class: "dim" }, `Page ${number(page)}`),
      h("button", { id: "previous", disabled: page === 1 && "" }, "Previous"),
      h("button", { id: "next", "data-after": next ?? "", disabled: !next && "" }, "Next")),
  ];
}

/** @type {Record<Space, [kind: string, holders: string, waiters: string]>} */
const words = {
  SPACE_LOCK: ["Lock", "Holders", "Queue"],
  SPACE_LEADER: ["Election", "Leader", "Candidates"],
  SPACE_GROUP: ["Group", "Members", "Joining"],
};

/** @param {string} name */
export async function details(name) {
  const { locks = [] } = await call("Locks", { name, parties: MOST_PARTIES });
  if (!locks.length) return [h("h2", {}, visible(name)), h("div", { class: "card empty" }, "Nobody holds this name or waits for it.")];
  /** @type {(title: string, count?: number) => Element} */
  const heading = (title, count = 0) => h("p", { class: "dim" }, `${title}: ${number(count)}`, count > MOST_PARTIES && `, of which the first ${MOST_PARTIES} are shown`);
  return locks.flatMap((lock) => {
    const [kind, holders, waiters] = words[lock.space ?? "SPACE_LOCK"];
    const cells = (/** @type {Party} */ party) => [[text(who(party)), ...marks(party)], text(party.note), text(party.value)];
    return [
      h("h2", {}, `${kind} `, h("span", { class: "name" }, visible(name))),
      heading(holders, lock.holderCount),
      table(["Process", "Note", "Value", "#Token", "#For", "#"], (lock.holders ?? []).map((p) => [...cells(p), p.token, age(p), evictButton(lock, p)]), "Nobody."),
      heading(waiters, lock.waiterCount),
      table(["Place", "Process", "Note", "Value", "#Priority", "#Waiting for"], (lock.waiters ?? []).map((p, i) => [number(i + 1), ...cells(p), number(p.priority), age(p)]), "Nobody."),
    ];
  });
}
