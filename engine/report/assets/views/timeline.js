// Steps, tool calls, requests, events and findings in one list, beside the screen of the moment.

import { fill, h } from "../dom.js";
import { duration, offset, place, plural } from "../format.js";
import { groupBy } from "../model/batch.js";
import { mayHaveEvents } from "../model/run.js";
import { go, here, param, remember } from "../url.js";
import { entryLine, isAlarming, stepLabel, stepMark } from "./entries.js";
import { entryPanel } from "./entry-panel.js";
import { steerByKeys } from "./keys.js";
import { strip } from "./strip.js";
import { absence, disclosure, notCaptured, notice, paged } from "./widgets.js";

const SIGNALS = ["requests", "events", "findings"];
const FOLD_FROM = 3;

const placeOf = (entry) => (entry.kind === "finding" ? `finding:${entry.index}` : place(entry));

/** The entry that the URL asks for. `nth` counts among those that share a place, and `step` is a step's number. */
function askedFor(opened, entries, cited) {
  const at = param("at");
  if (!at) return opened.steps.find((step) => String(step.number) === param("step") && step.number);
  const here = entries.filter((entry) => placeOf(entry) === at);
  return here[param("nth")] ?? cited?.entry ?? here[0];
}

/** A finding stands where its first timed evidence does, or else at the end. */
function placed(finding, index, signals, { endMs }) {
  const cited = finding.evidence.find(({ timeMs }) => timeMs != null);
  const timeMs =
    cited && (signals.find((entry) => entry.file === cited.file && entry.line === cited.line) ?? cited).timeMs;
  return { ...finding, kind: "finding", index, timeMs: timeMs ?? endMs };
}

/** The list. `locate(entry)` gives an entry's button, unfolding whatever hides it. */
function entryList(opened, signals, asked, standsOut, select) {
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
    if (step.implicit && !entries.length && opened.steps.length > 1 && step !== asked) return null;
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
  steerByKeys(element, (key, hasFocus) => {
    const visible = [...element.querySelectorAll(".entry")].filter((item) => !item.closest("details:not([open])"));
    const at = visible.indexOf(element.querySelector("[aria-current]"));
    const ends = hasFocus ? { Home: 0, End: visible.length - 1 } : {};
    const next = visible[{ ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, ...ends }[key]];
    next?.click();
    next?.focus();
    return next;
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

export async function timeline(opened, cited) {
  const { source, run } = opened;
  const [requests, events, found] = await Promise.all([
    opened.part("requests"),
    opened.part("events"),
    source.findings(run),
  ]);
  const captured = [...(requests.data ?? []), ...(events.data ?? [])];
  const findings = (found ?? []).map((finding, index) => placed(finding, index, captured, opened));
  const available = { requests: requests.data ?? [], events: events.data ?? [], findings };
  const steps = opened.steps.filter((step) => !step.implicit);
  const entries = [...steps, ...opened.rows, ...captured, ...findings];
  const asked = askedFor(opened, entries, cited);
  const shown = param("show")?.split(",") ?? SIGNALS;
  const signals = SIGNALS.flatMap((name) => available[name].filter((entry) => shown.includes(name) || entry === asked));
  const evidence = new Set(findings.flatMap((finding) => finding.evidence.map(place)));
  const standsOut = (entry) =>
    !["request", "event"].includes(entry.kind) || isAlarming(entry) || evidence.has(place(entry));

  let current;
  const panel = h("aside.card.panel", { "aria-label": "Selected entry", "data-arrive": asked && "nearest" });
  function show(entry, record) {
    const [before, button] = [list.element.querySelector("[aria-current]"), list.locate((current = entry))];
    before?.removeAttribute("aria-current");
    before?.setAttribute("tabindex", -1);
    button.setAttribute("aria-current", "true");
    button.setAttribute("tabindex", 0);
    glance.point(entry);
    fill(panel, entryPanel(opened, entry, record, select)).scrollTop = 0;
    return button;
  }
  function select(entry, record) {
    const at = placeOf(record ?? entry);
    const sharing = entries.filter((other) => placeOf(other) === at);
    const nth = sharing.length > 1 && sharing.includes(entry) ? sharing.indexOf(entry) : null;
    remember({ at, nth, step: null, kind: null, quote: null });
    show(entry, record).scrollIntoView({ block: "nearest" });
  }
  const list = entryList(opened, signals, asked, standsOut, select);
  const lanes = [
    ...Object.entries({ step: steps, action: opened.rows })
      .filter(([, all]) => all.length)
      .map(([noun, all]) => [plural(all.length, noun), all]),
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
  show(asked ?? opening, asked && asked === cited?.entry ? cited.record : null).dataset.arrive = "";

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
    param("at") && !asked && cited !== null && notice(h("code", param("at")), " is not on this timeline."),
    notCaptured(source.batch, run, ["objectives", "tools", "network", ...(mayHaveEvents(run) ? ["events"] : [])]),
    glance.element,
    h("div.split", list.element, panel),
  ];
}
