// Lining up two runs: tool calls by name, events by the key that Python gave them.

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

/** JSON with sorted keys, after `change(key, value)`; a key whose value becomes undefined is left out. */
function canonical(value, change) {
  return JSON.stringify(value ?? null, (key, original) => {
    const item = change(key, original);
    return item?.constructor === Object
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item;
  });
}

function changeOf(base, current) {
  if (!base || !current) return base ? "baseline_only" : "current_only";
  if (base.row.failed !== current.row.failed) return "outcome_changed";
  return base.args === current.args ? "same" : "args_changed";
}

/** Pairs of rows. Of the longest alignments by name, it takes the one with the most equal arguments. */
export function diffTools(...runs) {
  const ignoring = (key, value) => (IGNORED_ARGUMENTS.includes(key) ? undefined : value);
  const [left, right] = runs.map(({ rows }) =>
    rows
      .filter(({ kind }) => kind === "tool" || kind === "action")
      .slice(0, MOST_ALIGNED)
      .map((row) => ({ row, args: canonical(row.args, ignoring) })),
  );
  const score = (a, b) => (a.row.name === b.row.name ? MOST_ALIGNED + 1 + (a.args === b.args) : 0);
  return align(left, right, score).map(([a, b]) => ({ base: a?.row, current: b?.row, change: changeOf(a, b) }));
}

/** Takes two lists of `{ key }` and gives `{ base, current, change }` in order. */
export function diffByKey(left, right) {
  const numbers = new Map();
  const numbered = (item) => ({ item, id: numbers.get(item.key) ?? numbers.set(item.key, numbers.size).get(item.key) });
  const [a, b] = [left, right].map((items) => items.slice(0, MOST_ALIGNED).map(numbered));
  return align(a, b, (x, y) => +(x.id === y.id)).map(([base, current]) => ({
    base: base?.item,
    current: current?.item,
    change: base && current ? "same" : base ? "baseline_only" : "current_only",
  }));
}
