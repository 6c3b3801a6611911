// What matters in a batch: pass rate and its trend, failure groups, flaky tests and warnings.

import { h } from "../dom.js";
import { bytes, count, cut, date, percent, plural } from "../format.js";
import { groupBy, inTimeOrder, STATUSES, tally, verdict } from "../model/batch.js";
import { canOpen } from "../model/run.js";
import { to } from "../url.js";
import { MOST_BUILDS, trend } from "./trend.js";
import { buildName, card, disclosure, empty, external, mark, notice, paged, runLine, runLink } from "./widgets.js";

const STRIP_LENGTH = 20;
const PART_NAMES = {
  steps: "steps",
  findings: "findings",
  requests: "requests",
  events: "events",
  screenText: "screen text",
  screenshots: "screenshots",
  deviceLog: "device logs",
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

function headline(batch) {
  const judged = batch.builds.filter((build) => build.tally.judged);
  const latest = batch.builds.at(-1);
  const previous = judged.findLast((build) => build !== latest);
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
    shown.length > 1 && card("Trend", `${span} · ${percent(tally(batch.verdicts).passRate)} over all`, trend(shown)),
  );
}

const knownIssues = (links = []) => links.map((link) => h("span.chip", { title: link }, external(link, "known issue")));

function failureGroups(batch) {
  const latest = batch.builds.at(-1).name;
  function draw({ step, message, runs: positions, owners = [], knownIssues: links }) {
    const runs = inTimeOrder(positions.map((position) => batch.runs[position])).reverse();
    const distinct = (key) => new Set(runs.map((run) => run[key])).size;
    const current = batch.builds.length > 1 && runs.filter((run) => run.build === latest).length;
    const reach = [
      step && `in “${cut(step, 120)}”`,
      distinct("identity") === 1 ? runs[0].title : plural(distinct("identity"), "test"),
      distinct("device") === 1 ? runs[0].device : plural(distinct("device"), "device"),
      owners.join(", "),
    ];
    const summary = [
      h("span.amount.failed", count(runs.length)),
      h(
        "span.grow",
        h("span.lead", cut(message || "No message", 240)),
        h("span.muted", reach.filter(Boolean).join(" · ")),
      ),
      knownIssues(links),
      current > 0 && h("span.chip.failed", `${count(current)} in latest`),
    ];
    return disclosure(summary, () => [
      h("p.muted", `First seen ${date(runs.at(-1).startedAtMs)}, last ${date(runs[0].startedAtMs)}`),
      paged(h("div.lines"), runs, (run) => runLine(batch, run), 10),
    ]);
  }
  const groups = batch.failureGroups;
  const failed = groups.reduce((sum, group) => sum + group.runs.length, 0);
  const list = groups.length ? paged(h("div.rows"), groups, draw, 6) : empty("No run failed.");
  return card(
    "Failure groups",
    failed > 0 && `${plural(failed, "failed run")} in ${plural(groups.length, "group")}`,
    list,
  );
}

function histories(batch, items) {
  function draw({ note, runs: positions, owners = [], knownIssues: links }) {
    const runs = positions.map((position) => batch.runs[position]);
    const last = runs.at(-1);
    const tick = (run) =>
      runLink(batch, run, { title: `${buildName(run.build)}: ${verdict(run)}` }, mark(run.status, verdict(run)));
    return h(
      "div.history",
      h(
        "span.grow",
        runLink(batch, last, { classes: ".lead" }, last.title),
        h("span.muted", [last.device, note, owners.join(", ")].filter(Boolean).join(" · ")),
      ),
      knownIssues(links),
      h("span.strip", runs.slice(-STRIP_LENGTH).map(tick)),
    );
  }
  return paged(h("div.rows"), items, draw, 4);
}

function warnings(batch) {
  const all = batch.runs.flatMap((run) => run.warnings.map((warning) => ({ run, ...warning }))).reverse();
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
  const bare = batch.runs.filter((run) => run.bare && canOpen(batch, run)).length;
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

export function overview({ batch }) {
  const { flaky, broken } = batch;
  const [older, problems, leftOut] = caveats(batch);
  const steady =
    batch.builds.length > 1 ? "No test goes back and forth." : "None seen. Flakiness shows over several builds.";
  return [
    h("h1.unseen", "Overview"),
    older,
    problems,
    headline(batch),
    h(
      "div.columns",
      h("div.stack", failureGroups(batch), warnings(batch)),
      h(
        "div.stack",
        card(
          "Flaky tests",
          flaky.length > 0 && "oldest run first",
          flaky.length ? histories(batch, flaky) : empty(steady),
        ),
        broken.length > 0 && card("Broken tests", "failing ever since the build named", histories(batch, broken)),
      ),
    ),
    leftOut,
  ];
}
