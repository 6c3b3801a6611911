"""What `trailsift survey` is asked: which surveys, over which sessions, and in what form it reports."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trailsift.engine.handlers.containment import contained
from trailsift.engine.inputs.session_ids import find_session, sessions_fitting
from trailsift.engine.loading import SurveySet, load_surveys
from trailsift.engine.results.storage import RESULTS_FILE
from trailsift.engine.settings.workspace import trailblaze_home
from trailsift.engine.surveying.finished import FinishedRun
from trailsift.engine.surveying.runner import RunOptions, finish_run
from trailsift.engine.waypoints.survey import waypoint_survey
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.runner_logs import holds_runner_logs
from trailsift.snapshot.inputs.locations import is_store, is_url
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.inputs.storage import write_whole
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.store.state import StoreState
from trailsift.surveys import Survey


@dataclass(kw_only=True)
class Choice:
    """Where surveys come from, and which of them run."""

    paths: Sequence[Input] = ()
    trailmaps: Sequence[Input] = ()
    builtin: bool = False
    waypoints: Path | None = None
    names: Sequence[str] = ()
    warnings: bool = False
    fail_on: Sequence[str] = ()

    def load(self, filter: SessionFilter, note: Callable[[str], None]) -> tuple[SurveySet, list[Survey[Any]]]:
        """The surveys to run, and the gates, which are always among them."""
        # Waypoints run alone unless surveys are asked for too. The workspace then only serves to look names up.
        alone = self.waypoints and not (self.paths or self.trailmaps or self.builtin or self.names or self.warnings)
        loaded = SurveySet([])
        if not alone or filter.target or set(self.fail_on) - {"waypoints"}:
            loaded = load_surveys(self.paths, trailmaps=self.trailmaps, builtin=self.builtin)
        for each in () if alone else loaded.notes:
            note(each)
        screens = [waypoint_survey(self.waypoints)] if self.waypoints else []
        loaded = replace(loaded, surveys=[*loaded.surveys, *screens])
        gates = [loaded[name] for name in self.fail_on]
        named = (loaded.only(self.names) if self.names else loaded).surveys
        chosen = [] if alone else [each for each in named if each.warning or not self.warnings]
        return replace(loaded, surveys=list(dict.fromkeys([*chosen, *screens, *gates]))), gates


@dataclass(kw_only=True)
class Reporting:
    """How a run is told and judged."""

    format: str
    out: Path | None
    evidence: bool
    require_captures: bool
    allow_stream_errors: bool

    def text(self, run: FinishedRun, format: str) -> Iterator[str]:
        if format == "markdown":
            return run.markdown(evidence=self.evidence)
        if format == "junit":
            return run.junit(require_captures=self.require_captures, allow_stream_errors=self.allow_stream_errors)
        return run.json() if format == "json" else run.summary() if format == "summary" else iter(())

    def verdict(self, run: FinishedRun) -> tuple[int, list[str]]:
        return run.verdict(require_captures=self.require_captures, allow_stream_errors=self.allow_stream_errors)


class SurveyRequest:
    """Loads the surveys at once. Whatever their code prints goes to stderr, here and when they run."""

    def __init__(
        self, choice: Choice, inputs: Sequence[str], logs_dir: str | None, options: RunOptions, reporting: Reporting
    ) -> None:
        if reporting.require_captures and not choice.fail_on:
            raise UsageError("--require-captures applies to gates. Name one with --fail-on.")
        if reporting.format == "junit" and not choice.fail_on:
            raise UsageError("--format junit reports on gates. Name one with --fail-on.")
        self._filter = options.filter or SessionFilter()
        self._inputs, self._logs_dir, self._options, self._reporting = inputs, logs_dir, options, reporting
        with contained():
            self.loaded, self._gates = choice.load(self._filter, options.log)

    def explain(self, session: str) -> str:
        from trailsift.engine.surveying.explaining import explain_surveys

        paths, _ = _resolve_inputs(self._inputs, self._logs_dir, self._filter, self._options.log)
        with contained():
            return "\n".join(explain_surveys(self.loaded, paths, session))

    def run(self, progress: Progress | None) -> FinishedRun:
        """Also writes the report to `out`. Finding no session at all is an error."""
        paths, filter = _resolve_inputs(self._inputs, self._logs_dir, self._filter, self._options.log)
        reporting, options = self._reporting, replace(self._options, filter=filter)
        out_format = self._format_for(reporting.out) if reporting.out else "none"
        fingerprints = "json" in (reporting.format, out_format)
        with contained():
            run = finish_run(self.loaded, paths, options, progress, fail_on=self._gates, fingerprints=fingerprints)
        if not run.tally.sessions and not run.outline.unreadable and not (self._gates and run.gates.unjudged):
            from trailsift.engine.sql.opening import why_no_session

            raise UsageError(
                why_no_session(paths, filter) if filter else f"There are no sessions in {', '.join(paths)}."
            )
        if reporting.out:
            write_whole(reporting.out, map(str.encode, reporting.text(run, out_format)))
        return run

    def _format_for(self, out: Path) -> str:
        """A file that cannot be written fails here, before the run and not after it."""
        target = out.resolve()
        if out.is_dir() or not target.parent.is_dir():
            raise UsageError(f"--out needs a file in a folder that exists, and {out} is not one.")
        if target.name == RESULTS_FILE and holds_runner_logs(target.parent):
            raise UsageError(f"{out} is where that session keeps its stored results. Give --out another name.")
        endings = {".md": "markdown", ".markdown": "markdown", **({".xml": "junit"} if self._gates else {})}
        return endings.get(out.suffix.lower(), "json")


def _resolve_inputs(
    given: Sequence[str], logs_dir: str | None, filter: SessionFilter, note: Callable[[str], None]
) -> tuple[list[str], SessionFilter]:
    """An argument is a path if it exists, else a session's id or a part of one.

    An id beside stores, or beside folders that hold it, picks that session out of them. Any other is in the logs.
    """
    for each in given:
        if each.endswith(".py"):
            raise UsageError(f"{each} holds no sessions. To run its surveys, write --surveys {each}.")
    logs = logs_dir or str(trailblaze_home() / "logs")
    names = [each for each in given if not (is_url(each) or os.path.exists(each) or os.sep in each or "/" in each)]
    paths = [each for each in given if each not in names]
    if not given and not (is_url(logs) or os.path.exists(logs)):
        raise UsageError(f"There is no logs directory at {logs}. Name a folder of sessions, a zip or a store.")
    inputs = paths or [logs]
    if not names:
        return inputs, filter

    def picked(known: Collection[str], where: Sequence[str]) -> list[str]:
        for name in names:
            if not sessions_fitting(name, known):
                raise UsageError(f"{name} is no file or folder, and no part of a session's id in {', '.join(where)}.")
            if name not in known:
                # It could also be a mistyped path.
                note(f"Taking {name} for session {find_session(name, known)}.")
        return [find_session(name, known) for name in names]

    if all(map(is_store, inputs)):
        stored = {session_id for store in inputs for session_id in StoreState(store).fingerprints()}
        return inputs, replace(filter, session_ids=picked(stored, inputs))
    beside = _sessions_in(paths)
    if all(sessions_fitting(name, beside) for name in names):
        return [beside[each] for each in picked(beside, paths)], filter
    logged = _sessions_in([logs])
    return [*paths, *(logged[each] for each in picked(logged, [logs]))], filter


def _sessions_in(folders: Sequence[str]) -> dict[str, str]:
    """The paths of the folders' own directories and zips, by name."""
    entries = (entry for folder in folders if os.path.isdir(folder) for entry in os.scandir(folder))
    return {
        entry.name.removesuffix(".zip"): entry.path
        for entry in entries
        if entry.is_dir() or entry.name.endswith(".zip")
    }
