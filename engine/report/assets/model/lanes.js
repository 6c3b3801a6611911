// Runs side by side. Lanes of one test align by the text of their steps; any others by position.

import { align } from "./align.js";
import { groupBy } from "./batch.js";

/** One lane for a run, or one for each device if it drove several. `rowsOf(step)` gives the lane's share of a step. */
export function lanesOf(opened) {
  const devices = [...new Set(opened.rows.map((row) => row.deviceName).filter(Boolean))];
  const steps = opened.steps.filter((step) => !step.implicit || step.rows.length);
  if (devices.length < 2) return [{ opened, steps, rowsOf: (step) => step.rows }];
  // A row that names no device belongs to the last one named.
  let device = devices[0];
  const rows = groupBy(opened.rows, (row) => (device = row.deviceName ?? device));
  return devices.map((name) => ({
    opened,
    name,
    steps,
    rowsOf: (step) => rows.get(name).filter((row) => row.step === step),
  }));
}

/** Rows of steps, one for each lane; a step that a lane lacks is undefined. */
export function alignSteps(lanes, oneTest) {
  const same = (row, step) => {
    const other = row.find(Boolean);
    return Number(other.prompt === step.prompt && other.phase === step.phase);
  };
  const byPosition = (rows, steps) =>
    Array.from({ length: Math.max(rows.length, steps.length) }, (_, at) => [rows[at], steps[at]]);
  return lanes.reduce(
    (rows, { steps }, lane) =>
      (oneTest ? align(rows, steps, same) : byPosition(rows, steps)).map(([row, step]) => [
        ...(row ?? Array(lane)),
        step ?? undefined,
      ]),
    [],
  );
}
