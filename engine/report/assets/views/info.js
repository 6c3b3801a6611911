// What is known about a run besides what it did: ids, app, device, configuration and recording.

import { h } from "../dom.js";
import { count, date, dollars, duration, place, text, yaml } from "../format.js";
import { namedDevice } from "../model/batch.js";
import { excerptHas, parsePlace, resultPlace } from "../model/places.js";
import { canOpen } from "../model/run.js";
import { param, to } from "../url.js";
import { card, code, copyButton, disclosure, external, facts, notCaptured, paged } from "./widgets.js";

const PROBLEMS_AT_FIRST = 50;
const citedIf = (isCited) => (isCited ? { "aria-current": "true", "data-arrive": true } : {});

function problemList(run, problems) {
  const isCited = (problem) => place(problem) === param("at");
  function line(problem) {
    const href = to({ run: run.ref, tab: "info", at: place(problem) });
    return h("p", citedIf(isCited(problem)), h("a", { href }, h("code", place(problem))), ` ${problem.message}`);
  }
  return paged(
    h("div.lines"),
    problems,
    line,
    PROBLEMS_AT_FIRST,
    PROBLEMS_AT_FIRST + problems.findLastIndex(isCited) + 1,
  );
}

function excerptOf(excerpt) {
  const { file, lines, numbered } = excerpt;
  const asked = parsePlace(param("at") ?? "");
  const open = excerptHas(excerpt, asked);
  const line = ([number, words]) =>
    h("div", citedIf(open && numbered && number === asked.line), numbered && h("span.muted", number), h("span", words));
  const summary = h("code", citedIf(open), file);
  return disclosure(summary, () => h("div.log-lines", { tabindex: 0 }, lines.map(line)), { open });
}

export function info(batch, run, opened) {
  const { facts: told = [], stackTrace } = opened?.detail.timeline ?? {};
  const stack = run.stackTrace ?? stackTrace;
  const { problems = [], excerpts = [] } = opened?.detail ?? {};
  const fields = [
    ["Session", run.id],
    ["Test", run.test],
    ["Test file", run.testFile],
    ["Result in", run.resultFile && h("span", citedIf(resultPlace(run) === param("at")), resultPlace(run))],
    ["Failure group", run.failure?.group],
    ["Branch", run.branch],
    ["Target", run.target],
    ["Build", run.build],
    ["Started", date(run.startedAtMs)],
    ["Took", run.durationMs != null && duration(run.durationMs)],
    ["Failure code", run.failureCode],
    ["App", [run.appId, run.appVersion, run.appBuild && `(${run.appBuild})`].filter(Boolean).join(" ")],
    ["Device", namedDevice(run.device)],
    ...told.filter(([, value]) => value !== run.testFile).map(([name, value]) => [name, external(value)]),
    ["LLM calls", run.llmCalls != null && count(run.llmCalls)],
    ["LLM cost", run.llmCalls != null && dollars(run.llmCost)],
  ];
  const metadata = Object.entries(run.metadata ?? {}).map(([key, value]) => [key, external(text(value)) || "no value"]);
  const kinds = Object.keys(batch.lacking).filter((kind) => kind !== "trailblaze_logs");
  return [
    problems.length > 0 && card("Unreadable or lost", null, problemList(run, problems)),
    card("Run", null, facts(fields)),
    metadata.length > 0 && card("Metadata", null, facts(metadata)),
    stack && card("Stack trace", null, code(stack)),
    excerpts.length > 0 && card("Files", null, h("div.rows", excerpts.map(excerptOf))),
    canOpen(batch, run) && notCaptured(batch, run, kinds),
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
