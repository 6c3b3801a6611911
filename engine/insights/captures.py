"""Which runs captured what. A run that did not capture its requests does not lack any."""

from collections import defaultdict

import msgspec

from trailsift.engine.sql import Database
from trailsift.snapshot.captures import captured_in, is_analytics, is_in_app_network
from trailsift.snapshot.problems import Gap
from trailsift.surveys.doubts import touches
from trailsift.surveys.queries import COLLECTIONS, Query, query_for

_CAPTURES = """
SELECT session_id, has_network_capture, has_device_log, has_screen_text, captured, captured_streams, gaps
FROM sessions JOIN _captures USING (session_id)
"""
_OTHER_STREAMS = Query("events", {"stream": lambda name: not (is_analytics(name) or is_in_app_network(name))})
_decode_gaps = msgspec.json.Decoder(list[Gap]).decode


def read_captures(database: Database) -> dict[str, set[str]]:
    """The sessions that hold the whole of each capture.

    The keys are the kinds of capture, and `stream:NAME` for each event stream. `events` stands for
    streams such as `crash`, whose file is written only when there is something to say.
    """
    captures = defaultdict(set)
    for row in database.rows(_CAPTURES):
        streams = row["captured_streams"] or ()
        kinds = captured_in(row)
        captured = {
            **{kind: True for kind in kinds if kind in COLLECTIONS},
            "events": streams or {"device_log", "trailblaze_logs"} <= {*kinds},
            **{f"stream:{name}": True for name in streams},
        }
        # A last line cut short is how a killed run ends. Leaving such runs out would leave out the failures.
        gaps = [gap for gap in _decode_gaps(row["gaps"] or "[]") if gap.kind != "cut_off"]
        for capture, is_captured in captured.items():
            if is_captured and not any(touches(gap, _all_of(capture), streams) for gap in gaps):
                captures[capture].add(row["session_id"])
    return captures


def _all_of(capture: str) -> Query:
    if capture.startswith("stream:"):
        return query_for("events", {"stream": capture.removeprefix("stream:")})
    return _OTHER_STREAMS if capture == "events" else query_for(capture, {})
