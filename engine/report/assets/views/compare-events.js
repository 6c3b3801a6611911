// The requests and events of two runs: the first real difference, then each stream with its noise set aside.

import { h } from "../dom.js";
import { count, inline, offset, place, plural } from "../format.js";
import { byName, groupBy } from "../model/batch.js";
import { controlsFor } from "../model/partners.js";
import { mayHaveEvents, openRun } from "../model/run.js";
import { byTime, diffTraffic, firstOf, isDifference, recordsOf, REQUESTS } from "../model/traffic.js";
import { param, remember, to } from "../url.js";
import { changeChip, fieldTable, notCompared, SIDES, totals } from "./changes.js";
import { absence, card, disclosure, notice, paged, payload } from "./widgets.js";

const MOST_CONTROLS = 5;
const PAGE = 50;

const changeOf = (pair) => (pair.noise ? "set_aside" : pair.change);

function titleOf({ base, current, record }) {
  if (record.stream !== REQUESTS) return record.kind || inline(record.of.data) || `${record.stream} event`;
  return `${record.kind} → ${record.outcome}${base && current && base.outcome !== current.outcome ? `, was ${base.outcome}` : ""}`;
}

function details(sides, pair) {
  const { record, change, noise, fields, passed } = pair;
  const link = ([side, name], index) =>
    pair[side] &&
    h(
      "a",
      { href: to({ run: sides[index].run.ref, at: place(pair[side].of), kind: pair[side].of.kind }) },
      `In the ${name} at ${offset(pair[side].sinceMs)}`,
    );
  const isAlone = change.endsWith("_only");
  return [
    passed && h("p", `It now comes ${pair.isLater ? "after" : "before"} `, h("b", titleOf(passed)), "."),
    isAlone &&
      noise &&
      h(
        "p.muted",
        `Only in the ${SIDES[pair.base ? "base" : "current"]}, but passing runs differ in how many they have.`,
      ),
    isAlone && !noise && !pair.weighty && h("p.muted", "The other run has fewer of these."),
    fields.length > 0 && fieldTable(fields),
    isAlone && (record.stream === REQUESTS ? h("code", record.of.url) : !record.of.dropped && payload(record.of.data)),
    h("p.toolbar", Object.entries(SIDES).map(link)),
  ];
}

function pairList(sides, pairs) {
  function line(pair) {
    const counting = pair.fields.filter(({ excuse }) => pair.noise || !excuse).map(({ path }) => path);
    const summary = [
      h("span.time", offset(pair.record.sinceMs)),
      h("span.grow.clip", h("b", titleOf(pair)), " ", h("span.muted", counting.slice(0, 8).join(", "))),
      changeChip(changeOf(pair)),
    ];
    const element = disclosure(summary, () => details(sides, pair));
    element.dataset.change = changeOf(pair);
    return element;
  }
  return paged(h("div.rows.dense"), pairs, line, PAGE);
}

/** What was set aside, by name, so that nothing hides behind a count. */
function asideSummary(pairs) {
  const names = pairs.flatMap(({ fields }) =>
    fields.length ? fields.map(({ path }) => path || "payload") : "how many",
  );
  const distinct = [...new Set(names.map((name) => name.replace(/\[\d+\]/g, "[]")))];
  const more = distinct.length > 12 ? ` and ${count(distinct.length - 12)} more` : "";
  return `${count(pairs.length)} set aside as noise: ${distinct.slice(0, 12).join(", ")}${more}`;
}

/** It is open if it has pairs of the `leading` sort. */
function streamDiff(sides, name, pairs, leading) {
  const sorts = groupBy(pairs, (pair) => (isDifference(pair) ? "real" : changeOf(pair)));
  const folded = (own, summary) => own && disclosure(summary(own), () => pairList(sides, own), { classes: ".quiet" });
  const content = () => [
    sorts.has("real") && h("div.differences", pairList(sides, sorts.get("real"))),
    folded(sorts.get("set_aside"), asideSummary),
    folded(sorts.get("same"), ({ length }) => `${count(length)} the same`),
  ];
  const [before, now] = Object.keys(SIDES).map((side) => count(pairs.filter((pair) => pair[side]).length));
  const summary = [
    h("span.grow", h("span.lead", name), h("span.muted", `${before} in the baseline, ${now} now`)),
    h("span.chips", totals(pairs.map(changeOf))),
  ];
  const isOpen = param("show") ? param("show") === name : sorts.has(leading);
  const element = disclosure(summary, content, { open: isOpen, classes: ".stream" });
  element.firstChild.addEventListener("click", () => remember({ show: element.open ? null : name }));
  return element;
}

/** The parts that both runs have, and the bodies. `notes` say why any other is not compared. */
async function comparable(sides) {
  const [parts, notes] = [[], []];
  async function inBoth(part, what = `The ${part} are not compared`) {
    const loaded = await Promise.all(sides.map((opened) => opened.part(part)));
    if (loaded.every(({ data }) => data)) return loaded.flatMap(({ data }) => data);
    const isExpected = part !== "events" || loaded.some(({ absent }) => absent !== "none");
    const reason = ({ source, run }, at) => loaded[at].absent && absence(source.batch, run, part, loaded[at].absent);
    if (isExpected || sides.some(({ run }) => mayHaveEvents(run))) notes.push(notCompared(what, sides.map(reason)));
  }
  const [requests, events] = [await inBoth("requests"), await inBoth("events")];
  parts.push(...[requests && "requests", events && "events"].filter(Boolean));
  const contents = requests && (await inBoth("bodies"));
  const bodies = contents
    ? ["request", "response"].filter((side) => !contents.some((it) => it[`${side}BodyDropped`]))
    : [];
  const dropped = [
    ...["request", "response"].filter((side) => contents && !bodies.includes(side)).map((side) => `${side} bodies`),
    ...new Set(events?.filter((event) => event.dropped).map(({ stream }) => `the payloads of ${stream}`)),
  ];
  if (dropped.length)
    notes.push(
      h(
        "p.notice.absent",
        `Not compared: ${dropped.join(", ")}. The store dropped them, and `,
        h("code", "--keep bodies"),
        " keeps them.",
      ),
    );
  if (parts.length && sides[0].source.batch.kind !== "viewer")
    await inBoth("masks", "Ids, numbers and times are marked too");
  return { parts, bodies, notes };
}

/** The records of other passing runs that have all that is compared. */
async function controlRecords(sides, parts, bodies) {
  const { source } = sides[0];
  const candidates = controlsFor(source.batch, ...sides.map(({ run }) => run)).slice(0, MOST_CONTROLS);
  async function read(run) {
    const opened = await openRun(source, run);
    const needed = opened && (await Promise.all([...parts, ...(bodies.length ? ["bodies"] : [])].map(opened.part)));
    return needed?.every(({ data }) => data) && recordsOf(opened, parts, bodies);
  }
  // A run that cannot be read is one control fewer, and its own page says why.
  return (await Promise.all(candidates.map((run) => read(run).catch(() => null)))).filter(Boolean);
}

function method(batch, controls) {
  const masking =
    batch.kind === "viewer"
      ? "Nothing is masked here, as it is in a report, so ids, numbers and times are marked too."
      : "Fields that differ only in ids, numbers, times or addresses are set aside.";
  const varying =
    controls > 0 && ` So is what varies among passing runs of this test, of which ${count(controls)} more were read.`;
  return h("p.muted.method", masking, varying, " Headers, durations and the order within one second are not compared.");
}

export async function compareEvents(sides) {
  const { parts, bodies, notes } = await comparable(sides);
  if (!parts.length) return notes;
  const [base, current] = await Promise.all(sides.map((opened) => recordsOf(opened, parts, bodies)));
  const controls = await controlRecords(sides, parts, bodies);
  const streams = diffTraffic(base, current, sides[0].run.outcome === "PASSED" ? [base, ...controls] : controls);
  const differences = [...streams.values()].flat().filter(isDifference).sort(byTime);
  const first = firstOf(differences);
  const rank = (name) => {
    const at = differences.findIndex(({ record }) => record.stream === name);
    return name === first?.record.stream ? -1 : at < 0 ? differences.length : at;
  };
  const names = [...streams.keys()].sort((a, b) => rank(a) - rank(b) || byName(a, b));
  const aside = [...streams.values()].flat().filter(({ noise }) => noise).length;
  const lead = first && [h("p.title", h("b", titleOf(first)), changeChip(first.change)), details(sides, first)];
  return [
    h(
      "div.first-difference",
      first
        ? card(
            "First difference",
            `of ${count(differences.length)} · ${first.record.stream}`,
            h("div.stack.tight", lead),
          )
        : aside
          ? notice(`No difference stands out. Set aside as noise below: ${count(aside)}.`)
          : h("p.notice.passed", "No difference in what was compared."),
    ),
    names.length > 0 &&
      card(
        plural(names.length, "stream"),
        null,
        h(
          "div.rows",
          names.map((name) => streamDiff(sides, name, streams.get(name), first ? "real" : "set_aside")),
        ),
      ),
    method(sides[0].source.batch, controls.length),
    notes,
  ];
}
