// Can we ship? The gate's verdict on a build, and each test that has a part in it.

import { h } from "../dom.js";
import { count, cut } from "../format.js";
import { groupBy } from "../model/batch.js";
import { clueList, noteList, unanswered } from "./clues.js";
import { disclosure, knownIssueChips, mark, ownerChips, paged, runLink, testLink } from "./widgets.js";

/** Most urgent first: the heading, the words of a chip, the mark and the tone. */
export const STANDINGS = {
  failed: ["Newly broken", "newly broken", "failed", "failed"],
  unfinished: ["Unfinished", "unfinished", "unfinished", "failed"],
  missing: ["Missing, though the base always runs them", "missing", "skipped", "healed"],
  known: ["Known issues", "known", "failed", "excused"],
  broken: ["Already broken on the base", "already broken", "failed", "excused"],
  flaky: ["Flaky on the base", "flaky", "failed", "excused"],
  retried: ["Passed on retry", "passed on retry", "retried", "plain"],
};
const VERDICTS = { pass: "passed", block: "failed", unknown: "unfinished" };
const BLOCKING = ["failed", "unfinished"];
const SHOWN_AT_ONCE = 100;
const OPEN_UP_TO = 5;

/** With no base, or in a build that cannot be judged, nothing shows a failure to be new. */
export const knowsWhatIsNew = (gate) => gate?.hasBase && gate.verdict !== "unknown";

function testRow(batch, row) {
  const { standing, test, device, cause, step, owners, evidence, remarks = [], link, clues = [] } = row;
  const run = evidence && batch.findById(evidence.session);
  const named = run ?? batch.runsOfTest(test, row.target).at(-1);
  const said = cause ? cut(cause.split("\n")[0], 240) : standing === "unfinished" && "It started and never ended";
  const [, words, shape, tone] = STANDINGS[standing];
  return h(
    "div.gated",
    mark(`${shape}.as-${tone}`, words),
    h(
      "div.grow",
      h(
        "div.title",
        named ? testLink(batch, named, ".lead") : h("span.lead", test ?? evidence?.session),
        h(
          "span.muted",
          [named?.title !== test && test?.includes(named?.title) && test, device].filter(Boolean).join(" · "),
        ),
        ownerChips(owners),
        knownIssueChips(link ? [link] : []),
      ),
      said &&
        h("p.cause", run ? runLink(batch, run, {}, said) : said, step && h("span.muted", ` in “${cut(step, 120)}”`)),
      clues.length > 0 && clueList(batch, clues, run),
      remarks.length > 0 && h("p.muted.remarks", remarks.join(" ")),
    ),
  );
}

function section(batch, gate, standing, rows) {
  const [heading, , , tone] = STANDINGS[standing];
  const title = standing === "failed" && !knowsWhatIsNew(gate) ? "Failed" : heading;
  const summary = [h(`span.amount.${tone}`, count(rows.length)), h("h3", title)];
  const open = BLOCKING.includes(standing) || rows.length <= OPEN_UP_TO;
  const list = () => paged(h("div.rows"), rows, (row) => testRow(batch, row), SHOWN_AT_ONCE);
  return disclosure(summary, list, { open, classes: `.gate-section.is-${standing}` });
}

/** `gate` is null if the report has none for this build. */
export function gateVerdict(source, build, gate) {
  if (!gate) {
    const words = ["--head", build.label, ...(build.branch ? ["--tag", `branch=${build.branch}`] : [])];
    const reason =
      "This report has no verdict on this build. It judges the latest builds of a few branches, and none with --id.";
    return unanswered(source, "gate", reason, build.label == null ? [] : words);
  }
  const rows = groupBy(gate.rows, ({ standing }) => standing);
  const unbased =
    !gate.hasBase &&
    gate.totals &&
    h(
      "p.notice.healed.no-base",
      h("b", "There is no earlier build to judge it against. "),
      "So the gate cannot tell a new failure from an old or flaky one, or see that a test is missing.",
    );
  return [
    h(
      `div.gate-verdict.${VERDICTS[gate.verdict]}`,
      mark(VERDICTS[gate.verdict], ""),
      h("div.grow", h("p.lead", gate.headline), h("p.muted", gate.totals)),
    ),
    unbased,
    noteList(gate.notes),
    Object.keys(STANDINGS)
      .filter((standing) => rows.has(standing))
      .map((standing) => section(source.batch, gate, standing, rows.get(standing))),
  ];
}
