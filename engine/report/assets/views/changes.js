// How Compare shows a change: its name, and the fields that differ.

import { h } from "../dom.js";
import { count } from "../format.js";
import { groupBy } from "../model/batch.js";
import { code, disclosure, table } from "./widgets.js";

const CHANGES = {
  same: ["", "Same"],
  changed: [".healed", "Changed"],
  moved: [".healed", "Moved"],
  args_changed: [".healed", "Arguments changed"],
  outcome_changed: [".failed", "Outcome changed"],
  baseline_only: [".failed", "Baseline only"],
  current_only: [".accent", "Current only"],
  set_aside: ["", "Set aside"],
};
const EXCUSES = {
  masked: "set aside: an id, number, time or address",
  varies: "set aside: passing runs differ in it too",
  ignored: "set aside: no part of the call",
};
export const SIDES = { base: "baseline", current: "current run" };
const CONTEXT = 60;
const LONGEST_MARK = 400;

export const changeChip = (change, prefix = "") => h(`span.chip${CHANGES[change][0]}`, prefix + CHANGES[change][1]);

export function totals(changes) {
  const counts = groupBy(changes, (change) => change);
  const present = Object.keys(CHANGES).filter((change) => counts.has(change));
  return present.map((change) => changeChip(change, `${count(counts.get(change).length)} · `));
}

/** Says that a part is not compared, if `reasons` has a notice for either side of why it lacks the part. */
export function notCompared(what, reasons) {
  const who = reasons.every(Boolean) ? "both runs" : `the ${Object.values(SIDES)[reasons.findIndex(Boolean)]}`;
  const reason = reasons.find(Boolean);
  return reason && h("div.not-compared", h("p.muted", `${what}. In ${who}:`), reason);
}

/** A value with the stretch marked in which it differs from the other. A long one is cut around that, and opens. */
function marked(own, other) {
  const shared = Math.min(own.length, other.length);
  let [start, tail] = [0, 0];
  while (start < shared && own[start] === other[start]) start++;
  while (tail < shared - start && own.at(-1 - tail) === other.at(-1 - tail)) tail++;
  // A mark takes in whole words and numbers.
  start -= own.slice(Math.max(0, start - CONTEXT), start).match(/[\w\ud800-\udbff]*$/)[0].length;
  tail -= own.slice(own.length - tail).match(/^[\w\udc00-\udfff]{0,60}/)[0].length;
  const end = Math.min(own.length - tail, start + LONGEST_MARK);
  const [from, to] = [Math.max(0, start - CONTEXT), end + CONTEXT];
  const around = (first, last) => [own.slice(first, start), h("mark", own.slice(start, end)), own.slice(end, last)];
  return [
    h("code", from > 0 && "…", around(from, to), to < own.length && "…"),
    (from > 0 || to < own.length) &&
      disclosure("Whole value", () => code(around(0, own.length)), { classes: ".quiet" }),
  ];
}

/** The fields of `changedFields`, those that count first. */
export function fieldTable(fields) {
  function row({ path, base, current, excuse }) {
    const cell = (own, other) => h("td", own ? marked(own.written, other?.written ?? "") : h("span.muted", "absent"));
    return h(
      excuse ? "tr.set-aside" : "tr",
      h("th", { scope: "row" }, h("code", path || "payload"), excuse && h("p.muted", EXCUSES[excuse])),
      cell(base, current),
      cell(current, base),
    );
  }
  const ordered = fields.toSorted((a, b) => Boolean(a.excuse) - Boolean(b.excuse));
  return h("div.fields", table(["Field", "Baseline", "Current"], ordered, row, { size: 25 }));
}
