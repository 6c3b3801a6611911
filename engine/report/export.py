"""`write_report`: any sessions as one page that works offline, with their result rows beside it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trailsift.engine.loading import Surveys
from trailsift.engine.report.batch import BatchListing
from trailsift.engine.report.detail import Detail, Options, Wanted
from trailsift.engine.report.files import Written, make_folder, write_file
from trailsift.engine.report.media.export import MediaRequest
from trailsift.engine.report.overview import in_order_of_interest, older_note, read_batch
from trailsift.engine.report.page import block_size, packed, page, page_size
from trailsift.engine.report.prepared import DEFAULT_EXPLAINED, Prepared
from trailsift.engine.report.questions import Questions
from trailsift.engine.report.run_parts import RunParts
from trailsift.engine.report.session_rows import SessionContainer, SessionRows, open_container
from trailsift.engine.report.sessions import open_sessions
from trailsift.engine.report.summary import summary_json
from trailsift.engine.report.surveyed import Surveyed, survey_batch
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.text import plural, size

DEFAULT_MAX_SIZE = 10_000_000
_RUNS_PER_FINDINGS_BLOCK = 32
# For what is added to the batch once the detail is settled.
_RESERVE = 2000
_PART_NAMES = {"deviceLog": "device logs", "llm": "LLM transcripts", "trees": "view trees", "screenText": "screen text"}
_PART_NAMES |= {"earlierLog": "earlier log lines", "masks": "Compare's masks", "trace": "traces"}


def write_report(
    inputs: Input | Iterable[Input],
    output_dir: Input,
    *,
    surveys: Surveys | None = None,
    warnings: bool = True,
    filter: SessionFilter | None = None,
    ids: str | Sequence[str] = (),
    owners: str | Sequence[str] = (),
    settings: Input = ".",
    max_size: int | None = None,
    explain: int = DEFAULT_EXPLAINED,
    link_images: bool = False,
    media: str | Iterable[str] = (),
    storyboard_columns: int | None = None,
    storyboard_yaml: bool = True,
    redact: bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Written:
    """Writes `report.html` and `summary.json`, and with `surveys` also `surveys.md` and `surveys.json`.

    Args:
        surveys: Surveys to run, as `run_surveys` takes them.
        warnings: Also run the built-in warning surveys, and without `surveys` those of the workspace.
        ids: Only these sessions, each given by its id or a part of it.
        owners: Only the tests that these own.
        settings: `trailsift.toml`, or the folder from which to look for it.
        max_size: The most bytes for the page (10 MB by default) and for each animation (no limit by default).
        explain: How many failed runs to compare with runs that passed, and how many tests to ask `why` about.
        link_images: Put screenshots beside the page, not in it.
        media: For a single run, any of `storyboard`, `webp`, `gif` and `video`.
        progress: Called with the number of sessions read, and the total.
    """
    if max_size is not None and max_size < 1:
        raise UsageError(f"--max-size must be at least 1 byte, not {max_size}.")
    if explain < 0:
        raise UsageError(f"--explain must be 0 or more, not {explain}.")
    paths, folder, redaction = as_paths(inputs), Path(output_dir), STANDARD if redact else None
    ids, owners, media = ([each] if isinstance(each, str) else list(each) for each in (ids, owners, media))
    pictures = MediaRequest(tuple(media), storyboard_columns, storyboard_yaml, max_size)
    with open_sessions(
        paths, filter, redaction, ids=ids, owners=owners, settings=settings, jobs=jobs, progress=progress
    ) as sessions:
        batch = read_batch("report", paths, sessions, redaction)
        pictures.check_run_count(sessions.database.session_count)
        problems, notes = list(map(str, batch.problems)), [*sessions.notes, *older_note(batch)]
        files: dict[str, bytes] = {}
        if pictures.kinds:
            [run] = (run for run in batch.runs if not (run.skipped or run.unselected))
            if run.bare:
                raise TrailsiftError(
                    f"Session {run.id} has no screenshot to draw: nothing was recorded but its result."
                )
            parts = RunParts(SessionRows(open_container(sessions.containers[run.id], redaction), run.id))
            files |= pictures.draw(run, parts, problems, notes)
        make_folder(folder)
        surveyed = survey_batch(batch, sessions, surveys, warnings=warnings, redaction=redaction, jobs=jobs)
        options = Options(max_size or DEFAULT_MAX_SIZE, redaction, link_images, jobs)
        with side_by_side() as pool:
            # A report of a few chosen runs is sent to show those, and says nothing of the rest of their build.
            asking = pool.submit(Prepared, batch, Questions(batch, sessions), explain, gates=not ids)
            summary = write_file(folder / "summary.json", summary_json(batch))
            prepared = asking.result()
        batch.problems += prepared.problems
        batch.max_size, batch.findings_chunk = options.size, _RUNS_PER_FINDINGS_BLOCK
        listing = packed(batch)
        detail = _fill(batch, block_size("batch", listing), surveyed, prepared, sessions.containers, options)
        if link_images:
            detail.copy_linked_files(folder)
    batch.problems += detail.problems
    if detail.problems or batch.left_out or batch.lost_answers:
        listing = packed(batch)
    written = write_file(folder / "report.html", page("report", [("batch", listing), *detail.blocks.items()]))
    files = surveyed.files() | files
    return Written(
        page=written,
        files=[written, summary, *(write_file(folder / name, [content]) for name, content in files.items())],
        runs=sum(not run.unselected for run in batch.runs),
        problems=[*problems, *surveyed.problems, *map(str, [*prepared.problems, *detail.problems])],
        notes=[*notes, *surveyed.notes, *_size_notes(batch, written.stat().st_size)],
    )


def _fill(
    batch: BatchListing,
    batch_size: int,
    surveyed: Surveyed,
    prepared: Prepared,
    containers: dict[str, SessionContainer],
    options: Options,
) -> Detail:
    """The detail that fits beside the batch, which is told what did not."""
    with_detail = (
        each for each in in_order_of_interest(batch) if not batch.runs[each].bare or each in surveyed.findings
    )
    places = {position: place for place, position in enumerate(with_detail, 1)}
    cited = prepared.cited_lines()
    wanted = [
        Wanted(run.id, position, place, containers[run.id], [*surveyed.cited_lines(position), *cited.get(run.id, ())])
        for position, place in places.items()
        if not (run := batch.runs[position]).bare
    ]
    chunks: dict[str, dict[int, object]] = {}
    for position, findings in surveyed.findings.items():
        chunks.setdefault(f"findings-{position // _RUNS_PER_FINDINGS_BLOCK}", {})[position] = findings
    # Findings are what labels open to, and cost little, so they rank well ahead of their runs' steps.
    blocks = [(min(map(places.__getitem__, chunk)) / 4 + 0.1, key, packed(chunk)) for key, chunk in chunks.items()]
    blocks += (answers := list(prepared.blocks()))
    room = options.size - page_size("report") - batch_size - _RESERVE
    detail = Detail(wanted, blocks, options._replace(size=max(0, room)))
    lost_findings = sum(len(chunk) for key, chunk in chunks.items() if key not in detail.blocks)
    batch.left_out = detail.left_out() | ({"findings": lost_findings} if lost_findings else {})
    batch.lost_answers = [key.removeprefix("answers-") for _, key, _ in answers if key not in detail.blocks]
    return detail


def _size_notes(batch: BatchListing, written_bytes: int) -> Iterator[str]:
    limit = batch.max_size or DEFAULT_MAX_SIZE
    if not batch.runs:
        yield "No session passes the filters, so the report is empty."
    if batch.lost_answers:
        yield f"No room was left for the answers of {', '.join(batch.lost_answers)}. Give a larger --max-size."
    if written_bytes > limit:
        yield f"The page is {size(written_bytes)}, over the limit of {size(limit)}, even with no detail in it."
    elif batch.left_out:
        more = "more " * ("steps" in batch.left_out)
        lost = (
            f"{_PART_NAMES.get(part, part)} of {plural(runs, 'run' if part in ('steps', 'findings') else f'{more}run')}"
            for part, runs in batch.left_out.items()
        )
        yield (
            f"Left out to stay under {size(limit)}: {', '.join(lost)}. "
            "For all of it use `trailsift serve`, a larger --max-size, or a filter such as --build or --id."
        )
