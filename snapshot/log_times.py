"""When a device log line was written, in Python and in SQL.

A stamp may lack its year and its time zone. The year is the one nearest the run's start. The zone is UTC if that puts
the file's last such stamp inside the run, and otherwise the quarter of an hour that puts it nearest the run's end.
"""

import re
from datetime import UTC, datetime, timedelta

from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.stamps import LINE_SQL
from trailsift.snapshot.times import EPOCH

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DATED = (
    rf"(?:(?P<year>[12]\d{{3}})-)?(?P<month>0[1-9]|1[0-2]|{'|'.join(_MONTHS)})(?:-|  ?)(?P<day>\d\d?)[ T]"
    r"(?P<hour>[01]\d|2[0-3]):(?P<minute>[0-5]\d):(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?"
    r"(?P<zone> ?[+-]\d\d:?\d\d|Z)?"
)
_IN_SECONDS = r"^ *(\d{10})\.(\d{3})"
_ZONE_STEP_MS = 900_000
_WIDEST_ZONE_MS = 14 * 3_600_000
_SLACK_MS = 60_000


def time_of(text: str, run_start_ms: int | None) -> tuple[int | None, bool]:
    """The line's time, and whether `zone_shift` must still be added to it."""
    if seconds := re.match(_IN_SECONDS, text, re.ASCII):
        return int(seconds[1] + seconds[2]), False
    if not (stamp := re.match(DATED, text, re.ASCII)):
        return None, False
    month = _MONTHS.index(stamp["month"]) + 1 if stamp["month"] in _MONTHS else int(stamp["month"])
    try:
        if stamp["year"]:
            year = int(stamp["year"])
        elif run_start_ms is None:
            return None, False
        else:
            start = EPOCH + timedelta(milliseconds=run_start_ms)
            year = start.year + (start.month - month > 6) - (month - start.month > 6)
        day, hour, minute, second = map(int, stamp.group("day", "hour", "minute", "second"))
        moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except (ValueError, OverflowError):
        return None, False
    written = int(moment.timestamp()) * 1000 + int((stamp["fraction"] or "")[:3].ljust(3, "0"))
    if stamp["zone"] in (None, "Z"):
        return written, stamp["zone"] is None
    ahead_ms = (int(stamp["zone"].strip()[1:3]) * 60 + int(stamp["zone"][-2:])) * 60_000
    return written + (ahead_ms if "-" in stamp["zone"] else -ahead_ms), False


def zone_shift(last_ms: int, run_start_ms: int | None, run_end_ms: int | None) -> int:
    """What to add to a file's stamps that name no zone, given the last of them."""
    if run_start_ms is None or run_start_ms - _SLACK_MS <= last_ms <= (run_end_ms or run_start_ms) + _SLACK_MS:
        return 0
    shift = ((run_end_ms or run_start_ms) - last_ms + _ZONE_STEP_MS // 2) // _ZONE_STEP_MS * _ZONE_STEP_MS
    return shift if abs(shift) <= _WIDEST_ZONE_MS else 0


def _time_sql(*, absolute: bool, shift: str) -> str:
    """`time_of` over the stored columns and `run_start_ms`. Unless `absolute`, only stamps with no zone count."""
    start = "make_timestamp_ms(run_start_ms)"
    month = f"coalesce(list_position({_MONTHS}, s.month), try_cast(s.month AS INTEGER))"
    nearest = f"year({start}) + (month({start}) - {month} > 6)::INTEGER - ({month} - month({start}) > 6)::INTEGER"
    day = f"make_date(CASE WHEN s.year = '' THEN {nearest} ELSE s.year::BIGINT END, {month}, s.day::BIGINT)"
    clock = "(s.hour::BIGINT * 3600 + s.minute::BIGINT * 60 + s.second::BIGINT) * 1000"
    ahead = "(trim(s.zone)[2:3]::BIGINT * 60 + s.zone[-2:]::BIGINT) * if(contains(s.zone, '-'), -60000, 60000)"
    zone = f"CASE s.zone WHEN '' THEN {shift} " + (f"WHEN 'Z' THEN 0 ELSE -{ahead} END" if absolute else "END")
    value = f"CASE WHEN s.day <> '' THEN try(epoch_ms({day}) + {clock} + rpad(s.fraction, 3, '0')::BIGINT + {zone}) END"
    parts = f"regexp_extract({LINE_SQL}, {literal('^' + DATED)}, {re.findall('[(][?]P<([a-z]+)>', DATED)})"
    seconds = f"replace(trim(regexp_extract(rest, {literal(_IN_SECONDS)})), '.', '')::BIGINT"
    return (
        f"CASE WHEN layout LIKE '%##########.###' THEN {'stamp' if absolute else 'NULL'} "
        f"WHEN layout IS NULL AND regexp_matches(rest, {literal(_IN_SECONDS)}) THEN {seconds if absolute else 'NULL'} "
        f"ELSE list_transform([{parts}], lambda s: {value})[1] END"
    )


# Beside the stored columns it needs `run_start_ms` and `zone_shift_ms`, which `with_clocks_sql` adds.
TIME_SQL = (
    "CASE WHEN logged_ms IS NULL AND logged_level IS NULL AND logged_tag IS NULL "
    f"THEN {_time_sql(absolute=True, shift='zone_shift_ms')} ELSE logged_ms END"
)


def with_clocks_sql(lines: str, sessions: str) -> str:
    """The stored rows of `device_log` with what TIME_SQL needs."""
    runs = (
        "SELECT session_id, started_at_ms AS run_start_ms, "
        f"coalesce(nullif(ended_at_ms, 0), started_at_ms) AS run_end_ms FROM ({sessions})"
    )
    shift = f"floor((run_end_ms - last_ms + {_ZONE_STEP_MS // 2}) / {_ZONE_STEP_MS})::BIGINT * {_ZONE_STEP_MS}"
    lasts = (
        f"SELECT session_id, file, any_value(run_start_ms) AS run_start_ms, any_value(run_end_ms) AS run_end_ms, "
        f"arg_max({_time_sql(absolute=False, shift='0')}, line) AS last_ms "
        f"FROM ({lines}) JOIN ({runs}) USING (session_id) GROUP BY session_id, file"
    )
    clocks = (
        f"SELECT session_id, file, run_start_ms, CASE WHEN last_ms NOT BETWEEN run_start_ms - {_SLACK_MS} "
        f"AND run_end_ms + {_SLACK_MS} AND abs({shift}) <= {_WIDEST_ZONE_MS} THEN {shift} ELSE 0 END AS zone_shift_ms "
        f"FROM ({lasts})"
    )
    return f"SELECT * FROM ({lines}) LEFT JOIN ({clocks}) USING (session_id, file)"
