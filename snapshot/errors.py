"""The errors trailsift raises on purpose. Each message says what happened and what to try."""


class TrailsiftError(Exception):
    """Part of the work failed. The base class of every trailsift error."""

    exit_code = 2


class UsageError(TrailsiftError):
    """The request itself is wrong: a bad option, query, name or survey definition."""

    exit_code = 3


class StoreError(TrailsiftError):
    """A store is missing a file, is damaged, or cannot be written."""


class UnreadableError(TrailsiftError):
    """An input, or one file of a session, cannot be read."""


class DroppedDataError(TrailsiftError):
    """Something asked for data that the store dropped or redacted."""

    def __init__(self, message: str, field: str = "", session_id: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.session_id = session_id


def dropped_error(field: str, session_id: str | None, part: str) -> DroppedDataError:
    where = f" of session {session_id}" if session_id else ""
    return DroppedDataError(f"{field}{where} {dropped_advice(part)}", field, session_id)


def redacted_error(field: str, session_id: str) -> DroppedDataError:
    return DroppedDataError(
        f"{field} of session {session_id} was redacted, so it cannot be compared. "
        "Use the original files, or pack with --allow-key or --no-redact.",
        field,
        session_id,
    )


def dropped_advice(part: str) -> str:
    return f"was dropped when the store was packed. Use the original files, or pack with --keep {part}."


def unknown_name(what: str, name: str, valid: list[str]) -> UsageError:
    """The error for a misspelt name, with the nearest valid one and the whole list."""
    from difflib import get_close_matches

    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, valid, n=1))
    return UsageError(f"Unknown {what} {name!r}.{hint} Valid: {', '.join(valid) or 'none'}.")


def needs_finished_session(what: str) -> str:
    return (
        f"{what} cannot be read until the session has finished, and any survey may be run as a live check. "
        "Set requires_finished_session=True on the survey, or read it only when session.final is true."
    )


class FinishedSessionRequiredError(TrailsiftError):
    """A live check touched something that only a finished session has."""


def unfinished_error(what: str) -> FinishedSessionRequiredError:
    return FinishedSessionRequiredError(needs_finished_session(what))
