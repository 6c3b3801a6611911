// Finds the record at a `file` or `file:line`, as `trailsift show` does, and the tab of the run that shows it.

import { place } from "../format.js";
import { readLog } from "./device-log.js";
import { hasTimeline } from "./run.js";

const listOf = async (opened, part) => (await opened.part(part)).data ?? [];
const onTimeline = (entry, more) => entry && { tab: "timeline", entry, ...more };

/** A format may give all its steps one place. With no number to go by, the one that failed is the likeliest. */
function step({ steps, run }, { at, number }) {
  const here = steps.filter((each) => !each.implicit && place(each) === at);
  return onTimeline(here.find((each) => each.number === (number || run.failure?.step)) ?? here[0]);
}

/** A runner's log is one record, whichever of its lines is named. A picture stands for the moment that took it. */
function moment({ records, rows, steps }, { at, file }) {
  const record = records.find((each) => place(each) === at || (each.log && each.file === file) || each.image === at);
  const holds = (entry) => entry.records.includes(record);
  const bounds = (each) => record.log && !each.implicit && [each.file, each.startFile].includes(record.file);
  return record && onTimeline(rows.find(holds) ?? steps.find(bounds) ?? steps.find(holds), { record });
}

async function request(opened, { at }) {
  const requests = await listOf(opened, "requests");
  return onTimeline(requests.find((each) => place(each) === at) ?? requests.find(({ alsoAt }) => alsoAt?.includes(at)));
}

const event = async (opened, { at }) => onTimeline((await listOf(opened, "events")).find((each) => place(each) === at));

async function screen(opened, asked) {
  const found = (await listOf(opened, "screenText")).find((each) => place(each) === asked.at);
  const then = ({ timeMs }) => timeMs <= (found.timeMs ?? Infinity);
  const nearest = () => opened.rows.findLast(then) ?? opened.steps.findLast(then) ?? opened.steps[0];
  return found && (moment(opened, asked) ?? onTimeline(nearest(), { record: found }));
}

async function logLine(opened, { at }) {
  const { lines = [] } = await readLog(opened);
  return lines.some((line) => place(line) === at) && { tab: hasTimeline(opened.run) ? "device" : "result" };
}

const span = async (opened, { at }) =>
  (await listOf(opened, "trace")).some((each) => place(each) === at) && { tab: "trace" };

const problem = ({ detail }, { at }) => detail.problems.some((each) => place(each) === at) && { tab: "info" };

export const resultPlace = (run) => run.resultFile && place({ file: run.resultFile, line: run.resultLine });
const result = ({ run }, { at }) => resultPlace(run) === at && { tab: hasTimeline(run) ? "info" : "result" };

/** Whether an excerpt of a file has the place. One that was laid out anew stands for all its lines. */
export const excerptHas = (excerpt, { file, line }) =>
  excerpt.file.toLowerCase() === file.toLowerCase() &&
  (line == null || !excerpt.numbered || excerpt.lines.some(([number]) => number === line));

const excerpt = ({ detail }, asked) => detail.excerpts?.some((each) => excerptHas(each, asked)) && { tab: "info" };

const recording = ({ detail }, { file }) => {
  const [tab] = detail.timeline.documents.find(([, title]) => title === file) ?? [];
  return tab && { tab };
};

const FINDERS = [step, moment, request, event, result, screen, span, logLine, problem, excerpt, recording];
// One place can hold two records, such as an event that is also a request. The kind of the evidence says which.
const MEANT_BY = new Map([
  ["tool", moment],
  ["event", event],
  ["analytics", event],
  ["screen-text", screen],
  ["device-log", logLine],
  ["result", result],
  ["custom", problem],
]);

export function parsePlace(at) {
  const [, file = at, line] = at.match(/^(.+):(\d{1,18})$/s) ?? [];
  return { at, file, line: line && Number(line) };
}

/** `{ tab }`, on the timeline with its `entry` and perhaps a `record` within that. Null if the page lacks it. */
export async function findPlace(opened, at, { kind, number } = {}) {
  const asked = { ...parsePlace(at), number };
  for (const finder of [MEANT_BY.get(kind), ...FINDERS]) {
    const found = await finder?.(opened, asked);
    if (found) return found;
  }
  return null;
}
