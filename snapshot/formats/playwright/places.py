"""One attempt, with every place where something is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trailsift.snapshot.formats.playwright.artifacts import Distinct, Report
from trailsift.snapshot.formats.playwright.attempts import Attempt
from trailsift.snapshot.formats.playwright.files import AttemptFiles, unzipped
from trailsift.snapshot.inputs.files import digest
from trailsift.snapshot.inputs.folders import File, Folder

_WEIGHT_WITHOUT_TRACE = 0.02


@dataclass(eq=False)
class AttemptPlaces(Distinct):
    attempt: Attempt
    # The fullest report that has it, and its position there.
    report: Report | None = None
    position: int = 0
    # Copies of its trace. A copy is several zips if pytest traced several contexts.
    traces: list[list[File | Folder]] = field(default_factory=list)
    attachments: dict[str, File] = field(default_factory=dict)
    id: str = ""
    # The attempt that it retries.
    earlier: "AttemptPlaces | None" = None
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

    @property
    def skip_fingerprint(self) -> str:
        return digest(self.id)
