"""One attempt, with every place where something is known of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Identity, Reading
from trailsift.snapshot.formats.playwright.artifacts import Distinct, Report
from trailsift.snapshot.formats.playwright.attempts import SKIPPED, Attempt, in_folder_name
from trailsift.snapshot.formats.playwright.files import AttemptFiles, unzipped
from trailsift.snapshot.inputs.files import digest
from trailsift.snapshot.inputs.folders import File, Folder

_WEIGHT_WITHOUT_TRACE = 0.02


def session_id(attempt: Attempt, start_ms: int | None, twin: int = 0) -> str:
    """Every kind of report has these. The time comes first, so that the ids of one run sort together."""
    name = digest(f"{attempt.key}\0{in_folder_name(attempt.project)}\0{attempt.retry}\0{twin}")
    return f"pw-{start_ms or 0}-{name[:10]}"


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
    retry_of: str | None = None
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
        return digest(f"{files.fingerprint()}{told}")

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
