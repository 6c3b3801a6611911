// The selected entry of a timeline: its screen, its details, and the record within it that a link cites.

import { h, later } from "../dom.js";
import { count, dollars, duration, inline, offset, place, plural, yaml } from "../format.js";
import { lastFrame } from "../model/run.js";
import { param, to } from "../url.js";
import { exchange, pathOf, statusChip, STEP_STATUSES, stepTitle } from "./entries.js";
import { evidenceList } from "./findings.js";
import { screenshot } from "./screenshot.js";
import { absence, code, disclosure, facts, mark, payload } from "./widgets.js";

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

function entryDetails(opened, entry) {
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

/** An entry with no screen of its own borrows the last one before it. A later one would show what had not happened. */
function frameFor(opened, entry, record) {
  if (record?.screenshot || record?.size) return { record, row: entry.kind === "step" ? record : entry };
  return (
    entry.frame ||
    (entry.kind === "step" && lastFrame(entry.rows)) ||
    opened.frames.findLast((frame) => frame.record.timeMs <= entry.timeMs)
  );
}

function screenOf(opened, entry, shown, select) {
  function numbered({ record }, index) {
    const id = `frame-${index}`;
    const onclick = () => (select(entry, record), document.getElementById(id).focus());
    const state = { "aria-pressed": String(record === shown.record), "aria-label": `Screen ${index + 1}` };
    return h("button", { id, onclick, ...state }, index + 1);
  }
  const isBorrowed = shown.row !== entry && entry.kind !== "step";
  const taken = offset(shown.record.timeMs - opened.startMs);
  const inspect = to({ run: opened.run.ref, tab: "inspect", inspect: shown.record.file });
  return h(
    "div.screen",
    screenshot(opened, shown),
    isBorrowed && h("p.muted.borrowed", `The last screen before it, at ${taken}`),
    h(
      "div.actions",
      entry.frames?.length > 1 && entry.frames.map(numbered),
      opened.detail.parts.trees !== "none" && h("a.button", { href: inspect }, "Inspect UI"),
    ),
  );
}

function stringsOf(screen) {
  const string = (words) => h("li", words === param("quote") ? h("mark", words) : words);
  return [
    h("ul.screen-text", screen.texts.map(string)),
    screen.offScreen.length > 0 && [h("h3", "Off the screen"), h("ul.screen-text", screen.offScreen.map(string))],
  ];
}

/** The strings of the last screen that was read by the end of an entry. They outlast a dropped screenshot. */
function screenText(opened, entry) {
  async function content() {
    const { data, absent } = await opened.part("screenText");
    if (absent) return absence(opened.source.batch, opened.run, "screenText", absent);
    const own = [entry, ...(entry.records ?? [])].map(place);
    const screen =
      data.findLast((each) => own.includes(place(each))) ??
      data.findLast(({ timeMs }) => timeMs <= entry.timeMs + (entry.durationMs ?? 0));
    return screen ? [h("p.muted", place(screen)), stringsOf(screen)] : h("p.muted", "No screen had been read by then.");
  }
  return (
    opened.detail.parts.screenText === "kept" &&
    disclosure("Text on the screen", () => later(h("div"), content()), { classes: ".quiet" })
  );
}

/** What the record holds that its entry's details do not show, if anything. */
async function citedRecord(opened, entry, record) {
  const { data, absent } = await opened.part("screenText");
  const screen = data?.find((each) => place(each) === place(record));
  const isLeftOut = absent === "leftOut" && param("kind") === "screen-text";
  if (!screen && !isLeftOut && !entry.implicit && place(record) === place(entry)) return null;
  const { name, args, error, log } = record;
  return h(
    "section.cited-record.stack.tight",
    h("p", h("b", name ?? "Screen"), " ", h("code", place(record))),
    error && h("p.bad", error),
    screen && stringsOf(screen),
    isLeftOut && absence(opened.source.batch, opened.run, "screenText", absent),
    log ? disclosure("The log", () => payload(log), { open: !screen, classes: ".quiet" }) : args && payload(args),
  );
}

/** `select(entry, record)` is called when the reader chooses another of the entry's screens. */
export function entryPanel(opened, entry, record, select) {
  const frame = frameFor(opened, entry, record);
  const at = param("at");
  const isResponse = entry.alsoAt?.includes(at) && at !== place(entry);
  return [
    frame && screenOf(opened, entry, frame, select),
    h(
      "div.stack.tight.about",
      record && later(h("div"), citedRecord(opened, entry, record)),
      isResponse && h("p.cited-record", h("code", at), " is a part of this exchange."),
      entryDetails(opened, entry),
      screenText(opened, entry),
    ),
  ];
}
