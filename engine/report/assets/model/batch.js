// A batch of runs as the pages see it: statuses, builds, retries, and the matrix of trails by devices.

/** Worst first. */
export const STATUSES = {
  failed: "Failed",
  other: "Other",
  healed: "Self-healed",
  passed: "Passed",
  skipped: "Skipped",
};
const SEVERITY = Object.keys(STATUSES);
const FAILURES = ["FAILED", "TIMEOUT", "MAX_CALLS_REACHED", "ERROR"];
const OUTCOMES = {
  TIMEOUT: "Timed out",
  MAX_CALLS_REACHED: "Out of LLM calls",
  ERROR: "Error",
  CANCELLED: "Cancelled",
  UNKNOWN: "Unfinished",
};

function statusOf({ outcome, selfHealed }) {
  if (FAILURES.includes(outcome)) return "failed";
  if (outcome === "PASSED") return selfHealed ? "healed" : "passed";
  return outcome === "SKIPPED" ? "skipped" : "other";
}

export function verdict({ outcome, status }) {
  if (Object.hasOwn(OUTCOMES, outcome)) return OUTCOMES[outcome];
  return status === "other" ? outcome : STATUSES[status];
}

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

/** Adds what the views derive from the rows. `run.ref` names a run in a URL: its id where that is unambiguous. */
export function prepare(batch) {
  const byId = groupBy(batch.runs, (run) => run.id);
  batch.runs.forEach((run, position) => {
    run.position = position;
    run.status = statusOf(run);
    run.device ||= run.platform || "unknown";
    run.build ??= "";
    run.identity = run.trail ? `trail:${escaped(run.trail)}:${escaped(run.target)}` : `run:${position}`;
    run.ref = byId.get(run.id).length > 1 || /^\d*$|,/.test(run.id) ? String(position) : run.id;
    run.labels = [];
    run.warnings ??= [];
    run.captured ??= [];
  });
  for (const label of batch.labels ?? []) for (const position of label.runs) batch.runs[position].labels.push(label);
  batch.builds = [...groupBy(batch.runs, (run) => run.build)]
    .map(([name, runs]) => ({ name, runs, startedAtMs: inTimeOrder(runs)[0].startedAtMs, tally: tally(runs) }))
    .sort((a, b) => (a.startedAtMs ?? 0) - (b.startedAtMs ?? 0));
  batch.find = (ref) => (/^\d+$/.test(ref ?? "") ? batch.runs[Number(ref)] : byId.get(ref)?.[0]);
  batch.findById = (id) => byId.get(id)?.[0];
  return batch;
}

/** Folds retries: each list is the attempts at one trail on one device in one build, and its last one decides. */
export function attemptsOf(runs) {
  const cells = groupBy(runs, (run) => JSON.stringify([run.build, run.identity, run.platform, run.device]));
  return [...cells.values()].flatMap((cell) => {
    // A skip names no device instance, so it joins the attempts of the last one that ran.
    const lastRan = inTimeOrder(cell).findLast((run) => run.status !== "skipped");
    const chains = groupBy(cell, (run) => (run.status === "skipped" ? lastRan : run)?.instance);
    return [...chains.values()].map(inTimeOrder);
  });
}

/** Verdicts after retries. Only runs that passed or failed count toward the pass rate. */
export function tally(runs) {
  const counts = Object.fromEntries(SEVERITY.map((status) => [status, 0]));
  for (const attempts of attemptsOf(runs)) counts[attempts.at(-1).status] += 1;
  const judged = counts.passed + counts.healed + counts.failed;
  return { ...counts, judged, passRate: judged ? (judged - counts.failed) / judged : null };
}

/** One row a trail, with a cell for each device. Given several builds, a cell shows the last that has it. */
export function matrixRows(runs) {
  return [...groupBy(runs, (run) => run.identity)].map(([identity, trailRuns]) => {
    const cells = new Map();
    for (const [device, deviceRuns] of groupBy(trailRuns, (run) => run.device)) {
      const { build } = inTimeOrder(deviceRuns).at(-1);
      cells.set(device, attemptsOf(deviceRuns.filter((run) => run.build === build)));
    }
    const attempts = [...cells.values()].flat();
    const finals = attempts.map((chain) => chain.at(-1));
    const status = worst(finals.map((run) => run.status));
    return { identity, title: finals[0].title, cells, finals, runs: attempts.flat(), status };
  });
}
