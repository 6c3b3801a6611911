// A run's requests, each opening to its headers and bodies.

import { fill, h, later } from "../dom.js";
import { count, duration, offset, place } from "../format.js";
import { param, remember } from "../url.js";
import { exchange, isAlarming, pathOf, statusChip } from "./entries.js";
import { absence, card, choice, disclosure, empty, facts, matcher, paged, searchBox } from "./widgets.js";

export async function network(opened) {
  const { data: requests, absent } = await opened.part("requests");
  if (absent) return absence(opened.source.batch, opened.run, "requests", absent);
  const results = h("div");
  const isCited = (request) => place(request) === param("at") || request.alsoAt?.includes(param("at"));

  function line(request) {
    const summary = [
      h("span.time", offset(request.timeMs == null ? null : request.timeMs - opened.startMs)),
      h("span.grow.clip", h("b", request.method), " ", pathOf(request)),
      statusChip(request),
      h("span.muted.took", duration(request.durationMs)),
    ];
    const chosen = () => isCited(request);
    const ontoggle = (open) => (open || chosen()) && remember({ at: open ? place(request) : null });
    const content = () => [
      facts([
        ["URL", request.url],
        ["Source", place(request)],
      ]),
      later(h("div.stack.tight"), exchange(opened, request)),
    ];
    const element = disclosure(summary, content, { open: chosen(), ontoggle });
    if (chosen()) element.dataset.arrive = "";
    return element;
  }

  function draw() {
    const matches = matcher(param("search"));
    const shown = requests.filter(
      (request) =>
        (param("status") !== "failed" || isAlarming(request)) && matches(request.method, request.url, request.status),
    );
    const through = shown.findIndex(isCited) + 1;
    const list = shown.length
      ? paged(h("div.rows.dense"), shown, line, 200, Math.max(200, through))
      : empty("No request matches.");
    return fill(results, card("Requests", `${count(shown.length)} of ${count(requests.length)}`, list));
  }

  const search = (words) => (remember({ search: words }), draw());
  const statuses = [
    ["", "All"],
    ["failed", "Errors and no response"],
  ];
  return [
    h(
      "div.toolbar",
      searchBox("Search method, URL and status", param("search"), search),
      choice("Show", "status", statuses, param("status") ?? ""),
    ),
    draw(),
  ];
}
