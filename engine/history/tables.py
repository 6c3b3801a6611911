"""The views of the history model. Those whose names begin with `_` are for trailsift's own queries."""

from typing import Literal

from trailsift.snapshot.naming import NAME_SQL
from trailsift.snapshot.schema import Column, Table

Verdict = Literal["passed", "passed_on_retry", "failed", "unfinished", "cancelled", "skipped"]
# How one run ended.
Result = Literal["passed", "failed", "unfinished", "cancelled", "skipped"]

TEST = Column(
    "test",
    "VARCHAR",
    "The test's name: CI's key, else the trail's id, file, method or title, with any parameter.",
    sql=NAME_SQL,
)
ATTEMPT = Column("attempt", "BIGINT", "1 for a first attempt, 2 for its retry, and so on.", sql="coalesce(attempt, 1)")
_SESSION_ID = Column("session_id", "VARCHAR", "The session's id.")
_BUILD = (Column("build", "VARCHAR", "The build."), Column("branch", "VARCHAR", "Its branch, if that was tagged."))
_PAIR_AND_BUILD = (
    Column("test", "VARCHAR", "The test, as in `sessions`."),
    Column("target", "VARCHAR", "Its target app. Another target makes another test."),
    Column("device", "VARCHAR", "The device."),
    *_BUILD,
)
_VERDICT = Column(
    "verdict", "VARCHAR", "`passed`, `passed_on_retry`, `failed`, `unfinished`, `cancelled` or `skipped`."
)
_COMMIT = Column("commit", "VARCHAR", "The `commit` tag.")
_STARTED = Column("started_at_ms", "BIGINT", "When the run started, in epoch milliseconds.")
_RESULT = Column("result", "VARCHAR", "`passed`, `failed`, `unfinished`, `cancelled` or `skipped`.")
_TROUBLED = Column("troubled", "BOOLEAN", "False if it passed and nothing says that it might be a retry.")
FAILURE_GROUP = Column("failure_group", "VARCHAR", "The id of its group in `failures`. NULL unless it failed.")

VERDICTS = Table(
    "verdicts",
    "How each test ended on each device in each build, retries considered. A filter chooses rows, and changes none.",
    (
        *_PAIR_AND_BUILD,
        _VERDICT,
        Column("attempts", "BIGINT", "The attempts in the chain of retries that decides. 0 for a skip."),
        _SESSION_ID._replace(meaning="The run that decides, or the row of `skipped`."),
        FAILURE_GROUP,
        Column("runs", "BIGINT", "All the stored runs of this test, device and build."),
        Column("failed_runs", "BIGINT", "How many of them failed."),
        _STARTED._replace(meaning="When the run that decides started, in epoch milliseconds."),
        _COMMIT,
    ),
)
FAILURES = Table(
    "failures",
    "Where and why each failed run failed, including runs that a retry put right.",
    (
        _SESSION_ID,
        *_PAIR_AND_BUILD,
        _STARTED,
        FAILURE_GROUP._replace(meaning="A hash of `masked_step` and `masked_cause`, the same in every store."),
        Column("step", "BIGINT", "The failing step's `step` in `objectives`. NULL if it failed outside any."),
        Column("step_number", "BIGINT", "That step's number, as pages and findings show it."),
        Column("prompt", "VARCHAR", "That step's text."),
        Column("cause", "VARCHAR", "`crash` if there was one, else `cause(message)`."),
        Column("crash", "VARCHAR", "The app's crash, with its exception's class or its signal. NULL if none."),
        Column("message", "VARCHAR", "The run's reason, else the tool's error, the step's explanation or the outcome."),
        Column("tool_error", "VARCHAR", "The error of the failing step's last failed tool call."),
        Column("masked_step", "VARCHAR", "`mask(prompt)`."),
        Column("masked_cause", "VARCHAR", "`mask(cause)`."),
        Column("file", "VARCHAR", "The file of the evidence: the crash, else the tool call, the step or the result."),
        Column("line", "BIGINT", "Its line. NULL for a whole file."),
        Column("time_ms", "BIGINT", "When the failure was recorded, on the host's clock."),
    ),
)
OUTAGES = Table(
    "outages",
    "Builds in which most tests failed with one cause. The whole build is judged, whatever the filters.",
    (
        *_BUILD,
        Column("masked_cause", "VARCHAR", "The cause, as in `failures`."),
        Column("failed_pairs", "BIGINT", "The pairs of test and device that had such a failure."),
        Column("pairs", "BIGINT", "All the pairs that ran."),
        _SESSION_ID._replace(meaning="One of the failed runs."),
        _STARTED._replace(meaning="When the build's first run started, in epoch milliseconds."),
    ),
)
RUNS = Table(
    "_runs",
    "The selected sessions, in the model's words. Cheap, since no run is compared with another.",
    (_SESSION_ID, *_PAIR_AND_BUILD, _RESULT, _STARTED, _COMMIT, _TROUBLED),
)
ATTEMPTS = Table(
    "_attempts",
    "Each run behind a row of `verdicts`, whether or not the filters select it. Skips are not here.",
    (
        *(column for column in RUNS.columns if column is not _TROUBLED),
        ATTEMPT._replace(sql=None),
        Column("chain", "VARCHAR", "The id of the last run in its chain of retries."),
        Column(
            "unseen_failures", "BIGINT", "Failed attempts just before it that it tells of, and that are not stored."
        ),
        _VERDICT,
        Column("deciding_id", "VARCHAR", "The `session_id` of its row in `verdicts`."),
    ),
)

PUBLIC = (VERDICTS, FAILURES, OUTAGES)
INTERNAL = (RUNS, ATTEMPTS)
