"""What a survey may not touch while its session is still being written."""

from trailsift.snapshot.errors import TrailsiftError

LIVE_COLLECTIONS = ("network", "analytics", "events")
FINISHED_SUMMARY_FIELDS = frozenset(
    (
        "outcome",
        "failed",
        "failure_reason",
        "started_at_ms",
        "ended_at_ms",
        "duration_ms",
        "ci",
        "build",
        "has_device_log",
    )
)


def needs_finished_session(what: str) -> str:
    return (
        f"{what} cannot be read until the session has finished. Set requires_finished_session=True on the survey, "
        "or read it only when session.final is true."
    )


class FinishedSessionRequiredError(TrailsiftError):
    """A live check touched something that only a finished session has."""


def unfinished_error(what: str) -> FinishedSessionRequiredError:
    return FinishedSessionRequiredError(needs_finished_session(what))
