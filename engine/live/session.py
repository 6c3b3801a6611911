"""`LiveSession`: marks and checks on a session directory that is still being written."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from trailsift.engine.handlers.finding import Targets, applies
from trailsift.engine.live.check import TIME_WINDOWS, Check, SurveyRaised, milliseconds_since
from trailsift.engine.live.expected import Expected
from trailsift.engine.live.finished_only import finished_collections
from trailsift.engine.live.marks import WINDOWS, read_mark, write_mark
from trailsift.engine.live.needs import Needs
from trailsift.engine.live.result import CheckResult, failed
from trailsift.engine.live.source import summary_so_far
from trailsift.engine.loading import SurveySet, load_surveys
from trailsift.engine.loading.trailmaps import find_trailmaps, read_targets
from trailsift.engine.settings.workspace import find_config_dir
from trailsift.snapshot.errors import UsageError, unfinished_error
from trailsift.snapshot.formats.growing.capture import GrowingSession, OverLimit
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.growing.logs import RunLogs
from trailsift.snapshot.inputs.locations import is_store
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.surveys import Summary, Survey
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.query.matching import is_number

_OVER_LIMIT_ADVICE = (
    "Check since a recent mark, use a rule that names its analytics events in place of a handler, "
    "or run the survey after the session."
)


class _Held(NamedTuple):
    """What the last check read. The next carries on from it, if it wants the same `key`."""

    logs: RunLogs
    key: object = None
    capture: GrowingSession | None = None


class LiveSession:
    """A session directory that Trailblaze is still writing.

    Args:
        surveys: Where to look up a survey that is given by name, in place of the workspace.
        trailmaps: Folders of trailmaps, which supply targets and surveys, in place of the workspace.
        log: Gets what handlers pass to `ctx.log`.
    """

    def __init__(
        self,
        dir: Input,
        *,
        surveys: Input | Iterable[Input] = (),
        trailmaps: Input | Iterable[Input] = (),
        log: Callable[[str], None] | None = None,
    ) -> None:
        self._checker = Checker(dir, surveys, trailmaps, log or (lambda message: None))

    def mark(self, name: str) -> None:
        """Names this point of the session, for any later `check(since=name)`. Using a name again moves it."""
        write_mark(GrowingFiles(self._checker.directory), name)

    def check(
        self,
        survey: Survey[Any] | str,
        wait_ms: float = 0,
        since: str = "session",
        expected: Mapping[str, Any] | None = None,
    ) -> CheckResult:
        """Waits until the survey finds something. Finding nothing is a result, and what the handler raises is raised.

        Args:
            wait_ms: How long to wait. With 0, only what has been captured already counts.
            since: `session`, `trailhead`, `trail`, or the name of a mark.
            expected: Part of a finding, such as `{"data": {"drink": "Latte"}}`. Only findings that match it count.
        """
        try:
            return self._checker.check(survey, wait_ms, since, expected)
        except SurveyRaised as failure:
            raised = failure.raised
        raise raised


class Checker:
    """Runs the checks of one session, each carrying on from what the last one read."""

    def __init__(
        self,
        dir: Input,
        surveys: Input | Iterable[Input],
        trailmaps: Input | Iterable[Input],
        log: Callable[[str], None],
    ) -> None:
        self.directory = os.path.abspath(os.path.expanduser(dir))
        if not os.path.isdir(self.directory) or is_store(self.directory):
            raise UsageError(f"{dir} is not a session's directory. Give the folder that the running trail writes to.")
        self._survey_paths, self._trailmap_paths = as_paths(surveys), as_paths(trailmaps)
        self._log = log
        self._held: _Held | None = None
        self._lock = threading.Lock()

    def check(self, given: Survey[Any] | str, wait_ms: float, since: str, partial: Any) -> CheckResult:
        """Like `LiveSession.check`, but what a handler raises comes as a `SurveyRaised` that says where."""
        if not is_number(wait_ms) or not wait_ms >= 0:
            raise UsageError(f"wait_ms is a number of milliseconds, 0 or more, not {wait_ms!r}.")
        if not isinstance(since, str):
            raise UsageError(f"since is {', '.join(WINDOWS)} or the name of a mark, not {since!r}.")
        expected, survey = Expected(partial), self._loaded[given] if isinstance(given, str) else given
        if not isinstance(survey, Survey):
            raise UsageError(f"check takes a survey or its name, not {given!r}. Put @survey above a handler.")
        start, files = time.monotonic(), GrowingFiles(self.directory)
        mark = None if since in WINDOWS else read_mark(files, since)
        with self._lock:
            # A check in another thread reads for itself, and one that raises leaves nothing half read behind.
            held, self._held = self._held or _Held(RunLogs()), None
        held.logs.refresh(files)
        if refusal := self._refusal(survey, summary_so_far(files, held.logs)):
            self._held = held
            return failed(survey.name, refusal, 0)
        if collections := finished_collections(survey):
            raise unfinished_error(f"session.{collections[0]}, which {survey.name} asks about,")
        needs, (clocks, clock_key) = Needs.of(survey, by_time=since in TIME_WINDOWS), held.logs.clocks(files)
        logs, key = held.logs, (needs, mark, clock_key)
        capture = held.capture if held.key == key else None
        del held
        try:
            if capture:
                capture.read(files)
            if not capture or capture.broken:
                capture = GrowingSession(files, needs, mark.positions if mark else None, clocks)
            result = Check(survey, since, expected, self._log, files, logs, capture).run(start, wait_ms)
        except OverLimit as limit:
            reason = f"its window holds more than the limit of {limit}. {_OVER_LIMIT_ADVICE}"
            return failed(survey.name, reason, milliseconds_since(start))
        self._held = _Held(logs, key, capture)
        return result

    def _refusal(self, survey: Survey[Any], summary: Summary) -> str | None:
        if survey.requires_finished_session:
            return "it needs a finished session (requires_finished_session). Run it with `trailsift survey` afterwards."
        if definition_of(survey).handler is None:
            return "it has only a label phase, which runs over a batch of finished sessions."
        if not applies(survey, summary, self._targets if survey.targets else {}):
            this = f"platform {summary.platform}, app id {summary.app_id}, target {summary.target}"
            return f"it does not apply to this session ({this})."
        return None

    @cached_property
    def _loaded(self) -> SurveySet:
        loaded = load_surveys(self._survey_paths, trailmaps=self._trailmap_paths)
        for note in loaded.notes:
            self._log(note)
        return loaded

    @cached_property
    def _targets(self) -> Targets:
        paths = self._trailmap_paths
        if not (paths or self._survey_paths) and (config := find_config_dir(self._log)):
            paths = [str(folder) for folder in [config / "trailmaps"] if folder.is_dir()]
        return read_targets(find_trailmaps(paths), lambda note: None)
