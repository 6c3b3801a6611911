// A run's logs folded into steps and rows. Reports, the viewer and the server all come through here.

import { text } from "../format.js";

const ALIASES = { AgentDriverLog: "MaestroDriverLog", AttemptAiFallbackLog: "SelfHealInvokedLog" };
const PHASES = { isSetup: "Setup", isTrailhead: "Trailhead", isTeardown: "Teardown" };
const SNAPSHOTS = { final_screenshot: "Final screen", failure_screenshot: "Screen at failure" };

export const lastSegment = (name) => text(name).split(".").at(-1);
export const number = (value) => (Number.isFinite(value) ? value : null);

export function typeOf(log) {
  const type = lastSegment(log.class);
  return Object.hasOwn(ALIASES, type) ? ALIASES[type] : type;
}

const promptOf = ({ promptStep: step }) => text(step?.step ?? step?.verify ?? step?.prompt);

function argumentsOf(tool) {
  const { class: _, toolName, raw, ...inline } = tool ?? {};
  return raw ?? inline;
}

/** The LLM calls among the records. A sampling log that repeats a request's trace is the same call. */
export function llmCallsOf(records) {
  const isRequest = ({ log }) => typeOf(log) === "TrailblazeLlmRequestLog";
  const traces = new Set(records.filter(isRequest).map(({ log }) => log.traceId));
  const isSample = ({ log }) => typeOf(log) === "McpSamplingLog" && !(log.traceId && traces.has(log.traceId));
  return records
    .filter((record) => isRequest(record) || isSample(record))
    .map((record) => {
      const usage = record.log.llmRequestUsageAndCost ?? record.log.usageAndCost ?? {};
      const costs = [usage.promptCost, usage.completionCost].filter(Number.isFinite);
      return {
        record,
        model: text((usage.trailblazeLlmModel ?? record.log.trailblazeLlmModel)?.modelId ?? record.log.modelName),
        inputTokens: number(usage.inputTokens),
        outputTokens: number(usage.outputTokens),
        cachedTokens: number(usage.cacheReadInputTokens ?? (usage.inputTokens == null ? null : 0)),
        cost: number(usage.totalCost) ?? (costs.length ? costs.reduce((a, b) => a + b) : null),
      };
    });
}

function toolOf(record) {
  const { log } = record;
  const error = text(log.exceptionMessage ?? log.errorMessage);
  return {
    record,
    name: text(log.toolName),
    args: log.trailblazeTool ? argumentsOf(log.trailblazeTool) : (log.toolArgs ?? {}),
    failed: log.successful === false || Boolean(log.errorMessage),
    error,
    durationMs: number(log.durationMs),
  };
}

function addAction(row, record) {
  const { class: type, succeeded = true, ...args } = record.log.action ?? {};
  const action = { record, name: lastSegment(type) || "Action", args, failed: succeeded === false, repeats: 1 };
  const previous = row.actions.at(-1);
  if (previous && sameAction(previous.record, record))
    row.actions.splice(-1, 1, { ...action, repeats: previous.repeats + 1 });
  else row.actions.push(action);
}

/** Attempts at one assertion count as the same action, wherever they looked and however they ended. */
function sameAction(...records) {
  const [a, b] = records.map(({ log: { action } }) => text(action?.conditionDescription ?? action));
  return a === b;
}

/** The row of the step that a record belongs to, or nothing if it begins a new one. */
function rowToJoin(step, record, toolTraces) {
  const { traceId } = record.log;
  const open = step.rows.at(-1);
  const traced = traceId && step.rows.findLast((row) => row.traceId === traceId && row.kind !== "snapshot");
  // An action can be logged before the tool that took it, and then begins that tool's row.
  if (traced || record.type !== "MaestroDriverLog" || !open || toolTraces.has(traceId)) return traced;
  const [tool] = open.tools;
  if (!tool) return open.actions.length > 0 && sameAction(open.actions.at(-1).record, record) && open;
  const running = tool.durationMs == null || record.timeMs <= tool.record.timeMs + tool.durationMs;
  return running && open;
}

function addToStep(step, record, llmCall, toolTraces) {
  const { log, type } = record;
  const isNote = ["SelfHealInvokedLog", "TrailblazeSnapshotLog"].includes(type);
  if (!(isNote || llmCall || log.toolName || type === "MaestroDriverLog")) {
    step.records.push(record);
    return;
  }
  let row = !isNote && rowToJoin(step, record, toolTraces);
  if (!row) {
    row = { step, attempt: step.retries, traceId: log.traceId, timeMs: record.timeMs, file: record.file };
    step.rows.push(Object.assign(row, { records: [], tools: [], actions: [], llmCalls: [] }));
  }
  row.records.push(record);
  if (llmCall) row.llmCalls.push(Object.assign(llmCall, { row }));
  else if (type === "MaestroDriverLog") addAction(row, record);
  else if (type === "TrailblazeSnapshotLog") {
    const name = text(log.displayName);
    Object.assign(row, {
      kind: "snapshot",
      name: Object.hasOwn(SNAPSHOTS, name) ? SNAPSHOTS[name] : name || "Snapshot",
    });
  } else if (type === "SelfHealInvokedLog") {
    const { failedTool, failureResult } = log.recordingResult ?? {};
    const args = failedTool ? { failedTool: failedTool.name ?? failedTool.toolName ?? failedTool } : {};
    Object.assign(row, { kind: "heal", name: "Self-heal", args, error: text(failureResult?.errorMessage) });
  } else row.tools.push(toolOf(record));
}

/** Tools that a delegating log planned but that left no log of their own. */
function plannedTools({ record, ...head }, logged) {
  const planned = Array.isArray(record.log.executableTools) ? record.log.executableTools : [];
  return planned
    .map((tool) => ({ name: text(tool?.toolName) || lastSegment(tool?.class), args: argumentsOf(tool), record }))
    .filter(({ name }) => name !== head.name && !logged.some((tool) => tool.name === name));
}

function finishRow(row) {
  const [tool, ...children] = row.tools;
  const action = row.actions.at(-1);
  if (tool) {
    // A tool that succeeded has dealt with whatever failed while it ran.
    const endMs = tool.record.log.successful ? tool.record.timeMs + (tool.durationMs ?? 0) : -Infinity;
    const failure = tool.failed ? tool : children.find((child) => child.failed && child.record.timeMs >= endMs);
    const failed = Boolean(failure ?? (tool.record.log.successful == null && action?.failed));
    const { name, args, durationMs, record } = tool;
    Object.assign(row, { kind: "tool", name, args, durationMs, failed, error: failure?.error, file: record.file });
    row.children = [...children, ...plannedTools(tool, children)];
  } else if (action) {
    const { name, args, failed, repeats, record } = action;
    Object.assign(row, { kind: "action", name, args, failed, repeats, durationMs: number(record.log.durationMs) });
  } else if (!row.kind) {
    Object.assign(row, { kind: "llm", name: "LLM call", durationMs: number(row.records[0].log.durationMs) });
  }
  row.deviceName = row.records.map(({ log }) => text(log.deviceName)).find(Boolean);
  // A picture sent to an LLM is drawn over, so a row shows one only when it has no other.
  const captures = row.records.filter(({ log }) => log.screenshotFile || log.deviceWidth);
  const clean = captures.filter(({ type }) => type !== "TrailblazeLlmRequestLog");
  const shown = clean.some(({ log }) => log.screenshotFile) ? clean : captures;
  row.frames = shown.map((record) => ({ record, row }));
  row.frame = row.frames.find(({ record }) => record.log.screenshotFile) ?? row.frames[0];
}

function newStep(record, fields) {
  const { file, timeMs } = record;
  return { kind: "step", file, timeMs, status: "unknown", retries: 0, rows: [], records: [], ...fields };
}

function openStep(steps, record) {
  const previous = steps.at(-1);
  const prompt = promptOf(record.log);
  if (previous?.healed && previous.prompt === prompt && previous.status !== "complete") {
    Object.assign(previous, { retries: previous.retries + 1, status: "unknown", explanation: "" });
    return;
  }
  const phase = PHASES[Object.keys(PHASES).find((flag) => record.log.promptStep?.[flag] === true)];
  const stepNumber = phase ? null : (steps.findLast((step) => step.number)?.number ?? 0) + 1;
  steps.push(newStep(record, { prompt, phase, number: stepNumber }));
}

function closeStep(steps, record) {
  const open = steps.filter((step) => step.status === "unknown" && !step.implicit);
  const step = open.findLast(({ prompt }) => prompt === promptOf(record.log)) ?? open.at(-1);
  if (!step) return;
  const result = text(record.log.objectiveResult?.class);
  step.status = result.includes("Failure") ? "failed" : result.includes("Success") ? "complete" : "unknown";
  step.explanation = text(record.log.objectiveResult?.llmExplanation);
  step.durationMs = record.timeMs - step.timeMs;
}

/** Where a failed run failed: a row or a step. Teardown never counts. */
export function failureOf(steps) {
  const counted = steps.filter((step) => step.phase !== "Teardown");
  const step = counted.find(({ status }) => status === "failed");
  if (step) return step.rows.find((row) => row.failed && row.attempt === step.retries) ?? step;
  return counted.flatMap(({ rows }) => rows).find((row) => row.failed);
}

/** Takes `{file, timeMs, log}` in file order. A record with no time takes that of the one before it. */
export function buildSteps(logs) {
  let timeMs = logs.find((record) => record.timeMs != null)?.timeMs ?? 0;
  const records = logs
    .map((record) => ({ ...record, type: typeOf(record.log), timeMs: (timeMs = record.timeMs ?? timeMs) }))
    .sort((a, b) => a.timeMs - b.timeMs);
  const llmCalls = llmCallsOf(records);
  const callOf = new Map(llmCalls.map((call) => [call.record, call]));
  const toolTraces = new Set(records.filter(({ log }) => log.toolName && log.traceId).map(({ log }) => log.traceId));
  const lead = newStep(records[0] ?? { file: "", timeMs }, { implicit: true });
  const steps = [lead];
  for (const record of records) {
    if (record.type === "ObjectiveStartLog") openStep(steps, record);
    if (record.type === "ObjectiveCompleteLog") closeStep(steps, record);
    if (record.type === "SelfHealInvokedLog") steps.at(-1).healed = true;
    addToStep(steps.at(-1), record, callOf.get(record), toolTraces);
  }
  lead.prompt = steps.length > 1 ? "Before the first step" : "Run without steps";
  const rows = steps.flatMap((step) => step.rows);
  rows.forEach(finishRow);
  const endMs = records.reduce((end, record) => Math.max(end, record.timeMs), lead.timeMs);
  return { records, steps, rows, llmCalls, startMs: lead.timeMs, endMs };
}
