// A run's page: its verdict, and a tab for each kind of thing that it holds.

import { h } from "../dom.js";
import { cut, date, duration, plural } from "../format.js";
import { attemptsOf, inTimeOrder, verdict } from "../model/batch.js";
import { canOpen, openRun } from "../model/run.js";
import { param, to } from "../url.js";
import { deviceLog } from "./device-log.js";
import { findingList } from "./findings.js";
import { config, info, recording, startOf } from "./info.js";
import { inspect } from "./inspect.js";
import { labelKey, labelName } from "./labels.js";
import { lightbox, videos } from "./lightbox.js";
import { llm } from "./llm.js";
import { network } from "./network.js";
import { timeline } from "./timeline.js";
import { absence, badge, buildName, card, disclosure, code, mark, notice, runLink, tabs } from "./widgets.js";

const captured = (part) => (opened) => opened.detail.parts[part] !== "none";
const findings = async ({ source, run }) => card("Findings", null, h("div.rows", await findingList(source, run)));
const TABS = [
  ["timeline", "Timeline", timeline, () => true],
  ["lightbox", "Screens", lightbox, (opened) => opened.frames.length],
  ["video", "Video", videos, (opened) => opened.detail.videos.length],
  ["inspect", "View tree", inspect, (opened) => captured("trees")(opened) || param("inspect")],
  ["findings", "Findings", findings, (opened) => opened.run.findings],
  ["llm", "LLM", llm, (opened) => opened.llmCalls.length],
  ["network", "Network", network, captured("requests")],
  ["device", "Device log", deviceLog, captured("deviceLog")],
  ["config", "Config", config, (opened) => startOf(opened).trailConfig || startOf(opened).rawYaml],
  ["recording", "Recording", recording, (opened) => opened.detail.recording],
  ["info", "Info", info, () => true],
];

/** The run to compare this one with: the nearest earlier pass on its device, else any other run of its trail. */
export function baselineFor(batch, run) {
  const others = inTimeOrder(batch.runs.filter((other) => other.identity === run.identity && canOpen(batch, other)));
  const earlier = others.slice(0, others.indexOf(run)).filter((other) => other.device === run.device);
  return (
    earlier.findLast((other) => other.outcome === "PASSED") ?? earlier.at(-1) ?? others.find((other) => other !== run)
  );
}

function reason({ status, reason: words }) {
  const [first, ...rest] = words.split("\n");
  const tone = status === "failed" ? ".notice.failed.reason" : ".notice.reason";
  return rest.length || first.length > 400
    ? disclosure(cut(first, 400), () => code(words), { classes: tone })
    : h(`p${tone}`, first);
}

function heading(batch, run) {
  const attempts = attemptsOf(batch.runs.filter((other) => other.identity === run.identity)).find((chain) =>
    chain.includes(run),
  );
  const baseline = canOpen(batch, run) && baselineFor(batch, run);
  const about = [run.device, run.build && buildName(run.build), date(run.startedAtMs), duration(run.durationMs)];
  const attempt = (other, index) =>
    other === run
      ? h("span.chip.accent", `Attempt ${index + 1}`)
      : runLink(batch, other, { classes: ".chip" }, mark(other.status, verdict(other)), `Attempt ${index + 1}`);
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
      h("p.muted", about.filter(Boolean).join(" · ")),
      (attempts.length > 1 || run.labels.length > 0) &&
        h("div.chips", attempts.length > 1 && attempts.map(attempt), run.labels.slice(0, 12).map(label)),
    ),
    h(
      "div.actions",
      canOpen(batch, run) && h("a.button", { href: to({ view: "trail", pick: run.ref }) }, "Trail view"),
      baseline && h("a.button", { href: to({ view: "compare", base: baseline.ref, vs: run.ref }) }, "Compare"),
    ),
  );
}

export async function runView(source, run) {
  const { batch } = source;
  const top = [
    heading(batch, run),
    run.outcome !== "PASSED" && run.reason && reason(run),
    run.warnings.length > 0 &&
      h(
        "div.notice.healed",
        run.warnings.map(({ survey, summary }) => h("p", h("b", `Warning from ${survey}: `), summary)),
      ),
  ];
  if (!canOpen(batch, run)) return [top, info(null, run)];
  const opened = await openRun(source, run);
  if (!opened)
    return [
      top,
      absence(batch, run, "steps", "leftOut"),
      run.findings > 0 && (await findings({ source, run })),
      info(null, run),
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
      offered.map(([name, label]) => [name, label, to({ run: run.ref, tab: name })]),
      current,
    ),
    await draw(opened),
  ];
}
