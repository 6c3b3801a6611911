// Small pieces that several views share.

import { fill, h } from "../dom.js";
import { bytes, count, text } from "../format.js";
import { parseJson } from "../json.js";
import { namedDevice, STATUSES, verdict } from "../model/batch.js";
import { canOpen } from "../model/run.js";
import { go, here, param, remember, to, webUrl } from "../url.js";

const NEW_TAB = { target: "_blank", rel: "noopener noreferrer" };

/** A status as a shape as well as a colour. */
export const mark = (status, label = STATUSES[status]) =>
  h(`span.mark.${status}`, { role: "img", "aria-label": label });

export const badge = (run) => h(`span.badge.${run.status}`, h(`span.mark.${run.status}`), verdict(run));

/** A link if the address is http(s), and otherwise only its text. */
export function external(address, label = address) {
  const url = webUrl(address);
  return url ? h("a", { href: url.href, ...NEW_TAB }, label) : label;
}

/** A link to a run, or the same content unlinked when there is nothing to open. */
export function runLink(batch, run, { classes = "", title, ...changes } = {}, ...content) {
  if (canOpen(batch, run)) return h(`a${classes}`, { title, href: to({ run: run.ref, ...changes }) }, content);
  const url = batch.kind === "index" && webUrl(run.link, "https://relative.invalid/");
  return url
    ? h(`a${classes}`, { title, href: run.link, ...NEW_TAB }, content)
    : h(`span${classes}`, { title }, content);
}

/** A link to the page of a run's test. An index has no such pages, and neither has a run that names no test. */
export function testLink(batch, run, classes, words = run.title) {
  const href = run.test && batch.kind !== "index" && to({ view: "test", test: run.test, target: run.target });
  return href ? h(`a${classes}`, { href }, words) : h(`span${classes}`, words);
}

export const ownerChips = (owners = []) => owners.map((owner) => h("span.chip.owner", { title: "Owner" }, owner));

export const knownIssueChips = (links = []) =>
  links.map((link) =>
    h("span.chip", { title: link }, webUrl(link) ? external(link, "known issue") : `known issue: ${link}`),
  );

export const buildName = (name) => (/^\d+$/.test(name) ? `Build ${name}` : name || "No build");

export function runLine(batch, run, changes) {
  const where = [namedDevice(run.device), batch.builds.length > 1 && buildName(run.build)];
  return h(
    "div.run-line",
    mark(run.status, verdict(run)),
    runLink(batch, run, changes, run.title),
    h("span.muted", where.filter(Boolean).join(" · ")),
  );
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), aside && h("span.muted", aside)), content);
}

/** Python's wording has code between backticks. */
export const withCode = (words) => words.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));

export const notice = (...content) => h("p.notice", content);
export const empty = (...content) => h("p.empty", content);

/** Puts the first items into `list`, and returns it with a button for the rest, so that a huge list costs little. */
export function paged(list, items, draw, size = 50, first = size) {
  let shown = 0;
  const more = h("button.more", { onclick: () => add(size * 4) });
  function add(amount) {
    list.append(...items.slice(shown, shown + amount).flatMap(draw));
    shown += amount;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
  }
  add(first);
  return [list, more];
}

/** A disclosure whose content is made when it is first opened. */
export function disclosure(summary, content, { open = false, classes = "", ontoggle } = {}) {
  const body = h("div.disclosed");
  const element = h(`details${classes}`, { open }, h("summary", summary), body);
  let [drawn, wasOpen] = [false, open];
  element.reveal = () => {
    if (!drawn) fill(body, content());
    drawn = element.open = true;
  };
  element.addEventListener("toggle", () => {
    if (element.open) element.reveal();
    // One that begins open gets this event too, and perhaps only when another view has the address.
    if (element.open !== wasOpen) ontoggle?.((wasOpen = element.open));
  });
  if (open) element.reveal();
  return element;
}

/** A disclosure that is open when the URL's parameter `name` is `key`. */
export function addressed(name, key, summary, content) {
  const ontoggle = (open) => (open || param(name) === key) && remember({ [name]: open ? key : null });
  const element = disclosure(summary, content, { open: param(name) === key, ontoggle });
  if (element.open) element.dataset.arrive = "";
  return element;
}

export function table(headers, rows, draw, { size = 200, first = size } = {}) {
  const [body, more] = paged(h("tbody"), rows, draw, size, first);
  const head = headers.map((name) =>
    h(name.startsWith("#") ? "th.number" : "th", { scope: "col" }, name.replace(/^#/, "")),
  );
  return [h("div.scroll", h("table", h("thead", h("tr", head)), body)), more];
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== "" && value !== false);
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value instanceof Node ? value : text(value))]),
  );
}

export const code = (content) => h("pre", { tabindex: 0 }, content);

/** Text, indented if it is JSON. */
export function payload(value) {
  if (typeof value !== "string") return code(JSON.stringify(value ?? null, null, 2));
  try {
    return code(JSON.stringify(parseJson(value), null, 2));
  } catch {
    return code(value);
  }
}

/** A menu of `[value, label]` that is one parameter of the URL. */
export function choice(label, name, options, current, changes = {}) {
  const onchange = (event) => go(here({ ...changes, [name]: event.target.value }));
  const items = options.map(([value, words]) => h("option", { value, selected: value === current }, words));
  return h("label.field", h("span", label), h("select", { id: `choose-${name}`, onchange }, items));
}

/** A menu of these branches, which are oldest first. It is there only if there is a choice, or one was made. */
export function branchChoice(branches) {
  const names = [...new Set([...branches.toReversed(), param("branch")].filter(Boolean))];
  const options = [["", "All"], ...names.map((name) => [name, name])];
  return (
    (names.length > 1 || param("branch") != null) &&
    choice("Branch", "branch", options, param("branch") ?? "", { failure: null })
  );
}

/** Links of `[value, label, address]`, of which one is current. */
export function tabs(label, items, current, style = "tabs") {
  const link = ([value, words, href]) =>
    h("a", { href, id: `${style}-${value}`, "aria-current": value === current && "page" }, words);
  return h(`nav.${style}`, { "aria-label": label }, items.map(link));
}

export function searchBox(label, value, onchange) {
  const oninput = (event) => onchange(event.target.value);
  return h("input.search", { type: "search", id: "search", placeholder: label, "aria-label": label, value, oninput });
}

export function matcher(search) {
  const words = (search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (...fields) => {
    if (!words.length) return true;
    const haystack = fields.map(text).join("\n").toLowerCase();
    return words.every((word) => haystack.includes(word));
  };
}

export function copyButton(label, content, attributes = {}) {
  async function onclick({ currentTarget: button }) {
    const copied = await navigator.clipboard?.writeText(content()).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "The browser refused";
    setTimeout(() => (button.textContent = label), 1500);
  }
  return h("button", { onclick, ...attributes }, label);
}

const PARTS = {
  steps: ["This run's steps were"],
  findings: ["This run's findings were"],
  requests: ["This run's requests were"],
  events: ["This run's events were"],
  bodies: ["Bodies were", null, "bodies"],
  deviceLog: ["The device log was"],
  earlierLog: ["The earlier lines were"],
  masks: ["The masks that set noise aside were"],
  trace: ["The trace was"],
  screenText: ["The text of the screen was"],
  trees: ["View trees were", "No view tree was captured here.", "trees"],
  llm: ["The LLM transcript was", "This run logged no LLM transcript.", "llm"],
  screenshots: ["Screenshots were", "This screenshot is not in the session.", "screenshots"],
  video: ["The video was"],
};

const CAPTURE_OF = { requests: "network", bodies: "network", events: "events", deviceLog: "device_log" };

/** Says which of these kinds of capture did not run, and what would record them. */
export function notCaptured(batch, run, kinds) {
  const lacking = kinds.filter((kind) => !run.captured.includes(kind)).map((kind) => batch.lacking[kind]);
  const advice = run.captureAdvice && ` ${run.captureAdvice.replace(/^./, (first) => first.toUpperCase())}`;
  return (
    lacking.length > 0 &&
    h("p.muted.not-captured", h("b", "Not captured: "), `${lacking.join("; ")}.`, advice && advice.replace(/\.?$/, "."))
  );
}

export const shellWord = (word) => (/^\w[\w.-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Says why a part of a run, or a list of parts, is not here, and how to get it. */
export function absence(batch, run, part, why) {
  const [subject, never, keep] = Array.isArray(part) ? [`This run's ${part.join(" and ")} were`] : PARTS[part];
  if (why === "none") return never ? h("p.notice.absent", never) : notCaptured(batch, run, [CAPTURE_OF[part]]);
  if (why === "dropped") {
    const advice = ["Use the original files, or pack with ", h("code", `--keep ${keep}`), "."];
    return h("p.notice.absent", `${subject} dropped when the store was packed. `, advice);
  }
  return h(
    "p.notice.absent",
    `${subject} left out to keep this report under ${bytes(batch.maxSize)}. To see the whole run, use `,
    h("code", "trailsift serve"),
    ", or make the report again with a larger ",
    h("code", "--max-size"),
    " or for this run alone: ",
    h("code", `--id ${shellWord(run.id)}`),
  );
}
