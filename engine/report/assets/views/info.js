// What is known about a run besides what it did: ids, app, device, configuration and recording.

import { h } from "../dom.js";
import { count, date, dollars, duration, place, text, yaml } from "../format.js";
import { canOpen } from "../model/run.js";
import { card, code, copyButton, external, facts, notCaptured, paged } from "./widgets.js";

export function info(batch, run, opened) {
  const { facts: told = [], stackTrace } = opened?.detail.timeline ?? {};
  const stack = run.stackTrace ?? stackTrace;
  const problems = opened?.detail.problems ?? [];
  const fields = [
    ["Session", run.id],
    ["Test", run.test],
    ["Test file", run.testFile],
    ["Result in", run.resultFile && place({ file: run.resultFile, line: run.resultLine })],
    ["Failure group", run.failure?.group],
    ["Branch", run.branch],
    ["Target", run.target],
    ["Build", run.build],
    ["Started", date(run.startedAtMs)],
    ["Took", duration(run.durationMs)],
    ["Failure code", run.failureCode],
    ["App", [run.appId, run.appVersion, run.appBuild && `(${run.appBuild})`].filter(Boolean).join(" ")],
    ["Device", run.device],
    ...told.map(([name, value]) => [name, external(value)]),
    ["LLM calls", run.llmCalls != null && count(run.llmCalls)],
    ["LLM cost", run.llmCalls != null && dollars(run.llmCost)],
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
    stack && card("Stack trace", null, code(stack)),
    canOpen(batch, run) && notCaptured(batch, run, Object.keys(batch.lacking)),
  ];
}

const source = (title, content) =>
  card(
    title,
    copyButton("Copy", () => content),
    code(content),
  );

export const documentsOf = (opened, tab) => opened.detail.timeline.documents.filter(([own]) => own === tab);

export const documents = (tab) => (opened) =>
  documentsOf(opened, tab).map(([, title, content]) =>
    source(title, typeof content === "string" ? content : yaml(content)),
  );
