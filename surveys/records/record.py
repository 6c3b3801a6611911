"""What all records share. A record is a position in some rows, and reads a column only when asked for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

from trailsift.snapshot.errors import dropped_error
from trailsift.snapshot.jsonio import loads
from trailsift.snapshot.schema import DROPPED
from trailsift.surveys.records.evidence import Evidence
from trailsift.surveys.records.source import RecordSource, Rows

Value = TypeVar("Value")


class once(Generic[Value]):
    """An attribute worked out on first use. Unlike `functools.cached_property` on Python 3.11, it takes no lock."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Value | Self:
        if instance is None:
            return self
        value = self._compute(instance)
        setattr(instance, self._name, value)
        return value


def column(name: str) -> Any:
    return property(lambda record: record._rows[name][record._at])  # noqa: SLF001


def json_column(name: str) -> Any:
    # Each record decodes its own copy, so a survey that changes one cannot mislead the next survey.
    return once(lambda record: None if (text := record._rows[name][record._at]) is None else loads(text))  # noqa: SLF001


class Record:
    """One captured fact that knows where it came from. Any record can be given as evidence."""

    kind: ClassVar[str]
    file: str = column("file")
    line: int | None = column("line")
    time_ms: int | None = column("time_ms")
    # "device" if `time_ms` is on the device's clock.
    clock: str | None = column("clock")

    def __init__(self, source: RecordSource, rows: Rows, at: int) -> None:
        self._source = source
        self._rows = rows
        self._at = at

    @property
    def summary(self) -> str:
        raise NotImplementedError

    @property
    def detail(self) -> dict[str, Any] | None:
        return None

    @property
    def host_time_ms(self) -> int | None:
        """`time_ms` on the host's clock, or None if it is a device time that cannot be converted."""
        if self.clock is None or self.time_ms is None:
            return self.time_ms
        shift: int | None = self._cell("clock_shift_ms")
        return None if shift is None else self.time_ms + shift

    def as_evidence(self) -> Evidence:
        return Evidence(self.kind, self.summary, self.file, self.line, self.time_ms, self.detail)

    def _cell(self, name: str) -> Any:
        return self._rows[name][self._at]

    def _heavy(self, ref_column: str, part: str, field: str) -> str | None:
        ref = self._cell(ref_column)
        if ref == DROPPED:
            raise dropped_error(field, self._source.id, part)
        return None if ref is None else self._source.payload(part, ref)

    def _identity(self) -> tuple[Any, ...]:
        return self.kind, self._source.id, self.file, self.line

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<{self.kind} {self.as_evidence().location} {self.summary!r}>"

    # Hidden from type checkers, so that they report the mistake too.
    if not TYPE_CHECKING:

        def __getitem__(self, name: str) -> Any:
            raise TypeError(f"A record has attributes, not keys: write record.{name}, in snake_case.")


def cell(record: Record, name: str) -> Any:
    """A stored column that the record does not show."""
    return record._cell(name)  # noqa: SLF001


def source_of(record: Record) -> RecordSource:
    return record._source  # noqa: SLF001
