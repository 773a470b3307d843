// The stores, and the branches of two-phase commits that are prepared and not finished.

/** @import {Status} from "./api.js" */
import { duration, h, number, table, text } from "./dom.js";

/** @param {Status} status */
export async function transactions({ sites = [] }) {
  const branches = sites.flatMap(({ name, inDoubt = [] }) => inDoubt.map((branch) => ({ site: name, ...branch, age: parseFloat(branch.age ?? "0") })));
  return [
    h("h2", {}, "In doubt"),
    table(["Branch", "Database", "Decision", "#Prepared for"],
      branches.sort((a, b) => b.age - a.age).map(({ name, site, decision, age }) => [text(name), text(site), decision || h("span", { class: "warn" }, "none yet"), duration(age)]),
      "No transaction is in doubt."),
    sites.length > 0 && h("h2", {}, "Databases and other clusters"),
    sites.length > 0 && table(["Name", "State", "#In doubt"],
      sites.map(({ name, problem, inDoubt }) => [text(name), problem ? h("span", { class: "bad" }, text(problem)) : h("span", { class: "good" }, "up"), number(inDoubt?.length)]), ""),
  ];
}
