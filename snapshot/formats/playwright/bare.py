"""What a trace and its folder tell of their attempt when there is no report."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from trailsift.snapshot.formats.playwright.artifacts import TRACE_ZIP, ResultsFolder
from trailsift.snapshot.formats.playwright.attempts import SEPARATOR, Attempt, in_folder_name, posix, retry_in
from trailsift.snapshot.formats.playwright.events import RUNNER_FILE, first_event
from trailsift.snapshot.formats.playwright.files import find, head_of, unzipped
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.inputs.paths import archive_stem
from trailsift.snapshot.jsonio import text, whole

_TITLE = re.compile(rf"(.+?):\d+{SEPARATOR}(.*)", re.DOTALL)
_NAME_IN_CONTEXT = re.compile(rb"^- Name: (.+? >> .+?)\r?$", re.MULTILINE)
_PROJECT = re.compile(rb'"file":"project#([^"\\]*)"')
_TEST_FILE_ENDING = re.compile(r"\.(?:spec|test)\.[cm]?[jt]sx?$")
_REPEAT = re.compile(r"(?:-retry\d+)?(?:-repeat\d+)?$")
_LONGEST_FOLDER_NAMES = (60, 100)


@dataclass
class Bare:
    attempt: Attempt
    # Whether it is of a release of Playwright Test whose traces lack `test.fail()` and skips.
    lacks_annotations: bool
    # Whether its folder is named as a runner names them, so that the folders beside it are of the same run.
    is_in_place: bool = False
    # Whether the attempt's key is the test's own, and not a stand-in.
    is_named: bool = True


def bare_attempt(results: ResultsFolder) -> Bare:
    """Reads only the start of each file. Raises UnreadableError."""
    trace = unzipped(results.traces[0])
    files = (trace.child(name) for name in trace.names() if name.endswith(".trace"))
    heads = {file.name: head_of(file) for file in files if isinstance(file, File)}
    events = [first_event(head) for head in heads.values()]
    start = min(filter(None, (whole(event.get("wallTime")) for event in events)), default=None)
    title = text(*(event.get("title") or None for event in events))
    browser = text(*(event.get("browserName") or None for event in events)) or ""
    folder = results.folder_name
    attempt = Attempt("", (), browser, retry_in(folder), start)
    stand_in = _REPEAT.sub("", folder, 1) if TRACE_ZIP.fullmatch(trace.name) else archive_stem(trace.name)
    if RUNNER_FILE not in heads:
        attempt.titles = (title or stand_in,)
        said = {name.split("-")[1] for name in results.others if name.endswith(".png")}
        attempt.outcome = "FAILED" if "failed" in said else "PASSED" if said else "UNKNOWN"
        return Bare(attempt, False, is_in_place=bool(title and folder[:100].startswith(title[:100])))
    if path := _title_path(title, results):
        attempt.file, attempt.titles = posix(path[0]), tuple(path[1:])
    else:
        attempt.titles = (stand_in,)
    project = project_in_folder(attempt, folder) if path else None
    stated = _PROJECT.search(heads[RUNNER_FILE])
    attempt.project = stated[1].decode(errors="replace") if stated else browser if project is None else project
    lacks_annotations = not any("annotations" in event for event in events)
    return Bare(attempt, lacks_annotations, is_in_place=project is not None, is_named=bool(path))


def name_by_siblings(found: Mapping[ResultsFolder, Bare]) -> None:
    """Only a failure names a test that opened no browser. Its other attempts have folders of the same name."""
    named = {_REPEAT.sub("", each.home, 1): bare.attempt for each, bare in found.items() if bare.is_named}
    for each, bare in found.items():
        if not bare.is_named and (other := named.get(_REPEAT.sub("", each.home, 1))):
            bare.attempt.file, bare.attempt.titles, bare.attempt.project = other.file, other.titles, other.project


def _title_path(title: str | None, results: ResultsFolder) -> list[str]:
    """A test that opened no browser has no title in its trace."""
    if found := _TITLE.fullmatch(title or ""):
        return [found[1], *found[2].split(SEPARATOR)]
    context = results.folder and find(results.folder, "error-context.md")
    named = _NAME_IN_CONTEXT.search(head_of(context)) if context else None
    return named[1].decode(errors="replace").split(" >> ") if named else []


def project_in_folder(attempt: Attempt, folder: str) -> str | None:
    """None if the folder is not this test's. Its name is the test's, cut in the middle if long, then the project's."""
    name = f"{_TEST_FILE_ENDING.sub('', attempt.file).replace('/', '-')}-{in_folder_name(' '.join(attempt.titles))}"
    for longest in _LONGEST_FOLDER_NAMES:
        middle = f"-{hashlib.sha1(name.encode()).hexdigest()[:5]}-"
        start = (longest - len(middle)) // 2
        cut = name if len(name) <= longest else name[:start] + middle + name[start + len(middle) - longest :]
        if folder.startswith(cut):
            return _REPEAT.sub("", folder[len(cut) :], 1).removeprefix("-")
    return None
