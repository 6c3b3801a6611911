// A whole run at a glance: its steps, tools, requests, events and findings along one time axis.

import { h, svg } from "../dom.js";
import { offset } from "../format.js";
import { isAlarming } from "./entries.js";

const WIDTH = 1000;

/** `lanes` is `[label, entries]` pairs. A click selects the entry nearest to it; the list below serves the keyboard. */
export function strip({ startMs, endMs }, lanes, corner, select) {
  const span = Math.max(1, endMs - startMs);
  const x = (timeMs) => Math.max(0, Math.min(WIDTH - 2, ((timeMs - startMs) / span) * WIDTH));
  const cursor = h("span.cursor");

  function tone(entry) {
    if (entry.kind === "step")
      return entry.status === "failed"
        ? "failed"
        : entry.healed
          ? "healed"
          : entry.status === "complete"
            ? "passed"
            : "plain";
    if (entry.failed || isAlarming(entry)) return "failed";
    return ["request", "event"].includes(entry.kind) ? "plain" : "accent";
  }

  function lane([name, entries]) {
    const timed = entries.filter((entry) => entry.timeMs != null);
    const bar = (entry) => {
      const width = Math.max(entry.kind === "event" ? 1 : 3, ((entry.durationMs ?? 0) / span) * WIDTH - 2);
      return `M${x(entry.timeMs).toFixed(1)} 0h${width.toFixed(1)}v10h-${width.toFixed(1)}z`;
    };
    const path = (colour) =>
      svg(`path.${colour}`, {
        d: timed
          .filter((entry) => tone(entry) === colour)
          .map(bar)
          .join(""),
      });
    function onclick(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      const timeMs = startMs + ((event.clientX - left) / width) * span;
      const gap = (entry) => Math.max(entry.timeMs - timeMs, timeMs - entry.timeMs - (entry.durationMs ?? 0), 0);
      if (timed.length) select(timed.reduce((best, entry) => (gap(entry) < gap(best) ? entry : best)));
    }
    const paths = ["plain", "accent", "passed", "healed", "failed"].map(path);
    return [
      h("span", name),
      svg("svg", { viewBox: `0 0 ${WIDTH} 10`, preserveAspectRatio: "none", "aria-hidden": "true", onclick }, paths),
    ];
  }

  const axis = h("div.ends", h("span", offset(0)), h("span", offset(span)));
  return {
    element: h("div.card.time-strip", lanes.map(lane), h("span", corner), axis, h("div.track", cursor)),
    point: (entry) => cursor.style.setProperty("left", `${(x(entry.timeMs ?? startMs) / WIDTH) * 100}%`),
  };
}
