// Chooses the view by the address, keeps it fresh, and handles the controls.

/** @import {Status} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { Refused, call, signIn, signedIn } from "./api.js";
import { h, update, visible } from "./dom.js";
import { details, list } from "./locks.js";
import { overview, remember } from "./overview.js";
import { transactions } from "./transactions.js";
import { waits } from "./waits.js";

const REFRESH_MS = 1000;
// A listing scans the coordinator's table. The longer that takes, the longer the page rests.
const [REST_FACTOR, LONGEST_REST_MS] = [30, 10_000];
const TYPING_MS = 200;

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
const [search, contended, token] = ["search", "contended", "token"].map((id) => byId(id, HTMLInputElement));
const dialog = byId("confirm", HTMLDialogElement);

/** @type {string[]} the name after which each page but the first starts, up to this one */
let pages = [];
let timer = 0;
let turn = 0; // an answer to an earlier refresh is dropped

function filter() {
  const wanted = search.value.trim();
  const names = wanted.startsWith("^") ? { prefix: wanted.slice(1) } : { contains: wanted };
  return { ...names, contended: contended.checked && tab() === "locks", after: pages.at(-1) };
}

/** @type {Record<string, (status: Status) => Child[] | Promise<Child[]>>} */
const views = {
  overview,
  locks: () => list("SPACE_LOCK", filter(), pages.length + 1),
  leaders: () => list("SPACE_LEADER", filter(), pages.length + 1),
  groups: () => list("SPACE_GROUP", filter(), pages.length + 1),
  waits: () => waits(filter()),
  transactions,
  name: () => details(decodeURIComponent(location.hash.slice("#name/".length))),
};

function tab() {
  const [name] = location.hash.slice(1).split("/");
  return Object.hasOwn(views, name) ? name : "overview";
}

/** @type {(id: string, message: string) => void} */
function say(id, message) {
  if (html(id).textContent !== message) html(id).textContent = message;
  html(id).hidden = !message;
}

/** @param {unknown} failure */
const messageOf = (failure) => visible(failure instanceof Error ? failure.message : String(failure));

/** @param {unknown} [failure] */
function showState(failure) {
  say("problem", failure ? messageOf(failure) : "");
  say("state", failure ? "not live" : "live");
  html("state").className = failure ? "bad" : "good";
  html("view").classList.toggle("stale", Boolean(failure));
  html("sign-in").hidden = !(failure instanceof Refused);
  html("sign-out").hidden = !signedIn();
  if (failure instanceof Refused) html("view").replaceChildren();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  let rest = REFRESH_MS;
  try {
    const status = await call("Status", {});
    if (mine !== turn) return;
    remember(status);
    const start = performance.now();
    const children = await views[tab()](status);
    if (mine !== turn) return;
    rest = Math.min(Math.max(rest, (performance.now() - start) * REST_FACTOR), LONGEST_REST_MS);
    update(html("view"), h("div", { id: "view" }, children));
    showState();
  } catch (failure) {
    if (mine !== turn) return;
    showState(failure);
  }
  if (!document.hidden) timer = setTimeout(refresh, rest);
}

function navigate() {
  pages = [];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#${tab()}` ? "page" : null;
  html("filters").hidden = !["locks", "waits", "leaders", "groups"].includes(tab());
  contended.parentElement?.toggleAttribute("hidden", tab() !== "locks");
  html("view").replaceChildren();
  say("notice", "");
  refresh();
}

/**
 * The holder is named by its token, so that one who took the lock meanwhile is spared.
 * @param {DOMStringMap} holder
 */
function offerEviction({ evict: name = "", token = "", who = "" }) {
  html("victim").textContent = visible(`${who} holds ${name} with token ${token}.`);
  html("evict").onclick = async () => {
    dialog.close();
    const outcome = await call("Evict", { name, token }).then(() => visible(`Evicted ${who} from ${name}.`), (failure) => `The eviction failed: ${messageOf(failure)}`);
    say("notice", outcome);
    refresh();
  };
  dialog.showModal();
}

html("view").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.dataset.evict) return offerEviction(target.dataset);
  if (target.id === "previous") pages.pop();
  else if (target.dataset.after !== pages.at(-1)) pages.push(target.dataset.after ?? "");
  refresh();
});
html("cancel").addEventListener("click", () => dialog.close());
html("filters").addEventListener("input", () => {
  pages = [];
  turn++;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});
html("sign-in").addEventListener("submit", (submit) => {
  submit.preventDefault();
  signIn(token.value.trim());
  token.value = "";
  refresh();
});
html("sign-out").addEventListener("click", () => {
  signIn("");
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", navigate);
navigate();
