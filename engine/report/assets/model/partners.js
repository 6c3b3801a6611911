// The other runs that a run is worth looking at beside.

import { inTimeOrder } from "./batch.js";
import { canOpen, hasTimeline } from "./run.js";

const hasPassed = (run) => run.outcome === "PASSED";

/** The other runs of its test: the earlier ones from the nearest back, then the later ones. */
function kinOf(batch, run) {
  const all = inTimeOrder(batch.runs.filter((other) => other.identity === run.identity && canOpen(batch, other)));
  const at = all.indexOf(run);
  return [...all.slice(0, at).reverse(), ...all.slice(at + 1)].filter(hasTimeline);
}

/** `[baseline, current]` for a run's Compare button, or nothing if its test ran only once. */
export function pairFor(batch, run) {
  const kin = kinOf(batch, run);
  const attempts = kin.filter((other) =>
    run.judged?.chains.some((chain) => chain.includes(run) && chain.includes(other)),
  );
  // A pass on retry is the baseline of the attempt that it rescued.
  const rescued = hasPassed(run) && attempts.find((other) => !hasPassed(other));
  if (rescued) return [run, rescued];
  const onDevice = kin.filter(({ device }) => device === run.device);
  const onBranch = onDevice.filter(({ branch }) => branch === run.branch);
  const baseline = [attempts, onBranch, onDevice, kin].flat().find(hasPassed) ?? onDevice[0] ?? kin[0];
  return baseline && [baseline, run];
}

/** Other passing runs of the baseline's test on its device. What differs among them is no news. */
export function controlsFor(batch, base, current) {
  return kinOf(batch, base).filter((run) => run !== current && run.status === "passed" && run.device === base.device);
}

/** The run, and the run that decides its test on each other device in its build. With no such device, its pair. */
export function lanesFor(batch, run) {
  const deciding = (batch.builds[run.judged?.order]?.verdicts ?? []).map((judged) => judged.run);
  const others = deciding.filter(
    (other) => other.identity === run.identity && other.device !== run.device && canOpen(batch, other),
  );
  return (!others.length && pairFor(batch, run)) || [run, ...others];
}
