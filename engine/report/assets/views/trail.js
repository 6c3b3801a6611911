// Runs side by side as lanes: a map of where they part, a grid of steps, or a replay.

import { h } from "../dom.js";
import { duration, place, plural } from "../format.js";
import { byName, groupBy, matrixRows, verdict } from "../model/batch.js";
import { alignSteps, lanesOf } from "../model/lanes.js";
import { canOpen, lastFrame, openRun } from "../model/run.js";
import { here, param, to } from "../url.js";
import { stepLabel, stepMark, stepTitle } from "./entries.js";
import { replay } from "./replay.js";
import { hasPictures, screenshot } from "./screenshot.js";
import { absence, buildName, mark, notCaptured, notice, runLink, tabs } from "./widgets.js";

const MOST_RUNS = 24;
const MOST_TOOLS = 6;

const isOneTest = (runs) => runs.every((run) => run.identity === runs[0].identity);

/** The runs that the URL asks for, without repeats and without those that cannot be opened. */
export function pickedRuns(batch) {
  const usable = (runs) => [...new Set(runs)].filter((run) => run && canOpen(batch, run));
  if (param("pick")) {
    const runs = usable(param("pick").split(",").map(batch.find));
    return runs.sort((a, b) => (isOneTest(runs) && byName(a.device, b.device)) || a.position - b.position);
  }
  const inBuild = (run) => [null, "*", run.build].includes(param("build"));
  const all = batch.verdicts.filter(({ run }) => run.identity === param("trail") && inBuild(run));
  const latest = Math.max(...all.map(({ order }) => order));
  const [row] = matrixRows(
    param("build") === "*" || batch.kind === "viewer" ? all : all.filter(({ order }) => order === latest),
  );
  return usable(row?.finals ?? []).sort((a, b) => byName(a.device, b.device));
}

function laneNames(batch, lanes, oneTest) {
  const runs = lanes.map(({ opened }) => opened.run);
  const severalBuilds = runs.some((run) => run.build !== runs[0].build);
  const names = lanes.map(({ name }, index) => {
    const run = runs[index];
    return [!oneTest && run.title, name ?? run.device, severalBuilds && buildName(run.build)]
      .filter(Boolean)
      .join(" · ");
  });
  const turn = (index) => names.slice(0, index + 1).filter((name) => name === names[index]).length;
  const isRetried = (run) => run.judged?.chains.some((chain) => chain.length > 1 && chain.includes(run));
  lanes.forEach((lane, index) => {
    const repeated = names.filter((name) => name === names[index]).length > 1;
    const which = isRetried(runs[index]) ? `attempt ${runs[index].attempt}` : turn(index);
    lane.label = repeated ? `${names[index]} (${which})` : names[index];
    lane.pictured = hasPictures(lane.opened);
    lane.head = () =>
      h("div.run-line", mark(runs[index].status, verdict(runs[index])), runLink(batch, runs[index], {}, lane.label));
  });
}

function toolList(rows) {
  const line = (row) => h(row.failed ? "li.bad" : "li", { title: row.name }, row.name);
  return h(
    "ul.tool-list",
    rows.slice(0, MOST_TOOLS).map(line),
    rows.length > MOST_TOOLS && h("li", `and ${rows.length - MOST_TOOLS} more`),
  );
}

function stepTile(lane, step, ...caption) {
  const frame = lane.pictured && lastFrame(lane.rowsOf(step));
  const href = to({ run: lane.opened.run.ref, at: place(step), step: step.number });
  return h(
    "a.tile",
    { href },
    frame && screenshot(lane.opened, frame, { small: true }),
    h("span.caption", stepMark(step), caption),
  );
}

const took = ({ durationMs }) => durationMs != null && duration(durationMs);

/** A lane never reached a step if it did not pass, and has none of its own but teardown further down. */
function whyLacking(lane, index, later) {
  const step = later[0].find(Boolean);
  if (!lane.opened.run.captured.includes(step.implicit ? "tools" : "objectives")) return "Not captured";
  if (step.implicit) return "No calls here";
  if (step.retried && lane.steps.some(({ prompt }) => prompt === step.prompt)) return "Not tried again";
  const wentOn = later.some((steps) => steps[index] && !steps[index].implicit && steps[index].phase !== "Teardown");
  return wentOn || lane.opened.run.outcome === "PASSED" ? "Not in this run" : "Not reached";
}

function grid(lanes, rows, oneTest) {
  function row(steps, at) {
    const shared = steps.find(Boolean);
    function cell(step, index) {
      if (!step) return h("td", h("span.unreached", oneTest ? whyLacking(lanes[index], index, rows.slice(at)) : ""));
      const words = (!oneTest || step.number !== shared.number) && h("p", oneTest ? stepLabel(step) : stepTitle(step));
      return h(
        "td",
        words,
        stepTile(lanes[index], step, took(step) || (step.implicit && "Open")),
        toolList(lanes[index].rowsOf(step)),
      );
    }
    return h(
      "tr",
      oneTest && h("th", { scope: "row" }, h("span.step-label", stepLabel(shared)), h("p", shared.prompt)),
      steps.map(cell),
    );
  }
  const head = h(
    "tr",
    oneTest && h("td"),
    lanes.map((lane) => h("th", { scope: "col" }, lane.head())),
  );
  return h("div.card.scroll", h("table.lanes", h("thead", head), h("tbody", rows.map(row))));
}

/** Each step once, with a branch for each way that the lanes went through it. */
function map(lanes, rows) {
  function node(steps, at) {
    const shared = steps.find(Boolean);
    const way = ({ lane, step }) =>
      step
        ? JSON.stringify([step.prompt, step.status, lane.rowsOf(step).map(({ name, failed }) => [name, failed])])
        : whyLacking(lane, lanes.indexOf(lane), rows.slice(at));
    const branches = groupBy(
      steps.map((step, index) => ({ step, lane: lanes[index] })),
      way,
    );
    function branch(members) {
      const [{ lane, step }] = members;
      if (!step)
        return h(
          "div.branch.skipped",
          h("b", way(members[0])),
          h("span.muted", members.map((member) => member.lane.label).join(", ")),
        );
      const about = (own) => [own.number !== shared.number && `step ${own.number}`, took(own)].filter(Boolean);
      const tile = (member) =>
        stepTile(member.lane, member.step, member.lane.label, h("span.muted", about(member.step).join(", ")));
      const tone = step.status === "failed" ? ".failed" : step.healed ? ".healed" : "";
      return h(`div.branch${tone}`, h("div.members", members.map(tile)), toolList(lane.rowsOf(step)));
    }
    return h(
      "li",
      h("h2", h("span.step-label", stepLabel(shared)), shared.prompt),
      h("div.branches", [...branches.values()].map(branch)),
    );
  }
  return [
    h(
      "div.chips",
      lanes.map((lane) => lane.head()),
    ),
    h("ol.map", rows.map(node)),
  ];
}

export async function trailView(source, picked) {
  const { batch } = source;
  const runs = picked.slice(0, MOST_RUNS);
  const opened = await Promise.all(runs.map((run) => openRun(source, run)));
  const lanes = opened.filter(Boolean).flatMap(lanesOf);
  const oneTest = isOneTest(runs);
  laneNames(batch, lanes, oneTest);
  const modes = [oneTest && ["map", "Map"], ["grid", "Grid"], ["replay", "Replay"]].filter(Boolean);
  const [mode] = modes.find(([name]) => name === param("mode")) ?? modes[0];
  const rows = alignSteps(lanes, oneTest);
  const missing = runs.filter((_, index) => !opened[index]);
  const dropped = lanes.find((lane) => !lane.pictured && lane.opened.detail.parts.screenshots === "dropped");
  return [
    h(
      "div.heading",
      h(
        "div.grow",
        h("h1", oneTest ? runs[0].title : "Runs side by side"),
        h(
          "p.muted",
          `${plural(lanes.length, "lane")}, aligned by ${oneTest ? "step" : "position, since the tests differ"}`,
        ),
      ),
      h(
        "div.actions",
        tabs(
          "Layout",
          modes.map(([name, label]) => [name, label, here({ mode: name, t: null })]),
          mode,
          "switch",
        ),
        runs.length === 2 &&
          h("a.button", { href: to({ view: "compare", base: runs[0].ref, vs: runs[1].ref }) }, "Compare"),
      ),
    ),
    picked.length > runs.length && notice(`Only the first ${MOST_RUNS} of ${picked.length} runs are shown.`),
    missing.length > 0 && [
      notice(`No lane for ${missing.map((run) => `${run.title} on ${run.device}`).join(", ")}.`),
      absence(batch, missing[0], "steps", "leftOut"),
    ],
    !rows.length && lanes.length > 0 && notCaptured(batch, lanes[0].opened.run, ["objectives", "tools"]),
    dropped && absence(batch, dropped.opened.run, "screenshots", "dropped"),
    lanes.length > 0 && { map, grid, replay }[mode](lanes, rows, oneTest),
  ];
}
