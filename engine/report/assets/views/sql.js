// The server's read-only SQL page. A session id in the results leads to its run.

import { h, later } from "../dom.js";
import { count, cut, duration, place, plural, text } from "../format.js";
import { go, here, param } from "../url.js";
import { card, disclosure, notice, runLink, table } from "./widgets.js";

const EXAMPLE = "SELECT session_id, file, line, method, path, status\nFROM network\nWHERE status >= 500";

async function results(source, query) {
  const { columns, rows, numeric, more, notes, elapsedMs } = await source.sql(query);
  function draw(values) {
    const field = (name) => values[columns.indexOf(name)];
    const run = source.batch.findById(field("session_id"));
    const at = field("file") == null ? null : place({ file: field("file"), line: field("line") });
    const tab = /\.(log|txt)$/.test(field("file")) ? "device" : null;
    function cell(value, index) {
      if (value == null) return h(numeric[index] ? "td.muted.number" : "td.muted", "NULL");
      if (run && columns[index] === "session_id") return h("td", runLink(source.batch, run, { at, tab }, value));
      return h(numeric[index] ? "td.number" : "td", cut(text(value), 2000));
    }
    return h("tr", values.map(cell));
  }
  const headers = columns.map((name, index) => (numeric[index] ? `#${name}` : ` ${name}`));
  return [
    notes.map((words) => notice(words)),
    more && notice(`Only the first ${count(rows.length)} rows are shown. Use trailsift sql for all of them.`),
    card(plural(rows.length, "row"), duration(elapsedMs), h("div.results", table(headers, rows, draw))),
  ];
}

async function schema(source) {
  const column = ({ name, type }) => h("p", h("code", name), h("span.muted", ` ${type}`));
  return (await source.tables()).map(({ name, columns }) => disclosure(h("code", name), () => columns.map(column)));
}

export function sqlView(source) {
  const query = param("q");
  const run = (event) => (event.preventDefault(), go(here({ q: editor.value })));
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(event);
  const editor = h(
    "textarea",
    { id: "query", rows: 6, spellcheck: "false", "aria-label": "Query", onkeydown },
    query ?? EXAMPLE,
  );
  const form = h(
    "form.stack.tight",
    { onsubmit: run },
    editor,
    h(
      "div.toolbar",
      h("button.primary", { id: "run-query" }, "Run"),
      h("span.muted", "Ctrl+Enter. Read-only, over this store alone."),
    ),
  );
  return [
    h("h1.unseen", "SQL"),
    h(
      "div.sql",
      h("div.stack", form, query && later(h("div.stack"), results(source, query))),
      card("Tables", null, later(h("div.rows.dense"), schema(source))),
    ),
  ];
}
