// Values as people read them. What is unknown is a dash, never zero.

import { isContainer } from "./json.js";

export const UNKNOWN = "–";

const known = (format) => (value) => (Number.isFinite(value) ? format(value) : UNKNOWN);
const NUMBER = new Intl.NumberFormat("en");
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });

export const count = known((value) => NUMBER.format(value));
export const plural = (amount, noun, many = `${noun}s`) => `${count(amount)} ${amount === 1 ? noun : many}`;
export const dollars = known((value) => `$${value.toFixed(value && value < 0.1 ? 4 : 2)}`);
export const date = known((ms) => (Math.abs(ms) < 8.64e15 ? `${DATE.format(ms)} UTC` : UNKNOWN));
export const bytes = known((size) => (size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${+(size / 1e6).toFixed(1)} MB`));

/** Never rounds to 100% while something failed. */
export const percent = known((share) => `${share < 1 ? Math.min(99.9, +(share * 100).toFixed(1)) : 100}%`);

export const duration = known((ms) => {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} m ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
});

/** Time since a run began, as `1:02.3`. */
export const offset = known((ms) => {
  const tenths = Math.floor(Math.abs(ms) / 100);
  return `${ms < 0 ? "−" : ""}${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
});

export const text = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));
export const cut = (value, length) => (value.length > length ? `${value.slice(0, length)}…` : value);
export const place = ({ file, line }) => (line == null ? file : `${file}:${line}`);

/** An object's fields on one line. */
export function inline(value) {
  if (value?.constructor !== Object) return cut(text(value), 200);
  const fields = Object.entries(value).map(([key, item]) => `${key}: ${text(item)}`);
  return cut(fields.join(", "), 200);
}

const PLAIN = /^(?!(true|false|null|yes|no|on|off|y|n)$)[A-Za-z][\w./-]*$/i;
// A pattern reads better in single quotes, where a backslash is itself.
const PATTERN = /^[ -&(-~]*\\[ -&(-~]*$/;

function scalar(value) {
  if (typeof value !== "string") return JSON.stringify(value);
  return PLAIN.test(value) ? value : value.length < 500 && PATTERN.test(value) ? `'${value}'` : JSON.stringify(value);
}

const isBranch = (value) => isContainer(value) && Object.keys(value).length > 0;

export function yaml(value) {
  if (!isBranch(value)) return scalar(value);
  const indented = (item) => yaml(item).replaceAll("\n", "\n  ");
  if (Array.isArray(value)) return value.map((item) => `- ${indented(item)}`).join("\n");
  return Object.entries(value)
    .map(([key, item]) => `${scalar(key)}:${isBranch(item) ? "\n  " : " "}${indented(item)}`)
    .join("\n");
}
