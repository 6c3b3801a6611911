// A run's device log, put together from the pieces that the page has, with the level of each line.

import { embeddedJson } from "../sources/embedded.js";

const LONGEST_HEAD = 400;
const logs = new WeakMap();

/** A line in no known layout continues the one before it, as the frames of a stack trace do. */
async function withLevels(rows) {
  const { heads, levels } = await embeddedJson("log-layouts");
  const patterns = heads.map((head) => new RegExp(`^(?:${head})`));
  let previous = {};
  function levelOf(file, line, text) {
    const start = text.slice(0, LONGEST_HEAD);
    const head = patterns.find((pattern) => pattern.test(start))?.exec(start);
    if (head) return levels[head.groups?.level?.toLowerCase()];
    return file === previous.file && line === previous.line + 1 ? previous.level : null;
  }
  return rows.map(
    ([file, line, text, stated]) => (previous = { file, line, text, level: stated ?? levelOf(file, line, text) }),
  );
}

async function gather({ source, run, part }) {
  const { data, absent } = await part("deviceLog");
  if (absent) return { absent };
  const pieces = [data.lines.slice(data.cited)];
  for (let number = 0; number < (data.earlierPieces ?? 0); number++) {
    const piece = await source.part(run, `earlierLog-${number}`);
    if (!piece) break;
    pieces.unshift(piece);
  }
  const unbroken = pieces.flat();
  const isLacking = ([file, line]) => !unbroken.some((other) => other[1] === line && other[0] === file);
  const cited = data.lines.slice(0, data.cited ?? 0).filter(isLacking);
  return { total: data.total, lines: await withLevels([...cited, ...unbroken]) };
}

/** `{ total, lines }`, or `{ absent }` with the reason. */
export const readLog = (opened) => logs.get(opened) ?? logs.set(opened, gather(opened)).get(opened);
