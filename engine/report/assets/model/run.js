// One run, opened: its steps at once, and its heavier parts when a view asks for them.

import { entryOf, layOut } from "./timeline.js";

const PARTS = "requests bodies events masks deviceLog screenText trace screenshots trees llm".split(" ");

/** A run that has no record besides its row takes no block of the page. */
function nothingRecorded() {
  const timeline = { steps: [], moments: [], facts: [], documents: [] };
  return { timeline, videos: [], problems: [], parts: Object.fromEntries(PARTS.map((name) => [name, "none"])) };
}

/** Resolves to null when the report left the run's steps out. */
export async function openRun(source, run) {
  const detail = run.bare ? nothingRecorded() : await source.part(run, "steps");
  if (!detail) return null;
  const model = layOut(detail.timeline, run);
  // Where its screenshots and videos are, by the names that its moments use. Null when the report left them out.
  const media = detail.hasMedia ? await source.part(run, "media") : {};
  const loaded = new Map();

  /** `{ data }`, or `{ absent }` with the reason: "none", "dropped" or "leftOut". */
  async function load(name) {
    if (detail.parts[name] !== "kept") return { absent: detail.parts[name] };
    const data = await source.part(run, name);
    if (!data) return { absent: "leftOut" };
    const kind = { requests: "request", events: "event" }[name];
    return { data: kind ? data.map((record, index) => ({ ...record, kind, index })) : data };
  }

  return {
    ...model,
    source,
    run,
    detail,
    media,
    frames: model.rows.flatMap((row) => row.frames).filter(({ record }) => record.screenshot),
    failure: run.status === "failed" ? entryOf(model, run.failure) : null,
    part: (name) => loaded.get(name) ?? loaded.set(name, load(name)).get(name),
  };
}

export const canOpen = (batch, run) => batch.kind !== "index" && run.status !== "skipped" && !run.unselected;

export const hasTimeline = (run) =>
  ["objectives", "tools", "network", "events"].some((kind) => run.captured.includes(kind));

/** Only Trailblaze records event streams, so no other run is said to lack them. */
export const mayHaveEvents = (run) => run.captured.includes("trailblaze_logs");

/** The last frame of these rows that has a picture. */
export const lastFrame = (rows) => rows.flatMap((row) => row.frames).findLast(({ record }) => record.screenshot);
