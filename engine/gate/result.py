"""What the gate says of a build."""

from typing import Literal

from trailsift.engine.explain.diagnosis import Clue
from trailsift.engine.insights.answer import Answer, Citation, Part
from trailsift.engine.insights.excuses import Excuse


class GatedPair(Part):
    """A test on a device in the head.

    Attributes:
        verdict: As in the view `verdicts`, or `missing`.
        step: The failing step's text, and `step_number` its position.
        evidence: Where it failed. A missing pair has none.
        rerun: What to give its runner to run it again.
        remarks: What the base has shown that does not excuse it, and any known issue that has expired.
        clues: For the first few that block, the likeliest causes and the screen, as `explain` gives them.
    """

    test: str | None
    target: str | None
    device: str | None
    verdict: str
    group: str | None = None
    cause: str | None = None
    step: str | None = None
    step_number: int | None = None
    test_file: str | None = None
    owners: list[str] = []
    evidence: Citation | None = None
    rerun: str | None = None
    excuse: Excuse | None = None
    remarks: list[str] = []
    clues: list[Clue] = []

    @property
    def name(self) -> str:
        test = self.test or (self.evidence.session if self.evidence else "(unnamed)")
        return test + (f" [{self.target}]" if self.target else "") + (f" on {self.device}" if self.device else "")


class GateResult(Answer, kw_only=True):
    """Whether a build may merge.

    Attributes:
        verdict: `pass`, `block`, or `unknown` if there are `doubts`.
        doubts: Why it cannot tell.
        base_builds: How many of the base's builds its history was.
        pairs: How many pairs the head has a verdict for, of which `passed` did so at once and `skipped` never ran.
        missing: The pairs that the base always runs, and that the head lacks or cancelled.
    """

    verdict: Literal["pass", "block", "unknown"]
    head: str
    against: str
    base_builds: int = 0
    doubts: list[str] = []
    pairs: int = 0
    passed: int = 0
    skipped: int = 0
    blocking: list[GatedPair] = []
    excused: list[GatedPair] = []
    passed_on_retry: list[GatedPair] = []
    missing: list[GatedPair] = []

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "block": 1, "unknown": 2}[self.verdict]
