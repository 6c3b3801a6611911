"""What `explain` says of a run."""

from typing import Literal

from msgspec import field

from trailsift.engine.history.tables import Result, Verdict
from trailsift.engine.insights.answer import Answer, Citation, Part, Share
from trailsift.engine.insights.why import Association

Kind = Literal["request", "deviceLog", "event", "screenText", "step"]
Change = Literal["new", "missing", "slow", "error"]


class Clue(Part):
    """A line for people. `text` is what a session said, and `remark` what to make of it. Either may be empty."""

    label: str
    text: str
    remark: str = ""
    evidence: Citation | None = None


class FailingStep(Part):
    """The step that failed or, in a run that never ended, the last that began. `number` is its `step_number`."""

    number: int
    text: str
    evidence: Citation


class Departure(Part):
    """A way in which the run differs from the passing runs, before it failed.

    Attributes:
        change: `new` if none of them has it, `missing` if all do, `slow` if it took far longer than in any, and
            `error` if it looks wrong and there is no passing run to hold it against.
        suspect: Whether it is a failed request, a warning or an error, or `why` ties it to this test's failures.
        evidence: For what is missing, a passing run's record of it.
        compared: How many passing runs captured this kind of record.
        usually: What they have in its place, such as another status.
        step: The number of the step that it came in, if that is known.
        lead_ms: How long before the failure it came.
        response: The start of a failed request's response, if the store kept it.
    """

    kind: Kind
    change: Change
    text: str
    suspect: bool
    evidence: Citation
    compared: int
    usually: str | None = None
    step: int | None = None
    lead_ms: int | None = None
    response: str | None = None


class LastScreen(Part):
    """The last screen captured by the time of the failure. `new` are the `strings` that no passing run showed."""

    strings: list[str]
    new: list[str]
    evidence: Citation


class Occurrence(Part):
    session: str
    build: str | None
    branch: str | None
    commit: str | None


class Recurrence(Part):
    """The failure's group in this test, on any device, in the `builds` builds that were read.

    Attributes:
        earlier: How many runs of earlier builds failed this way, and `later` of later ones.
        first: The first run that did, which may be this one.
        last_pass: The pair's last passing run before `first`.
        passes_since: Its passing runs between `first` and this one.
        other_tests: How many other tests fail this way in this build.
    """

    builds: int
    earlier: int
    later: int
    first: Occurrence
    last_pass: Occurrence | None
    passes_since: int
    devices: list[str]
    other_tests: int


class Diagnosis(Answer, kw_only=True):
    """One run, and what bears on its failure.

    Attributes:
        result: How this run ended, and `verdict` how its test and device did in its build.
        failed_attempt: For a run that passed on retry, the attempt before it that failed.
        cause: As in the view `failures`, like `crash` and `failure_group`. `evidence` has the whole message.
        failed_call: The failing step's last failed call, with its error, if that adds to the cause.
        passing_runs: The sessions that it was compared with, its own device's first. None if they have no records.
        departures: The likeliest causes first, and among equals the earliest.
        varying: How many more differences were left out, as being of a sort that passing runs have as well.
        outage: The share of its build's tests that failed with one cause, if that is most of them.
        associations: What `why` finds for the test, as far as it is true of this run.
        unknown: What was not captured, was dropped or could not be read.
    """

    session: str
    test: str | None
    target: str | None
    device: str | None
    build: str | None
    branch: str | None
    commit: str | None
    result: Result
    attempt: int
    verdict: Verdict
    failed_attempt: str | None = None
    step: FailingStep | None = None
    cause: str | None = None
    crash: str | None = None
    failed_call: Citation | None = None
    failure_group: str | None = None
    evidence: Citation | None = None
    stack_trace: str | None = None
    screen: LastScreen | None = None
    passing_runs: list[str] = field(default_factory=list)
    departures: list[Departure] = field(default_factory=list)
    varying: int = 0
    recurrence: Recurrence | None = None
    outage: Share | None = None
    known_issues: list[str] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)
    associations: list[Association] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
