// JSON whose integers keep every digit. One that a number would round is held as written, and is stringified so.

const MAY_ROUND = /(?:^|[:,[])\s*-?\d{16}/;

const exact = (_, value, { source }) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? JSON.rawJSON(source) : value;

export const parseJson = (text) => (JSON.rawJSON && MAY_ROUND.test(text) ? JSON.parse(text, exact) : JSON.parse(text));

/** Whether a value is an object or a list, which such an integer is not. */
export const isContainer = (value) => value !== null && typeof value === "object" && !JSON.isRawJSON?.(value);
