"""Times as the tables hold them: milliseconds since 1970, in UTC."""

from datetime import UTC, datetime, timedelta

from trailsift.snapshot.jsonio import Json

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def epoch_ms(timestamp: Json) -> int | None:
    """An ISO-8601 time in milliseconds, truncated."""
    try:
        moment = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // _MILLISECOND
