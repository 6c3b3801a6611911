// What matters in a batch: whether its latest build may ship, then pass rate, failure groups, flaky tests and warnings.

import { h, later } from "../dom.js";
import { bytes, count, cut, percent, plural } from "../format.js";
import { branchName, groupBy, namedDevice, STATUSES, tally, verdict } from "../model/batch.js";
import { canOpen } from "../model/run.js";
import { param, to } from "../url.js";
import { failureGroups } from "./failure-groups.js";
import { gateVerdict } from "./gate.js";
import { MOST_BUILDS, trend } from "./trend.js";
import {
  branchChoice,
  buildName,
  card,
  disclosure,
  empty,
  knownIssueChips,
  mark,
  notice,
  paged,
  runLine,
  runLink,
  testLink,
} from "./widgets.js";

const STRIP_LENGTH = 20;
const PART_NAMES = {
  steps: "steps",
  findings: "findings",
  requests: "requests",
  events: "events",
  screenText: "screen text",
  screenshots: "screenshots",
  deviceLog: "device logs",
  earlierLog: "earlier log lines",
  masks: "Compare's masks",
  trace: "traces",
  trees: "view trees",
  bodies: "headers and bodies",
  llm: "LLM transcripts",
  video: "video",
};

function change(latest, previous) {
  if (latest.tally.passRate == null) return "No run passed or failed";
  if (!previous) return `${count(latest.tally.passes)} of ${count(latest.tally.judged)} passed`;
  const points = +((latest.tally.passRate - previous.tally.passRate) * 100).toFixed(1);
  if (!points) return `No change from ${buildName(previous.name)}`;
  const words = `${points > 0 ? "▲ Up" : "▼ Down"} ${Math.abs(points)} points`;
  return [h(points > 0 ? "span.good" : "span.bad", words), ` from ${buildName(previous.name)}`];
}

function headline(builds) {
  const judged = builds.filter((build) => build.tally.judged);
  const latest = builds.at(-1);
  const earlier = judged.filter((build) => build !== latest);
  const previous = earlier.findLast(({ branch }) => branch === latest.branch) ?? earlier.at(-1);
  const statuses = Object.keys(STATUSES).filter(
    (status) => latest.tally[status] || ["passed", "failed"].includes(status),
  );
  const countLink = (status) =>
    h(
      "a",
      { href: to({ view: "runs", build: latest.name, status }) },
      mark(status),
      h("b", count(latest.tally[status])),
      STATUSES[status],
    );
  const shown = judged.slice(-MOST_BUILDS);
  const branches = new Set(shown.map(({ branch }) => branch)).size;
  const mixed = branches > 1 ? ` of ${branches} branches` : "";
  const span =
    shown.length < judged.length
      ? `last ${shown.length} of ${count(judged.length)} builds`
      : plural(shown.length, "build");
  return h(
    "div.headline",
    card(
      "Pass rate",
      buildName(latest.name),
      h("p.figure", percent(latest.tally.passRate)),
      h("p.muted", change(latest, previous)),
      h(
        "div.meter",
        statuses.map(
          (status) => latest.tally[status] > 0 && h(`span.${status}`, { style: { flex: latest.tally[status] } }),
        ),
      ),
      h("div.counts", statuses.map(countLink)),
    ),
    shown.length > 1 &&
      card(
        "Trend",
        `${span}${mixed} · ${percent(tally(builds.flatMap(({ verdicts }) => verdicts)).passRate)} over all`,
        trend(shown),
      ),
  );
}

/** Flaky or broken tests. Those that failed in the latest build come first. */
function histories(batch, items, latest) {
  function draw({ note, runs, knownIssues }) {
    const last = runs.at(-1);
    const branch = batch.builds.some((build) => build.branch !== latest.branch) && last.branch;
    const about = [namedDevice(last.device), branch, note, batch.ownersOf(last).join(", ")];
    const tick = (run) =>
      runLink(batch, run, { title: `${buildName(run.build)}: ${verdict(run)}` }, mark(run.status, verdict(run)));
    return h(
      "div.history",
      h("span.grow", testLink(batch, last, ".lead"), h("span.muted", about.filter(Boolean).join(" · "))),
      knownIssueChips(knownIssues),
      h("span.strip", runs.slice(-STRIP_LENGTH).map(tick)),
    );
  }
  const failsNow = ({ runs }) =>
    runs.some(({ judged }) => batch.builds[judged.order] === latest && judged.status === "failed");
  const sorted = items.toSorted((a, b) => failsNow(b) - failsNow(a));
  return paged(h("div.rows"), sorted, draw, 6);
}

function warnings(batch, covered) {
  const all = covered.flatMap((run) => run.warnings.map((warning) => ({ run, ...warning }))).reverse();
  function draw([survey, found]) {
    const runs = new Set(found.map(({ run }) => run));
    const passed = [...runs].filter((run) => run.outcome === "PASSED").length;
    const summary = [
      h("span.amount.healed", count(runs.size)),
      h(
        "span.grow",
        h("span.lead", survey),
        h("span.muted", `${cut(found[0].summary, 120)} · ${count(passed)} of these runs passed`),
      ),
    ];
    const line = ({ run, summary: words }) => h("div", runLine(batch, run), h("p.under", words));
    return disclosure(summary, () => paged(h("div.lines"), found, line, 10));
  }
  const ran = batch.surveys?.some((survey) => survey.warning);
  const groups = [...groupBy(all, ({ survey }) => survey)];
  const bare = covered.filter((run) => run.bare && canOpen(batch, run)).length;
  const none = empty(
    ran ? "No warning survey found anything." : "No warning survey was run.",
    bare > 0 && ` Nothing was captured of ${plural(bare, "run")} besides the result.`,
  );
  return card(
    "Warnings",
    "worth a look even where the run passed",
    groups.length ? h("div.rows", groups.map(draw)) : none,
  );
}

/** What could not be read, and what was left out to keep the file small. */
export function caveats(batch) {
  const problems = batch.problems ?? [];
  const leftOut = Object.entries(batch.leftOut ?? {});
  const { steps, findings, ...rest } = batch.leftOut ?? {};
  const whole = Object.entries({ steps, findings }).filter(([, runs]) => runs);
  const phrase = ([part, runs]) =>
    `the ${PART_NAMES[part]} of ${plural(runs, steps && part in rest ? "more run" : "run", steps && part in rest ? "more runs" : "runs")}`;
  return [
    batch.olderRuns > 0 &&
      h(
        "p.notice.older",
        h("b", `This covers the last ${plural(batch.builds.length, "build")} in full. `),
        `It leaves out ${plural(batch.olderRuns, "run")} of ${plural(batch.olderBuilds, "older build")}. For those use a filter such as `,
        [h("code", "--build"), ", ", h("code", "--before"), " or ", h("code", "--test"), "."],
      ),
    problems.length > 0 &&
      disclosure(
        h("b", `${plural(problems.length, "problem")}: this page is missing something`),
        () => paged(h("div.lines"), problems, ({ path, message }) => h("p", h("code", path), ` ${message}`)),
        { classes: ".notice.failed", open: problems.length <= 3 },
      ),
    leftOut.length > 0 &&
      notice(
        h("b", `Some detail was left out to keep this report under ${bytes(batch.maxSize)}: `),
        `${[...whole, ...Object.entries(rest)].map(phrase).join(", ")}. These runs are still counted, and recent failures keep the most. `,
        [
          "For all of it, use ",
          h("code", "trailsift serve"),
          ", a larger ",
          h("code", "--max-size"),
          ", or a filter such as ",
        ],
        [h("code", "--build"), " or ", h("code", "--id"), "."],
      ),
  ];
}

export function overview(source) {
  const { batch } = source;
  const isChosen = ({ branch }) => [null, branchName(branch)].includes(param("branch"));
  const [builds, runs] = [batch.builds.filter(isChosen), batch.runs.filter(isChosen)];
  const [older, problems, leftOut] = caveats(batch);
  const branches = branchChoice(batch.builds.map(({ branch }) => branchName(branch)));
  if (!builds.length) return [h("div.toolbar", branches), empty(`No build of “${param("branch")}” is here.`)];

  const latest = builds.at(-1);
  const gate = source.answer("gate", `${latest.branch ?? ""}\n${latest.label ?? ""}`);
  // A test is listed once, on the branch that shows it best, so these are of every branch.
  const [flaky, broken] = [batch.flaky, batch.broken].map((all) =>
    all.map((each) => ({ ...each, runs: each.runs.map((position) => batch.runs[position]) })),
  );
  const strips = `${param("branch") ? "of every branch · " : ""}latest runs, oldest first`;
  const steady =
    batch.builds.length > 1 ? "No test goes back and forth." : "None seen. Flakiness shows over several builds.";
  const failed = runs.filter((run) => run.failure && !run.unselected);
  const groupCount = new Set(failed.map(({ failure }) => failure.group)).size;
  const groups = gate.catch(() => null).then((found) => failureGroups(batch, isChosen, latest, found));
  const which = [buildName(latest.label ?? ""), latest.branch].filter(Boolean).join(" of ");
  return [
    h("h1.unseen", "Overview"),
    problems,
    h(
      "section.card.gate",
      h("header", h("h2", "Can we ship?"), h("span.muted.grow", which), branches),
      later(
        h("div.stack.tight"),
        gate.then((found) => gateVerdict(source, latest, found)),
      ),
    ),
    older,
    headline(builds),
    h(
      "div.columns",
      h(
        "div.stack",
        card(
          "Failure groups",
          failed.length > 0 && `${plural(failed.length, "failed run")} in ${plural(groupCount, "group")}`,
          later(h("div"), groups),
        ),
        warnings(batch, runs),
      ),
      h(
        "div.stack",
        broken.length > 0 && card("Broken tests", strips, histories(batch, broken, latest)),
        card(
          "Flaky tests",
          flaky.length > 0 && strips,
          flaky.length ? histories(batch, flaky, latest) : empty(steady),
        ),
      ),
    ),
    leftOut,
  ];
}
