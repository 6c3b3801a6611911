// A batch of runs as the pages see it. Its verdicts, retries and builds come decided, and are only laid out here.

import { text } from "../format.js";

/** Worst first. These are the verdicts, and a pass that needed self-heal. */
export const STATUSES = {
  failed: "Failed",
  unfinished: "Unfinished",
  retried: "Passed on retry",
  healed: "Self-healed",
  passed: "Passed",
  cancelled: "Cancelled",
  skipped: "Skipped",
};
const SEVERITY = Object.keys(STATUSES);
const OUTCOMES = { TIMEOUT: "Timed out", MAX_CALLS_REACHED: "Out of LLM calls", ERROR: "Error", UNKNOWN: "Unfinished" };

/** How one run ended, in a word. */
export function verdict({ outcome, status }) {
  if (Object.hasOwn(OUTCOMES, outcome)) return OUTCOMES[outcome];
  return status === "unfinished" ? outcome : STATUSES[status];
}

/** A verdict of the history model, as one of `STATUSES`. */
export const statusOf = (name) => (name === "passed_on_retry" ? "retried" : name);

export const branchName = (branch) => branch ?? "(no branch)";

const NO_DEVICE = "any device";

/** Null for the runs of a runner that names no device, as most unit test runners do not. */
export const namedDevice = (device) => (device === NO_DEVICE ? null : device);

export const worst = (statuses) => SEVERITY.find((status) => statuses.includes(status));

export function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function inTimeOrder(runs) {
  const timed = runs.every((run) => run.startedAtMs != null);
  return runs.toSorted((a, b) => (timed && a.startedAtMs - b.startedAtMs) || a.position - b.position);
}

const escaped = (part) => encodeURIComponent((part ?? "").toWellFormed());
const identityOf = (test, target) => `trail:${escaped(test)}:${escaped(target)}`;

/** Adds what the views derive from the rows. `run.ref` names a run in a URL: its id where that is unambiguous. */
export function prepare(batch) {
  const runs = (batch.runs ??= []);
  const byId = groupBy(runs, (run) => run.id);
  const owners = new Map(Object.entries(batch.owners ?? {}));
  runs.forEach((run, position) => {
    run.position = position;
    run.result ??= "passed";
    run.attempt ??= 1;
    run.status = run.result === "passed" && run.selfHealed ? "healed" : run.result;
    run.device ||= run.platform || NO_DEVICE;
    run.build ??= "";
    run.identity = run.test ? identityOf(run.test, run.target) : `run:${position}`;
    run.ref = byId.get(run.id).length > 1 || /^\d*$|,/.test(run.id) ? String(position) : run.id;
    run.labels = [];
    run.warnings ??= [];
    run.captured ??= [];
  });
  for (const label of batch.labels ?? []) for (const position of label.runs) runs[position].labels.push(label);
  const namesakes = groupBy(batch.builds ?? [], ({ name }) => name);
  batch.builds = (batch.builds ?? []).map(({ name, branch }) => ({
    name: (name ?? "") + (namesakes.get(name).length > 1 && branch ? ` on ${branch}` : ""),
    label: name,
    branch,
    verdicts: [],
  }));
  batch.verdicts = (batch.verdicts ?? []).map(([name, order, deciding, positions]) => {
    const [run, chains] = [runs[deciding], positions.map((chain) => chain.map((position) => runs[position]))];
    const status = name === "passed" ? run.status : statusOf(name);
    const judged = { status, order, run, chains, runs: chains.flat() };
    for (const each of judged.runs) Object.assign(each, { judged, build: batch.builds[order].name });
    batch.builds[order].verdicts.push(judged);
    return judged;
  });
  for (const build of batch.builds) build.tally = tally(build.verdicts);
  batch.hasCosts = runs.some((run) => run.llmCalls != null);
  batch.find = (ref) => (/^\d+$/.test(ref ?? "") ? runs[Number(ref)] : byId.get(ref)?.[0]);
  batch.findById = (id) => byId.get(id)?.[0];
  batch.runsOfTest = (test, target) => {
    const identity = identityOf(test, target);
    return runs.filter((run) => run.identity === identity);
  };
  // An index and the viewer know only what a run says of itself.
  batch.ownersOf = ({ test, metadata }) =>
    batch.failureGroups ? (owners.get(test) ?? []) : metadata?.owner ? [text(metadata.owner)] : [];
  return batch;
}

/** A test that never finished did not pass. Cancelled and skipped ones stay out of the pass rate. */
export function tally(verdicts) {
  const counts = Object.fromEntries(SEVERITY.map((status) => [status, 0]));
  for (const { status } of verdicts) counts[status] += 1;
  const passes = counts.passed + counts.healed + counts.retried;
  const judged = passes + counts.failed + counts.unfinished;
  return { ...counts, passes, judged, passRate: judged ? passes / judged : null };
}

/** One row a test, with a verdict for each device. Given several builds, a cell shows the last that has one. */
export function matrixRows(verdicts) {
  return [...groupBy(verdicts, ({ run }) => run.identity)].map(([identity, own]) => {
    const cells = new Map(own.toSorted((a, b) => a.order - b.order).map((judged) => [judged.run.device, judged]));
    const shown = [...cells.values()];
    const [finals, statuses] = [shown.map(({ run }) => run), shown.map(({ status }) => status)];
    const runs = shown.flatMap((judged) => judged.runs);
    return { identity, title: finals[0].title, cells, finals, runs, statuses, status: worst(statuses) };
  });
}
