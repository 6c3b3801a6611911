// Failed runs by their cause. Those that fail in the latest build come first, and are all in sight.

import { h } from "../dom.js";
import { count, cut, date, plural } from "../format.js";
import { groupBy, inTimeOrder, namedDevice } from "../model/batch.js";
import { knowsWhatIsNew, STANDINGS } from "./gate.js";
import { addressed, empty, knownIssueChips, paged, runLine } from "./widgets.js";
import { param } from "../url.js";

const URGENCY = Object.keys(STANDINGS);
const LEAST_SHOWN = 6;
// More groups than this in one build are mostly excused, and the gate's card names each.
const MOST_EXCUSED_SHOWN = 12;

/** For a failed run of the latest build, what became of its test: by the gate if it has spoken, else by its verdict. */
function standings(batch, gate) {
  const deciding = (row) => row.evidence && batch.findById(row.evidence.session)?.judged;
  const byVerdict = new Map((gate?.rows ?? []).map((row) => [deciding(row), row.standing]));
  return ({ judged }) => byVerdict.get(judged) ?? (judged.status === "retried" ? "retried" : "failed");
}

/** The groups of the runs that are `wanted`. `latest` is a build, and `gate` its verdict if that is known. */
export function failureGroups(batch, wanted, latest, gate) {
  const standingOf = standings(batch, gate);
  const groups = batch.failureGroups
    .map((group) => {
      const runs = inTimeOrder(group.runs.map((position) => batch.runs[position]).filter(wanted)).reverse();
      const now = groupBy(
        runs.filter((run) => batch.builds[run.judged.order] === latest),
        standingOf,
      );
      const urgency = URGENCY.findIndex((standing) => now.has(standing));
      return { ...group, runs, now, urgency: urgency < 0 ? URGENCY.length : urgency };
    })
    .filter(({ runs }) => runs.length)
    .sort((a, b) => a.urgency - b.urgency || b.runs.length - a.runs.length);
  if (!groups.length) return empty("No run failed.");

  function chip(standing, runs) {
    const [, words, , tone] = STANDINGS[standing];
    const tests = count(new Set(runs.map((run) => run.judged)).size);
    const said = standing === "failed" && !knowsWhatIsNew(gate) ? "failed" : words;
    return h(`span.chip.${tone}`, `${tests} ${said} in latest`);
  }
  function draw({ id, step, message, runs, now, knownIssues }) {
    const distinct = (key) => new Set(runs.map((run) => run[key])).size;
    const owners = [...new Set(runs.flatMap(batch.ownersOf))];
    const reach = [
      step && `in “${cut(step, 120)}”`,
      distinct("identity") === 1 ? runs[0].title : plural(distinct("identity"), "test"),
      distinct("device") === 1 ? namedDevice(runs[0].device) : plural(distinct("device"), "device"),
      owners.length > 3 ? plural(owners.length, "owner") : owners.join(", "),
    ];
    const summary = [
      h("span.amount", count(runs.length)),
      h(
        "span.grow",
        h("span.lead", cut(message || "No message", 240)),
        h("span.muted", reach.filter(Boolean).join(" · ")),
        h(
          "span.chips",
          URGENCY.filter((standing) => now.has(standing)).map((standing) => chip(standing, now.get(standing))),
          knownIssueChips(knownIssues),
        ),
      ),
    ];
    return addressed("failure", id, summary, () => [
      h(
        "p.muted",
        `First seen ${date(runs.at(-1).startedAtMs)}, last ${date(runs[0].startedAtMs)}. Group `,
        h("code", id),
      ),
      paged(h("div.lines"), runs, (run) => runLine(batch, run), 10),
    ]);
  }
  const before = (standing) => groups.filter(({ urgency }) => urgency < URGENCY.indexOf(standing)).length;
  const named = groups.findIndex(({ id }) => id === param("failure")) + 1;
  const first = Math.max(LEAST_SHOWN, before("known"), Math.min(before("retried"), MOST_EXCUSED_SHOWN), named);
  return paged(h("div.rows.failure-groups"), groups, draw, LEAST_SHOWN, first);
}
