"""The matrix of many runs with no evidence in it, each cell linked to its zip in the viewer."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgspec

from trailsift.engine.report.batch import Batch, Ci, Problem, Run
from trailsift.engine.report.ci_results import read_results
from trailsift.engine.report.files import Written, write_file
from trailsift.engine.report.page import packed, page
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.text import cut

_LONGEST_REASON = 300


def write_index(
    inputs: Input | Iterable[Input],
    output: Input,
    *,
    viewer_base_url: str | None = None,
    filter: SessionFilter | None = None,
    jobs: int | None = None,
) -> Written:
    """Writes one page with the matrix of `test_report.json` files, stores or sessions.

    Args:
        viewer_base_url: Where the viewer is hosted. A cell links to it with `zip=` and the run's `logs_zip_url`.
    """
    if viewer_base_url is not None and not _is_web_address(viewer_base_url):
        raise UsageError(f"--viewer-base-url takes an http(s) URL or a relative one, not {viewer_base_url!r}.")
    paths = as_paths(inputs)
    files = [path for path in paths if path.lower().endswith(".json") and not os.path.isdir(path)]
    if files and filter and filter.where:
        raise UsageError("--where needs sessions or a store, not test_report.json files. Use the other filters.")
    if files == paths and not any(map(os.path.exists, files)):
        raise UsageError(f"{', '.join(files) or 'The inputs'}: no such file or directory.")
    runs: list[Run] = []
    problems: list[Problem] = []
    builds: list[Ci] = []
    for path in dict.fromkeys(files):
        try:
            rows, ci, bad_rows = read_results(Path(path))
        except UnreadableError as error:
            problems.append(Problem(jsonio.whole_characters(path), str(error)))
        else:
            runs += [run for run in rows if not filter or _matches(filter, run, ci)]
            problems += bad_rows
            builds.append(ci)
    if others := [path for path in paths if path not in files]:
        from trailsift.engine.report.runs import read_ci, read_runs
        from trailsift.engine.report.sessions import open_sessions

        # Redaction would break a signed link. What is shown is redacted below.
        with open_sessions(others, filter, None, jobs=jobs) as sessions:
            runs += read_runs(sessions.database, None)
            builds.append(read_ci(sessions.database))
            problems += [Problem(each.path, each.message) for each in sessions.unreadable]
    shown = [_for_index(run, viewer_base_url) for run in runs]
    batch = Batch("index", "Run index", time.time_ns() // 1_000_000, shown, problems, _shared(builds))
    notes = [] if any(run.link for run in shown) or not viewer_base_url else ["No run has a logs_zip_url to link to."]
    written = write_file(Path(output), page("index", [("batch", packed(batch))]))
    return Written(written, [written], len(runs), list(map(str, problems)), notes)


def _is_web_address(address: str) -> bool:
    with suppress(ValueError):
        return bool(address) and urlsplit(address).scheme in ("http", "https", "")
    return False


def _matches(filter: SessionFilter, run: Run, ci: Ci) -> bool:
    tags = {"commit": ci.commit, "branch": ci.branch, "ci_build_number": ci.build_number}
    session = {
        **msgspec.structs.asdict(run),
        "session_id": run.id,
        "device_classifiers": (run.device or "").split("-"),
        "trail_id": run.trail,
        "test_key": run.trail,
        "tags": jsonio.dumps(tags),
    }
    return filter.matches(session)


def _shared(builds: list[Ci]) -> Ci:
    """Each fact on which the inputs that state it agree."""
    stated = [set(values) - {None} for values in zip(*map(msgspec.structs.astuple, builds), strict=True)]
    return Ci(*(values.pop() if len(values) == 1 else None for values in stated))


def _for_index(run: Run, viewer: str | None) -> Run:
    run = run.redacted(STANDARD)
    link = None
    if viewer and run.link:
        address, mark, fragment = viewer.partition("#")
        link = f"{address}{'&' if '?' in address else '?'}zip={quote(run.link, safe='')}{mark}{fragment}"
    return msgspec.structs.replace(run, link=link, reason=run.reason and cut(run.reason, _LONGEST_REASON))
