// Trailblaze's logs as the steps and moments that `timeline.py` and `trailblaze/narration.py` make of them.

import { text } from "../format.js";
import { lastSegment, number, string, typeOf } from "./values.js";

const PHASES = { isSetup: "Setup", isTrailhead: "Trailhead", isTeardown: "Teardown" };
const SNAPSHOTS = { final_screenshot: "Final screen", failure_screenshot: "Screen at failure" };
const SWIPES = { UP: [0, -1], DOWN: [0, 1], LEFT: [-1, 0], RIGHT: [1, 0] };
const MESSAGES = {
  instructions: "instructions",
  systemPrompt: "system",
  userMessage: "user",
  completion: "assistant",
  actions: "chose",
};

const members = (value) => (value?.constructor === Object ? value : {});
const promptOf = ({ promptStep: step, description }) => string(step?.step, step?.verify, step?.prompt, description, "");
const traceOf = (log) => string(log.traceId, log.llmResponseId);

function argumentsOf(tool) {
  const { class: _, toolName, raw, ...inline } = members(tool);
  return raw ?? inline;
}

export function stepsOf(records) {
  const steps = [];
  for (const { file, timeMs, log } of records) {
    const prompt = promptOf(log);
    if (typeOf(log) === "ObjectiveStartLog") {
      const phase = PHASES[Object.keys(PHASES).find((flag) => log.promptStep?.[flag] === true)];
      steps.push({ prompt, status: "unknown", phase, file, startFile: file, timeMs });
    } else if (typeOf(log) === "ObjectiveCompleteLog") {
      const open = steps.filter(({ status }) => status === "unknown");
      const result = string(log.objectiveResult?.class, "");
      const status = result.includes(".Success.") ? "complete" : result.includes(".Failure.") ? "failed" : "unknown";
      const ending = { file, status, endMs: timeMs, explanation: string(log.objectiveResult?.llmExplanation) };
      Object.assign(open.findLast((step) => step.prompt === prompt) ?? open.at(-1) ?? {}, ending);
    }
  }
  // As in `step_numbers.py`.
  steps.forEach((step, at) => {
    const before = steps[at - 1];
    step.number = (before?.number ?? 0) + (before?.status === "failed" && before.prompt === step.prompt ? 0 : 1);
  });
  return steps;
}

/** The LLM calls, by their record. A sampling log that repeats a request's trace is the same call. */
export function llmCallsOf(records) {
  const isRequest = ({ log }) => typeOf(log) === "TrailblazeLlmRequestLog";
  const traces = new Set(records.filter(isRequest).map(({ log }) => traceOf(log)));
  const isSample = ({ log }) => typeOf(log) === "McpSamplingLog" && !(traceOf(log) && traces.has(traceOf(log)));
  const isDecision = ({ log }) => typeOf(log) === "TrailblazeDecisionRequestLog";
  function decision({ request, response, cost }) {
    const costs = [cost?.inputCost, cost?.outputCost].filter(Number.isFinite);
    const usage = members(response?.usage);
    return {
      model: string(response?.model, request?.model),
      inputTokens: number(usage.input_tokens),
      outputTokens: number(usage.output_tokens),
      cost: costs.length ? costs.reduce((a, b) => a + b) : null,
    };
  }
  function call({ log }) {
    const usage = members(log.llmRequestUsageAndCost ?? log.usageAndCost);
    const costs = [usage.promptCost, usage.completionCost].filter(Number.isFinite);
    return {
      kind: "llm",
      name: "LLM call",
      model: string((log.trailblazeLlmModel ?? usage.trailblazeLlmModel)?.modelId, log.llmModelId, log.modelName),
      inputTokens: number(usage.inputTokens),
      outputTokens: number(usage.outputTokens),
      cachedTokens: number(usage.cacheReadInputTokens ?? (usage.inputTokens == null ? null : 0)),
      cost: number(usage.totalCost) ?? (costs.length ? costs.reduce((a, b) => a + b) : null),
      ...(isDecision({ log }) && decision(log)),
    };
  }
  return new Map(
    records.filter((each) => isRequest(each) || isSample(each) || isDecision(each)).map((each) => [each, call(each)]),
  );
}

function markOf(action, [width, height]) {
  const ends = [action.startX, action.startY, action.endX, action.endY];
  if (ends.some(Number.isFinite)) return ["swipe", ends.map((value) => number(value) ?? 0)];
  if (Object.hasOwn(SWIPES, text(action.direction))) {
    const [dx, dy] = SWIPES[action.direction];
    return ["swipe", [-1, 1].flatMap((end) => [width * (0.5 + end * dx * 0.25), height * (0.5 + end * dy * 0.2)])];
  }
  // An assertion that found nothing is logged at the origin, which is no place to mark.
  const point = [action.x, action.y].map((value) => number(value) ?? 0);
  const kind = lastSegment(action.class) !== "AssertCondition" ? "tap" : action.succeeded === false ? "unmet" : "met";
  return point.some(Boolean) ? [kind, point] : null;
}

function toolOf(log) {
  const planned = Array.isArray(log.executableTools) ? log.executableTools : [];
  const successful = log.errorMessage ? false : log.successful;
  const told = {
    kind: "tool",
    name: log.toolName,
    args: log.trailblazeTool ? argumentsOf(log.trailblazeTool) : (log.toolArgs ?? {}),
    failed: typeof successful === "boolean" ? !successful : null,
    error: string(log.exceptionMessage, log.errorMessage),
    planned: planned.map((tool) => [string(tool?.toolName) || lastSegment(tool?.class), argumentsOf(tool)]),
  };
  if (typeOf(log) !== "TrailblazeToolLog") return told;
  const tool = members(log.trailblazeTool ?? log.command);
  const { class: type, ...inline } = tool;
  return {
    ...told,
    name: string(log.toolName) ?? (string(tool.toolName) || lastSegment(type)),
    args: "raw" in tool || !("class" in tool) ? members(tool.raw) : inline,
    failed: log.successful !== true,
    durationMs: number(log.durationMs) ?? 0,
  };
}

function particulars(log, size) {
  const type = typeOf(log);
  if (type === "MaestroDriverLog") {
    const action = members(log.action);
    const { class: name, succeeded, ...args } = action;
    const [subject, mark] = [string(action.conditionDescription) || text(action), size && markOf(action, size)];
    return { kind: "action", name: lastSegment(name) || "Action", args, failed: succeeded === false, subject, mark };
  }
  if (type === "TrailblazeSnapshotLog") {
    const name = string(log.displayName) || "Snapshot";
    return { kind: "snapshot", name: Object.hasOwn(SNAPSHOTS, name) ? SNAPSHOTS[name] : name };
  }
  if (type === "SelfHealInvokedLog") {
    const { failedTool, failureResult } = members(log.recordingResult);
    const args = failedTool ? { failedTool: string(failedTool.name, failedTool.toolName) || failedTool } : {};
    return { kind: "heal", name: "Self-heal", args, error: string(failureResult?.errorMessage) };
  }
  return type === "TrailblazeToolLog" || string(log.toolName) ? toolOf(log) : { kind: "log", name: type };
}

function momentsOf(records) {
  const calls = llmCallsOf(records);
  let known = records.find(({ timeMs }) => timeMs != null)?.timeMs ?? 0;
  function moment(record) {
    const { file, log, screenshot } = record;
    const size =
      number(log.deviceWidth) > 0 && number(log.deviceHeight) > 0 ? [log.deviceWidth, log.deviceHeight] : null;
    return {
      file,
      timeMs: (known = record.timeMs ?? known),
      group: string(log.traceId),
      deviceName: string(log.deviceName),
      durationMs: number(log.durationMs),
      screenshot,
      size,
      treeIsPartial: log.captureCoverage?.looksTruncated === true,
      said: Object.entries(MESSAGES).flatMap(([key, role]) =>
        log[key] && log[key].length !== 0 ? [[role, log[key]]] : [],
      ),
      log,
      ...particulars(log, size),
      ...calls.get(record),
    };
  }
  return records.map(moment).sort((a, b) => a.timeMs - b.timeMs);
}

/** Takes `{file, timeMs, log, screenshot}` in the order in which they were written. */
export function timelineOf(records, recording) {
  const statuses = records.map(({ log }) => members(log.sessionStatus));
  const started = statuses.find((status) => lastSegment(status.class) === "Started") ?? {};
  const device = members(started.trailblazeDeviceInfo);
  const facts = [
    ["Trail file", string(started.trailFilePath)],
    ["Trail source", string(started.trailSourceUrl)],
    ["Device instance", string(device.trailblazeDeviceId?.instanceId)],
    ["Driver", string(device.trailblazeDriverType)],
    ["Screen", number(device.widthPixels) && `${device.widthPixels} × ${text(device.heightPixels)}`],
  ];
  const documents = [
    ["config", "Configuration", started.trailConfig],
    ["config", "Trail", started.rawYaml],
    ["recording", "recording.trail.yaml", recording],
  ];
  return {
    steps: stepsOf(records),
    moments: momentsOf(records),
    facts: facts.filter(([, value]) => value),
    stackTrace: string(...statuses.map((status) => status.exceptionStackTrace).reverse()),
    documents: documents.filter(([, , content]) => content),
  };
}
