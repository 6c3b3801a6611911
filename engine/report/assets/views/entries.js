// The entries of a timeline: how each reads in the list, and its details when it is selected.

import { h, later } from "../dom.js";
import { count, dollars, duration, inline, offset, place, plural, text, yaml } from "../format.js";
import { to } from "../url.js";
import { evidenceList } from "./findings.js";
import { absence, code, disclosure, facts, mark, payload } from "./widgets.js";

const STEP_STATUSES = {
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

function runnerLogs({ records }) {
  const logged = records.filter(({ log }) => log);
  const content = () => logged.map(({ file, log }) => [h("code", file), payload(log)]);
  return logged.length > 0 && disclosure(plural(logged.length, "log"), content, { classes: ".quiet" });
}

function rowDetails(opened, row) {
  const call = ({ name, args }) => code(yaml(Object.keys(args ?? {}).length ? { [name]: args } : name));
  const outcome = (item) => [
    item.failed ? mark("failed") : item.failed === false && mark("passed"),
    h("span.grow.clip", h("b", item.name), " ", h("span.muted", inline(item.args))),
  ];
  const llm = (item) =>
    h(
      "p",
      h("a", { href: to({ run: opened.run.ref, tab: "llm", llm: opened.llmCalls.indexOf(item) }) }, "LLM call"),
      h(
        "span.muted",
        ` ${item.model ?? ""} · ${count(item.inputTokens)} tokens in, ${count(item.outputTokens)} out · ${dollars(item.cost)}`,
      ),
    );
  const actions = row.kind === "action" ? [] : row.actions;
  return [
    row.error && h("p.notice.failed.reason", row.error),
    row.args && call(row),
    row.llmCalls.map(llm),
    row.children?.length > 0 && [
      h("h3", "Tools it ran"),
      row.children.map((child) =>
        disclosure(outcome(child), () => [child.error && h("p.bad", child.error), call(child)]),
      ),
    ],
    actions.length > 0 && [
      h("h3", "On the device"),
      actions.map((action) =>
        h("div.run-line", outcome(action), action.repeats > 1 && h("span.chip", `×${action.repeats}`)),
      ),
    ],
    runnerLogs(row),
  ];
}

export function entryDetails(opened, entry) {
  const when = entry.timeMs == null ? "no time" : offset(entry.timeMs - opened.startMs);
  const where = [when, entry.clock === "device" && "by the device's clock", entry.kind !== "finding" && place(entry)];
  const head = (title) => [h("h2", title), h("p.muted", where.filter(Boolean).join(" · "))];
  if (entry.kind === "finding") return [head(entry.summary), evidenceList(opened.source.batch, opened.run, entry)];
  if (entry.kind === "event") {
    return [
      head(entry.name ?? `${entry.stream} event`),
      entry.dropped ? absence(opened.source.batch, opened.run, "bodies", "dropped") : payload(entry.data),
    ];
  }
  if (entry.kind === "request") {
    const fields = [
      ["URL", entry.url],
      ["Status", statusChip(entry)],
      ["Took", duration(entry.durationMs)],
    ];
    return [
      head(`${entry.method} ${pathOf(entry).split("?")[0]}`),
      facts(fields),
      later(h("div.stack.tight"), exchange(opened, entry)),
    ];
  }
  if (entry.kind !== "step") return [head(entry.name), rowDetails(opened, entry)];
  const fields = [
    ["Result", !entry.implicit && STEP_STATUSES[entry.status][1]],
    ["Explanation", entry.explanation],
    ["Self-heal", entry.healed && "The recording failed and the LLM took over"],
    ["Took", entry.durationMs != null && duration(entry.durationMs)],
  ];
  return [head(stepTitle(entry)), facts(fields), runnerLogs(entry)];
}
