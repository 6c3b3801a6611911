"""The lines of a device log, taken apart when a field is first asked for."""

from weakref import WeakKeyDictionary

from trailsift.snapshot import log_lines, log_times
from trailsift.snapshot.text import cut
from trailsift.surveys.records.evidence import redact
from trailsift.surveys.records.record import Record, column, once
from trailsift.surveys.records.source import RecordSource

_zone_shifts: WeakKeyDictionary[RecordSource, dict[str, int]] = WeakKeyDictionary()


class DeviceLogLine(Record):
    """One line. Where its layout does not give a field, that is None, and `message` is the whole `text`."""

    kind = "device-log"
    clock = None
    text: str = column("text")

    @once
    def _fields(self) -> log_lines.Fields:
        level, tag = self._cell("logged_level"), self._cell("logged_tag")
        is_stated = level is not None or tag is not None
        return log_lines.Fields(level, tag, None, self.text) if is_stated else log_lines.fields_of(self.text)

    @property
    def level(self) -> log_lines.Level | None:
        return self._fields.level

    @property
    def tag(self) -> str | None:
        """Logcat's tag, or on iOS the name of the process."""
        return self._fields.tag

    @property
    def pid(self) -> int | None:
        return self._fields.pid

    @property
    def message(self) -> str:
        return self._fields.message

    @property
    def time_ms(self) -> int | None:  # type: ignore[override]
        stated: int | None = self._cell("logged_ms")
        if stated is not None or self._cell("logged_level") is not None or self._cell("logged_tag") is not None:
            return stated
        time, lacks_zone = log_times.time_of(self.text, self._source.summary.started_at_ms)
        return time + zone_shift(self._source, self.file) if lacks_zone and time is not None else time

    @property
    def summary(self) -> str:
        return cut(redact(self.text), 160)


def zone_shift(source: RecordSource, file: str) -> int:
    """What to add to the stamps of one file that name no time zone."""
    shifts = _zone_shifts.setdefault(source, {})
    if file not in shifts:
        start, end = source.summary.started_at_ms, source.summary.ended_at_ms
        lines = ((rows, at) for rows, run in source.every_row("device_log", backwards=True) for at in reversed(run))
        times = (log_times.time_of(rows["text"][at], start) for rows, at in lines if rows["file"][at] == file)
        last = next((time for time, lacks_zone in times if lacks_zone), None)
        shifts[file] = 0 if last is None else log_times.zone_shift(last, start, end)
    return shifts[file]
