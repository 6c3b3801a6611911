// The device log, searchable, opening at a cited line.

import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { param, remember } from "../url.js";
import { absence, choice, empty, matcher, notice, paged, searchBox } from "./widgets.js";

const PAGE = 500;
const CONTEXT = 100;
const ERROR = /^\s*\S+(\s+\S+){1,3}\s+(E|F|Er|Ft)\s/;
const WARNING = /^\s*\S+(\s+\S+){1,3}\s+W\s/;

export async function deviceLog(opened) {
  const { data, absent } = await opened.part("deviceLog");
  if (absent) return absence(opened.source.batch, opened.run, "deviceLog", absent);
  const isCited = ([file, number]) => `${file}:${number}` === param("at");
  const severalFiles = data.lines.some(([file]) => file !== data.lines[0][0]);
  const results = h("div.card.log");

  function line(item) {
    const [file, number, words] = item;
    const tone = ERROR.test(words) ? ".bad" : WARNING.test(words) ? ".warn" : "";
    const cited = isCited(item) ? { "aria-current": "true", "data-arrive": true } : {};
    return h(`div${tone}`, cited, h("span.muted", severalFiles ? `${file}:${number}` : number), h("span", words));
  }

  function draw(fromTheTop) {
    const matches = matcher(param("search"));
    const serious = (words) => param("status") !== "failed" || ERROR.test(words) || WARNING.test(words);
    const shown = data.lines.filter(([, , words]) => serious(words) && matches(words));
    const start = fromTheTop ? 0 : Math.max(0, shown.findIndex(isCited) - CONTEXT);
    const earlier =
      start > 0 && h("button.more", { onclick: () => draw(true) }, `Show from the top (${count(start)} earlier)`);
    return fill(
      results,
      shown.length
        ? [earlier, paged(h("div.log-lines", { tabindex: 0 }), shown.slice(start), line, PAGE)]
        : empty(data.total ? "No line matches." : "Nothing was logged."),
    );
  }

  const search = (words) => (remember({ search: words }), draw());
  const levels = [
    ["", "All"],
    ["failed", "Warnings and errors"],
  ];
  return [
    data.total > data.lines.length &&
      notice(
        `This shows ${count(data.lines.length)} of ${count(data.total)} lines: the last ones, and any that a finding cites. Query the device_log table with trailsift sql for the rest.`,
      ),
    h(
      "div.toolbar",
      searchBox("Search the log", param("search"), search),
      choice("Show", "status", levels, param("status") ?? ""),
    ),
    draw(),
  ];
}
