// For the viewer, which has no Python: what `engine/history` makes of runs. Tests hold the two to the same answers.

import { groupBy } from "../model/batch.js";

const WORST_FIRST = ["failed", "unfinished", "passed_on_retry", "passed", "cancelled", "skipped"];
export const FAILURES = ["FAILED", "TIMEOUT", "MAX_CALLS_REACHED", "ERROR"];
const SKIP_REACH_MS = 6 * 3_600_000;
const ROOT =
  /^(?:(?:.*\/)?trails\/|(?:.*\/(?:runner\/work|_work)|\/__w|[A-Z]:\/a)\/[^/]+\/[^/]+\/|\/builds\/[^/]+\/[^/]+\/|.*\/buildkite[^/]*\/builds\/[^/]+\/[^/]+\/[^/]+\/|.*\/circleci\/project\/|.*\/workspace\/[^/]+\/|\.\/)/;

export function testName({ key, trail, file, method, title }) {
  const path = file?.replace(ROOT, "").replace(/[/.]trail\.yaml$/, "");
  const name = [key, trail, path, method, title].find((each) => each?.trim());
  const parameter = method?.match(/\[.*\]$/)?.[0];
  return name && parameter && !name.includes(parameter) ? name + parameter : name;
}

/** The last step that was not put right, and its last failed tool call. Teardown counts only if nothing else failed. */
export function failureOf({ steps, moments }) {
  const undone = steps.filter(({ prompt }, at) =>
    steps.slice(at).every((later) => later.prompt !== prompt || later.status !== "complete"),
  );
  const step = undone.findLast(({ phase }) => phase !== "Teardown") ?? undone.at(-1);
  const since = step && undone.find(({ prompt }) => prompt === step.prompt).timeMs;
  const during = ({ timeMs }) => since == null || (timeMs >= since && timeMs <= (step.endMs ?? timeMs));
  const tool = moments.findLast((each) => each.kind === "tool" && each.failed && during(each));
  return { step: step?.number, file: (tool ?? step)?.file };
}

const resultOf = ({ outcome }) =>
  FAILURES.includes(outcome)
    ? "failed"
    : ["PASSED", "CANCELLED", "SKIPPED"].includes(outcome)
      ? outcome.toLowerCase()
      : "unfinished";

const inOrder = (a, b) =>
  (a.startedAtMs ?? Infinity) - (b.startedAtMs ?? Infinity) || a.stated - b.stated || (a.id < b.id ? -1 : 1);

/** Each run's retry: the one that names it, else the next that CI numbered, else the first to start after its end. */
function retriesOf(runs) {
  const retries = new Map();
  const isRetry = (run) => [...retries.values()].includes(run);
  const waiting = () => runs.filter((run) => run.result !== "passed" && !retries.has(run));
  runs.forEach((run, at) => {
    const named = runs.slice(at + 1).find((later) => later.replaces.includes(run.id));
    if (named) retries.set(run, named);
  });
  for (const later of runs.filter((run) => run.stated > 1 && !isRetry(run))) {
    const earlier = waiting().find((run) => run.stated === later.stated - 1 && inOrder(run, later) < 0);
    if (earlier) retries.set(earlier, later);
  }
  const endOf = (run) => Math.max(run.endedAtMs ?? -Infinity, (run.startedAtMs ?? Infinity) + 1);
  for (const later of runs.filter((run) => run.startedAtMs != null && !isRetry(run))) {
    const [earlier] = waiting().sort((a, b) => endOf(a) - endOf(b));
    if (earlier && endOf(earlier) <= later.startedAtMs) retries.set(earlier, later);
  }
  return retries;
}

function verdictOf(cell) {
  const runs = cell.toSorted(inOrder);
  const retries = retriesOf(runs);
  const lastOf = (run) => (retries.has(run) ? lastOf(retries.get(run)) : run);
  const ends = [...groupBy(runs, lastOf).values()].map((chain) => {
    chain.forEach((run, at) => (run.attempt = Math.max(run.stated, (chain[at - 1]?.attempt ?? 0) + 1)));
    const ending = (...results) => chain.findLast(({ result }) => results.includes(result));
    const run = ending("passed", "failed") ?? ending("unfinished") ?? ending("cancelled") ?? chain.at(-1);
    return { chain, run, verdict: run.result === "passed" && run.attempt > 1 ? "passed_on_retry" : run.result };
  });
  const rank = ({ verdict }) => WORST_FIRST.indexOf(verdict);
  const [worst] = ends.toSorted((a, b) => rank(a) - rank(b) || inOrder(b.run, a.run));
  return { ...worst, chains: [worst, ...ends.filter((end) => end !== worst)].map(({ chain }) => chain) };
}

/** The builds and verdicts of a batch of these runs, as `verdicts.py` gives them. */
export function judge(runs) {
  for (const run of runs)
    Object.assign(run, { result: resultOf(run), stated: run.stated ?? 1, replaces: run.replaces ?? [] });
  const [skips, ran] = [true, false].map((isSkip) => runs.filter((run) => Boolean(run.isSkip) === isSkip));
  const spans = [...groupBy(ran.toSorted(inOrder), (run) => run.build)].map(([name, own]) => ({
    name,
    first: own[0].startedAtMs,
    last: own.at(-1).startedAtMs,
  }));
  for (const skip of skips) {
    const distance = ({ first, last }) => Math.max(0, first - skip.startedAtMs, skip.startedAtMs - last);
    const [nearest] = spans.toSorted((a, b) => distance(a) - distance(b));
    const isNear = nearest && distance(nearest) <= SKIP_REACH_MS;
    skip.build = isNear ? nearest.name : new Date(skip.startedAtMs ?? NaN).toJSON()?.slice(0, 10);
  }
  const built = spans.map(({ name }) => name);
  const names = [...new Set(skips.map(({ build }) => build).filter((name) => !built.includes(name))), ...built];
  const positions = new Map(runs.map((run, position) => [run, position]));
  const cells = groupBy(runs, (run) => JSON.stringify([run.test ?? [run.id], run.target, run.device, run.build]));
  const verdicts = [...cells.values()].map((cell) => {
    const sessions = cell.filter((run) => !run.isSkip);
    const { verdict, run, chains } = verdictOf(sessions.length ? sessions : cell.toSorted(inOrder).slice(-1));
    const places = chains.map((chain) => chain.map((each) => positions.get(each)));
    return [verdict, names.indexOf(run.build), positions.get(run), places];
  });
  return { builds: names.map((name) => ({ name })), verdicts };
}
