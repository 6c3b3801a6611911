// The matrix of tests by devices, a build at a time.

import { fill, h } from "../dom.js";
import { count, cut, dollars, duration, plural, text } from "../format.js";
import { byName, groupBy, matrixRows, namedDevice, STATUSES, verdict } from "../model/batch.js";
import { canOpen } from "../model/run.js";
import { here, param, remember, to } from "../url.js";
import { labelKey, labelName } from "./labels.js";
import { caveats } from "./overview.js";
import {
  buildName,
  card,
  choice,
  empty,
  mark,
  matcher,
  paged,
  runLine,
  runLink,
  searchBox,
  table,
  testLink,
} from "./widgets.js";

const EVERY_BUILD = "*";
const SECTIONS = Object.keys(STATUSES);
const sum = (runs, key) =>
  runs.some((run) => run[key] != null) ? runs.reduce((total, run) => total + (run[key] ?? 0), 0) : null;
const SORTS = new Map([
  ["original", ["As run", () => 0]],
  ["name", ["Name", (a, b) => byName(a.title, b.title)]],
  ["duration", ["Duration", (a, b) => (sum(b.finals, "durationMs") ?? -1) - (sum(a.finals, "durationMs") ?? -1)]],
  ["cost", ["LLM cost", (a, b) => (sum(b.runs, "llmCost") ?? -1) - (sum(a.runs, "llmCost") ?? -1)]],
]);
const distinct = (values) => [...new Set(values.filter(Boolean))];
// A run that gave no message has its outcome for a cause.
const causeOf = ({ failure, reason, outcome }) =>
  failure?.cause && failure.cause !== outcome ? failure.cause : reason?.split("\n")[0];
const FILTERS = ["search", "status", "device", "label"];
// Beyond this, the table scrolls in a box of its own, so that the devices' names can stay in sight.
const MOST_NARROW_DEVICES = 3;
const FEW_IDS = 10;

function describe(run) {
  const app = [run.appId, run.appVersion, run.appBuild && `(${run.appBuild})`].filter(Boolean).join(" ");
  const metadata = Object.entries(run.metadata ?? {}).map(([key, value]) => `${key}: ${text(value)}`);
  const llm =
    (run.llmCalls != null || (!run.captured.length && !run.bare)) &&
    `LLM calls ${count(run.llmCalls)}, cost ${dollars(run.llmCost)}`;
  return [`${verdict(run)} on ${run.device}`, run.reason && cut(run.reason, 300), app, llm, ...metadata, run.id]
    .filter(Boolean)
    .join("\n");
}

/** A chain of retries. In the one that decides, the run that does so stands out. */
function cell(batch, attempts, picker) {
  const { run: deciding } = attempts[0].judged;
  const run = attempts.includes(deciding) ? deciding : attempts.at(-1);
  const [earlier, later] = [attempts.slice(0, attempts.indexOf(run)), attempts.slice(attempts.indexOf(run) + 1)];
  const retry = (attempt) =>
    runLink(
      batch,
      attempt,
      { title: `Attempt ${attempt.attempt}: ${describe(attempt)}` },
      mark(attempt.status, `Attempt ${attempt.attempt}: ${verdict(attempt)}`),
    );
  const warned =
    run.warnings.length > 0 &&
    h("span.warned", { role: "img", "aria-label": plural(run.warnings.length, "warning") }, "!");
  const content = [
    mark(run.status, verdict(run)),
    run.status === "skipped" ? "Skipped" : duration(run.durationMs),
    warned,
  ];
  return h(
    "div.attempts",
    h(
      "div.pickable",
      runLink(batch, run, { classes: `.cell.${run.status}`, title: describe(run) }, content),
      picker.box([run], `${run.title} on ${run.device}`),
    ),
    earlier.length > 0 && h("div.retries", "after", earlier.map(retry)),
    later.length > 0 && h("div.retries", "then", later.map(retry)),
    !earlier.length && run.attempt > 1 && h("div.retries", `attempt ${run.attempt}`),
  );
}

function row(batch, devices, picker, { identity, title, cells, finals, runs }) {
  const lanes = finals.filter((run) => canOpen(batch, run));
  const href =
    lanes.length > 1
      ? to({ view: "trail", trail: identity, build: param("build") })
      : lanes[0] && to({ run: lanes[0].ref });
  const explained = finals.filter((run) => run.outcome !== "PASSED" && causeOf(run));
  const reasons = distinct(
    explained.map((run) => [run.failureCode, cut(causeOf(run), 160)].filter(Boolean).join(": ")),
  );
  const ran = runs.filter((run) => run.status !== "skipped");
  const whole = (key) => (ran.length && ran.every((run) => run[key] != null) ? sum(ran, key) : null);
  return h(
    "tr",
    h(
      "th",
      { scope: "row" },
      h(
        "div.trail-name",
        picker.box(lanes, `every run of ${title}`),
        h(
          "div.grow",
          href ? h("a.lead", { href }, title) : h("span.lead", title),
          finals[0].test !== title && finals[0].test?.includes(title) && h("span.muted", finals[0].test),
          reasons.map((reason) => h("span.muted", reason)),
        ),
        finals[0].test && batch.kind !== "index" && testLink(batch, finals[0], ".to-history", "History"),
      ),
    ),
    devices.map((device) =>
      h(
        "td",
        { "data-device": namedDevice(device) },
        cells.get(device)?.chains.map((attempts) => cell(batch, attempts, picker)),
      ),
    ),
    batch.hasCosts &&
      h("td.number.muted.cost", { title: `LLM calls: ${count(whole("llmCalls"))}` }, dollars(whole("llmCost"))),
  );
}

/** The checkboxes that gather runs, and the bar that opens them side by side. */
function runPicker(batch) {
  const picked = new Set(
    (param("pick") ?? "")
      .split(",")
      .map(batch.find)
      .filter((run) => run && canOpen(batch, run)),
  );
  const bar = h("div.picked", { role: "status" });
  const runsOf = new WeakMap();
  function update() {
    const refs = [...picked].sort((a, b) => a.position - b.position).map((run) => run.ref);
    for (const box of document.querySelectorAll("input.pick"))
      box.checked = runsOf.get(box)?.every((run) => picked.has(run));
    bar.hidden = !refs.length;
    fill(
      bar,
      h("b", `${plural(refs.length, "run")} picked`),
      h("a.button.primary", { href: to({ view: "trail", pick: refs.join(",") }) }, "Side by side"),
      refs.length === 2 && h("a.button", { href: to({ view: "compare", base: refs[0], vs: refs[1] }) }, "Compare"),
      h("button", { onclick: () => set([...picked], false) }, "Clear"),
    );
    return refs;
  }
  function set(runs, on) {
    for (const run of runs) picked[on ? "add" : "delete"](run);
    remember({ pick: update().join(",") });
  }
  function box(runs, name) {
    if (batch.kind === "index") return null;
    if (!runs.length || !canOpen(batch, runs[0])) return h("span.pick");
    const checked = runs.every((run) => picked.has(run));
    const element = h("input.pick", {
      type: "checkbox",
      checked,
      "aria-label": `Pick ${name}`,
      onchange: () => set(runs, element.checked),
    });
    runsOf.set(element, runs);
    return element;
  }
  update();
  return { bar, box };
}

function matching(rows) {
  const matches = matcher(param("search"));
  const [status, label] = [param("status"), param("label")];
  return rows
    .filter(({ statuses }) => !status || statuses.includes(status))
    .filter(({ runs }) => !label || runs.some((run) => run.labels.some((item) => labelKey(item) === label)))
    .filter(({ runs }) =>
      runs.some((run) =>
        matches(run.title, run.test, run.id, run.device, run.reason, run.failureCode, run.appVersion, run.metadata),
      ),
    )
    .sort((SORTS.get(param("sort")) ?? SORTS.get("original"))[1]);
}

function sections(batch, kept, devices, picker) {
  const status = param("status");
  const ownerOf = (run) => batch.ownersOf(run).join(", ");
  const byOwner = param("group") === "owner";
  const groups = groupBy(kept, (item) => (byOwner ? ownerOf(item.finals[0]) : status || item.status));
  const names = byOwner
    ? [...groups.keys()].sort((a, b) => !a - !b || byName(a, b))
    : SECTIONS.filter((name) => groups.has(name) && (!status || name === status));
  const columns = devices.length > 1 ? devices : [namedDevice(devices[0]) ?? "Result"];
  function about(rows) {
    const mixed = status ? rows.filter(({ statuses }) => statuses.some((other) => other !== status)).length : 0;
    return plural(rows.length, "test") + (mixed ? `, ${count(mixed)} of them not on every device` : "");
  }
  return names.map((name) =>
    h(
      `section.card.matrix${devices.length > MOST_NARROW_DEVICES ? ".wide" : ""}`,
      h(
        "header",
        h("h2", byOwner ? name || "No owner" : [mark(name, ""), STATUSES[name]]),
        h("span.muted", about(groups.get(name))),
      ),
      table(
        ["Test", ...columns, ...(batch.hasCosts ? ["#LLM cost"] : [])],
        groups.get(name),
        (item) => row(batch, devices, picker, item),
        {
          size: 100,
        },
      ),
    ),
  );
}

/** The build that the URL names. A report opens on its latest; an index and the viewer show all their rows. */
export function chosenBuild(batch) {
  const asked = param("build") ?? (["index", "viewer"].includes(batch.kind) ? EVERY_BUILD : batch.builds.at(-1).name);
  return asked === EVERY_BUILD
    ? { name: asked, verdicts: batch.verdicts }
    : (batch.builds.find(({ name }) => name === asked) ?? { name: asked, verdicts: [] });
}

/** The runs whose id is searched for, and which the chosen build or the filters hide. */
function foundById(batch, kept) {
  const wanted = (param("search") ?? "").trim().toLowerCase();
  const shown = new Set(kept.flatMap(({ runs }) => runs));
  const runs = wanted ? batch.runs.filter((run) => !shown.has(run) && run.id.toLowerCase().includes(wanted)) : [];
  // A test's name is often part of the id of every run of it.
  if (!runs.length || (kept.length && runs.length > FEW_IDS)) return null;
  const line = (run) => h("div", runLine(batch, run), h("p.under", run.id));
  return card(
    "Runs with that id",
    "in other builds, or hidden by a filter",
    paged(h("div.lines.by-id"), runs.toReversed(), line, 20),
  );
}

export function runsView({ batch }) {
  const build = chosenBuild(batch);
  const runs = build.verdicts.flatMap((judged) => judged.runs);
  const allDevices = distinct(runs.map((run) => run.device)).sort(byName);
  const devices = param("device") ? [param("device")] : allDevices;
  const rows = matrixRows(build.verdicts.filter(({ run }) => devices.includes(run.device)));
  const tests = new Set(runs.map((run) => run.identity)).size;
  const picker = runPicker(batch);
  const results = h("div.stack");
  function draw() {
    if (!runs.length) return fill(results, foundById(batch, []), empty(`There is no build “${build.name}” here.`));
    const kept = matching(rows);
    const clear = h("a", { href: here(Object.fromEntries(FILTERS.map((name) => [name, null]))) }, "Clear the filters");
    return fill(
      results,
      FILTERS.some(param) && h("p.muted.filtered", `${count(kept.length)} of ${plural(tests, "test")}. `, clear),
      foundById(batch, kept),
      kept.length
        ? sections(batch, kept, devices, picker)
        : empty(`No test matches${batch.builds.length > 1 && build.name !== EVERY_BUILD ? " in this build" : ""}.`),
    );
  }
  const search = (words) => (remember({ search: words }), draw());
  const menu = (label, name, options) => choice(label, name, options, param(name) ?? "");
  /** A filter that is on has its menu, even if nothing in this build has that value. */
  function filter(label, name, options, least, words = param(name)) {
    const absent = param(name) && options.every(([value]) => value !== param(name));
    const all = [["", "Any"], ...options, ...(absent ? [[param(name), `${words} (none here)`]] : [])];
    return (options.length >= least || Boolean(param(name))) && menu(label, name, all);
  }
  const severalBranches = batch.builds.some(({ branch }) => branch !== batch.builds[0].branch);
  const builds = batch.builds.toReversed().map(({ name, label, branch, tally }) => {
    const where = severalBranches && branch && name === label ? ` on ${branch}` : "";
    return [name, `${buildName(name)}${where} (${count(tally.failed)} failed)`];
  });
  const absentBuild = !runs.length && [[build.name, `${buildName(build.name)} (not here)`]];
  const labels = distinct(runs.flatMap((run) => run.labels)).map((label) => [labelKey(label), labelName(label)]);
  const chosenLabel = batch.labels?.find((label) => labelKey(label) === param("label"));
  return [
    h("h1.unseen", "Runs"),
    !batch.failureGroups && caveats(batch),
    h(
      "div.toolbar.filters",
      searchBox("Search tests, failures and ids", param("search"), search),
      (builds.length > 1 || absentBuild) &&
        choice(
          "Build",
          "build",
          [...builds, [EVERY_BUILD, "Latest result of each"], ...(absentBuild || [])],
          build.name,
        ),
      filter("Status", "status", Object.entries(STATUSES), 1),
      filter(
        "Device",
        "device",
        allDevices.map((device) => [device, device]),
        2,
      ),
      filter(
        "Label",
        "label",
        labels.sort((a, b) => byName(a[1], b[1])),
        1,
        chosenLabel && labelName(chosenLabel),
      ),
      (param("group") || runs.some((run) => batch.ownersOf(run).length)) &&
        menu("Group", "group", [
          ["status", "Status"],
          ["owner", "Owner"],
        ]),
      menu(
        "Sort",
        "sort",
        [...SORTS].map(([value, [label]]) => [value, label]),
      ),
    ),
    draw(),
    batch.kind === "viewer" &&
      h(
        "p.muted",
        "The viewer does not say whether a build may ship, or which tests are flaky. ",
        h("code", "trailsift report"),
        " does.",
      ),
    picker.bar,
  ];
}
