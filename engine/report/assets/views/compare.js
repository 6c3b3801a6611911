// Two runs diffed by tools, screens and events.

import { h } from "../dom.js";
import { count, cut, duration, inline, place, plural } from "../format.js";
import { diffTools, MOST_ALIGNED } from "../model/align.js";
import { groupBy, inTimeOrder, namedDevice, verdict } from "../model/batch.js";
import { canOpen, openRun } from "../model/run.js";
import { here, param, to } from "../url.js";
import { changeChip, fieldTable, notCompared, totals } from "./changes.js";
import { compareEvents } from "./compare-events.js";
import { compareScreens } from "./compare-screens.js";
import {
  absence,
  badge,
  buildName,
  choice,
  disclosure,
  empty,
  mark,
  notCaptured,
  notice,
  runLink,
  table,
  tabs,
} from "./widgets.js";

const MOST_CHOICES = 200;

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
  function draw({ base, current, change, fields }) {
    const error = change === "outcome_changed" && (current.error ?? base.error);
    const open = fields.some(({ excuse }) => !excuse);
    const more = [
      error && h("p.bad.reason", cut(error, 400)),
      fields.length > 0 &&
        disclosure(plural(fields.length, "field"), () => fieldTable(fields), { open, classes: ".quiet" }),
    ];
    return [
      h("tr", { "data-change": change }, side(base, sides[0]), side(current, sides[1]), h("td", changeChip(change))),
      ...(more.some(Boolean) ? [h("tr.how", h("td", { colspan: 3 }, more))] : []),
    ];
  }
  const lacking = sides.map(({ source, run }) => notCaptured(source.batch, run, ["tools"]));
  if (lacking.some(Boolean)) return notCompared("Tool calls are not compared", lacking);
  if (!pairs.length) return empty("Neither run called a tool.");
  const changes = totals(pairs.map(({ change }) => change));
  return [
    sides.some(({ rows }) => rows.length > MOST_ALIGNED) &&
      notice(`Only the first ${count(MOST_ALIGNED)} calls of each run are compared.`),
    h("div.card.diff", h("div.chips", changes), table(["Baseline", "Current", "Change"], pairs, draw)),
  ];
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
  const attempt = (item) => item.judged?.runs.length > 1 && `attempt ${item.attempt}`;
  const label = (item) =>
    [
      item.identity !== other.identity && item.title,
      namedDevice(item.device),
      item.build && buildName(item.build),
      attempt(item),
      verdict(item),
    ]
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
  const lanes = { tools, screens: compareScreens, events: compareEvents };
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
