"""What cannot be known of a run: never captured, dropped by the store, unreadable, or with nothing to compare."""

from collections.abc import Iterator

from trailsift.engine.explain.comparison import Contrast
from trailsift.snapshot.captures import FLAGS, captured_in, lacking
from trailsift.snapshot.text import cut, place_of, plural

STORE_DROPPED = "The store dropped its"
_CAPTURED = f"""
SELECT {", ".join(FLAGS.values())}, captured, captured_streams, capture_advice, kept
FROM sessions JOIN _captures USING (session_id) WHERE session_id = $run
"""
_DROPPED = """
SELECT
    EXISTS (FROM network WHERE session_id = $run AND response_body_dropped) AS bodies,
    EXISTS (
        FROM trailblaze_logs WHERE session_id = $run AND (view_hierarchy_dropped OR trailblaze_node_tree_dropped)
    ) AS trees,
    EXISTS (FROM trailblaze_logs WHERE session_id = $run AND llm_messages_dropped) AS llm,
    EXISTS (FROM screen_text WHERE session_id = $run AND screenshot IS NOT NULL) AS screenshots
"""
_PROBLEMS = """
SELECT file, line, message, count(*) OVER () AS problems FROM problems
WHERE session_id = $run AND kind <> 'repaired' ORDER BY file, line LIMIT 1
"""
_PARTS = {"bodies": "response bodies", "trees": "view trees", "llm": "model messages", "screenshots": "screenshots"}
_RECORDS = {"network": "requests", "screen_text": "screen text", "device_log": "log lines"}


def unknowns(comparison: Contrast) -> Iterator[str]:
    database, run = comparison.database, {"run": comparison.run.session_id}
    [session] = database.rows(_CAPTURED, run)
    captured = captured_in(session)
    if missing := [lacking(kind, None) for kind in ("objectives", *FLAGS) if kind not in captured]:
        advice = f" To capture more: {session['capture_advice']}." if session["capture_advice"] else ""
        yield f"In this run {'; '.join(missing)}.{advice}"
    [had] = database.rows(_DROPPED, run)
    if parts := [part for part in _PARTS if had[part] and part not in session["kept"]]:
        names = ", ".join(_PARTS[part] for part in parts)
        yield f"{STORE_DROPPED} {names}. To keep them: pack --keep-failed {','.join(parts)}"
    for row in database.rows(_PROBLEMS, run):
        first = f"{place_of(row['file'], row['line'])}: {cut(row['message'], 120)}"
        yield f"Records may be lost. Its files have {plural(row['problems'], 'problem')}, the first at {first}"
    if not comparison.passing:
        yield "No run of this test passed, so there is nothing to compare with. Only its errors are listed."
    elif alone := [name for kind, name in _RECORDS.items() if kind in captured and not comparison.having(kind)]:
        yield f"No passing run captured all its {' or '.join(alone)}, so of those only this run's errors are listed."
    elif all(each.device != comparison.run.device for each in comparison.passing):
        yield "No run of this test passed on this device, so some differences may be those of the devices."
