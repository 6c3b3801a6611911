// The line-by-line captures of a session in a zip: events, requests, spans and device logs.

import { parseJson } from "../json.js";
import { byName } from "../model/batch.js";
import { number, string } from "./values.js";

export const NETWORK_FILE = /^network(\.[^/]+)?\.ndjson$/;
export const EVENT_FILE = /^events\/([^/]+?)(\.json)?\.ndjson$/;
const LARGEST_BODY = 1_000_000;
const IOS_ENTRY = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+ /;
const XCTEST_ENTRY = /^\S+ \S+ \S+ [^[]*\[\d+:[0-9a-f]+\] \[com\.apple\.dt\.xctest[.:]/i;

const isObject = (value) => value?.constructor === Object;

async function* rowsOf(folder, file) {
  for (const [index, content] of (await folder.text(file)).split("\n").entries()) {
    if (!content.trim()) continue;
    let row;
    try {
      row = parseJson(content);
    } catch {
      folder.problem(file, "This line is not JSON.", index + 1);
      continue;
    }
    yield [row, index + 1];
  }
}

function analyticsName(data) {
  const columns = data?.columnItems;
  if (isObject(columns)) return string(columns.Event, columns.event, columns.Name);
  return string(data?.name, data?.event, data?.eventName, data?.event_name);
}

export async function readEvents(folder) {
  const events = [];
  for (const file of folder.matching(EVENT_FILE)) {
    const stream = file.match(EVENT_FILE)[1];
    for await (const [row, line] of rowsOf(folder, file)) {
      const data = isObject(row) && "data" in row ? row.data : row;
      const name = /analytic/i.test(stream) ? analyticsName(data) || null : null;
      events.push({
        file,
        line,
        stream,
        name,
        data,
        clock: row?.clock,
        timeMs: number(row?.timeMs) ?? number(row?.timestampMs),
      });
    }
  }
  return events.sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
}

/** What the app's own copy of its traffic adds. It only fills in what the capture lacks. */
function applyInApp(exchanges, { file, line, timeMs, clock, data }) {
  const inner = (value) => (isObject(value?._0) ? value._0 : value);
  if (isObject(data?.request)) {
    const request = inner(data.request);
    if (typeof request.id !== "string") return;
    const method = string(request.httpMethod, request.method, "").toUpperCase();
    if (!exchanges.has(request.id))
      exchanges.set(request.id, { file, line, timeMs, clock, method, url: string(request.url, "") });
    const exchange = exchanges.get(request.id);
    exchange.requestHeaders ??= request.headers;
    exchange.requestBody ??= string(request.humanReadableBody, request.rawBody, request.body);
    return;
  }
  const response = inner(data?.finalizedResponse ?? data?.response);
  const exchange = exchanges.get(string(response?.requestID, response?.requestId, response?.id));
  if (!exchange) return;
  (exchange.alsoAt ??= []).push(`${file}:${line}`);
  exchange.status ??= number(response.statusCode);
  exchange.responseHeaders ??= response.headers;
  exchange.responseBody ??= string(response.humanReadableBody, response.body);
}

async function bodyOf(folder, reference) {
  if (typeof reference?.inlineText === "string") return reference.inlineText;
  const blob = folder.has(reference?.blobPath) && (await folder.blob(reference.blobPath));
  return blob && blob.size <= LARGEST_BODY ? blob.text() : null;
}

/** Requests with their headers and bodies, each joined from its rows. */
export async function readRequests(folder, events) {
  const exchanges = new Map();
  for (const file of folder
    .matching(NETWORK_FILE)
    .sort((a, b) => (b === "network.ndjson") - (a === "network.ndjson"))) {
    for await (const [row, line] of rowsOf(folder, file)) {
      if (!isObject(row)) continue;
      const id = string(row.id, `line-${line}`);
      const key = exchanges.has(id) && exchanges.get(id).file !== file ? `${file}\n${id}` : id;
      const start = {
        method: string(row.method, "").toUpperCase(),
        url: string(row.url, row.urlPath, ""),
        timeMs: number(row.timestampMs),
        clock: row.clock,
      };
      if (!exchanges.has(key)) exchanges.set(key, { file, line, ...start });
      const exchange = exchanges.get(key);
      const bodyFiles = [row.requestBodyRef, row.responseBodyRef].map((body) => string(body?.blobPath));
      (exchange.alsoAt ??= []).push(`${file}:${line}`, ...bodyFiles.filter(Boolean));
      if (row.phase === "REQUEST_START") {
        Object.assign(exchange, start, {
          requestHeaders: row.requestHeaders,
          requestBody: await bodyOf(folder, row.requestBodyRef),
        });
      } else if (row.phase === "RESPONSE_END") {
        Object.assign(exchange, { status: number(row.statusCode), durationMs: number(row.durationMs) });
        Object.assign(exchange, {
          responseHeaders: row.responseHeaders,
          responseBody: await bodyOf(folder, row.responseBodyRef),
        });
      } else if (row.phase === "FAILED") exchange.failed = true;
    }
  }
  const derived = (await folder.json("events/derived.json"))?.streams ?? {};
  for (const event of events) {
    if (/network/i.test(event.stream) && !Object.hasOwn(derived, event.stream)) applyInApp(exchanges, event);
  }
  return [...exchanges.values()].map((exchange) => ({
    ...exchange,
    failed: exchange.failed || exchange.status == null,
  }));
}

/** The spans of `trace.json`. A span's line is its position. */
export async function readTrace(folder, file = "trace.json") {
  const spans = await folder.json(file);
  const span = ({ name, cat, ts, dur, args, clock }, line) => ({
    ...{ file, line, clock, args, name: string(name, ""), category: string(cat, "") },
    ...{ timeMs: Math.round(number(ts) / 1000), durationMs: number(dur) / 1000 },
  });
  return Array.isArray(spans) ? spans.flatMap((each, line) => (isObject(each) ? [span(each, line)] : [])) : [];
}

export function deviceLogFiles(folder) {
  const main = ["device.log", "logcat.txt", "system_log.txt"].filter(folder.has).slice(0, 1);
  return [...main, ...folder.matching(/^device-[^/]+\.log$/).sort(byName)];
}

/** The lines of the device logs as `[file, line, text]`, without what XCTest says of itself. */
export async function readDeviceLog(folder) {
  const lines = [];
  for (const file of deviceLogFiles(folder)) {
    const contents = (await folder.text(file)).split("\n");
    if (contents.at(-1) === "") contents.pop();
    let noise = false;
    for (const [index, content] of contents.entries()) {
      if (IOS_ENTRY.test(content)) noise = XCTEST_ENTRY.test(content);
      if (!noise) lines.push([file, index + 1, content]);
    }
  }
  return { total: lines.length, lines };
}
