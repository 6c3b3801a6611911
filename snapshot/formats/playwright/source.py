"""One attempt, with every place where something is known of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Identity, Reading
from trailsift.snapshot.formats.playwright.artifacts import Distinct, Kind, Report
from trailsift.snapshot.formats.playwright.attempts import SKIPPED, Attempt, in_folder_name
from trailsift.snapshot.formats.playwright.files import NO_TRACE, AttemptFiles, unzipped
from trailsift.snapshot.inputs.files import digest
from trailsift.snapshot.inputs.folders import File, Folder

_WEIGHT_WITHOUT_TRACE = 0.02
_USUAL_LAG_MS, _LONGEST_LAG_MS = 20, 200


def session_id(attempt: Attempt, start_ms: int | None, twin: int = 0) -> str:
    """Every kind of report has these. The time comes first, so that the ids of one run sort together."""
    return f"pw-{start_ms or 0}-{_short_name(attempt.key, attempt.project, attempt.retry, twin)}"


@lru_cache(maxsize=1)
def _short_name(key: str, project: str, retry: int, twin: int) -> str:
    return digest(f"{key}\0{in_folder_name(project)}\0{retry}\0{twin}")[:10]


@dataclass(eq=False)
class AttemptSource(Distinct):
    attempt: Attempt
    # The fullest report that has it, and its position there.
    report: Report | None = None
    position: int = 0
    # Copies of its trace. A copy is several zips if pytest traced several contexts.
    traces: list[list[File | Folder]] = field(default_factory=list)
    attachments: dict[str, File] = field(default_factory=dict)
    id: str = ""
    # The attempt that it retries.
    earlier: "AttemptSource | None" = None
    run_tags: dict[str, str] = field(default_factory=dict)
    is_of_pytest: bool = False

    @property
    def name(self) -> str:
        return self.id

    @property
    def weight(self) -> float:
        return 1 if self.traces else _WEIGHT_WITHOUT_TRACE

    def files(self, copy: Sequence[File | Folder] = ()) -> AttemptFiles:
        return AttemptFiles(self.path, [unzipped(trace).session_files() for trace in copy], self.attachments)

    def fingerprint(self, files: AttemptFiles) -> str:
        said = self.attempt
        told = self.report and self.report.kind, said.outcome, said.duration_ms, said.reason, said.metadata
        return files.trace_fingerprint() + digest(f"{files.fingerprint()}{told}")

    def take_stored_id(self, fingerprints: Callable[[Iterable[str]], Mapping[str, str]]) -> None:
        """A trace begins a moment after its attempt does, so a report and a bare trace give it different ids."""
        start, is_reported = self.attempt.start_ms, self.report is not None and self.report.kind != Kind.JUNIT
        has_trace = self.traces or any(each.name == "trace" for each in self.attempt.attachments)
        if start is None or not has_trace or fingerprints([self.id]):
            return
        lags = {
            session_id(self.attempt, start + (lag if is_reported else -lag)): lag for lag in range(1, _LONGEST_LAG_MS)
        }
        for other, known in sorted(fingerprints(lags).items(), key=lambda each: lags[each[0]]):
            own = NO_TRACE
            with suppress(UnreadableError, OSError):
                own = self.files(self.traces[0]).trace_fingerprint() if self.traces else own
            # Where one copy lacks the trace, only the time tells.
            is_one_traced = (own == NO_TRACE) != known.startswith(NO_TRACE)
            if lags[other] <= _USUAL_LAG_MS if is_one_traced else own != NO_TRACE and known.startswith(own):
                self.id = other
                return

    @property
    def skip_fingerprint(self) -> str:
        return digest(self.id)

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.playwright.session import read_attempt

        return read_attempt(self)

    def identities(self) -> Sequence[Identity]:
        def has_fingerprint(known: str) -> bool:
            if known == self.skip_fingerprint or self.attempt.outcome == SKIPPED:
                return known == self.skip_fingerprint
            for copy in self.traces or [[]]:
                with suppress(UnreadableError, OSError):
                    if known == self.fingerprint(self.files(copy)):
                        return True
            return False

        return [Identity(self.id, has_fingerprint)]
