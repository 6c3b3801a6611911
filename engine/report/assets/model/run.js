// One run, opened: its steps at once, and its heavier parts when a view asks for them.

import { buildSteps, failureOf } from "./steps.js";

/** Resolves to null when the report left the run's steps out. */
export async function openRun(source, run) {
  const detail = await source.part(run, "steps");
  if (!detail) return null;
  const model = buildSteps(detail.logs);
  // Where its screenshots and videos are, by the names that the logs use. Null when the report left them out.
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
    frames: model.rows.flatMap((row) => row.frames).filter(({ record }) => record.log.screenshotFile),
    failure: run.status === "failed" ? failureOf(model.steps) : null,
    part: (name) => loaded.get(name) ?? loaded.set(name, load(name)).get(name),
  };
}

export const canOpen = (batch, run) => batch.kind !== "index" && run.status !== "skipped";

/** The last frame of these rows that has a picture. */
export const lastFrame = (rows) =>
  rows.flatMap((row) => row.frames).findLast(({ record }) => record.log.screenshotFile);
