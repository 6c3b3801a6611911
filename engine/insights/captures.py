"""Which runs captured what. A run that did not capture its requests does not lack any."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from trailsift.engine.insights.runs import Run
from trailsift.engine.sql import Database
from trailsift.snapshot.captures import FLAGS, captured_in, is_analytics, is_in_app_network, lacking
from trailsift.snapshot.problems import decode_gaps
from trailsift.snapshot.text import plural
from trailsift.surveys.query.queries import COLLECTIONS, Query, query_for
from trailsift.surveys.session.blind_spots import touches

_CAPTURES = """
SELECT session_id, has_network_capture, has_device_log, has_screen_text, captured, captured_streams, gaps,
    capture_advice
FROM sessions JOIN _captures USING (session_id)
"""
_OTHER_STREAMS = Query("events", {"stream": lambda name: not (is_analytics(name) or is_in_app_network(name))})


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
        gaps = [gap for gap in decode_gaps(row["gaps"] or "[]") if gap.kind != "cut_off"]
        for capture, is_captured in captured.items():
            if is_captured and not any(touches(gap, _all_of(capture), streams) for gap in gaps):
                captures[capture].add(row["session_id"])
    return captures


def missing_captures(database: Database, runs: Sequence[Run], whole: Mapping[str, set[str]]) -> list[str]:
    """Notes on the runs that had no say about a kind of record, with their format's word on how to get it."""
    rows = {row["session_id"]: row for row in database.rows(_CAPTURES)}
    notes, advice = [], Counter[str]()
    for kind in FLAGS:
        missing = [run for run in runs if run.session_id not in whole.get(kind, ())]
        never = [run for run in missing if kind not in captured_in(rows[run.session_id])]
        advice.update(filter(None, (rows[run.session_id]["capture_advice"] for run in never)))
        lost = [run for run in missing if kind in captured_in(rows[run.session_id])]
        for some, reason in ((never, lacking(kind, None)), (lost, f"part of `{kind}` was lost")):
            if some:
                notes.append(f"In {_share(some, runs)}, {reason}, so they were not compared on it.")
    return notes + [f"To capture more: {each}." for each, _ in advice.most_common(2)]


def _share(some: Sequence[Run], runs: Sequence[Run]) -> str:
    def count(of: Sequence[Run], failed: bool) -> int:
        return sum(run.failed == failed for run in of)

    shares = (
        f"{count(some, failed):,} of {plural(count(runs, failed), name)}"
        for name, failed in (("failing run", True), ("passing run", False))
        if count(some, failed)
    )
    return " and ".join(shares)


def _all_of(capture: str) -> Query:
    if capture.startswith("stream:"):
        return query_for("events", {"stream": capture.removeprefix("stream:")})
    return _OTHER_STREAMS if capture == "events" else query_for(capture, {})
