// The runs of `trailsift serve`, fetched as they are opened.

import { parseJson } from "../json.js";

const GONE = "The server does not answer. Start trailsift serve again, then reload this page.";
const LOOK_EVERY_MS = 3000;

// The id of the reading of the store that this page's batch came from.
let shown = null;
let onStanding = () => {};

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    if (options?.signal?.aborted) throw error;
    onStanding({ gone: GONE });
    throw new Error(GONE);
  });
  const standing = JSON.parse(response.headers.get("Trailsift-Standing"));
  if (standing) {
    if (path === "batch") shown = standing.reading;
    onStanding({ ...standing, replaced: shown != null && standing.reading !== shown });
  }
  if (response.ok) return response;
  const { detail, span } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { span });
}

const ask = async (path, options) => parseJson(await (await request(path, options)).text());

function posting(body, signal) {
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
}

/** Tells how this page stands to the store: after each answer, and every few seconds while the page is in sight. */
export function watchStanding(tell) {
  onStanding = tell;
  let looking = false;
  async function look() {
    if (looking || document.hidden) return;
    looking = true;
    await request("standing").catch(() => {});
    looking = false;
  }
  setInterval(look, LOOK_EVERY_MS);
  document.addEventListener("visibilitychange", look);
}

export async function serverSource() {
  const part = (run, name) => ask(`parts/${name}?${new URLSearchParams({ session: run.id })}`);
  return {
    batch: await ask("batch"),
    part,
    answer: (question, about) => ask(`answers/${question}?${new URLSearchParams({ about })}`),
    findings: async (run) => (run.findings ? part(run, "findings") : []),
    schema: () => ask("schema"),
    // Aborting either stops the query in the server.
    sql: (query, signal) => ask("sql", posting({ query }, signal)),
    sqlFile: async (query, format, signal) => (await request("sql", posting({ query, format }, signal))).blob(),
  };
}
