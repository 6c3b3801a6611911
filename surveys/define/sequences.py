"""Finds records that happened one after another."""

from bisect import bisect_left
from collections.abc import Sequence

from trailsift.surveys.query.queries import Query
from trailsift.surveys.records.record import Record
from trailsift.surveys.session.phases import began
from trailsift.surveys.session.session import Session

_Timed = tuple[float, Record]


def find_sequence(session: Session, steps: Sequence[Query], within_ms: float | None) -> list[Record]:
    """The earliest chain with a record for each step, or an empty list."""
    matches: list[list[Record]] = []
    for step in steps:
        matches.append(list(session._run(step)))
        if not matches[-1]:
            return []
    moments = [[(began(record), record) for record in records] for records in matches]
    clocks = {moment.clock for step_moments in moments for moment, _ in step_moments if moment}
    for clock in sorted(clocks, key=bool):
        timed = [
            sorted(((at.ms, record) for at, record in each if at and at.clock == clock), key=lambda pair: pair[0])
            for each in moments
        ]
        for start in timed[0]:
            chain = _chain_from(start, timed[1:])
            if not chain:
                break
            if within_ms is None or chain[-1][0] - start[0] <= within_ms:
                return [record for _, record in chain]
    if len(clocks) > 1 or not all(moment for each in moments for moment, _ in each):
        session._doubt(["records that in_order compares have no time, or are on clocks that cannot be aligned"])
    return []


def _chain_from(start: _Timed, later_steps: list[list[_Timed]]) -> list[_Timed]:
    chain = [start]
    for options in later_steps:
        at = bisect_left(options, chain[-1][0], key=lambda pair: pair[0])
        while at < len(options) and not _follows(options[at], chain):
            at += 1
        if at == len(options):
            return []
        chain.append(options[at])
    return chain


def _follows(option: _Timed, chain: list[_Timed]) -> bool:
    (time, record), (last_time, last) = option, chain[-1]
    if any(record == earlier for _, earlier in chain):
        return False
    # Within one millisecond, only lines of one file have a known order.
    return time > last_time or record.file != last.file or record.line is None or record.line > (last.line or 0)
