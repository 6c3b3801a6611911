// Two runs' requests and events, paired, with what differs told from what varies anyway.
//
// A record's kind is its route or its name. Noise is what Python's masks hide, and what also differs among other
// passing runs of the test, the controls.

import { groupBy } from "./batch.js";
import { align, MOST_ALIGNED } from "./align.js";
import { changedFields, fieldsOf, parsedBody, signature } from "./fields.js";

export const REQUESTS = "Network requests";
// Records this close in time may come in either order.
const AT_ONCE_MS = 1000;
// A kind whose count varies anyway is still marked beyond this many times the most that a passing run has.
const STORM = 3;
// So many passing runs must agree on a masked value before a change in it is marked.
const LEAST_AGREEING = 3;

function requestRecord(request, bodies = {}) {
  const url = URL.canParse(request.url, "a://") ? new URL(request.url, "a://") : new URL("a://");
  const status = request.status ?? "no response";
  const fields = fieldsOf({ status: request.failed && request.status ? `${status}, then failed` : status });
  fieldsOf(url.hostname, "host", fields);
  // Requests of one kind have one route, so their paths differ only in ids.
  for (const part of ["port", "pathname"]) fieldsOf(url[part], part.replace("name", ""), fields);
  for (const path of ["port", "path"]) fields.get(path).masked = "";
  for (const path of ["status", "host"]) fields.get(path).masked = fields.get(path).written;
  const query = [...groupBy(url.searchParams, ([name]) => name)].map(([name, all]) => [name, all.map(([, it]) => it)]);
  for (const [name, values] of query) fieldsOf({ [name]: values.length > 1 ? values : values[0] }, "query", fields);
  for (const [side, body] of Object.entries(bodies)) fieldsOf(parsedBody(body), side, fields);
  const kind = request.key ?? `${request.method} ${url.pathname}`;
  return { stream: REQUESTS, kind, outcome: fields.get("status").value, fields, of: request };
}

const eventRecord = (event) => ({
  stream: event.stream,
  kind: event.name ?? "",
  fields: event.dropped ? new Map() : fieldsOf(event.data ?? null),
  of: event,
});

/** A run's records of the given parts. `sides` names the bodies to take: `request`, `response`, both or neither. */
export async function recordsOf(opened, parts, sides) {
  const listed = async (part) => (parts.includes(part) ? ((await opened.part(part)).data ?? []) : []);
  const [requests, events, masks] = [await listed("requests"), await listed("events"), await opened.part("masks")];
  const contents = sides.length ? (await opened.part("bodies")).data : [];
  const bodiesOf = ({ index }) => Object.fromEntries(sides.map((side) => [side, contents?.[index][`${side}Body`]]));
  const records = [...requests.map((request) => requestRecord(request, bodiesOf(request))), ...events.map(eventRecord)];
  const maskOf = new Map(Object.entries(masks.data ?? {}).flatMap(([masked, all]) => all.map((it) => [it, masked])));
  for (const record of records) {
    for (const field of record.fields.values())
      field.masked ??= `${typeof field.value === "string"} ${maskOf.get(field.label) ?? field.written}`;
    record.group = JSON.stringify([record.stream, record.kind]);
    record.sinceMs = record.of.timeMs == null ? Infinity : record.of.timeMs - opened.startMs;
    record.exact = signature(record.fields);
    record.masked = signature(record.fields, ({ masked }) => masked);
  }
  return records.sort((a, b) => a.sinceMs - b.sinceMs || 0);
}

/** Pairs the records of one kind: equal ones first, then ever less alike, each in order of time. */
function paired(base, current) {
  const pairs = [];
  for (const likeness of ["exact", "masked", "outcome", "kind"]) {
    const waiting = groupBy(current.toReversed(), (record) => record[likeness]);
    const taken = new Set();
    base = base.filter((record) => {
      const partner = waiting.get(record[likeness])?.pop();
      if (partner) taken.add(partner, pairs.push({ base: record, current: partner }));
      return !partner;
    });
    current = current.filter((record) => !taken.has(record));
  }
  return [...pairs, ...base.map((record) => ({ base: record })), ...current.map((record) => ({ current: record }))];
}

const anyItem = (path) => path.replace(/\[\d+\]/g, "[]");

/** What the passing runs' records of one kind, a list for each run, say of its counts and values. */
function usualIn(runs) {
  const having = runs.filter(({ length }) => length);
  const values = having.map((records) => {
    const fields = records.flatMap((record) => [...record.fields]);
    const byPath = [...groupBy(fields, ([path]) => anyItem(path))];
    return new Map(byPath.map(([path, all]) => [path, new Set(all.map(([, field]) => field.written))]));
  });
  const setsAt = (path) => values.map((byPath) => byPath.get(anyItem(path)) ?? new Set());
  const isSeen = (path, field) => !field || setsAt(path).some((set) => set.has(field.written));
  const agree = ([first, ...rest]) => rest.every((set) => set.size === first.size && set.isSubsetOf(first));
  const countVaries = runs.some(({ length }) => length !== runs[0].length);
  return {
    countVaries,
    /** Why a changed field is noise, if it is. */
    excuse({ path, base, current }) {
      const [areSeen, sets] = [isSeen(path, base) && isSeen(path, current), setsAt(path)];
      if (path === "status" && having[0]?.[0].stream === REQUESTS) return having.length > 1 && areSeen && "varies";
      const isSteady = agree(sets) && having.length >= LEAST_AGREEING && sets[0].size > 0 && !areSeen;
      if (base?.masked === current?.masked) return !isSteady && "masked";
      return (!agree(sets) || (countVaries && areSeen)) && "varies";
    },
    /** Whether passing runs differ in how often they have a record with this outcome, as much as these two do. */
    varyIn(outcome, ...sides) {
      const counted = (records) => records.filter((record) => record.outcome === outcome).length;
      const [least, most] = [Math.min, Math.max].map((pick) => pick(...runs.map(counted)));
      return most > least && sides.map(counted).every((count) => count <= most * STORM && (count > 0 || least === 0));
    },
  };
}

/** Gives each pair its `change`, and `weighty` unless chance in the pairing or the timing may be all there is to it. */
function judged(base, current, usual) {
  const isEven = base.length === current.length;
  return paired(base, current).map((pair) => {
    if (!pair.base || !pair.current) {
      const [{ outcome }, others] = pair.base ? [pair.base, current] : [pair.current, base];
      const change = pair.base ? "baseline_only" : "current_only";
      // What passing runs do more or less often, such as polling, may also not happen at all.
      const weighty = !others.some((other) => other.outcome === outcome) && !(pair.base && usual.countVaries);
      return { ...pair, fields: [], change, weighty, noise: usual.varyIn(outcome, base, current) };
    }
    const fields = changedFields(pair.base.fields, pair.current.fields);
    for (const field of fields) field.excuse = usual.excuse(field);
    const weighty = isEven || pair.base.outcome !== pair.current.outcome;
    const noise = fields.length > 0 && fields.every(({ excuse }) => excuse);
    const isRegular = isEven && !usual.countVaries;
    return { ...pair, fields, change: fields.length ? "changed" : "same", weighty, noise, isRegular };
  });
}

/** Marks the fewest records that explain a change of order, among those that can be told from all others. */
function markMoved(pairs) {
  const regular = pairs.filter(
    ({ isRegular, base, current }) => isRegular && base.sinceMs + current.sinceMs < Infinity,
  );
  const alike = groupBy(regular, ({ base }) => base.group + base.masked);
  const single = [...alike.values()].flatMap((all) => (all.length === 1 ? all : [])).slice(0, MOST_ALIGNED);
  const orders = ["base", "current"].map((side) => single.toSorted((a, b) => a[side].sinceMs - b[side].sinceMs));
  for (const [pair, kept] of align(...orders, (a, b) => +(a === b))) {
    if (!pair || kept || (pair.change === "changed" && !pair.noise)) continue;
    const gaps = (other) => ["base", "current"].map((side) => pair[side].sinceMs - other[side].sinceMs);
    const isOvertaken = ([before, now]) => before * now < 0 && Math.max(Math.abs(before), Math.abs(now)) > AT_ONCE_MS;
    const passed = single.find((other) => isOvertaken(gaps(other)));
    if (passed) Object.assign(pair, { change: "moved", noise: false, passed, isLater: gaps(passed)[1] > 0 });
  }
}

/**
 * Each stream's pairs, in order of time. `passing` has the records of each run that passed, which may include the
 * baseline.
 */
export function diffTraffic(base, current, passing) {
  const [left, right, ...usual] = [base, current, ...passing].map((records) => groupBy(records, ({ group }) => group));
  const pairs = [...new Set([...left.keys(), ...right.keys()])].flatMap((group) => {
    const [a, b, ...runs] = [left, right, ...usual].map((groups) => groups.get(group) ?? []);
    return judged(a, b, usualIn(runs));
  });
  for (const pair of pairs) pair.record = pair.current ?? pair.base;
  const streams = groupBy(pairs, ({ record }) => record.stream);
  for (const own of streams.values()) markMoved(own.sort(byTime));
  return streams;
}

export const byTime = (a, b) => a.record.sinceMs - b.record.sinceMs || 0;
export const isDifference = ({ change, noise }) => change !== "same" && !noise;

/** The one that leads, of differences in order of time. */
export function firstOf(differences) {
  const weighty = differences.filter((pair) => pair.weighty);
  const inBoth = weighty.filter(({ base, current }) => base && current);
  const changedAt = inBoth.reduce((least, { base }) => Math.min(least, base.sinceMs), Infinity);
  // The runs go at their own pace, so what only the baseline has is held against the baseline's own times.
  return weighty.find(({ base, current }) => current || base.sinceMs < changedAt) ?? weighty[0] ?? differences[0];
}
