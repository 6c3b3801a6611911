"""When finding nothing proves nothing: data that was lost, and captures that never ran."""

from collections.abc import Iterator, Sequence

from trailsift.snapshot.captures import is_analytics, is_in_app_network, lacking
from trailsift.snapshot.problems import Gap
from trailsift.surveys.matching import text_test
from trailsift.surveys.queries import Query, query_for
from trailsift.surveys.source import RecordSource

_FROM_LOGS = ("trailblaze_logs", "tools", "objectives", "screen_text")
_FROM_STREAMS = ("network", "analytics", "events")
# A cut-off last line is how a capture normally ends, so it matters only to a claim that something never happened.
_ONLY_FOR_ABSENCE = ("cut_off", "not_captured")


def losses(source: RecordSource, query: Query) -> list[str]:
    """Why the query may have missed records."""
    return [gap.reason for gap in _gaps_touching(source, query) if gap.kind not in _ONLY_FOR_ABSENCE]


def losses_under_phases(source: RecordSource) -> list[str]:
    """Why the run's phases may be drawn in the wrong place."""
    return [*losses(source, query_for("objectives", {})), *losses(source, query_for("events", {"stream": "trailhead"}))]


def gaps_under(source: RecordSource, query: Query) -> list[str]:
    """Every known gap in what the query reads, however slight."""
    return [gap.reason for gap in _gaps_touching(source, query)]


def _gaps_touching(source: RecordSource, query: Query) -> Sequence[Gap]:
    if query.collection == "events" and ("stream", "crash") in query.fields:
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


def never_captured(source: RecordSource, query: Query) -> Iterator[str]:
    collection = query.collection
    if collection not in ("analytics", "events"):
        # Store format 1 did not record whether there was a trace.
        if collection not in source.captured and not (
            collection == "trace" and any(query_for("trace", {}).run(source))
        ):
            yield lacking(collection, source.capture_advice)
    else:
        streams = [stream for stream in source.captured_streams if collection == "events" or is_analytics(stream)]
        # Crashes are found in the device log, and have no file when there were none.
        if (
            ("stream", "crash") in query.fields
            and source.final
            and {"device_log", "trailblaze_logs"} <= {*source.captured}
        ):
            return
        if not any(reads_stream(query, stream) for stream in streams):
            yield f"no {'analytics ' * (collection == 'analytics')}stream that {query} could match was captured"
