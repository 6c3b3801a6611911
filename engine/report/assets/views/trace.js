// A run's timing spans on one time axis, each opening to its arguments.

import { fill, h } from "../dom.js";
import { count, duration, offset, place } from "../format.js";
import { param, remember } from "../url.js";
import { absence, card, disclosure, empty, facts, mark, matcher, paged, payload, searchBox } from "./widgets.js";

const PAGE = 200;

export async function trace(opened) {
  const { data, absent } = await opened.part("trace");
  if (absent) return absence(opened.source.batch, opened.run, "trace", absent);
  const spans = data.toSorted((a, b) => a.timeMs - b.timeMs || b.durationMs - a.durationMs);
  const length = Math.max(1, opened.endMs - opened.startMs);
  const share = (ms) => `${Math.max(0, Math.min(100, (ms / length) * 100))}%`;
  const results = h("div");

  function line(span) {
    const since = span.timeMs - opened.startMs;
    const summary = [
      h("span.time", offset(since)),
      h("span.grow.clip", h("b", span.name), " ", h("span.muted", span.category)),
      span.args?.error != null && mark("failed"),
      h("span.extent", h("span", { style: { left: share(since), width: share(span.durationMs) } })),
      h("span.muted.took", duration(span.durationMs)),
    ];
    const chosen = () => param("at") === place(span);
    const ontoggle = (open) => (open || chosen()) && remember({ tab: "trace", at: open ? place(span) : null });
    const content = () => [
      facts([
        ["Source", place(span)],
        ["Clock", span.clock === "device" && "The device's"],
      ]),
      Object.keys(span.args ?? {}).length > 0 && payload(span.args),
    ];
    const element = disclosure(summary, content, { open: chosen(), ontoggle });
    if (chosen()) element.dataset.arrive = "";
    return element;
  }

  function draw() {
    const matches = matcher(param("search"));
    const shown = spans.filter(({ name, category, args }) => matches(name, category, args));
    const through = shown.findIndex((span) => place(span) === param("at")) + 1;
    const list = shown.length
      ? paged(h("div.rows.dense"), shown, line, PAGE, Math.max(PAGE, through))
      : empty("No span matches.");
    return fill(results, card("Spans", `${count(shown.length)} of ${count(spans.length)}`, list));
  }

  const search = (words) => (remember({ search: words }), draw());
  return [h("div.toolbar", searchBox("Search the spans", param("search"), search)), draw()];
}
