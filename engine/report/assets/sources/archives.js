// The viewer's runs: the sessions of every archive in its list, in list order.

import { groupBy } from "../model/batch.js";
import { webUrl } from "../url.js";
import { judge } from "./history.js";
import { mediaType } from "./media.js";
import { folderOf, LOG_FILE, readSession } from "./session.js";
import { skipRow } from "./summary.js";
import { readZip } from "./zip.js";

const DEEPEST_ZIP = 3;
const PULLED_LOG = /_\d{13}(_\d{10})?\.json$/;
const SKIP_FILE = /(^|\/)skipped\/skip-[^/]*\.json$/;

async function fetchArchive(address) {
  const url = webUrl(address, location.href);
  if (!url) throw new Error("Only http and https links can be fetched. Drop the file on this page instead.");
  const response = await fetch(url, { referrerPolicy: "no-referrer" }).catch(() => {
    throw new Error(
      `${url.host} could not be reached, or it does not let this page read it: another origin has to send ` +
        "Access-Control-Allow-Origin. Download the zip and drop it on this page instead.",
    );
  });
  if (!response.ok) throw new Error(`${url.host} answered ${response.status}. The link may have expired.`);
  return response.blob();
}

async function collect(blob, name, found, onProgress, depth = 0) {
  const files = await readZip(blob);
  const paths = [...files.keys()].filter((path) => !path.startsWith("__MACOSX/")).sort();
  if (paths.some((path) => PULLED_LOG.test(path)))
    throw new Error("It holds a flat pull from a device, which the viewer cannot read. Use trailsift report.");
  const folderPart = (path) => path.slice(0, path.lastIndexOf("/") + 1);
  const logs = paths.filter((path) => LOG_FILE.test(path.split("/").at(-1)));
  const certain = [...new Set(logs.filter((path) => path.endsWith("Log.json")).map(folderPart))];
  // A file such as `1046_findings.json` is named like a log, and must not hide the sessions beside it.
  const isSession = (folder) => certain.includes(folder) || !certain.some((inner) => inner.startsWith(folder));
  const folders = new Set([...new Set(logs.map(folderPart))].filter(isSession));
  // A file belongs to the outermost session folder above it; logs at the root hold only what no folder claims.
  const ownerOf = (path) =>
    [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1)).find((folder) => folders.has(folder)) ?? "";

  for (const [folder, own] of groupBy(paths, ownerOf)) {
    if (folders.has(folder)) {
      const inside = new Map(own.map((path) => [path.slice(folder.length), files.get(path)]));
      found.sessions.push(await readSession(inside, folder.split("/").at(-2) ?? name.replace(/\.zip$/i, "")));
      onProgress(found.sessions.length);
      continue;
    }
    for (const path of own) {
      try {
        if (SKIP_FILE.test(path)) {
          const row = skipRow(await folderOf(files).json(path), path);
          if (!row) throw new Error("It is not a record of a skipped test.");
          found.sessions.push({ row });
        } else if (/\.zip$/i.test(path)) {
          if (depth === DEEPEST_ZIP) throw new Error(`It is nested more than ${DEEPEST_ZIP} zips deep.`);
          await collect(await files.get(path)(), path.split("/").at(-1), found, onProgress, depth + 1);
        }
      } catch (error) {
        found.problems.push({ path: `${name}/${path}`, message: error.message });
      }
    }
  }
}

/** Reads `{ name, file }` or `{ name, url }` once, noting on it what was found or what went wrong. */
async function readArchive(archive, onProgress) {
  const found = { sessions: [], problems: [] };
  try {
    await collect(archive.file ?? (await fetchArchive(archive.url)), archive.name, found, onProgress);
    if (!found.sessions.length) throw new Error("It holds no session: no folder in it has log files.");
  } catch (error) {
    archive.error = error.message;
  }
  Object.assign(archive, found);
}

export async function archiveSource(archives, onProgress) {
  for (const archive of archives) {
    await (archive.reading ??= readArchive(archive, (count) => onProgress(archive, count)));
  }
  // A zip that is given twice is no retry of itself.
  const identity = ({ row }) => JSON.stringify([row.id, row.startedAtMs]);
  const copies = groupBy(
    archives.flatMap((archive) => archive.sessions),
    identity,
  );
  const sessions = [...copies.values()].map(([first]) => first);
  const runs = sessions.map(({ row }) => ({ ...row }));
  return {
    batch: {
      kind: "viewer",
      title: "Session viewer",
      runs,
      ...judge(runs),
      problems: archives.flatMap((archive) => archive.problems),
    },
    part: (run, name) => sessions[run.position].parts[name](),
    findings: async () => [],
    async media(run, { name }) {
      const blob = await sessions[run.position].file(name);
      if (!blob) throw new Error(`${name} is damaged in the archive.`);
      return new Blob([blob], { type: mediaType(name) });
    },
  };
}
