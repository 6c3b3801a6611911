// The server's read-only SQL page. It is made once, so that a visit to another view loses neither text nor result.

import { fill, h, later } from "../dom.js";
import { go, here, param, remember } from "../url.js";
import { failure, results } from "./sql-results.js";
import { schemaPanel } from "./sql-schema.js";
import { notice } from "./widgets.js";

const EXAMPLE = "SELECT session_id, file, line, method, path, status\nFROM network\nWHERE status >= 500";
const DRAFT = "trailsift-sql-draft";

/** The editor's `text` before this page was loaded, and the query that had been `run` then. */
function savedDraft() {
  try {
    return JSON.parse(sessionStorage.getItem(DRAFT));
  } catch {
    return null;
  }
}

function saveDraft(draft) {
  try {
    sessionStorage.setItem(DRAFT, JSON.stringify(draft));
  } catch {
    // Without storage it lasts until the page is loaded again.
  }
}

function sqlPage(source) {
  let [run, running] = [null, null];
  const output = h("div");
  const editor = h("textarea", {
    id: "query",
    rows: 6,
    spellcheck: "false",
    "aria-label": "Query",
    oninput: () => saveDraft({ text: editor.value, run }),
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event),
  });

  function explain(query, { message, span }) {
    if (!span) return failure(message);
    // The server counts characters, and a string here counts the halves of some.
    const [from, to] = span.map((offset) => [...query].slice(0, offset).join("").length);
    if (editor.value === query) editor.setSelectionRange(from, from);
    return failure(message, { query, from, to });
  }

  /** One query runs at a time: the one before is cancelled, with any export of it. */
  function start(query) {
    running?.abort();
    [run, running] = [query, new AbortController()];
    saveDraft({ text: editor.value, run });
    const { signal } = running;
    const cancel = h("button", { id: "cancel-query", onclick: () => running.abort() }, "Cancel");
    const shown = source.sql(query, signal).then(
      (answer) => results(source, query, answer, signal),
      (error) => (signal.aborted ? notice("The query was cancelled.") : explain(query, error)),
    );
    fill(output, later(h("div.stack", h("p.toolbar", h("span.muted", "Running…"), cancel)), shown));
  }

  function submit(event) {
    event.preventDefault();
    if (!editor.value.trim()) return;
    start(editor.value);
    if (run !== param("q")) go(here({ q: run }));
  }

  const form = h(
    "form.stack.tight",
    { onsubmit: submit },
    editor,
    h(
      "div.toolbar",
      h("button.primary", { id: "run-query" }, "Run"),
      h("span.muted", "Ctrl+Enter. Read-only, over this store alone."),
    ),
  );
  const element = h("div.sql", h("div.stack", form, output), schemaPanel(source));
  let draft = savedDraft();
  editor.value = draft?.text ?? EXAMPLE;

  /** Shows the query that the URL names or, if it names none, whatever was here last. */
  return (query) => {
    if (!query) remember({ q: run });
    else if (query !== run) {
      if (query !== draft?.run) editor.value = query;
      draft = null;
      start(query);
    }
    return element;
  };
}

let show;

export function sqlView(source) {
  return [h("h1.unseen", "SQL"), (show ??= sqlPage(source))(param("q"))];
}
