// The viewer's runs: the sessions of every archive in its list, in list order.

import { bytes, plural } from "../format.js";
import { settleCopies } from "./copies.js";
import { fetchArchive } from "./fetching.js";
import { judge } from "./history.js";
import * as layout from "./layout.js";
import { mediaType } from "./media.js";
import { readSession } from "./session.js";
import { reportedEndings, skipRow, withReportedEnding } from "./summary.js";
import { readZip } from "./zip.js";

const DEEPEST_ZIP = 3;
const ZIP = /\.zip$/i;
const nothingFound = () => ({ sessions: [], endings: [], problems: [], passedOver: [] });

async function jsonOf(file) {
  const text = await (await file.read()).text();
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("It is not JSON.");
  }
}

/** Whatever is in the zip ends up as a session, a CI report's ending, a problem, or passed over. */
async function search(blob, name, signal, onSession) {
  const found = nothingFound();
  const problem = (path, message) => found.problems.push({ path, message });

  async function session(folder, path, ownName) {
    const files = new Map(layout.filesIn(folder));
    found.sessions.push({ ...(await readSession(files, ownName)), files, path });
    signal.throwIfAborted();
    onSession(found.sessions.length);
  }

  /** Takes the sessions whose files lie in the folder itself, and gives the names that are left. */
  async function claim(folder, path) {
    if (layout.isSession(folder)) {
      await session(folder, path, path.split("/").at(-1).replace(ZIP, ""));
      return layout.othersInside(folder);
    }
    const [pulled, stray] = [layout.pulledSessions(folder), layout.strayCaptures(folder)];
    for (const [id, own] of pulled) {
      if (folder.has(id)) problem(path, `Some logs of ${id} lie beside its folder, such as ${own[0]}.`);
      else await session(new Map(own.map((each) => [each, folder.get(each)])), `${path}/${id}`, id);
    }
    if (stray.length) problem(path, `It has captures (${stray.slice(0, 3).join(", ")}), but not the logs of their run.`);
    const claimed = new Set([...pulled.values(), stray].flat());
    return [...folder.keys()].filter((each) => !claimed.has(each));
  }

  async function visit(child, childName, path, depth) {
    if (layout.isFolder(child)) {
      if (layout.IGNORED_FOLDER.test(childName)) found.passedOver.push(path);
      else await walk(child, path, depth);
    } else if (layout.SKIP_FILE.test(childName)) {
      found.sessions.push({ row: skipRow(await jsonOf(child), childName.match(layout.SKIP_FILE)[1]), path });
    } else if (layout.TEST_REPORT.test(childName)) found.endings.push(reportedEndings(await jsonOf(child)));
    else if (ZIP.test(childName)) {
      if (depth === DEEPEST_ZIP) throw new Error(`It is nested more than ${DEEPEST_ZIP} zips deep.`);
      await open(await child.read(), path, depth + 1);
    } else if (layout.mayHoldSessions(childName)) throw new Error("The viewer opens only zips. Use trailsift report.");
    else found.passedOver.push(path);
  }

  async function walk(folder, path, depth) {
    for (const each of await claim(folder, path)) {
      await visit(folder.get(each), each, `${path}/${each}`, depth).catch((error) => {
        signal.throwIfAborted();
        problem(`${path}/${each}`, error.message);
      });
    }
  }

  async function open(content, path, depth) {
    const { files, escaping } = await readZip(content, signal);
    for (const each of escaping) problem(`${path}/${each}`, "Its path leads out of the archive.");
    await walk(layout.treeOf(files), path, depth);
  }

  await open(blob, name, 0);
  return found;
}

/** What `{ name, file }` or `{ name, url }` holds, with an `error` if it gave nothing. */
export async function readArchive({ name, file, url }, signal, onProgress) {
  const onBytes = (received, total) => onProgress(total ? `${bytes(received)} of ${bytes(total)}` : bytes(received));
  try {
    const blob = file ?? (await fetchArchive(url, signal, onBytes));
    const found = await search(blob, name, signal, (count) => onProgress(`${plural(count, "session")} so far`));
    if (found.sessions.length || found.endings.length || found.problems.length) return found;
    throw new Error("It holds no session of Trailblaze's. For Playwright and JUnit results, use trailsift report.");
  } catch (error) {
    return { ...nothingFound(), error: signal.aborted ? "Cancelled." : error.message };
  }
}

/** The source of what `readArchive` found in some archives. */
export function archiveSource(founds) {
  const { sessions, problems } = settleCopies(founds.flatMap((found) => found.sessions));
  const endings = new Map(founds.flatMap((found) => found.endings).flat());
  const runs = sessions.map(({ row }) => withReportedEnding(row, endings.get(row.id)));
  return {
    batch: { kind: "viewer", title: "Session viewer", runs, ...judge(runs) },
    problems: [...founds.flatMap((found) => found.problems), ...problems],
    part: (run, name) => sessions[run.position].parts[name](),
    findings: async () => [],
    async media(run, { name }) {
      const blob = await sessions[run.position].file(name);
      if (!blob) throw new Error(`${name} is damaged in the archive.`);
      return new Blob([blob], { type: mediaType(name) });
    },
  };
}
