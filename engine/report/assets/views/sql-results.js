// What a query gave: its first rows, the whole of them as a file, or its error. A session id leads to its run.

import { download, fill, h } from "../dom.js";
import { count, cut, duration, place, plural } from "../format.js";
import { card, copyButton, notice, payload, runLink, table } from "./widgets.js";

const LONGEST_CELL = 60;
const FORMATS = ["csv", "json"];

/** An error, and the lines of the query that hold `from` to `to`, with that part marked. */
export function failure(message, { query, from, to } = {}) {
  const reason = h("p.reason", message);
  if (query == null) return h("div.notice.failed", { role: "alert" }, reason);
  const before = query.slice(0, from).split(/\r\n?|\n/);
  const [after] = query.slice(to).split(/[\r\n]/);
  const line = [before.at(-1), h("mark", query.slice(from, to) || " "), after];
  return h("div.notice.failed", { role: "alert" }, reason, h("pre", h("span.muted", `Line ${before.length}: `), line));
}

function openValue(column, value, cellLength) {
  const isCut = value.length > cellLength && [...value].length > cellLength;
  const dialog = h(
    "dialog.card.value",
    { "aria-label": column, onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", column),
      h(
        "span.actions",
        copyButton("Copy", () => value),
        h("button", { autofocus: true, onclick: () => dialog.close() }, "Close"),
      ),
    ),
    isCut && notice(`These are its first ${count(cellLength)} characters. A download has the whole value.`),
    payload(value),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

/** Buttons that run the query again for all its rows. It goes on until `signal` or the reader cancels it. */
function exportBar(source, query, signal) {
  const status = h("span.actions", { role: "status" });
  let running;

  async function send(format, deliver, done) {
    running?.abort();
    const mine = (running = new AbortController());
    const say = (...content) => running === mine && fill(status, content);
    say(h("span.muted", "Fetching every row…"), h("button", { onclick: () => mine.abort() }, "Cancel"));
    const file = source.sqlFile(query, format, AbortSignal.any([signal, mine.signal]));
    const [fetched, delivered] = await Promise.allSettled([file, deliver(file)]);
    if (mine.signal.aborted) say(h("span.muted", "Cancelled."));
    else if (fetched.reason) say(h("span.bad", fetched.reason.message));
    else if (delivered.reason) say(h("span.bad", "The browser refused to copy. Download it instead."));
    else say(h("span.muted", done));
  }
  // A browser lets a page copy only at a click, so the clipboard is handed a promise.
  async function copy(file) {
    const plain = file.then((blob) => new Blob([blob], { type: "text/plain" }));
    await Promise.all([plain, navigator.clipboard.write([new ClipboardItem({ "text/plain": plain })])]);
  }
  const buttons = (verb, act) =>
    h(
      "span.actions",
      h("span.muted", verb),
      FORMATS.map((format) => {
        const name = format.toUpperCase();
        return h("button", { "aria-label": `${verb} ${name}`, onclick: () => act(format) }, name);
      }),
    );
  return h(
    "div.toolbar.exports",
    buttons("Copy", (format) => send(format, copy, "Copied.")),
    buttons("Download", (format) => send(format, async (file) => download(`query.${format}`, await file), "Saved.")),
    status,
  );
}

export function results(source, query, { columns, rows, numeric, more, notes, elapsedMs, cellLength }, signal) {
  function draw(values) {
    const field = (name) => values[columns.indexOf(name)];
    const run = source.batch.findById(field("session_id"));
    const at = field("file") == null ? null : place({ file: field("file"), line: field("line") });
    const tab = /\.(log|txt)$/.test(field("file")) ? "device" : null;
    function cell(value, index) {
      if (value == null) return h(numeric[index] ? "td.muted.number" : "td.muted", "NULL");
      if (run && columns[index] === "session_id") return h("td", runLink(source.batch, run, { at, tab }, value));
      if (value.length <= LONGEST_CELL && !/[\r\n]/.test(value)) return h(numeric[index] ? "td.number" : "td", value);
      const onclick = () => openValue(columns[index], value, cellLength);
      return h("td", h("button.link", { title: "Open this value", onclick }, cut(value, LONGEST_CELL)));
    }
    return h("tr", values.map(cell));
  }
  const headers = columns.map((name, index) => (numeric[index] ? `#${name}` : ` ${name}`));
  return [
    notes.map((words) => notice(words)),
    card(
      more ? `The first ${plural(rows.length, "row")}` : plural(rows.length, "row"),
      duration(elapsedMs),
      more && h("p.muted.exports", "There are more. Copy and Download give them all."),
      exportBar(source, query, signal),
      h("div.results", table(headers, rows, draw)),
    ),
  ];
}
