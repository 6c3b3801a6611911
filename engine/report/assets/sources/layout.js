// Where the sessions in an archive are, by the rules of `formats/trailblaze/layout.py`. Tests hold the two together.

export const LOG_FILE = /^(?:[0-9a-f]+_[^/]*|[^/]+_\d{13}(?:_\d{10}|[a-z]+Log))\.json$/i;
export const SKIP_FILE = /^skip-([0-9a-f]+)\.json$/i;
export const TEST_REPORT = /^((trailblaze_)?test_report|trailblaze_test_results)(_.*)?\.json$/i;
export const ARCHIVE = /\.(zip|tar|(tar\.)?(gz|bz2|xz|zst)|tgz|tbz2?|txz|tzst|7z|rar)$/i;
const RUNNER_LOG = /^(?:[0-9a-f]+_.*|.+_\d{13}[A-Z][A-Za-z]*)Log\.json$/;
const PULLED_FILE = /^(.+)_\d{13}(?:_\d{10})?\.(\w+)$/;
const CAPTURE =
  /^((session_result|host_ci_context|session_device_clock)\.json|(network(\..+)?|visible-strings)\.ndjson(\.gz)?|capture-incomplete(\..+)?\.txt|device(-.+)?\.log(\.gz)?)$/i;
const OWN_ENDING = /\.(json|ndjson|png|webp|jpg|log|txt|yaml|webm|mp4)$/;
// macOS keeps a file's attributes in a twin whose name starts with `._`.
const FILE_MANAGERS = /^(\._.*|__MACOSX|\.DS_Store|Thumbs\.db|desktop\.ini)$/;
export const IGNORED_FOLDER = /^(node_modules|site-packages|\.git|\.gradle|\.venv|__pycache__)$/;

/** A folder is a map from each name in it to a file or another folder. */
export const isFolder = (child) => child instanceof Map;

export function treeOf(files) {
  const root = new Map();
  for (const path of [...files.keys()].sort()) {
    const names = path.split("/");
    if (names.some((name) => FILE_MANAGERS.test(name))) continue;
    let folder = root;
    for (const name of names.slice(0, -1)) {
      if (!isFolder(folder.get(name))) folder.set(name, new Map());
      folder = folder.get(name);
    }
    folder.set(names.at(-1), files.get(path));
  }
  return root;
}

/** Each file below a folder, with its path from there. */
export function* filesIn(folder, prefix = "") {
  for (const [name, child] of folder) {
    if (isFolder(child)) yield* filesIn(child, `${prefix}${name}/`);
    else yield [prefix + name, child];
  }
}

/** An archive may, but not a single file that was compressed, such as `device.log.1.gz`. */
export const mayHoldSessions = (name) =>
  ARCHIVE.test(name) && !OWN_ENDING.test(name.replace(ARCHIVE, "").replace(/[.\d]+$/, ""));

/** A test APK writes the files of all its runs into one folder. These are the names of each run's, by its id. */
export function pulledSessions(folder) {
  const files = [...folder.keys()].map((name) => name.match(PULLED_FILE)).filter(Boolean);
  const logs = files.filter(([name, , extension]) => extension === "json" && LOG_FILE.test(name));
  const sessions = new Map(logs.map(([, id]) => [id, []]));
  for (const [name, id] of files) sessions.get(id)?.push(name);
  return sessions;
}

function leadsToSessions([name, child]) {
  if (RUNNER_LOG.test(name) || mayHoldSessions(name)) return true;
  if (!isFolder(child) || IGNORED_FOLDER.test(name) || OWN_ENDING.test(name)) return false;
  return pulledSessions(child).size > 0 || [...child].some(leadsToSessions);
}

export function isSession(folder) {
  const names = [...folder.keys()];
  if (names.some((name) => RUNNER_LOG.test(name))) return true;
  // A file such as `1046_findings.json` is named like a log, and must not hide the sessions beside it.
  const hasLogs = names.some((name) => LOG_FILE.test(name));
  return hasLogs && pulledSessions(folder).size < 2 && ![...folder].some(leadsToSessions);
}

/** The names of the archives in a session, and of its folders that hold other sessions. */
export const othersInside = (folder) =>
  [...folder]
    .filter(([name]) => !OWN_ENDING.test(name) && !["events", "bodies"].includes(name))
    .filter(leadsToSessions)
    .map(([name]) => name);

/** What a run captured, in a folder that is no session. Beside other runners' results, a log may be theirs. */
export function strayCaptures(folder) {
  const [names, events] = [[...folder.keys()], folder.get("events")];
  const stray = names.filter((name) => CAPTURE.test(name));
  if (isFolder(events) && [...events.keys()].some((name) => name.endsWith(".ndjson"))) stray.push("events");
  if (names.some((name) => name.endsWith(".xml"))) return [];
  // CI may leave its own files above the sessions.
  return stray.every((name) => name.endsWith(".json")) && [...folder].some(leadsToSessions) ? [] : stray;
}
