// What is wrong with this test? Its history and durations by device, what `why` found, and its failure groups.

import { h, later } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { branchName, byName, groupBy, namedDevice, statusOf, STATUSES, tally } from "../model/batch.js";
import { param } from "../url.js";
import { citation, noteList, unanswered } from "./clues.js";
import { failureGroups } from "./failure-groups.js";
import {
  branchChoice,
  buildName,
  card,
  empty,
  knownIssueChips,
  mark,
  notice,
  ownerChips,
  runLink,
  shellWord,
  withCode,
} from "./widgets.js";

const MOST_BUILDS = 200;
const MOST_MARKS = 40;
const PASSES = ["passed", "healed", "retried"];
const hasFailed = (run) => ["failed", "unfinished"].includes(run.status);

/** A test's verdicts, oldest first. Those before the builds that the page covers have no run to open. */
function verdictsOf(batch, runs, older) {
  const { target } = runs[0];
  const before = older
    .filter((row) => (row[2] ?? undefined) === target)
    .map(([name, branch, , device, verdict, durationMs]) => ({
      build: JSON.stringify([name, branch]),
      name: name ?? "",
      branch: branchName(branch),
      device: device ?? runs[0].device,
      status: statusOf(verdict),
      durationMs,
    }));
  const covered = [...new Set(runs.map((run) => run.judged))]
    .sort((a, b) => a.order - b.order)
    .map(({ order, status, run, runs: attempts }) => ({
      build: order,
      name: run.build,
      branch: branchName(batch.builds[order].branch),
      device: run.device,
      status,
      durationMs: run.durationMs,
      run,
      // Of a rescued test, it is the failure that one came to see.
      telling: status === "retried" ? (attempts.findLast(hasFailed) ?? run) : run,
    }));
  return [...before, ...covered];
}

/** A line for each device and a column for each build. It opens scrolled to the latest. */
function byBuild(verdicts, about, draw) {
  const builds = [...groupBy(verdicts, ({ build }) => build).values()].slice(-MOST_BUILDS).map(([first]) => first);
  const devices = [...groupBy(verdicts, ({ device }) => device)].sort(([a], [b]) => byName(a, b));
  function line([device, own]) {
    const cells = new Map(own.map((each) => [each.build, each]));
    return h(
      "tr",
      h("th", { scope: "row" }, h("span.lead", namedDevice(device)), h("span.muted", about(own))),
      builds.map(({ build }) => h("td", cells.has(build) && draw(cells.get(build)))),
    );
  }
  const ends = [...new Set([builds[0], builds.at(-1)])].map(({ name }) => h("span", buildName(name)));
  return h(
    builds.length > MOST_MARKS ? "div.by-build.dense" : "div.by-build",
    h(
      "table",
      h("tbody", devices.map(line)),
      h("tfoot", h("tr", h("th"), h("td", { colspan: builds.length }, h("div.ends", ends)))),
    ),
  );
}

function cell(batch, judged, run, words, content) {
  const title = `${buildName(judged.name)}: ${words}`;
  return run ? runLink(batch, run, { title }, content) : h("span.older", { title }, content);
}

function history(batch, verdicts) {
  function about(own) {
    const counts = tally(own);
    const told = ["failed", "unfinished", "retried"].filter((status) => counts[status]);
    const parts = told.map((status) => `${count(counts[status])} ${STATUSES[status].toLowerCase()}`);
    if (!counts.judged) return "never ran to an end";
    return `${parts.join(", ") || "always passed"} in ${plural(counts.judged, "build")}`;
  }
  const draw = (judged) =>
    cell(
      batch,
      judged,
      judged.telling,
      STATUSES[judged.status],
      mark(judged.status, `${buildName(judged.name)}: ${STATUSES[judged.status]}`),
    );
  const isDense = new Set(verdicts.map(({ build }) => build)).size > MOST_MARKS;
  const key = isDense ? " · tall ticks failed, and half-height ones passed on retry or healed" : "";
  return card("History", `oldest build first${key}`, byBuild(verdicts, about, draw));
}

function durations(batch, verdicts) {
  const isTimed = ({ durationMs, status }) => durationMs != null && status !== "skipped";
  const longest = verdicts.filter(isTimed).reduce((most, { durationMs }) => Math.max(most, durationMs), 0);
  if (!longest) return card("Duration", null, empty("No run says how long it took."));
  function about(own) {
    const times = own.filter((each) => isTimed(each) && PASSES.includes(each.status)).map((each) => each.durationMs);
    if (!times.length) return "no timed pass";
    const sorted = times.toSorted((a, b) => a - b);
    const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
    return `passes: median ${duration(median)}, latest ${duration(times.at(-1))}`;
  }
  function draw(judged) {
    if (!isTimed(judged)) return null;
    const words = `${duration(judged.durationMs)}, ${STATUSES[judged.status].toLowerCase()}`;
    const bar = h(`span.bar.${PASSES.includes(judged.status) ? "accent" : judged.status}`, {
      role: "img",
      "aria-label": `${buildName(judged.name)}: ${words}`,
      style: { height: `${(judged.durationMs / longest) * 100}%` },
    });
    return cell(batch, judged, judged.run, words, bar);
  }
  return card("Duration", `longest ${duration(longest)}`, h("div.durations", byBuild(verdicts, about, draw)));
}

async function why(source, runs) {
  const { batch } = source;
  const { test } = runs[0];
  const answer = await source.answer?.("why", test);
  if (!answer) {
    const reason = !runs.some(hasFailed)
      ? "None of these runs failed, so this report did not ask."
      : runs.every((run) => run.bare && run.device === runs[0].device && run.appVersion === runs[0].appVersion)
        ? "Nothing was recorded of these runs but their results, on one device, so there is next to nothing to compare."
        : "A report asks this of as many tests as --explain allows, the latest failures first, and this is not among them.";
    return unanswered(source, "why", reason, [test]);
  }
  const row = ({ statement, failing, passing, p, lacks, example, remarks }) =>
    h(
      "li.association",
      h("p.lead", statement),
      h(
        "div.chips",
        h("span.chip.failed", `${failing} failing`),
        h("span.chip.passed", `${passing} passing`),
        h("span.chip", `p ${p}`),
      ),
      example && h("p", h("span.muted", lacks ? "Seen in a passing run: " : "Example: "), citation(batch, example)),
      noteList(remarks),
    );
  return [
    h(
      "p.muted",
      `It compared ${count(answer.failing)} failing and ${plural(answer.passing, "passing run")}, of every branch and target.`,
    ),
    answer.rows.length > 0 && h("ol.rows", answer.rows.map(row)),
    h(answer.rows.length ? "p.muted" : "p", withCode(answer.conclusion)),
    noteList(answer.notes),
  ];
}

function heading(batch, last, runs) {
  const histories = Object.entries({ Flaky: batch.flaky, Broken: batch.broken }).flatMap(([name, all = []]) =>
    all
      .filter((each) => batch.runs[each.runs[0]].identity === last.identity)
      .map((each) => ({ ...each, name, run: batch.runs[each.runs[0]] })),
  );
  const groups = new Set(runs.map((run) => run.failure?.group));
  const known = (batch.failureGroups ?? []).filter(({ id }) => groups.has(id));
  const links = new Set([...histories, ...known].flatMap(({ knownIssues = [] }) => knownIssues));
  function standing({ name, run: { device, branch }, note }) {
    const where = [
      runs.some((run) => run.device !== device) && device,
      runs.some((run) => run.branch !== branch) && branch,
    ];
    // The note of a broken test says that it is.
    const words = [name === "Flaky" && "flaky", note].filter(Boolean).join(": ");
    const tone = name === "Flaky" ? "healed" : "failed";
    return h(`span.chip.${tone}`, [...where, words].filter(Boolean).join(" · "));
  }
  const file = !last.test.includes(last.testFile) && last.testFile;
  return h(
    "div.grow",
    h("h1", last.title),
    h("p.muted", [last.test !== last.title && last.test, last.target, file].filter(Boolean).join(" · ")),
    h("div.chips", histories.map(standing), ownerChips(batch.ownersOf(last)), knownIssueChips([...links])),
  );
}

export async function testView(source, every) {
  const { batch } = source;
  const last = every.at(-1);
  const older = batch.olderRuns ? await source.answer("older", last.test) : [];
  const all = verdictsOf(batch, every, older ?? []);
  const isChosen = (branch) => [null, branch].includes(param("branch"));
  const verdicts = all.filter(({ branch }) => isChosen(branch));
  const runs = new Set(every.filter((run) => isChosen(branchName(run.branch))));
  const latest = batch.builds.findLast(({ branch }) => isChosen(branchName(branch)));
  const whole = h("code", `--test ${shellWord(last.test)}`);
  return [
    h("div.heading", heading(batch, last, every), branchChoice(all.map(({ branch }) => branch))),
    batch.olderRuns > 0 &&
      notice(
        `Only the runs of the last ${plural(batch.builds.length, "build")} ${older?.length ? "can be opened and are in the failure groups" : "are here"}. For older ones use `,
        whole,
        ".",
      ),
    verdicts.length
      ? h("div.over-builds", history(batch, verdicts), durations(batch, verdicts))
      : empty("It did not run on this branch."),
    h(
      "div.columns.top",
      card("What sets its failures apart?", null, later(h("div.stack.tight.why"), why(source, every))),
      card(
        "Failure groups",
        null,
        batch.failureGroups
          ? failureGroups(batch, (run) => runs.has(run), latest)
          : unanswered(source, "failures", "", ["--test", last.test]),
      ),
    ),
  ];
}
