"""The matrix of many runs with no evidence in it, each cell linked to its zip in the viewer."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgspec

from trailsift.engine.report.batch import BatchListing, Ci, Failure, Problem, RunRow
from trailsift.engine.report.ci_results import Results, read_results
from trailsift.engine.report.files import Written, write_file
from trailsift.engine.report.overview import older_note
from trailsift.engine.report.page import packed, page
from trailsift.engine.report.runs import read_ci, read_judged
from trailsift.engine.report.sessions import open_sessions
from trailsift.engine.report.verdicts import Judged, fill_batch, judge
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
    results: list[Results] = []
    problems: list[Problem] = []
    for path in dict.fromkeys(files):
        try:
            results.append(read_results(Path(path)))
        except UnreadableError as error:
            problems.append(Problem(jsonio.whole_characters(path), str(error)))
    problems += [problem for each in results for problem in each.problems]
    builds = [each.ci for each in results]
    judged: list[Judged] = []
    older = 0, 0
    if others := [path for path in paths if path not in files]:
        # Redaction would break a signed link. What is shown is redacted below.
        with open_sessions(others, filter, None, jobs=jobs) as sessions:
            judged = read_judged(sessions.database)
            builds.append(read_ci(sessions.database))
            older = sessions.recent.older_builds, sessions.recent.older_runs
            problems += [Problem(each.path, each.message) for each in sessions.unreadable]
    batch = BatchListing("index", "Run index", time.time_ns() // 1_000_000, problems=problems, ci=_shared(builds))
    batch.older_builds, batch.older_runs = older
    fill_batch(batch, _with_results(judged, results, filter))
    for run in batch.runs:
        _for_index(run, viewer_base_url)
    notes = (
        [] if any(run.link for run in batch.runs) or not viewer_base_url else ["No run has a logs_zip_url to link to."]
    )
    written = write_file(Path(output), page("index", [("batch", packed(batch))]))
    return Written(written, [written], len(batch.runs), list(map(str, problems)), [*notes, *older_note(batch)])


def _with_results(judged: list[Judged], results: list[Results], filter: SessionFilter | None) -> list[Judged]:
    """Adds the rows that are no session already. A verdict that gains one is given again, from all its runs."""

    def cell(run: RunRow) -> tuple[str | None, ...]:
        return run.test or run.id, run.target, run.device, run.build, run.branch

    def identity(run: RunRow) -> tuple[str, str | None]:
        # A skip has the same id in every build.
        return run.id, run.build if run.skipped else None

    known = {identity(run): run for each in judged for run in each.runs}
    added, wanted = [], set()
    for run, ci in ((run, each.ci) for each in results for run in each.runs):
        if (first := known.setdefault(identity(run), run)) is run:
            added.append(run)
            if not filter or _matches(filter, run, ci):
                wanted.add(cell(run))
        first.link = run.link or first.link
    touched = set(map(cell, added))
    again = [each for each in judged if cell(each.deciding) in touched]
    wanted.update(cell(each.deciding) for each in again)
    replaced = {run_id: ids for each in results for run_id, ids in each.replaced.items()}
    for chain in (chain for each in again for chain in each.chains):
        replaced |= {later.id: [earlier.id] for earlier, later in pairwise(chain)}
    runs = [run for run in (*added, *(run for each in again for run in each.runs)) if cell(run) in wanted]
    return [*(each for each in judged if cell(each.deciding) not in touched), *judge(runs, replaced)]


def _is_web_address(address: str) -> bool:
    with suppress(ValueError):
        return bool(address) and urlsplit(address).scheme in ("http", "https", "")
    return False


def _matches(filter: SessionFilter, run: RunRow, ci: Ci) -> bool:
    tags = {"commit": ci.commit, "branch": ci.branch, "ci_build_number": ci.build_number}
    session = {
        **msgspec.structs.asdict(run),
        "session_id": run.id,
        "device_classifiers": (run.device or "").split("-"),
        "trail_id": run.test,
        "test_key": run.test,
        "tags": jsonio.dumps(tags),
    }
    return filter.matches(session)


def _shared(builds: list[Ci]) -> Ci:
    """Each fact on which the inputs that state it agree."""
    stated = [set(values) - {None} for values in zip(*map(msgspec.structs.astuple, builds), strict=True)]
    return Ci(*(values.pop() if len(values) == 1 else None for values in stated))


def _for_index(run: RunRow, viewer: str | None) -> None:
    run.redact(STANDARD)
    link = None
    if viewer and run.link:
        address, mark, fragment = viewer.partition("#")
        link = f"{address}{'&' if '?' in address else '?'}zip={quote(run.link, safe='')}{mark}{fragment}"
    run.link, run.reason = link, run.reason and cut(run.reason, _LONGEST_REASON)
    run.stack_trace, run.captured, run.capture_advice = None, [], None
    run.failure = run.failure and Failure(
        run.failure.group, run.failure.cause and cut(run.failure.cause, _LONGEST_REASON)
    )
