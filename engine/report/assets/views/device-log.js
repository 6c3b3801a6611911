// The device log, searchable, opening at a cited line.

import { fill, h } from "../dom.js";
import { count, place, plural } from "../format.js";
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
  const results = h("div.card.log", { "data-arrive": lines.some(isCited) && "nearest" });
  const tally = h("span.muted.tally");
  const addressOf = (item) => to({ run: run.ref, tab: param("tab"), at: place(item), kind: "device-log" });

  function line(item) {
    const cited = isCited(item) ? { "aria-current": "true", "data-arrive": true } : {};
    const href = addressOf(item);
    const label = severalFiles ? place(item) : (item.line ?? "·");
    return h(`div${TONES[item.level] ?? ""}`, cited, h("a.muted", { href, tabindex: -1 }, label), h("span", item.text));
  }

  /** A button that puts the lines before the first into the list, a page at a time, and keeps the reader's place. */
  function earlier(list, waiting) {
    const button = h("button.more", { onclick: () => add(PAGE * 4) });
    function add(amount) {
      const fromEnd = list.scrollHeight - list.scrollTop;
      list.prepend(...waiting.splice(Math.max(0, waiting.length - amount)).map(line));
      list.scrollTop = list.scrollHeight - fromEnd;
      button.hidden = !waiting.length;
      button.textContent = `Show earlier lines (${count(waiting.length)} left)`;
    }
    add(0);
    return button;
  }

  function draw() {
    const matches = matcher(param("search"));
    const onlySerious = hasLevels && param("status") === "failed";
    const shown = lines.filter(({ level, text }) => (!onlySerious || TONES[level]) && matches(text));
    const start = Math.max(0, shown.findIndex(isCited) - CONTEXT);
    const list = h("div.log-lines", { tabindex: 0 });
    fill(tally, shown.length < lines.length && `${count(shown.length)} of `, plural(lines.length, "line"));
    return fill(
      results,
      shown.length
        ? [earlier(list, shown.slice(0, start)), paged(list, shown.slice(start), line, PAGE)]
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
      tally,
      lines.length > PAGE && h("a", { href: addressOf(lines.at(-1)) }, "Last line"),
    ),
    draw(),
  ];
}
