// The stores, and the branches of two-phase commits that are prepared and not finished.

/** @import {Status} from "./api.js" */
import { call } from "./api.js";
import { duration, h, number, table, text } from "./dom.js";

function size(bytes = "0") {
  const power = Math.min(3, Math.floor(Math.log2(Number(bytes) || 1) / 10));
  return `${number(Number(bytes) / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {Status} status */
export async function transactions({ sites = [] }) {
  const { stores = [], capacity } = await call("Stores", {});
  const branches = sites.flatMap(({ name, inDoubt = [] }) => inDoubt.map((branch) => ({ site: name, ...branch, age: parseFloat(branch.age ?? "0") })));
  return [
    h("h2", {}, "Stores"),
    table(["Name", "Scheduler", "Recovery", "#Keys", "#Size", "#Commits", "#Aborts"],
      stores.map((s) => [text(s.name), s.scheduler, s.recovery, number(s.keys), size(s.bytes), number(s.commits), number(s.aborts)]), "There is no store."),
    h("p", { class: "dim" }, `Together they may hold ${size(capacity)}. Commits and aborts count from when this coordinator took over.`),
    h("h2", {}, "In doubt"),
    table(["Branch", "Database", "Decision", "#Prepared for"],
      branches.sort((a, b) => b.age - a.age).map(({ name, site, decision, age }) => [text(name), text(site), decision || h("span", { class: "warn" }, "none yet"), duration(age)]),
      "No transaction is in doubt."),
    sites.length > 0 && h("h2", {}, "Databases and other clusters"),
    sites.length > 0 && table(["Name", "State", "#In doubt"],
      sites.map(({ name, problem, inDoubt }) => [text(name), problem ? h("span", { class: "bad" }, text(problem)) : h("span", { class: "good" }, "up"), number(inDoubt?.length)]), ""),
  ];
}
