// Values taken apart into fields, so that two can be compared field by field.

import { text } from "../format.js";
import { isContainer, parseJson } from "../json.js";

/**
 * Adds each field of a value to a map by its path. `label` is how `comparing.py` wrote the field to mask it, and
 * `written` tells a number from a string of its digits.
 */
export function fieldsOf(value, path = "", fields = new Map(), name = "") {
  const entries = isContainer(value) ? Object.entries(value) : [];
  if (!entries.length && value !== undefined)
    fields.set(path, { value, name, written: JSON.stringify(value), label: `${name}: ${text(value)}` });
  for (const [key, item] of entries) {
    const step = /^[\w$@-]+$/.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`;
    if (Array.isArray(value)) fieldsOf(item, `${path}[${key}]`, fields, name);
    else fieldsOf(item, path + step, fields, key);
  }
  return fields;
}

/** A body as the JSON that it holds, or else as it is. */
export function parsedBody(body) {
  try {
    return typeof body === "string" ? parseJson(body) : undefined;
  } catch {
    return body;
  }
}

/** `{ path, base, current }` for each field that is not the same. A side that lacks it is undefined. */
export function changedFields(base, current) {
  const paths = new Set([...base.keys(), ...current.keys()]);
  const isEmptied = (path, side) => isContainer(side.get(path)?.value) && !(base.has(path) && current.has(path));
  const changes = [...paths]
    .filter((path) => base.get(path)?.written !== current.get(path)?.written)
    .map((path) => ({ path, base: base.get(path), current: current.get(path) }));
  // An empty list or object that gained fields is told by those.
  const telling = changes.filter(({ path }) => !isEmptied(path, base) && !isEmptied(path, current));
  return telling.length ? telling : changes;
}

/** Equal for two maps of fields exactly when `write` gives the same for each field. */
export const signature = (fields, write = ({ written }) => written) =>
  JSON.stringify([...fields].map(([path, field]) => [path, write(field)]).sort(([a], [b]) => (a < b ? -1 : 1)));
