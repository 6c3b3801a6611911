// A run's page: its verdict, and a tab for each kind of thing that it holds.

import { h } from "../dom.js";
import { cut, date, duration, place, plural } from "../format.js";
import { namedDevice, verdict } from "../model/batch.js";
import { readLog } from "../model/device-log.js";
import { lanesFor, pairFor } from "../model/partners.js";
import { findPlace, resultPlace } from "../model/places.js";
import { canOpen, hasTimeline, openRun } from "../model/run.js";
import { param, to } from "../url.js";
import { deviceLog } from "./device-log.js";
import { explanation } from "./explanation.js";
import { findingList } from "./findings.js";
import { documents, documentsOf, info } from "./info.js";
import { inspect } from "./inspect.js";
import { labelKey, labelName } from "./labels.js";
import { lightbox, videos } from "./lightbox.js";
import { llm } from "./llm.js";
import { network } from "./network.js";
import { timeline } from "./timeline.js";
import { trace } from "./trace.js";
import {
  absence,
  badge,
  buildName,
  card,
  disclosure,
  code,
  mark,
  notCaptured,
  notice,
  runLink,
  tabs,
  testLink,
} from "./widgets.js";

const captured = (part) => (opened) => opened.detail.parts[part] !== "none";
const findings = async ({ source, run }) => card("Findings", null, h("div.rows", await findingList(source, run)));
const logName = ({ run }) => ({ android: "Device log", ios: "Device log", web: "Console" })[run.platform] ?? "Output";

/** All that there is of a run whose runner recorded nothing of what it did. */
async function result(opened) {
  const { source, run } = opened;
  return [
    run.stackTrace
      ? card("Stack trace", resultPlace(run), code(run.stackTrace))
      : run.resultFile && h("p.muted", "The result is from ", h("code", resultPlace(run)), "."),
    notCaptured(source.batch, run, ["objectives", "tools", "network", "screen_text", "device_log"]),
    run.findings > 0 && (await findings(opened)),
    captured("deviceLog")(opened) && [h("h2", logName(opened)), await deviceLog(opened)],
  ];
}

const TABS = [
  ["timeline", "Timeline", timeline, ({ run }) => hasTimeline(run)],
  ["result", "Result", result, ({ run }) => !hasTimeline(run)],
  ["lightbox", "Screens", lightbox, (opened) => opened.frames.length],
  ["video", "Video", videos, (opened) => opened.detail.videos.length],
  ["inspect", "View tree", inspect, (opened) => captured("trees")(opened) || param("inspect")],
  ["findings", "Findings", findings, (opened) => opened.run.findings],
  ["llm", "LLM", llm, (opened) => opened.llmCalls.length],
  ["network", "Network", network, captured("requests")],
  ["device", logName, deviceLog, (opened) => hasTimeline(opened.run) && captured("deviceLog")(opened)],
  ["trace", "Trace", trace, captured("trace")],
  ["config", "Config", documents("config"), (opened) => documentsOf(opened, "config").length],
  ["recording", "Recording", documents("recording"), (opened) => documentsOf(opened, "recording").length],
  ["info", "Info", (opened) => info(opened.source.batch, opened.run, opened), () => true],
];

function reason(run) {
  const { status, reason: words } = run;
  const [first, ...rest] = words.split("\n");
  const tone = status === "failed" ? ".notice.failed.reason" : ".notice.reason";
  return rest.length || first.length > 400
    ? disclosure(cut(first, 400), () => code(words), { classes: tone, open: !hasTimeline(run) && rest.length > 0 })
    : h(`p${tone}`, first);
}

function heading(batch, run) {
  const attempts = run.judged?.chains.find((chain) => chain.includes(run)) ?? [run];
  const pair = hasTimeline(run) && canOpen(batch, run) && pairFor(batch, run);
  const pick = lanesFor(batch, run).map(({ ref }) => ref);
  const about = [
    namedDevice(run.device),
    run.build && buildName(run.build),
    date(run.startedAtMs),
    run.durationMs != null && duration(run.durationMs),
  ];
  const attempt = (other) =>
    other === run
      ? h("span.chip.accent", `Attempt ${other.attempt}`)
      : runLink(batch, other, { classes: ".chip" }, mark(other.status, verdict(other)), `Attempt ${other.attempt}`);
  const label = (item) => h("a.chip", { href: to({ view: "labels", label: labelKey(item) }) }, labelName(item));
  return h(
    "div.heading",
    h(
      "div.grow",
      h(
        "div.title",
        h("h1", run.title),
        badge(run),
        run.selfHealed && run.status !== "healed" && h("span.chip.healed", "Self-heal ran"),
      ),
      run.test !== run.title && run.test?.includes(run.title) && h("p.muted.test-name", run.test),
      h("p.muted", about.filter(Boolean).join(" · ")),
      (attempts.length > 1 || run.labels.length > 0) &&
        h("div.chips", attempts.length > 1 && attempts.map(attempt), run.labels.slice(0, 12).map(label)),
    ),
    h(
      "div.actions",
      run.test && testLink(batch, run, ".button", "History"),
      hasTimeline(run) && h("a.button", { href: to({ view: "trail", pick: pick.join(",") }) }, "Side by side"),
      pair && h("a.button", { href: to({ view: "compare", base: pair[0].ref, vs: pair[1].ref }) }, "Compare"),
    ),
  );
}

async function notFound(opened, at) {
  const { source, run } = opened;
  const names = { requests: "requests", events: "events", screenText: "screen text", trace: "trace" };
  const leftOut = [];
  for (const [part, name] of Object.entries(names))
    if ((await opened.part(part)).absent === "leftOut") leftOut.push(name);
  const { absent, lines, total } = await readLog(opened);
  if (absent === "leftOut" || lines?.length < total) leftOut.push("log lines");
  const advice = ["This page has no record at ", h("code", at), ". ", h("code", "trailsift show"), " reads any file."];
  return [h("p.notice.healed.not-found", advice), leftOut.length > 0 && absence(source.batch, run, leftOut, "leftOut")];
}

export async function runView(source, run) {
  const { batch } = source;
  const crash = run.failure?.crashed && run.failure.cause;
  const warnings = run.warnings.filter(({ summary }) => summary !== crash);
  const top = [
    heading(batch, run),
    run.outcome !== "PASSED" && run.reason && reason(run),
    crash && h("p.notice.failed.crash", h("a", { href: to({ run: run.ref, at: place(run.failure) }) }, crash)),
    explanation(source, run),
    run.unselected && notice("The filters leave this run out. It is named for its part in the verdict of another."),
    warnings.length > 0 &&
      h(
        "div.notice.healed",
        warnings.map(({ survey, summary }) => h("p", h("b", `Warning from ${survey}: `), summary)),
      ),
  ];
  if (!canOpen(batch, run)) return [top, info(batch, run)];
  const opened = await openRun(source, run);
  if (!opened)
    return [
      top,
      absence(batch, run, "steps", "leftOut"),
      run.findings > 0 && (await findings({ source, run })),
      info(batch, run),
    ];

  const offered = TABS.filter(([, , , has]) => has(opened));
  const at = param("at");
  const isPlace = at && !at.startsWith("finding:");
  const cited = isPlace && (await findPlace(opened, at, { kind: param("kind"), number: Number(param("step")) }));
  const asked = param("tab") ?? ["inspect", "llm"].find((name) => param(name) != null) ?? cited?.tab;
  const [current, , draw] = offered.find(([name]) => name === asked) ?? offered[0];
  const problems = opened.detail.problems.length;
  return [
    top,
    problems > 0 &&
      notice(
        "Part of this run is unreadable or was lost: ",
        h("a", { href: to({ run: run.ref, tab: "info" }) }, plural(problems, "problem")),
        ".",
      ),
    tabs(
      "Parts of the run",
      offered.map(([name, label]) => [name, label.call?.(null, opened) ?? label, to({ run: run.ref, tab: name })]),
      current,
    ),
    isPlace && !cited && (await notFound(opened, at)),
    await draw(opened, cited),
  ];
}
