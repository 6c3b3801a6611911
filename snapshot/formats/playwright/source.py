"""One attempt as a source of sessions: its id, and how a stored copy of it is recognised."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Identity, Reading
from trailsift.snapshot.formats.playwright.artifacts import ReportKind
from trailsift.snapshot.formats.playwright.attempts import SKIPPED, Attempt, in_folder_name
from trailsift.snapshot.formats.playwright.files import NO_TRACE
from trailsift.snapshot.formats.playwright.places import AttemptPlaces
from trailsift.snapshot.inputs.files import digest

_USUAL_LAG_MS, _LONGEST_LAG_MS = 20, 200


def session_id(attempt: Attempt, start_ms: int | None, twin: int = 0) -> str:
    """Every kind of report has these. The time comes first, so that the ids of one run sort together."""
    return f"pw-{start_ms or 0}-{_short_name(attempt.key, attempt.project, attempt.retry, twin)}"


@lru_cache(maxsize=1)
def _short_name(key: str, project: str, retry: int, twin: int) -> str:
    return digest(f"{key}\0{in_folder_name(project)}\0{retry}\0{twin}")[:10]


@dataclass(eq=False)
class AttemptSource(AttemptPlaces):
    def take_stored_id(self, fingerprints: Callable[[Iterable[str]], Mapping[str, str]]) -> None:
        """A trace begins a moment after its attempt does, so a report and a bare trace give it different ids."""
        start, is_reported = self.attempt.start_ms, self.report is not None and self.report.kind != ReportKind.JUNIT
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
