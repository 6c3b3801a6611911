// Lining up two lists, and the tool calls of two runs.

import { changedFields, fieldsOf, signature } from "./fields.js";

/** Aligning takes time and memory in proportion to the product of the two lengths. */
export const MOST_ALIGNED = 4000;
const IGNORED_ARGUMENTS = ["reason", "reasoning", "ref"];

/** A longest common subsequence, as `[left, right]` pairs with null for a gap. `score` is 0 for no match. */
export function align(left, right, score) {
  const width = right.length + 1;
  const best = new Uint32Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const here = i * width + j;
      const gain = score(left[i], right[j]);
      best[here] = Math.max(best[here + width], best[here + 1], gain && gain + best[here + width + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    const here = i * width + j;
    const gain = i < left.length && j < right.length ? score(left[i], right[j]) : 0;
    if (gain && best[here] === gain + best[here + width + 1]) pairs.push([left[i++], right[j++]]);
    else if (i < left.length && best[here] === best[here + width]) pairs.push([left[i++], null]);
    else pairs.push([null, right[j++]]);
  }
  return pairs;
}

const isIgnored = (path) => path.split(/[.[]/).some((name) => IGNORED_ARGUMENTS.includes(name));

function changeOf(base, current, fields) {
  if (!base || !current) return base ? "baseline_only" : "current_only";
  if (Boolean(base.row.failed) !== Boolean(current.row.failed)) return "outcome_changed";
  return fields.some(({ excuse }) => !excuse) ? "args_changed" : fields.length ? "set_aside" : "same";
}

/** Pairs of rows. Of the longest alignments by name, it takes the one with the most equal arguments. */
export function diffTools(...runs) {
  function call(row) {
    const fields = fieldsOf(row.args ?? {});
    return { row, fields, args: signature([...fields].filter(([path]) => !isIgnored(path))) };
  }
  const isCall = ({ kind }) => kind === "tool" || kind === "action";
  const [left, right] = runs.map(({ rows }) => rows.filter(isCall).slice(0, MOST_ALIGNED).map(call));
  const score = (a, b) => (a.row.name === b.row.name ? MOST_ALIGNED + 1 + (a.args === b.args) : 0);
  return align(left, right, score).map(([a, b]) => {
    const fields = a && b ? changedFields(a.fields, b.fields) : [];
    for (const field of fields) field.excuse = isIgnored(field.path) && "ignored";
    return { base: a?.row, current: b?.row, fields, change: changeOf(a, b, fields) };
  });
}
