// The page: finds its runs, and draws the view that the URL names.

import { download, fill, h, svg } from "./dom.js";
import { count, date, plural } from "./format.js";
import { prepare, STATUSES, tally } from "./model/batch.js";
import { canOpen } from "./model/run.js";
import { copyOfPage, embeddedJson, embeddedSource } from "./sources/embedded.js";
import { serverSource } from "./sources/server.js";
import { followLinks, param, remember, to, visit } from "./url.js";
import { labelsTitle, labelsView } from "./views/labels.js";
import { caveats, overview } from "./views/overview.js";
import { runsView } from "./views/runs.js";
import { sqlView } from "./views/sql.js";
import { standingNotice } from "./views/standing.js";
import { testView } from "./views/test.js";
import { empty, external, notice, tabs } from "./views/widgets.js";

const app = document.getElementById("app");
const { kind } = app.dataset;
// An index has no evidence to show, and is written without the modules that are imported this way.
const archives = kind === "viewer" ? (await import("./views/archives.js")).archiveList() : null;
const [{ runView }, { compareView }, { pickedRuns, trailView }] =
  kind === "index"
    ? [{}, {}, {}]
    : await Promise.all([import("./views/run.js"), import("./views/compare.js"), import("./views/trail.js")]);
// For each kind of capture, what to say of a run that lacks it.
const lacking = await embeddedJson("captures");
let fixedSource;

function currentSource() {
  if (archives) return archives.source();
  return (fixedSource ??= kind === "server" ? serverSource() : embeddedJson("batch").then(embeddedSource));
}

function sectionsOf(batch) {
  return [
    batch.failureGroups && ["overview", "Overview", overview],
    ["runs", "Runs", runsView],
    labelsTitle(batch) && ["labels", labelsTitle(batch), labelsView],
    kind === "server" && ["sql", "SQL", sqlView],
  ].filter(Boolean);
}

/** The name of the view, its title, and its content. */
async function route(source) {
  const { batch } = source;
  const view = kind === "index" ? "runs" : param("view");
  const selected = batch.runs.filter((run) => !run.unselected);
  const only = selected.length === 1 && !view && canOpen(batch, selected[0]) ? selected[0] : null;
  const run = param("run") ? batch.find(param("run")) : only;
  if (run && runView) return [`run ${run.position}`, run.title, await runView(source, run)];
  if (view === "compare") return [view, "Compare", await compareView(source)];
  const ofTest = view === "test" ? batch.runsOfTest(param("test"), param("target")) : [];
  if (ofTest.length) return [`test ${ofTest[0].identity}`, ofTest[0].title, await testView(source, ofTest)];
  const picked = view === "trail" ? pickedRuns(batch) : [];
  if (picked.length) return [view, "Side by side", await trailView(source, picked)];

  const sections = sectionsOf(batch);
  const wanted = ["trail", "test"].includes(view) || param("run") ? "runs" : view;
  const [name, title, draw] = sections.find(([other]) => other === wanted) ?? sections[0];
  const absent = (noun) => notice(`There is no ${noun} `, h("code", param(noun)), " here.");
  return [name, title, [param("run") && !run && absent("run"), view === "test" && absent("test"), draw(source)]];
}

function themeButton() {
  function onclick() {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = dark ? "light" : "dark";
    remember({ theme: dataset.theme });
  }
  const icon = svg(
    "svg",
    { viewBox: "0 0 16 16" },
    svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none" }),
    svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z" }),
  );
  return h(
    "button.icon",
    { id: "theme", onclick, "aria-label": "Switch between light and dark", title: "Light or dark" },
    icon,
  );
}

function masthead(batch, view) {
  const logo = svg(
    "svg",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: "M2 4h16M5.5 10h9M9 16h2" }),
  );
  const links = batch.runs.length ? sectionsOf(batch).map(([name, label]) => [name, label, to({ view: name })]) : [];
  return h(
    "header.masthead",
    h("a.brand", { href: to({}) }, logo, "trailsift"),
    h("span.muted.clip.batch-title", batch.title),
    tabs("Sections", links, view, "sections"),
    themeButton(),
  );
}

function footer(batch) {
  const counts = tally(batch.verdicts);
  const verdicts = Object.keys(STATUSES).filter((status) => counts[status] || ["passed", "failed"].includes(status));
  const { buildUrl, buildNumber, commit, branch, target } = batch.ci ?? {};
  const ran = batch.runs.filter((run) => run.status !== "skipped" && !run.unselected).length;
  const items = [
    `${plural(ran, "run")}${batch.builds.length > 1 ? ` in ${plural(batch.builds.length, "build")}` : ""}`,
    `Verdicts: ${verdicts.map((status) => `${count(counts[status])} ${STATUSES[status].toLowerCase()}`).join(", ")}`,
    target,
    (buildUrl || buildNumber) && external(buildUrl, buildNumber ? `Build ${buildNumber}` : "CI build"),
    (branch || commit) && [branch, commit?.slice(0, 10)].filter(Boolean).join(" @ "),
    batch.generatedAtMs && `Made ${date(batch.generatedAtMs)}`,
    ["report", "index"].includes(kind) &&
      h("button.link", { onclick: () => download(`${kind}.html`, copyOfPage()) }, "Save a copy"),
  ];
  return h(
    "footer",
    items.filter(Boolean).map((item) => h("span", item)),
  );
}

/** Brings the entry that the URL names into sight, within its own scrolling box where it has one. */
function arrive(target) {
  const box = target.closest(".entries, .tree, .log-lines");
  if (!box) return target.scrollIntoView({ block: target.dataset.arrive || "center" });
  box.scrollTop += target.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
}

const MOST_KEPT = 8;
// The lists that were left, by their visit. Back returns to one as it was: unfolded, paged and scrolled.
const kept = new Map();
let [turn, shown] = [0, {}];

function keep(page) {
  if (!/^(overview|runs|labels|test .*)$/.test(page.view)) return;
  kept.delete(page.visit);
  kept.set(page.visit, { ...page, top: scrollY, focused: document.activeElement });
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
}

async function draw() {
  const mine = ++turn;
  const focused = document.activeElement?.id;
  if (shown.visit !== visit()) keep(shown);
  app.setAttribute("aria-busy", "true");
  let batch = { runs: [] };
  let [view, title, content, back] = [];
  try {
    const source = await currentSource();
    batch = source.batch.find ? source.batch : prepare(source.batch);
    batch.lacking = lacking;
    back = shown.visit !== visit() && kept.get(visit())?.batch === batch ? kept.get(visit()) : null;
    if (back) ({ view, title } = back);
    else if (batch.runs.length) [view, title, content] = await route(source);
    else if (!archives) content = [caveats(batch), empty("No runs. None could be read, or none passed the filters.")];
  } catch (error) {
    content = h("p.notice.failed", { role: "alert" }, `This view could not be drawn. ${error.message}`);
    console.error(error);
  }
  if (mine !== turn) return;
  const main = back?.main ?? h("main.stack", { tabindex: -1 }, archives?.panel(batch), content);
  fill(app, masthead(batch, view), main, batch.runs.length > 0 && (batch.footer ??= footer(batch)));
  app.removeAttribute("aria-busy");
  document.title = [title, batch.title, "trailsift"].filter(Boolean).join(" · ");
  const isAnother = view !== shown.view;
  shown = { view, title, main, batch, visit: visit() };
  if (back) {
    (back.focused?.isConnected ? back.focused : main).focus({ preventScroll: true });
    return scrollTo(0, back.top);
  }
  if (isAnother) scrollTo(0, 0);
  if (mine > 1) ((focused && document.getElementById(focused)) || main).focus({ preventScroll: true });
  app.querySelectorAll("[data-arrive]").forEach(arrive);
}

if (["light", "dark"].includes(param("theme"))) document.documentElement.dataset.theme = param("theme");
if (archives) app.before(archives.progress);
if (kind === "server") app.before(standingNotice());
// The browser would scroll the view that is being left.
history.scrollRestoration = "manual";
followLinks(draw);
draw();
