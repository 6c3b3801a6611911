// The entries of a timeline: how each reads in a list.

import { h } from "../dom.js";
import { duration, inline, text } from "../format.js";
import { absence, facts, mark, payload } from "./widgets.js";

export const STEP_STATUSES = {
  complete: ["passed", "Completed"],
  failed: ["failed", "Failed"],
  unknown: ["other", "Did not finish"],
};

export function stepMark(step) {
  if (step.implicit) return null;
  return step.healed && step.status === "complete" ? mark("healed") : mark(...STEP_STATUSES[step.status]);
}

export const stepLabel = (step) => [step.number && `Step ${step.number}`, step.phase].filter(Boolean).join(" · ");
export const stepTitle = (step) => [stepLabel(step), step.prompt].filter(Boolean).join(": ");
export const pathOf = ({ url }) => text(url).replace(/^\w+:\/\/[^/]*/, "") || text(url);

/** Whether a request or an event should never be folded away. */
export const isAlarming = (entry) =>
  entry.kind === "request" ? entry.failed || entry.status >= 400 : entry.stream === "crash";

export const statusChip = (request) =>
  h(isAlarming(request) ? "span.chip.failed" : "span.chip", request.status ?? "no response");

export function entryLine(entry) {
  const line = (name, rest, ...after) => [h("span.grow.clip", h("b", name), " ", h("span.muted", rest)), after];
  const took = entry.durationMs != null && h("span.muted.took", duration(entry.durationMs));
  if (entry.kind === "request") return line(entry.method, pathOf(entry), statusChip(entry), took);
  if (entry.kind === "event") return line(entry.name ?? entry.stream, entry.name ? entry.stream : inline(entry.data));
  if (entry.kind === "finding") return line(entry.survey, entry.summary, h("span.chip.accent", "finding"));
  return line(
    entry.name,
    inline(entry.args),
    entry.repeats > 1 && h("span.chip", `×${entry.repeats}`),
    entry.children?.length > 0 && h("span.chip", `+${entry.children.length}`),
    entry.deviceName && h("span.chip", entry.deviceName),
    entry.llmCalls.length > 0 && h("span.chip.accent", "AI"),
    entry.failed && mark("failed"),
    took,
  );
}

/** A request's headers and bodies. */
export async function exchange(opened, request) {
  const { data, absent } = await opened.part("bodies");
  const missing = (why) => absence(opened.source.batch, opened.run, "bodies", why);
  if (absent) return missing(absent);
  const parts = data[request.index];
  return ["Request", "Response"].map((side) => {
    const [headers, body, dropped] = ["Headers", "Body", "BodyDropped"].map((part) => parts[side.toLowerCase() + part]);
    const content = [
      headers && facts(Object.entries(headers)),
      dropped ? missing("dropped") : body != null && payload(body),
    ];
    return [h("h3", side), content.some(Boolean) ? content : h("p.muted", "No headers or body were captured.")];
  });
}
