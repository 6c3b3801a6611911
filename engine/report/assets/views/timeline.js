// Steps, tool calls, requests, events and findings in one list, beside the screen of the moment.

import { fill, h, later } from "../dom.js";
import { duration, offset, place, plural } from "../format.js";
import { groupBy } from "../model/batch.js";
import { lastFrame } from "../model/run.js";
import { go, here, param, remember, to } from "../url.js";
import { entryDetails, entryLine, isAlarming, stepLabel, stepMark } from "./entries.js";
import { screenshot } from "./screenshot.js";
import { strip } from "./strip.js";
import { absence, disclosure, notCaptured, notice, paged } from "./widgets.js";

const SIGNALS = ["requests", "events", "findings"];
const FOLD_FROM = 3;

const addressOf = (entry) => (entry.kind === "finding" ? `finding:${entry.index}` : place(entry));

/** The entry that the URL asks for: `at` is a piece of evidence's `file` or `file:line`, and `step` a step's number. */
function askedFor(opened, signals) {
  const at = param("at");
  if (!at) return opened.steps.find((step) => String(step.number) === param("step") && step.number);
  const holds = (entry) => [entry, ...entry.records].some((record) => place(record) === at);
  const holder = opened.rows.find(holds) ?? opened.steps.find(holds);
  return holder ?? signals.find((entry) => addressOf(entry) === at);
}

/** A finding stands where its first timed evidence does, or else at the end. */
function placed(finding, index, signals, { endMs }) {
  const cited = finding.evidence.find(({ timeMs }) => timeMs != null);
  const timeMs =
    cited && (signals.find((entry) => entry.file === cited.file && entry.line === cited.line) ?? cited).timeMs;
  return { ...finding, kind: "finding", index, timeMs: timeMs ?? endMs };
}

function frameFor(opened, entry) {
  if (entry.frame) return entry.frame;
  return (
    (entry.kind === "step" && lastFrame(entry.rows)) ||
    opened.frames.findLast(({ record }) => record.timeMs <= entry.timeMs) ||
    opened.frames[0]
  );
}

function screenPanel(opened, entry) {
  const frame =
    entry.frames?.find(({ record }) => record !== entry.records[0] && place(record) === param("at")) ??
    frameFor(opened, entry);
  const panel = h("div.screen");
  function show(shown) {
    const numbered = (other, index) =>
      h("button", { "aria-pressed": String(other === shown), onclick: () => show(other) }, index + 1);
    return fill(
      panel,
      screenshot(opened, shown),
      h(
        "div.actions",
        entry.frames?.length > 1 && entry.frames.map(numbered),
        opened.detail.parts.trees !== "none" &&
          h(
            "a.button",
            { href: to({ run: opened.run.ref, tab: "inspect", inspect: shown.record.file }) },
            "Inspect UI",
          ),
      ),
    );
  }
  return frame && show(frame);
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
    if (!screen) return h("p.muted", "No screen had been read by then.");
    return [
      h("p.muted", place(screen)),
      h(
        "ul.screen-text",
        screen.texts.map((words) => h("li", words)),
      ),
    ];
  }
  return (
    opened.detail.parts.screenText === "kept" &&
    disclosure("Text on the screen", () => later(h("div"), content()), { classes: ".quiet" })
  );
}

/** The list. `locate(entry)` gives an entry's button, unfolding whatever hides it. */
function entryList(opened, signals, standsOut, select) {
  const [buttons, unfolders] = [new Map(), new Map()];
  function button(entry, ...content) {
    const time =
      entry.kind !== "step" && h("span.time", offset(entry.timeMs == null ? null : entry.timeMs - opened.startMs));
    const element = h(`button.entry.is-${entry.kind}`, { tabindex: -1, onclick: () => select(entry) }, time, content);
    element.classList.toggle("at-failure", entry === opened.failure);
    buttons.set(entry, element);
    return element;
  }
  const plain = (entry) => button(entry, entryLine(entry));

  function folded(entries) {
    if (entries.length < FOLD_FROM) return entries.map(plain);
    const counts = [...groupBy(entries, ({ kind }) => kind)]
      .sort(([a]) => (a === "request" ? -1 : 1))
      .map(([kind, items]) => plural(items.length, kind));
    let more;
    const element = disclosure(counts.join(", "), () => ([, more] = paged(h("div"), entries, plain, 200)), {
      classes: ".fold",
    });
    const unfold = (entry) => {
      element.reveal();
      while (!buttons.has(entry)) more.click();
    };
    for (const entry of entries) unfolders.set(entry, unfold);
    return element;
  }

  const stepOf = (entry) =>
    opened.steps.findLast((step) => step.timeMs <= (entry.timeMs ?? -Infinity)) ?? opened.steps[0];
  const signalsOf = groupBy(signals, stepOf);
  function section(step) {
    const entries = [...step.rows, ...(signalsOf.get(step) ?? [])].sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
    if (step.implicit && !entries.length && opened.steps.length > 1) return null;
    const [items, quiet] = [[], []];
    for (const entry of entries) {
      if (standsOut(entry)) items.push(folded(quiet.splice(0)), plain(entry));
      else quiet.push(entry);
    }
    const head = [
      stepMark(step),
      h("span.grow", h("span.step-label", stepLabel(step)), h("span.prompt", step.prompt)),
      step.retried && h("span.chip.healed", "retried"),
      step.durationMs != null && h("span.muted.took", duration(step.durationMs)),
    ];
    return h(
      "section.step",
      { "data-status": step.implicit ? null : step.status, style: { "--depth": Math.min(step.depth, 5) } },
      button(step, head),
      items,
      folded(quiet),
    );
  }

  const element = h(
    "div.card.entries",
    { role: "group", "aria-label": "Timeline. The arrow keys move through it." },
    opened.steps.map(section),
  );
  element.addEventListener("keydown", (event) => {
    const visible = [...element.querySelectorAll(".entry")].filter((item) => !item.closest("details:not([open])"));
    const at = visible.indexOf(element.querySelector("[aria-current]"));
    const next =
      visible[
        { ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, Home: 0, End: visible.length - 1 }[event.key]
      ];
    if (!next) return;
    event.preventDefault();
    next.click();
    next.focus();
  });
  return { element, locate: (entry) => (unfolders.get(entry)?.(entry), buttons.get(entry)) };
}

/** Plays the rows at their real pace, kept between 350 ms and 4 s each. */
function playButton(rows, current, select) {
  let timer;
  const element = h(
    "button",
    { onclick: () => (timer ? stop() : play(rows.findIndex((row) => row.timeMs > current().timeMs))) },
    "▶ Play",
  );
  function stop() {
    timer = clearTimeout(timer);
    element.textContent = "▶ Play";
  }
  function play(index) {
    const [row, next] = rows.slice(Math.max(0, index));
    if (!element.isConnected) return;
    select(row);
    if (!next) return stop();
    element.textContent = "❚❚ Pause";
    timer = setTimeout(play, Math.min(4000, Math.max(350, next.timeMs - row.timeMs)), Math.max(0, index) + 1);
  }
  return rows.length > 1 && element;
}

export async function timeline(opened) {
  const { source, run } = opened;
  const [requests, events, found] = await Promise.all([
    opened.part("requests"),
    opened.part("events"),
    source.findings(run),
  ]);
  const captured = [...(requests.data ?? []), ...(events.data ?? [])];
  const findings = (found ?? []).map((finding, index) => placed(finding, index, captured, opened));
  const available = { requests: requests.data ?? [], events: events.data ?? [], findings };
  const asked = askedFor(opened, [...captured, ...findings]);
  const shown = param("show")?.split(",") ?? SIGNALS;
  const signals = SIGNALS.flatMap((name) => available[name].filter((entry) => shown.includes(name) || entry === asked));
  const cited = new Set(findings.flatMap(({ evidence }) => evidence.map(place)));
  const standsOut = (entry) =>
    !["request", "event"].includes(entry.kind) || isAlarming(entry) || cited.has(place(entry));

  let current;
  const panel = h("aside.card.panel", { "aria-label": "Selected entry" });
  function show(entry) {
    const [before, button] = [list.element.querySelector("[aria-current]"), list.locate((current = entry))];
    before?.removeAttribute("aria-current");
    before?.setAttribute("tabindex", -1);
    button.setAttribute("aria-current", "true");
    button.setAttribute("tabindex", 0);
    glance.point(entry);
    fill(
      panel,
      screenPanel(opened, entry),
      h("div.stack.tight.about", entryDetails(opened, entry), screenText(opened, entry)),
    );
    return button;
  }
  function select(entry) {
    remember({ at: addressOf(entry), step: null });
    show(entry).scrollIntoView({ block: "nearest" });
  }
  const list = entryList(opened, signals, standsOut, select);
  const lanes = [
    [plural(opened.detail.timeline.steps.length, "step"), opened.steps],
    [plural(opened.rows.length, "action"), opened.rows],
    ...SIGNALS.filter((name) => available[name].length).map((name) => [
      toggle(name),
      shown.includes(name) ? available[name] : [],
    ]),
  ];
  const glance = strip(
    opened,
    lanes,
    playButton(opened.rows, () => current, select),
    select,
  );
  const opening =
    opened.failure ?? (run.status === "failed" ? opened.rows.at(-1) : opened.rows[0]) ?? opened.steps.at(-1);
  show(asked && list.locate(asked) ? asked : opening).dataset.arrive = "";

  function toggle(name) {
    const onchange = ({ target }) =>
      go(
        here({
          show:
            SIGNALS.filter((other) => (other === name ? target.checked : shown.includes(other))).join(",") || "none",
        }),
      );
    const box = h("input", { type: "checkbox", id: `show-${name}`, checked: shown.includes(name), onchange });
    return h("label.field", box, plural(available[name].length, name.slice(0, -1)));
  }
  const leftOut = [
    requests.absent === "leftOut" && "requests",
    events.absent === "leftOut" && "events",
    !found && "findings",
  ].filter(Boolean);
  return [
    leftOut.length > 0 && absence(source.batch, run, leftOut, "leftOut"),
    param("at") && !asked && notice(h("code", param("at")), " is not on this timeline."),
    notCaptured(source.batch, run, ["objectives", "tools", "network", "events"]),
    glance.element,
    h("div.split", list.element, panel),
  ];
}
