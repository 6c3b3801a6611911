"""What was on the screen when a run failed."""

from trailsift.engine.explain.comparison import Contrast
from trailsift.engine.explain.diagnosis import LastScreen
from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.traits import name_sql

# Runners capture the screen of a failure just after they record it.
_JUST_AFTER_MS = 1000
_MOST_STRINGS = 100
_LAST_SCREEN = f"""
WITH shown AS (FROM screen_text WHERE session_id = $run AND visible),
last AS (
    SELECT capture_id, step_index FROM shown WHERE coalesce(host_time_ms <= $until + {_JUST_AFTER_MS}, true)
    ORDER BY host_time_ms DESC NULLS LAST, step_index DESC LIMIT 1
)
SELECT text, {name_sql("mask(text)")} AS trait, file, line
FROM shown SEMI JOIN last
ON (shown.capture_id, shown.step_index) IS NOT DISTINCT FROM (last.capture_id, last.step_index)
ORDER BY bounds[2], bounds[1], text
"""


def last_screen(comparison: Contrast) -> tuple[LastScreen | None, set[str]]:
    """The screen, and its strings as traits."""
    session_id = comparison.run.session_id
    rows = comparison.database.rows(_LAST_SCREEN, {"run": session_id, "until": comparison.until_ms})
    if not rows:
        return None, set()
    traits = {row["text"]: row["trait"] for row in rows}
    own = {each.trait for each in comparison.own if each.kind == "screenText"}
    new = [text for text, trait in traits.items() if trait in own and ("screen_text", trait) not in comparison.others]
    screen = LastScreen(
        strings=[*traits][:_MOST_STRINGS],
        new=new[:_MOST_STRINGS] if comparison.having("screen_text") else [],
        evidence=Citation(session_id, rows[0]["file"], rows[0]["line"]),
    )
    return screen, {*traits.values()}
