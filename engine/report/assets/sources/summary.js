// A run's row from its logs and CI files, by the same precedence as the Python reader.

import { text } from "../format.js";
import { FAILURES, testName } from "./history.js";
import { llmCallsOf } from "./moments.js";
import { lastSegment, number, string, typeOf } from "./values.js";

const ENDINGS = [
  [/^Succeeded/, "PASSED"],
  [/^(Failed|MaxCallsLimitReached)/, "FAILED"],
  [/^Cancelled/, "CANCELLED"],
  [/^TimeoutReached/, "TIMEOUT"],
];
const CI_OUTCOMES = [
  [/^(PASS|SUCCEEDED)/, "PASSED"],
  [/^FAIL/, "FAILED"],
  [/^CANCEL/, "CANCELLED"],
  [/^TIMEOUT/, "TIMEOUT"],
];
const lookUp = (table, name) => table.find(([pattern]) => pattern.test(name))?.[1];
const total = (values) => (values.includes(null) ? null : values.reduce((sum, value) => sum + value, 0));

function endingReason(ending) {
  const limit =
    ending.maxCalls != null &&
    `Reached the limit of ${text(ending.maxCalls)} LLM calls in: ${text(ending.objectivePrompt)}`;
  return string(ending.exceptionMessage, ending.cancellationMessage, ending.message, limit);
}

/** `result` is `session_result.json` and `context` is `host_ci_context.json`. */
export function summarize(records, result, context, folderName) {
  const statuses = records.filter(({ log }) => typeOf(log) === "TrailblazeSessionStatusChangeLog");
  const statusOf = (record) => record?.log.sessionStatus ?? {};
  const started = statusOf(statuses.find((record) => lastSegment(statusOf(record).class) === "Started"));
  const end = statuses.findLast((record) => text(statusOf(record).class).includes(".Ended."));
  const ending = lastSegment(statusOf(end).class);
  const [config, device, app] = [
    started.trailConfig ?? {},
    started.trailblazeDeviceInfo ?? {},
    started.targetAppInfo ?? {},
  ];
  const classifiers = Array.isArray(device.classifiers) ? device.classifiers.filter((name) => string(name)) : [];

  const id = string(result.session_id, records[0]?.log.session, folderName);
  const ciOutcome = string(result.outcome, "").toUpperCase();
  const startedAtMs = number(result.started_at_epoch_ms) ?? (statuses[0] ?? records[0])?.timeMs;
  const endedAtMs = number(result.completed_at_epoch_ms) ?? end?.timeMs;
  const calls = [...llmCallsOf(records).values()];
  const platform = string(
    result.platform,
    device.platform,
    (device.trailblazeDeviceId ?? started.trailblazeDeviceId)?.trailblazeDevicePlatform,
    config.platform,
    classifiers.find((name) => /^(android|ios|web|desktop)$/i.test(name)),
  );
  const said = (...values) => values.find((value) => string(value));
  const title = string(result.title, config.title);
  const testFile = said(started.trailFilePath, result.trail_file_path)?.replaceAll("\\", "/");
  const method = [said(started.testClassName, result.test_class), said(started.testMethodName, result.test_name)];
  const names = { key: string(result.test_key), trail: string(config.id), file: testFile, title };
  const test = testName({ ...names, method: method.filter(Boolean).join(":") });
  const replaces = Array.isArray(result.replaced_session_ids) ? result.replaced_session_ids : [];
  const durationMs =
    number(result.duration_ms) ?? number(statusOf(end).durationMs) ?? number(endedAtMs - (startedAtMs ?? NaN));
  return {
    id,
    title: title || test || id,
    test,
    testFile,
    replaces,
    stated: Math.max(number(result.attempt) ?? number(result.total_attempts) ?? 1, replaces.length + 1),
    // A run that never ended was alive until its last log.
    endedAtMs: endedAtMs ?? (durationMs == null ? records.at(-1)?.timeMs : startedAtMs + durationMs),
    target: string(config.target),
    platform: platform?.toLowerCase(),
    device: classifiers.join("-") || string(result.device_classifier) || platform?.toLowerCase(),
    build: string(context.ci_job_id, result.ci_job_id) ?? new Date(startedAtMs ?? NaN).toJSON()?.slice(0, 10),
    outcome: lookUp(CI_OUTCOMES, ciOutcome) ?? (ciOutcome || lookUp(ENDINGS, ending) || "UNKNOWN"),
    hasCiResult: Object.keys(result).length > 0,
    selfHealed:
      result.self_heal_ran === true ||
      /With(SelfHeal|Fallback)$/.test(ending) ||
      records.some(({ log }) => typeOf(log) === "SelfHealInvokedLog"),
    reason: string(result.failure_reason) ?? endingReason(statusOf(end)),
    failureCode: string(result.failure_code),
    startedAtMs,
    durationMs,
    llmCalls: calls.length,
    llmCost: total(calls.map((call) => call.cost)),
    appId: string(result.app_id, app.appId, app.packageName, app.bundleId),
    appVersion: string(result.app_version_name, app.versionName, app.version),
    appBuild: string(result.app_build_number, result.app_version_code, app.buildNumber, app.versionCode),
    metadata: { ...config.metadata, ...result.metadata },
  };
}

/** Each run that a `test_report.json` says did not pass, as its id and that ending. */
export function reportedEndings(report) {
  const items = (value) => (Array.isArray(value) ? value : []);
  return [...items(report?.results), ...items(report?.attempts)].flatMap((row) => {
    const outcomes = [row?.outcome, ...items(row?.replaced_outcomes)].map((each) => string(each, "").toUpperCase());
    return [row?.session_id, ...items(row?.replaced_session_ids)]
      .map((id, index) => {
        const outcome = lookUp(CI_OUTCOMES, outcomes[index]) ?? outcomes[index];
        return [id, { outcome, reason: index ? undefined : string(row?.failure_reason) }];
      })
      .filter(([, { outcome }]) => [...FAILURES, "CANCELLED"].includes(outcome));
  });
}

/** A killed run logs no ending, and a pass can still fail afterwards. Otherwise the session knows best. */
export function withReportedEnding(row, ending) {
  const knowsLess = row.outcome === "UNKNOWN" || (row.outcome === "PASSED" && ending?.outcome === "FAILED");
  return { ...row, ...(knowsLess && !row.hasCiResult && ending) };
}

/** `mark` is the part of the file's name that tells it from other skips of its test. */
export function skipRow(skip, mark) {
  if (string(skip?.test_key) == null) throw new Error("It is not a skip record: it has no test_key.");
  return {
    id: `skipped__${skip.test_key}__${mark}`.toLowerCase().replace(/[^a-z0-9]/g, "_"),
    title: string(skip.title, skip.test_key),
    isSkip: true,
    test: testName({
      key: skip.test_key,
      trail: string(skip.trail_id),
      file: string(skip.trail_path),
      title: string(skip.title),
    }),
    target: string(skip.target),
    platform: string(skip.platform)?.toLowerCase(),
    device: string(skip.device_classifier) ?? string(skip.platform)?.toLowerCase(),
    outcome: "SKIPPED",
    reason: string(skip.reason),
    startedAtMs: number(skip.recorded_at_epoch_ms),
    metadata: { ...skip.metadata },
  };
}
