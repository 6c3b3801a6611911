"""Which runs captured what. A run that did not capture its requests does not lack any."""

from collections import defaultdict

from trailsift.engine.sql import Database
from trailsift.snapshot import jsonio

_CAPTURES = """
SELECT session_id, has_network_capture, has_device_log, has_screen_text, captured_streams, gaps
FROM sessions JOIN _captures USING (session_id)
"""


def read_captures(database: Database) -> dict[str, set[str]]:
    """The sessions that hold the whole of each capture.

    The keys are `network`, `device_log`, `screen_text`, `stream:NAME` for each event stream, and `events` for
    streams such as `crash`, whose file is written only when there is something to say.
    """
    captures = defaultdict(set)
    for row in database.rows(_CAPTURES):
        streams = {f"stream:{name}" for name in row["captured_streams"] or ()}
        flags = {
            "network": row["has_network_capture"],
            "device_log": row["has_device_log"],
            "screen_text": row["has_screen_text"],
            "events": streams or row["has_device_log"],
        }
        whole = streams | {capture for capture, captured in flags.items() if captured}
        for gap in jsonio.loads(row["gaps"] or "[]"):
            # A last line cut short is how a killed run ends. Leaving such runs out would leave out the failures.
            if gap["kind"] == "cut_off":
                continue
            if gap.get("stream"):
                whole.discard(f"stream:{gap['stream']}")
            elif gap["capture"] in ("events", "streams"):
                whole -= {"events", *streams, *(["network"] if gap["capture"] == "streams" else [])}
            else:
                whole.discard(gap["capture"])
        for capture in whole:
            captures[capture].add(row["session_id"])
    return captures
