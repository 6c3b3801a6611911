// The device log, searchable, opening at a cited line.

import { fill, h } from "../dom.js";
import { count, place } from "../format.js";
import { readLog } from "../model/device-log.js";
import { param, remember, to } from "../url.js";
import { absence, choice, empty, matcher, paged, searchBox } from "./widgets.js";

const PAGE = 500;
const CONTEXT = 100;
const TONES = { warning: ".warn", error: ".bad", fatal: ".bad" };

export async function deviceLog(opened) {
  const { source, run } = opened;
  const { lines, total, absent } = await readLog(opened);
  if (absent) return absence(source.batch, run, "deviceLog", absent);
  const isCited = (line) => place(line) === param("at");
  const severalFiles = lines.some(({ file }) => file !== lines[0].file);
  const hasLevels = lines.some(({ level }) => level);
  const results = h("div.card.log");

  function line(item) {
    const cited = isCited(item) ? { "aria-current": "true", "data-arrive": true } : {};
    const href = to({ run: run.ref, tab: param("tab"), at: place(item), kind: "device-log" });
    const label = severalFiles ? place(item) : (item.line ?? "·");
    return h(`div${TONES[item.level] ?? ""}`, cited, h("a.muted", { href, tabindex: -1 }, label), h("span", item.text));
  }

  function draw(fromTheTop) {
    const matches = matcher(param("search"));
    const onlySerious = hasLevels && param("status") === "failed";
    const shown = lines.filter(({ level, text }) => (!onlySerious || TONES[level]) && matches(text));
    const start = fromTheTop ? 0 : Math.max(0, shown.findIndex(isCited) - CONTEXT);
    const earlier =
      start > 0 && h("button.more", { onclick: () => draw(true) }, `Show from the top (${count(start)} earlier)`);
    return fill(
      results,
      shown.length
        ? [earlier, paged(h("div.log-lines", { tabindex: 0 }), shown.slice(start), line, PAGE)]
        : empty(total ? "No line matches." : "Nothing was logged."),
    );
  }

  const search = (words) => (remember({ search: words }), draw());
  const levels = [
    ["", "All"],
    ["failed", "Warnings and errors"],
  ];
  return [
    total > lines.length && [
      h(
        "p",
        `Only ${count(lines.length)} of ${count(total)} lines are here to search: the last, and any that is cited.`,
      ),
      absence(source.batch, run, "earlierLog", "leftOut"),
    ],
    h(
      "div.toolbar",
      searchBox("Search the log", param("search"), search),
      hasLevels && choice("Show", "status", levels, param("status") ?? ""),
    ),
    draw(),
  ];
}
