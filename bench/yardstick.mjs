// What `baselines.py pack` and `scan` do, for Bun, which does it sooner. The targets for rich sessions are against this.
//
//   bun yardstick.mjs pack SESSIONS OUT
//   bun yardstick.mjs scan OUT
import fs from "node:fs";
import { join } from "node:path";
import zlib from "node:zlib";

const HEAVY_KEYS = ["viewHierarchy", "trailblazeNodeTree", "llmMessages", "llmResponse", "toolOptions", "responseBodyRef"];
// For each part of a document: the files that it is made of, and how their text becomes its values.
const PARTS = {
  logs: [/^[0-9a-f]+_.*\.json$/, (text) => lightValues([text])],
  network: [/^network\.ndjson$/, (text) => lightValues(text.split("\n"))],
  events: [/^events\/.*\.ndjson$/, (text) => lightValues(text.split("\n"))],
  deviceLog: [/^device\.log$/, (text) => text.split("\n")],
  trace: [/^trace\.json$/, (text) => JSON.parse(text)],
};

function lightValues(documents) {
  const values = documents.filter((document) => document !== "").map((document) => JSON.parse(document));
  values.forEach((value) => HEAVY_KEYS.forEach((key) => delete value[key]));
  return values;
}

function documentOf(session) {
  const names = fs.readdirSync(session, { recursive: true });
  const valuesOf = ([pattern, parse]) =>
    names.filter((name) => pattern.test(name)).flatMap((name) => parse(fs.readFileSync(join(session, name), "utf8")));
  return Object.fromEntries(Object.entries(PARTS).map(([part, recipe]) => [part, valuesOf(recipe)]));
}

const [verb, source, target] = process.argv.slice(2);
const entries = fs.readdirSync(source, { withFileTypes: true });
if (verb === "pack") {
  fs.mkdirSync(target);
  for (const { name } of entries.filter((entry) => entry.isDirectory())) {
    fs.writeFileSync(join(target, `${name}.json.gz`), zlib.gzipSync(JSON.stringify(documentOf(join(source, name)))));
  }
} else {
  const eventsIn = ({ name }) => JSON.parse(zlib.gunzipSync(fs.readFileSync(join(source, name))).toString()).events.length;
  console.log(entries.reduce((sum, entry) => sum + eventsIn(entry), 0), "events");
}
