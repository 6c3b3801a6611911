"""When finding nothing proves nothing: data that was lost, and captures that never ran."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from trailsift.snapshot.captures import is_analytics, is_in_app_network, lacking
from trailsift.snapshot.problems import Gap
from trailsift.surveys.query.matching import text_test
from trailsift.surveys.query.queries import Query, SessionSource, query_for

_FROM_LOGS = ("trailblaze_logs", "tools", "objectives", "screen_text")
_FROM_STREAMS = ("network", "analytics", "events")
# A cut-off last line is how a capture normally ends, so it matters only to a claim that something never happened.
_ONLY_FOR_ABSENCE = ("cut_off", "not_captured")
# A session's summary does not tell whether these ran. Only reading them does.
KNOWN_ONCE_READ = ("screen_text", "trace")


class Unseen(msgspec.Struct, omit_defaults=True):
    """What a survey asked of one session in vain. Its findings stand, but a gate cannot rest on there being none."""

    # Why it is missing, by capture.
    lacking: dict[str, str] = {}
    cut_off: list[str] = []


def unseen(source: SessionSource, asked: Mapping[str, Query]) -> Unseen:
    """`asked` has a query for each capture."""
    found = Unseen()
    for capture, query in asked.items():
        gaps = _gaps_touching(source, query)
        found.cut_off += [gap.reason for gap in gaps if gap.kind == "cut_off" and gap.reason not in found.cut_off]
        notices = [gap.reason for gap in gaps if gap.kind == "not_captured"]
        # The crash stream is drawn from the device log, so a survey that reads the log itself misses nothing.
        if capture == "events/crash" and "device_log" in asked:
            continue
        if notices:
            found.lacking[capture] = notices[0]
        elif any(never_captured(source, query)):
            stream = capture.partition("/")[2]
            is_of_streams = query.collection in ("analytics", "events") and query.collection in source.captured
            no_stream = f"the stream {stream} was not captured" if stream else "no stream that it reads was captured"
            found.lacking[capture] = no_stream if is_of_streams else lacking(query.collection, source.capture_advice)
    return found


def captures_of(source: SessionSource, tables_read: Collection[str]) -> list[str]:
    """What the session is known to have, as `Query.capture` names it."""
    captures = [kind for kind in source.captured if kind not in KNOWN_ONCE_READ]
    read = (kind for kind in KNOWN_ONCE_READ if kind in tables_read)
    captures += [kind for kind in read if not any(never_captured(source, query_for(kind, {})))]
    captures += [f"{kind}/{stream}" for stream in source.captured_streams for kind in ("events", "analytics")]
    if "crash" not in source.captured_streams and _finds_crashes(source):
        captures.append("events/crash")
    return captures


def _finds_crashes(source: SessionSource) -> bool:
    """Crashes are found in the device log, and have no file when there were none."""
    return source.final and {"device_log", "trailblaze_logs"} <= {*source.captured}


def losses(source: SessionSource, query: Query) -> list[str]:
    """Why the query may have missed records."""
    return [gap.reason for gap in _gaps_touching(source, query) if gap.kind not in _ONLY_FOR_ABSENCE]


def losses_under_phases(source: SessionSource) -> list[str]:
    """Why the run's phases may be drawn in the wrong place."""
    return [*losses(source, query_for("objectives", {})), *losses(source, query_for("events", {"stream": "trailhead"}))]


def gaps_under(source: SessionSource, query: Query) -> list[str]:
    """Every known gap in what the query reads, however slight."""
    return [gap.reason for gap in _gaps_touching(source, query)]


def _gaps_touching(source: SessionSource, query: Query) -> Sequence[Gap]:
    if query.capture == "events/crash":
        source.gaps_in("device_log")
    gaps = source.gaps_in(query.collection)
    return gaps and [gap for gap in gaps if touches(gap, query, source.captured_streams)]


def reads_stream(query: Query, stream: str) -> bool:
    return all(text_test(expected)(stream) for name, expected in query.fields if name == "stream")


def touches(gap: Gap, query: Query, captured_streams: Sequence[str]) -> bool:
    """Whether the gap may have swallowed a record that the query would match."""
    collection = query.collection
    if gap.capture == "logs":
        return collection in _FROM_LOGS
    if gap.capture == "bodies":
        return any(name in ("request_body", "response_body") for name, _ in query.fields)
    if gap.capture == "device_log" and collection == "events":
        return ("stream", "crash") in query.fields
    if gap.capture not in ("events", "streams"):
        return collection == gap.capture
    if gap.stream is None:
        return collection in _FROM_STREAMS
    if collection == "network":
        return is_in_app_network(gap.stream)
    if collection not in _FROM_STREAMS:
        return gap.stream.replace("-", "_") == collection
    if collection == "analytics" and not is_analytics(gap.stream):
        return False
    # A marker or a notice may name a family of streams, such as `analytics`, rather than one.
    named = [stream for stream in captured_streams if gap.stream.lower() in stream.lower()]
    is_root_capture = gap.stream.partition(".")[0] == "network" and not named
    return not is_root_capture and any(reads_stream(query, stream) for stream in (gap.stream, *named))


def never_captured(source: SessionSource, query: Query) -> Iterator[str]:
    collection = query.collection
    if collection not in ("analytics", "events"):
        # Store format 1 did not record whether there was a trace.
        if collection not in source.captured and not (
            collection == "trace" and any(query_for("trace", {}).run(source))
        ):
            yield lacking(collection, source.capture_advice)
    else:
        streams = [stream for stream in source.captured_streams if collection == "events" or is_analytics(stream)]
        if ("stream", "crash") in query.fields and _finds_crashes(source):
            return
        if not any(reads_stream(query, stream) for stream in streams):
            yield f"no {'analytics ' * (collection == 'analytics')}stream that {query} could match was captured"
