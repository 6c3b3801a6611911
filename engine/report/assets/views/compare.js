// Two runs diffed by tools, screens and events.

import { h } from "../dom.js";
import { count, cut, duration, inline, place, plural, text } from "../format.js";
import { diffByKey, diffTools, MOST_ALIGNED } from "../model/align.js";
import { byName, groupBy, inTimeOrder, verdict } from "../model/batch.js";
import { canOpen, openRun } from "../model/run.js";
import { here, param, remember, to } from "../url.js";
import { compareScreens } from "./compare-screens.js";
import { pathOf } from "./entries.js";
import {
  absence,
  badge,
  buildName,
  card,
  choice,
  disclosure,
  empty,
  mark,
  notice,
  paged,
  runLink,
  table,
  tabs,
} from "./widgets.js";

const CHANGES = {
  same: ["", "Same"],
  args_changed: [".healed", "Arguments changed"],
  outcome_changed: [".failed", "Outcome changed"],
  baseline_only: [".other", "Baseline only"],
  current_only: [".accent", "Current only"],
};
const MOST_CHOICES = 200;
const SAME_FOLDS_FROM = 4;

const chip = (change, prefix = "") => h(`span.chip${CHANGES[change][0]}`, prefix + CHANGES[change][1]);
const totals = (pairs) =>
  [...groupBy(pairs, ({ change }) => change)].map(([change, items]) => chip(change, `${count(items.length)} · `));
const tooLong = (lists, what) =>
  lists.some(({ length }) => length > MOST_ALIGNED) &&
  notice(`Only the first ${count(MOST_ALIGNED)} ${what} of each run are compared.`);

function tools(sides, pairs) {
  const side = (row, { run }) =>
    h(
      "td",
      row &&
        h(
          "a.call",
          { href: to({ run: run.ref, at: place(row) }) },
          mark(row.failed ? "failed" : "passed"),
          h("span", h("b", row.name), " ", h("span.muted", inline(row.args))),
        ),
    );
  const draw = ({ base, current, change }) =>
    h("tr", { "data-change": change }, side(base, sides[0]), side(current, sides[1]), h("td", chip(change)));
  if (!pairs.length) return empty("Neither run called a tool.");
  return [
    tooLong(
      sides.map(({ rows }) => rows),
      "calls",
    ),
    h("div.card.diff", h("div.chips", totals(pairs)), table(["Baseline", "Current", "Change"], pairs, draw)),
  ];
}

function streamDiff(sides, name, lists) {
  const pairs = diffByKey(...lists);
  const line = ({ base, current, change }) =>
    h(
      `a.${change}`,
      { href: to({ run: sides[base ? 0 : 1].run.ref, at: place(base ?? current) }) },
      `${{ same: " ", baseline_only: "−", current_only: "+" }[change]} ${cut((base ?? current).key, 300)}`,
    );
  function content() {
    const stretches = [];
    for (const pair of pairs) {
      if (pair.change === "same" && stretches.at(-1)?.[0].change === "same") stretches.at(-1).push(pair);
      else stretches.push([pair]);
    }
    const draw = (items) =>
      items.length >= SAME_FOLDS_FROM ? h("span.muted", `  … ${count(items.length)} the same`) : items.map(line);
    return [tooLong(lists, "records"), paged(h("div.patch"), stretches, draw, 200)];
  }
  const summary = [
    h(
      "span.grow",
      h("span.lead", name),
      h("span.muted", `${count(lists[0].length)} in the baseline, ${count(lists[1].length)} now`),
    ),
    h("span.chips", totals(pairs)),
  ];
  const ontoggle = (open) => (open || param("show") === name) && remember({ show: open ? name : null });
  return disclosure(summary, content, { open: param("show") === name, ontoggle });
}

async function events(sides) {
  const [streams, notes] = [new Map(), []];
  for (const part of ["requests", "events"]) {
    const loaded = await Promise.all(sides.map((opened) => opened.part(part)));
    const lacking = loaded.findIndex(({ absent }) => absent);
    if (lacking >= 0) {
      notes.push(
        h("p.muted", `The ${part} are not compared, because of the ${lacking ? "current run" : "baseline"}:`),
        absence(sides[0].source.batch, sides[lacking].run, part, loaded[lacking].absent),
      );
      continue;
    }
    loaded.forEach(({ data }, side) => {
      for (const record of data) {
        const name =
          part === "requests"
            ? "Network requests"
            : record.dropped
              ? `${record.stream} (content dropped by the store)`
              : record.stream;
        const key =
          part === "requests"
            ? `${record.key ?? `${record.method} ${pathOf(record).split("?")[0]}`} → ${record.status ?? "no response"}`
            : (record.key ?? record.name ?? text(record.data));
        if (!streams.has(name)) streams.set(name, [[], []]);
        streams.get(name)[side].push({ key, file: record.file, line: record.line });
      }
    });
  }
  const how =
    sides[0].source.batch.kind === "viewer"
      ? "by path and by event name: nothing is masked here, as it is in a report"
      : "numbers, ids, times, paths, hosts and bodies of requests are not compared";
  const diffs = [...streams].sort(([a], [b]) => byName(a, b)).map(([name, lists]) => streamDiff(sides, name, lists));
  return [notes, diffs.length > 0 && card(plural(diffs.length, "stream"), how, h("div.rows", diffs))];
}

/** The two runs that the URL names, by default the first two of the first test that ran twice. */
function chosenRuns(batch) {
  const usable = batch.runs.filter((run) => canOpen(batch, run));
  const fallback = [...groupBy(usable, (run) => run.identity).values()].find((runs) => runs.length > 1) ?? usable;
  return ["base", "vs"].map((name, index) => {
    const [id, ref] = [param(`${name}session`), param(name)];
    const run = id ? batch.findById(id) : ref ? batch.find(ref) : fallback[index];
    return { name, asked: id ?? ref, run: run && canOpen(batch, run) ? run : null };
  });
}

function sideCard(batch, { name, run }, other) {
  const kin = inTimeOrder(
    batch.runs.filter((item) => item.identity === other.identity && canOpen(batch, item)),
  ).reverse();
  const few = batch.runs.length <= MOST_CHOICES ? batch.runs.filter((item) => canOpen(batch, item)) : [];
  const label = (item) =>
    [item.identity !== other.identity && item.title, item.device, item.build && buildName(item.build), verdict(item)]
      .filter(Boolean)
      .join(" · ");
  const options = [...new Set([...kin.slice(0, MOST_CHOICES), run, ...few])].map((item) => [item.ref, label(item)]);
  return h(
    "div.card.stack.tight",
    choice(name === "base" ? "Baseline" : "Current", name, options, run.ref, { [`${name}session`]: null }),
    h("div.run-line", badge(run), runLink(batch, run, {}, run.title), h("span.muted", duration(run.durationMs))),
  );
}

export async function compareView(source) {
  const { batch } = source;
  const chosen = chosenRuns(batch);
  const title = h("h1", "Compare");
  const unfound = chosen.filter(({ run }) => !run);
  if (unfound.length)
    return [
      title,
      unfound.map(({ asked }) =>
        notice(asked ? ["There is no run ", h("code", asked), " to open here."] : "Comparing takes two runs."),
      ),
    ];
  const runs = chosen.map(({ run }) => run);
  const sides = await Promise.all(runs.map((run) => openRun(source, run)));
  const lanes = { tools, screens: compareScreens, events };
  const lane = Object.hasOwn(lanes, param("lane")) ? param("lane") : "tools";
  const links = Object.keys(lanes).map((name) => [
    name,
    name[0].toUpperCase() + name.slice(1),
    here({ lane: name, show: null }),
  ]);
  return [
    h(
      "div.heading",
      h("div.grow", title),
      h("a.button", { href: to({ view: "trail", pick: runs.map((run) => run.ref).join(",") }) }, "Side by side"),
    ),
    h(
      "div.columns",
      chosen.map((side, index) => sideCard(batch, side, runs[1 - index])),
    ),
    tabs("What to compare", links, lane),
    sides.includes(null)
      ? absence(batch, runs[sides.indexOf(null)], "steps", "leftOut")
      : await lanes[lane](sides, diffTools(...sides)),
  ];
}
