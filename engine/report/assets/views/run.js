// A run's page: its verdict, and a tab for each kind of thing that it holds.

import { h } from "../dom.js";
import { cut, date, duration, place, plural } from "../format.js";
import { inTimeOrder, verdict } from "../model/batch.js";
import { canOpen, openRun } from "../model/run.js";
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
const hasTimeline = ({ run }) =>
  ["objectives", "tools", "network", "events"].some((kind) => run.captured.includes(kind));

/** All that there is of a run whose runner recorded nothing of what it did. */
async function result(opened) {
  const { source, run } = opened;
  return [
    run.stackTrace &&
      card(
        "Stack trace",
        run.resultFile && place({ file: run.resultFile, line: run.resultLine }),
        code(run.stackTrace),
      ),
    notCaptured(source.batch, run, ["objectives", "tools", "network", "screen_text", "device_log"]),
    run.findings > 0 && (await findings(opened)),
    captured("deviceLog")(opened) && [h("h2", logName(opened)), await deviceLog(opened)],
  ];
}

const TABS = [
  ["timeline", "Timeline", timeline, hasTimeline],
  ["result", "Result", result, (opened) => !hasTimeline(opened)],
  ["lightbox", "Screens", lightbox, (opened) => opened.frames.length],
  ["video", "Video", videos, (opened) => opened.detail.videos.length],
  ["inspect", "View tree", inspect, (opened) => captured("trees")(opened) || param("inspect")],
  ["findings", "Findings", findings, (opened) => opened.run.findings],
  ["llm", "LLM", llm, (opened) => opened.llmCalls.length],
  ["network", "Network", network, captured("requests")],
  ["device", logName, deviceLog, (opened) => hasTimeline(opened) && captured("deviceLog")(opened)],
  ["config", "Config", documents("config"), (opened) => documentsOf(opened, "config").length],
  ["recording", "Recording", documents("recording"), (opened) => documentsOf(opened, "recording").length],
  ["info", "Info", (opened) => info(opened.source.batch, opened.run, opened), () => true],
];

/** The run to compare this one with: its passing retry, else the nearest earlier pass on its device, else any other run of its test. */
export function baselineFor(batch, run) {
  const others = inTimeOrder(batch.runs.filter((other) => other.identity === run.identity && canOpen(batch, other)));
  const rescue = run.status === "failed" && run.judged?.status === "retried" && run.judged.run;
  if (rescue && canOpen(batch, rescue)) return rescue;
  const earlier = others.slice(0, others.indexOf(run)).filter((other) => other.device === run.device);
  return (
    earlier.findLast((other) => other.outcome === "PASSED") ?? earlier.at(-1) ?? others.find((other) => other !== run)
  );
}

function reason(run) {
  const { status, reason: words } = run;
  const [first, ...rest] = words.split("\n");
  const tone = status === "failed" ? ".notice.failed.reason" : ".notice.reason";
  return rest.length || first.length > 400
    ? disclosure(cut(first, 400), () => code(words), { classes: tone, open: !hasTimeline({ run }) })
    : h(`p${tone}`, first);
}

function heading(batch, run) {
  const attempts = run.judged?.chains.find((chain) => chain.includes(run)) ?? [run];
  const baseline = hasTimeline({ run }) && baselineFor(batch, run);
  const about = [
    run.device,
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
      hasTimeline({ run }) && h("a.button", { href: to({ view: "trail", pick: run.ref }) }, "Side by side"),
      baseline && h("a.button", { href: to({ view: "compare", base: baseline.ref, vs: run.ref }) }, "Compare"),
    ),
  );
}

export async function runView(source, run) {
  const { batch } = source;
  const top = [
    heading(batch, run),
    run.outcome !== "PASSED" && run.reason && reason(run),
    run.failure?.crashed &&
      h("p.notice.failed.crash", h("a", { href: to({ run: run.ref, at: place(run.failure) }) }, run.failure.cause)),
    explanation(source, run),
    run.unselected && notice("The filters leave this run out. It is named for its part in the verdict of another."),
    run.warnings.length > 0 &&
      h(
        "div.notice.healed",
        run.warnings.map(({ survey, summary }) => h("p", h("b", `Warning from ${survey}: `), summary)),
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
  const asked = param("tab") ?? ["inspect", "llm"].find((name) => param(name) != null);
  const [current, , draw] = offered.find(([name]) => name === asked) ?? offered[0];
  const problems = opened.detail.problems.length;
  return [
    top,
    problems > 0 &&
      notice(
        `Something of this run is unreadable or was lost: `,
        h("a", { href: to({ run: run.ref, tab: "info" }) }, plural(problems, "problem")),
        ".",
      ),
    tabs(
      "Parts of the run",
      offered.map(([name, label]) => [name, label.call?.(null, opened) ?? label, to({ run: run.ref, tab: name })]),
      current,
    ),
    await draw(opened),
  ];
}
