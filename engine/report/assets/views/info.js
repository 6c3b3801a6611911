// What is known about a run besides what it did: ids, app, device, configuration and recording.

import { h } from "../dom.js";
import { count, date, dollars, duration, place, text, yaml } from "../format.js";
import { lastSegment } from "../model/steps.js";
import { card, code, copyButton, external, facts, paged } from "./widgets.js";

const statuses = (opened) => (opened?.records ?? []).map(({ log }) => log.sessionStatus).filter(Boolean);

export const startOf = (opened) => statuses(opened).find((status) => lastSegment(status.class) === "Started") ?? {};

export function info(opened, run = opened.run) {
  const started = startOf(opened);
  const device = started.trailblazeDeviceInfo ?? {};
  const stack = statuses(opened).findLast((status) => status.exceptionStackTrace)?.exceptionStackTrace;
  const problems = opened?.detail.problems ?? [];
  const fields = [
    ["Session", run.id],
    ["Trail", run.trail],
    ["Trail file", started.trailFilePath],
    ["Trail source", started.trailSourceUrl && external(started.trailSourceUrl)],
    ["Target", run.target],
    ["Build", run.build],
    ["Started", date(run.startedAtMs)],
    ["Took", duration(run.durationMs)],
    ["Failure code", run.failureCode],
    ["App", [run.appId, run.appVersion, run.appBuild && `(${run.appBuild})`].filter(Boolean).join(" ")],
    ["Device", [run.device, run.instance].filter(Boolean).join(", ")],
    ["Driver", device.trailblazeDriverType],
    ["Screen", device.widthPixels && `${text(device.widthPixels)} × ${text(device.heightPixels)}`],
    ["LLM calls", count(run.llmCalls)],
    ["LLM cost", dollars(run.llmCost)],
  ];
  const metadata = Object.entries(run.metadata ?? {}).map(([key, value]) => [key, external(text(value))]);
  return [
    problems.length > 0 &&
      card(
        "Unreadable or lost",
        null,
        paged(h("div.lines"), problems, (problem) => h("p", h("code", place(problem)), ` ${problem.message}`)),
      ),
    card("Run", null, facts(fields)),
    metadata.length > 0 && card("Metadata", null, facts(metadata)),
    stack && card("Stack trace", null, code(text(stack))),
  ];
}

const source = (title, content) =>
  card(
    title,
    copyButton("Copy", () => content),
    code(content),
  );

export function config(opened) {
  const { trailConfig, rawYaml } = startOf(opened);
  return [trailConfig && source("Configuration", yaml(trailConfig)), rawYaml && source("Trail", text(rawYaml))];
}

export const recording = (opened) => source("recording.trail.yaml", opened.detail.recording);
