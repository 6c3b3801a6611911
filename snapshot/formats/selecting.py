"""The tags that a session gets as it is read, and whether it then passes a filter."""

from collections.abc import Mapping

from trailsift.snapshot.ci import Facts, tagged
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Source
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.unsure import could_pass, why_unsure


def tags_of(
    found: SessionRecords | Bundle, source: Source, facts: Facts, inherited: Mapping[str, str] = {}
) -> dict[str, str]:
    return {**found.tags, **inherited, **facts.tags_for(found.id), **source.tags}


def passing(
    found: SessionRecords | Bundle, filter: SessionFilter | None, tags: Mapping[str, str]
) -> tuple[SessionRecords | Bundle | None, list[str]]:
    """What passes, if anything, and the ids of the sessions that do not."""
    if not filter:
        return found, []
    if not isinstance(found, Bundle):
        row = tagged(found.summary, tags)
        # One that may belong is let through, so that whoever applies the filter to its row can say so.
        passes = filter.matches(row) or (why_unsure(found.problems.gaps) and could_pass(filter, row))
        return (found, []) if passes else (None, [found.id])
    left = found.passing(filter, tags)
    is_empty = not left.members("sessions") and not left.members("skipped")
    return None if is_empty else left, sorted({*found.ids("sessions")} - {*left.ids("sessions")})
