// Pass rate by build. Lines stretch with the page, while the points and their labels are ordinary elements.

import { h, svg } from "../dom.js";
import { count, percent } from "../format.js";
import { to } from "../url.js";
import { buildName } from "./widgets.js";

export const MOST_BUILDS = 60;

export function trend(builds) {
  const rates = builds.map(({ tally }) => tally.passRate);
  const floor = Math.max(0, Math.min(0.9, Math.floor((Math.min(...rates) - 0.02) * 10) / 10));
  const x = (index) => ((index + 0.5) / builds.length) * 100;
  const y = (rate) => ((1 - rate) / (1 - floor)) * 100;
  const points = rates.map((rate, index) => `${x(index)},${y(rate)}`).join(" ");

  function column({ name, label, branch, tally }) {
    const which = [buildName(label ?? ""), branch].filter(Boolean).join(" of ");
    const words = `${which}: ${percent(tally.passRate)}, ${count(tally.passes)} of ${count(tally.judged)} passed`;
    const dot = h("span.dot", { style: { top: `${y(tally.passRate)}%` } });
    return h("a", { href: to({ view: "runs", build: name }), title: words, "aria-label": words }, dot);
  }

  return h(
    "div.trend",
    h(
      "div.levels",
      [1, (1 + floor) / 2, floor].map((rate) => h("span", percent(rate))),
    ),
    h(
      "div.plot",
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path.rule", { d: "M0 0H100M0 50H100M0 100H100" }),
        svg("polygon", { points: `${x(0)},100 ${points} ${x(builds.length - 1)},100` }),
        svg("polyline", { points }),
      ),
      builds.map(column),
    ),
    h("div.ends", h("span", buildName(builds[0].name)), h("span", buildName(builds.at(-1).name))),
  );
}
