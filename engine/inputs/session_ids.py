"""How every command finds the session that a user names by less than its whole id."""

from collections.abc import Collection

from trailsift.snapshot.errors import UsageError

_CANDIDATES_SHOWN = 5


def sessions_fitting(wanted: str, known: Collection[str]) -> list[str]:
    """The id itself, else those that start with it, else those that contain it."""
    if wanted in known:
        return [wanted]
    return sorted({each for each in known if each.startswith(wanted)} or {each for each in known if wanted in each})


def find_session(wanted: str, known: Collection[str]) -> str:
    fitting = sessions_fitting(wanted, known)
    if not fitting:
        raise UsageError(
            f"No session's id is or contains {wanted!r}. "
            'List them with: trailsift sql INPUT "SELECT session_id, test, outcome FROM sessions"'
        )
    if len(fitting) > 1:
        listed = ", ".join(fitting[:_CANDIDATES_SHOWN]) + (", …" if len(fitting) > _CANDIDATES_SHOWN else "")
        raise UsageError(f"{wanted!r} is part of {len(fitting):,} session ids: {listed}. Give more of the id.")
    return fitting[0]
