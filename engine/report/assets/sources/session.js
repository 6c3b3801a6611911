// One session in a zip, read into the same row and parts that Python hands the page.

import { parseJson } from "../json.js";
import { hostTimes, measuredClock } from "./clocks.js";
import { failureOf } from "./history.js";
import { LOG_FILE } from "./layout.js";
import { imageName, VIDEO } from "./media.js";
import { timelineOf } from "./moments.js";
import {
  deviceLogFiles,
  EVENT_FILE,
  NETWORK_FILE,
  readDeviceLog,
  readEvents,
  readRequests,
  readTrace,
} from "./streams.js";
import { summarize } from "./summary.js";
import { string } from "./values.js";

const CI_FILES = ["session_result.json", "host_ci_context.json"];
const TREES = ["trailblazeNodeTree", "viewHierarchy", "viewHierarchyFiltered"];
const TRANSCRIPT = ["llmMessages", "llmResponse"];
const HEAVY = [
  ...TREES,
  ...TRANSCRIPT,
  "driverMigrationTreeNode",
  "frameTrees",
  "viewHierarchyText",
  "toolOptions",
  "visibleStrings",
];

/** The files of one folder. Whatever cannot be read is noted in `problems` and reads as absent. */
function folderOf(files) {
  const problems = new Map();
  const folder = {
    has: (name) => files.has(name),
    matching: (pattern) => [...files.keys()].filter((name) => pattern.test(name)).sort(),
    problem: (file, message, line) => void problems.set(`${file}:${line}`, { file, line, message }),
    problems: () => [...problems.values()],
    blob: async (name) =>
      files
        .get(name)
        ?.read()
        .catch((error) => folder.problem(name, error.message)),
    text: async (name) => (await folder.blob(name))?.text() ?? "",
    async json(name) {
      const blob = await folder.blob(name);
      try {
        return blob && parseJson(await blob.text());
      } catch {
        return folder.problem(name, "It is not JSON.");
      }
    },
  };
  return folder;
}

async function* logsOf(folder) {
  const names = folder.matching(LOG_FILE);
  const AT_ONCE = 16;
  for (let start = 0; start < names.length; start += AT_ONCE) {
    const batch = await Promise.all(
      names.slice(start, start + AT_ONCE).map(async (file) => [file, await folder.json(file)]),
    );
    for (const [file, log] of batch) {
      if (typeof log?.class === "string") yield [file, log];
      else if (log !== undefined) folder.problem(file, "It is not a log: it has no class.");
    }
  }
}

/** The runner numbers its logs from 1, so a number that no file has is a log that was lost. */
function noteMissingLogs(folder) {
  const logs = folder.matching(LOG_FILE).filter((name) => name.endsWith("Log.json"));
  const numbered = logs.map((name) => name.match(/^(\d{3,6})_(?:\d{13}_)?[A-Za-z]*Log\.json$/));
  // Logs that CI named by a hash may be those that seem to be missing.
  if (numbered.includes(null)) return;
  const byNumber = new Map(numbered.map(([name, number]) => [Number(number), name]));
  const numbers = [...byNumber.keys()].filter(Boolean).sort((a, b) => a - b);
  const gap = numbers.findIndex((number, index) => number !== index + 1);
  if (gap < 0) return;
  const more = numbers.at(-1) - numbers.length - 1;
  folder.problem(byNumber.get(numbers[gap]), `Log ${gap + 1} is missing before it${more ? `, and ${more} more` : ""}.`);
}

function inWriteOrder(records) {
  const ordinal = ({ file }) => Number(file.match(/^(\d+)_/)?.[1]);
  const ordinals = new Set(records.map(ordinal));
  if (ordinals.size === records.length && !ordinals.has(NaN)) return records.sort((a, b) => ordinal(a) - ordinal(b));
  return records.sort((a, b) => (a.timeMs ?? Infinity) - (b.timeMs ?? Infinity) || a.file.localeCompare(b.file));
}

/** A generic root without children is a placeholder for "no tree". */
const treeOf = (log) => TREES.map((key) => log[key]).find((tree) => tree?.driverDetail || tree?.children?.length);

async function readTrees(folder) {
  const [trees, byFile] = [[], {}];
  for await (const [file, log] of logsOf(folder)) if (treeOf(log)) byFile[file] = trees.push(treeOf(log)) - 1;
  return { trees, byFile };
}

async function readTranscripts(folder) {
  const byFile = {};
  for await (const [file, { llmMessages, llmResponse }] of logsOf(folder)) {
    if (llmMessages || llmResponse) byFile[file] = { llmMessages, llmResponse };
  }
  return byFile;
}

function mediaPart(folder, records) {
  const references = records.map(({ screenshot }) => screenshot).filter(Boolean);
  const media = [...references, ...folder.matching(VIDEO)].map((reference) => [
    reference,
    { name: imageName(reference) },
  ]);
  return Object.fromEntries(media.filter(([, { name }]) => folder.has(name)));
}

async function ciFiles(folder) {
  async function excerpt(file) {
    const lines = (await folder.text(file)).trimEnd().split(/\r?\n/);
    return { file, lines: lines.map((line, index) => [index + 1, line]), numbered: true };
  }
  return Promise.all(CI_FILES.filter(folder.has).map(excerpt));
}

async function stepsPart(folder, records, has) {
  // Reading the streams is what finds their unreadable lines.
  const requests = await readRequests(folder, await readEvents(folder));
  for (const file of folder.matching(/^capture-incomplete(\.[^/]+)?\.txt$/)) {
    folder.problem(file, `The capture lost data. ${(await folder.text(file)).trim()}`);
  }
  const hasNetwork = requests.length > 0 || folder.matching(NETWORK_FILE).length > 0;
  const present = {
    ...has,
    requests: hasNetwork,
    bodies: hasNetwork,
    events: folder.matching(EVENT_FILE).length > 0,
    deviceLog: deviceLogFiles(folder).length > 0,
    screenshots: true,
    screenText: false,
    masks: false,
    trace: (await readTrace(folder)).length > 0,
  };
  return {
    timeline: timelineOf(records, await folder.text("recording.trail.yaml")),
    hasMedia: true,
    videos: folder.matching(VIDEO),
    parts: Object.fromEntries(Object.entries(present).map(([name, kept]) => [name, kept ? "kept" : "none"])),
    excerpts: await ciFiles(folder),
    problems: folder.problems(),
  };
}

/** The viewer reads no screen text, and so says nothing of that, nor of a missing trace. */
function capturedIn(folder) {
  const streams = folder.matching(EVENT_FILE);
  const ran = {
    network: folder.matching(NETWORK_FILE).length || streams.some((name) => /network/i.test(name)),
    events: streams.length,
    analytics: streams.some((name) => /analytic/i.test(name)),
    device_log: deviceLogFiles(folder).length,
  };
  const always = ["trailblaze_logs", "objectives", "tools", "llm_calls", "screen_text", "trace"];
  return [...always, ...Object.keys(ran).filter((kind) => ran[kind])];
}

export async function readSession(files, name) {
  const folder = folderOf(files);
  const records = [];
  const has = { trees: false, llm: false };
  for await (const [file, log] of logsOf(folder)) {
    has.trees ||= Boolean(treeOf(log));
    has.llm ||= TRANSCRIPT.some((key) => log[key]);
    for (const key of HEAVY) delete log[key];
    // A capture with no screenshot may have a frame that was cut from the video.
    const frame = `${log.captureId}.webp`;
    records.push({ file, log, screenshot: string(log.screenshotFile) || (folder.has(frame) ? frame : null) });
  }
  hostTimes(records.map(({ log }) => log)).forEach((timeMs, index) => (records[index].timeMs = timeMs));
  inWriteOrder(records);
  const [result, context] = await Promise.all(CI_FILES.map(folder.json));
  const onHostClock = measuredClock(await folder.json("session_device_clock.json"));
  const unread = new Set(folder.problems().map(({ file }) => file));
  noteMissingLogs(folder);
  const requests = async () => (await readRequests(folder, await readEvents(folder))).map(onHostClock);
  return {
    row: {
      ...summarize(records, result ?? {}, context ?? {}, name),
      captured: capturedIn(folder),
      failure: failureOf(timelineOf(records)),
    },
    unread,
    file: folder.blob,
    parts: {
      steps: () => stepsPart(folder, records, has),
      media: () => mediaPart(folder, records),
      requests,
      bodies: requests,
      events: async () => (await readEvents(folder)).map(onHostClock),
      deviceLog: () => readDeviceLog(folder),
      trace: async () => (await readTrace(folder)).map(onHostClock),
      trees: () => readTrees(folder),
      llm: () => readTranscripts(folder),
    },
  };
}
