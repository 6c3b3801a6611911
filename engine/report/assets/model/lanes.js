// Runs side by side. Lanes of one trail align by step; any others by position.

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

/** Steps sort by phase, then by number, or by their turn within a phase that has no numbers. */
function placesOf(steps) {
  const PHASE_ORDER = ["lead", "Setup", "Trailhead", "trail", "Teardown"];
  const phases = groupBy(steps, (step) => (step.implicit ? "lead" : (step.phase ?? "trail")));
  return new Map(
    [...phases].flatMap(([phase, own]) => own.map((step, turn) => [PHASE_ORDER.indexOf(phase) * 1e6 + turn, step])),
  );
}

/** Rows of steps, one for each lane; a step that a lane never reached is undefined. */
export function alignSteps(lanes, oneTrail) {
  const places = lanes.map(({ steps }) => (oneTrail ? placesOf(steps) : new Map(steps.entries())));
  const all = [...new Set(places.flatMap((own) => [...own.keys()]))].sort((a, b) => a - b);
  return all.map((key) => places.map((own) => own.get(key)));
}
