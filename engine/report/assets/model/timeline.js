// A run's steps and moments, as `timeline.py` gives them, laid out as sections of rows.

import { place } from "../format.js";

function addAction(row, record) {
  const previous = row.actions.at(-1);
  if (previous?.subject === record.subject) row.actions.splice(-1, 1, { ...record, repeats: previous.repeats + 1 });
  else row.actions.push({ ...record, repeats: 1 });
}

/** The row of the step that a moment belongs to, or nothing if it begins a new one. */
function rowToJoin(step, record, toolGroups) {
  const { group, kind } = record;
  const open = step.rows.at(-1);
  if (kind === "frame") return open;
  const grouped = group && step.rows.findLast((row) => row.group === group && row.kind !== "snapshot");
  // An action can be logged before the tool that took it, and then begins that tool's row.
  if (grouped || kind !== "action" || !open || toolGroups.has(group)) return grouped;
  const [tool] = open.tools;
  if (!tool) return open.actions.at(-1)?.subject === record.subject && open;
  return (tool.durationMs == null || record.timeMs <= tool.timeMs + tool.durationMs) && open;
}

function addToStep(step, record, toolGroups) {
  const { kind, group, timeMs, file, line } = record;
  if (kind === "log") return step.records.push(record);
  const isNote = kind === "heal" || kind === "snapshot";
  let row = !isNote && rowToJoin(step, record, toolGroups);
  if (!row)
    step.rows.push((row = { step, group, timeMs, file, line, records: [], tools: [], actions: [], llmCalls: [] }));
  row.records.push(record);
  if (kind === "llm") row.llmCalls.push(Object.assign(record, { row }));
  else if (kind === "action") addAction(row, record);
  else if (kind === "tool") row.tools.push(record);
  else if (isNote) Object.assign(row, { kind, name: record.name, args: record.args, error: record.error });
  step.healed ||= kind === "heal";
}

function finishRow(row) {
  const [tool, ...children] = row.tools;
  const action = row.actions.at(-1);
  if (tool) {
    // A tool that succeeded has dealt with whatever failed while it ran.
    const endMs = tool.failed === false ? tool.timeMs + (tool.durationMs ?? 0) : -Infinity;
    const failure = tool.failed ? tool : children.find((child) => child.failed && child.timeMs >= endMs);
    const failed = Boolean(failure ?? (tool.failed == null && action?.failed));
    const { name, args, durationMs, file, line } = tool;
    Object.assign(row, { kind: "tool", name, args, durationMs, failed, error: failure?.error, file, line });
    const unlogged = (tool.planned ?? []).filter(([planned]) => !row.tools.some((other) => other.name === planned));
    row.children = [...children, ...unlogged.map(([name, args]) => ({ name, args }))];
  } else if (action) {
    const { name, args, failed, repeats, durationMs } = action;
    Object.assign(row, { kind: "action", name, args, failed, repeats, durationMs });
  } else if (!row.kind) {
    const [{ kind, name, durationMs }] = row.records;
    Object.assign(row, { kind: kind === "llm" ? kind : "snapshot", name, durationMs });
  }
  row.deviceName = row.records.map(({ deviceName }) => deviceName).find(Boolean);
  // A picture sent to an LLM is drawn over, so a row shows one only when it has no other.
  const captures = row.records.filter(({ screenshot, size }) => screenshot || size);
  const clean = captures.filter(({ kind }) => kind !== "llm");
  row.frames = (clean.some(({ screenshot }) => screenshot) ? clean : captures).map((record) => ({ record, row }));
  // What failed or was tried again is decided by its last screen, and so is what was merely watched.
  const pictured = row.frames.filter(({ record }) => record.screenshot);
  const retried = row.actions.some(({ repeats, failed }) => repeats > 1 || failed);
  const isLast = row.failed || retried || pictured[0]?.record.kind === "frame";
  row.frame = (pictured.length ? pictured : row.frames).at(isLast ? -1 : 0);
  // Each of its other screens keeps an address of its own.
  if (!tool && row.frame) Object.assign(row, { file: row.frame.record.file, line: row.frame.record.line });
}

const section = (fields) => ({ kind: "step", status: "unknown", depth: 0, rows: [], records: [], ...fields });

/** Each step with the positions of its first moment and of the one after its last. Order settles a tie in time. */
function spans(steps, records, startMs) {
  const logs = new Map(records.flatMap((record, at) => (record.kind === "log" ? [[place(record), at]] : [])));
  function firstAt(timeMs) {
    let [low, high] = [0, records.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (records[middle].timeMs < timeMs) low = middle + 1;
      else high = middle;
    }
    return low;
  }
  const spanned = steps.map((step) => {
    const from = logs.get(step.startFile) ?? firstAt(step.timeMs ?? startMs);
    const timeMs = step.timeMs ?? records[from]?.timeMs ?? startMs;
    const until = step.endMs == null ? null : (logs.get(place(step)) ?? firstAt(step.endMs + 1) - 1) + 1;
    return section({ ...step, timeMs, from, until, durationMs: step.endMs == null ? null : step.endMs - timeMs });
  });
  spanned.forEach((step, index) => (step.retried = spanned[index - 1]?.number === step.number));
  return spanned.sort((a, b) => a.from - b.from || a.number - b.number);
}

/** A step that holds others, and the stretch outside any step, get a further section when a tool is called in them. */
function sections(steps, records, lead) {
  const toolGroups = new Set(records.filter(({ kind, group }) => kind === "tool" && group).map(({ group }) => group));
  const all = [lead];
  let [next, open] = [0, []];
  function begin(step) {
    open = open.filter(({ endMs }) => endMs > step.timeMs && endMs >= (step.endMs ?? step.timeMs));
    step.depth = open.length;
    open.push(step);
    all.push(step);
  }
  records.forEach((record, at) => {
    while (steps[next]?.from <= at) begin(steps[next++]);
    const [owner, last] = [open.findLast(({ until }) => until == null || at < until), all.at(-1)];
    if (record.kind === "tool" && owner !== (last.implicit ? last.within : last)) {
      const prompt = owner ? `Step ${owner.number}, continued` : steps[next] ? "Between steps" : "After the last step";
      const { file, line, timeMs } = record;
      all.push(section({ implicit: true, within: owner, depth: owner?.depth ?? 0, prompt, file, line, timeMs }));
    }
    addToStep(all.at(-1), record, toolGroups);
  });
  steps.slice(next).forEach(begin);
  return all;
}

export function layOut({ steps, moments: records }, run) {
  const times = [...records, ...steps].flatMap(({ timeMs, endMs, kind, durationMs }) => [
    ...[timeMs, endMs].filter(Number.isFinite),
    ...(kind === "tool" ? [timeMs + (durationMs ?? 0)] : []),
  ]);
  const startMs = times.reduce((a, b) => Math.min(a, b), times[0] ?? run.startedAtMs ?? 0);
  const prompt = steps.length ? "Before the first step" : "Run without steps";
  const { file = "", line } = records[0] ?? {};
  const lead = section({ implicit: true, prompt, file, line, timeMs: startMs });
  const all = sections(spans(steps, records, startMs), records, lead);
  const rows = all.flatMap((step) => step.rows);
  rows.forEach(finishRow);
  const llmCalls = records.filter(({ kind }) => kind === "llm");
  return { records, steps: all, rows, llmCalls, startMs, endMs: times.reduce((a, b) => Math.max(a, b), startMs) };
}

/** The row or step of a run's `failure`, which names a step's number and the record that decided it. */
export function entryOf({ steps, rows }, failure) {
  const row = failure?.file && rows.find(({ records }) => records.some((each) => place(each) === place(failure)));
  const step = steps.findLast(({ number }) => number && number === failure?.step);
  // A crash is no row, and a row of an earlier try at the step is not where it failed.
  const isOwn = (each) => !step || each.step === step || each.step.implicit || each.step.depth !== step.depth;
  return row && isOwn(row) ? row : (step?.rows.findLast(({ failed }) => failed) ?? step);
}
