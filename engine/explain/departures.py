"""Where a run departed from the runs that passed, less what varies among those anyway."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from trailsift.engine.explain.comparison import Contrast, TakenStep, TraitRecord
from trailsift.engine.explain.diagnosis import Change, Departure, Kind
from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.runs import grouped
from trailsift.engine.output.pages import duration, few

MOST_DEPARTURES = 30
_ARROW = " → "
_WRONG_LEVELS = ("fatal", "error", "warning")
# A trait is a stray if no more than this share of the passing runs have it, or just one does.
_STRAY_SHARE = 0.25
# A sort of record varies anyway if more than this share of them have a stray of that sort. Screen text
# does if any has, since one stray string shows that screens hold data.
_VARYING_SHARE = 0.3
# Lines of one message, such as a stack trace, are one departure, which quotes this many.
_LINES_QUOTED = 2
# Slow is this many times the slowest passing run, and this much longer.
_SLOW_FACTOR = 3
_SLOW_MS = 1000
_LEAST_TIMED = 3
_RESPONSE_LENGTH = 200
_SLOWEST = """
SELECT session_id, concat_ws(' ', method, route, operation) AS name, max(duration_ms) AS ms,
    arg_max((file, line, host_time_ms), duration_ms) AS place
FROM network JOIN (SELECT path, route(path) AS route FROM (SELECT DISTINCT path FROM network)) USING (path)
WHERE duration_ms IS NOT NULL AND (session_id <> $run OR coalesce(host_time_ms <= $until, true))
GROUP BY ALL ORDER BY ALL
"""
_RESPONSES = f"""
SELECT file, line, left(response_body, {_RESPONSE_LENGTH}) AS body FROM network
WHERE session_id = ? AND NOT ok AND NOT response_body_dropped
"""


class _Found(NamedTuple):
    departure: Departure
    # The lower, the likelier to be the cause.
    rank: int
    time_ms: int | None


def find_departures(
    comparison: Contrast, associated: Collection[tuple[str, str]], echoes: Sequence[str], on_screen: Collection[str]
) -> tuple[list[Departure], int]:
    """The departures, likeliest cause first, and how many were left out as varying anyway.

    Args:
        associated: The kind and name of the traits that `why` ties to the test's failures.
        echoes: The failure's own messages, masked. A line that repeats one explains nothing.
        on_screen: The masked strings of the last screen, which are told of apart.
    """
    strays, new, varying = _strays(comparison), [], 0
    for each in comparison.own:
        if (each.capture, each.trait) in comparison.others or not comparison.is_in_time(each.time_ms):
            continue
        if any(echo in each.trait for echo in echoes) or (each.kind == "screenText" and each.trait in on_screen):
            continue
        compared = len(comparison.having(each.capture))
        if (each.kind, each.trait) in associated:
            new.append(each)
        elif strays[_sort_of(each)] > (0 if each.kind == "screenText" else max(1, _VARYING_SHARE * compared)):
            varying += 1
        elif compared or _looks_wrong(each):
            new.append(each)
    found = [_new(comparison, together, associated, strays) for together in _together(new)]
    found += [*_missing(comparison, new), *_of_steps(comparison), *_slow_requests(comparison)]
    found.sort(key=lambda each: (each.rank, each.time_ms is None, each.time_ms or 0))
    departures = [each.departure for each in found[:MOST_DEPARTURES]]
    if failed := [each for each in departures if each.kind == "request" and each.suspect]:
        rows = comparison.database.rows(_RESPONSES, [comparison.run.session_id])
        bodies = {(row["file"], row["line"]): row["body"] for row in rows}
        for departure in failed:
            departure.response = bodies.get((departure.evidence.file, departure.evidence.line)) or None
    return departures, varying


def _status(request: str) -> str:
    return request.rpartition(_ARROW)[2]


def _route(request: str) -> str:
    return request.rpartition(_ARROW)[0]


def _sort_of(each: TraitRecord) -> tuple[str | None, ...]:
    return (each.capture, _status(each.trait)) if each.kind == "request" else (each.capture, each.level, each.tag)


def _looks_wrong(each: TraitRecord) -> bool:
    if each.kind == "request":
        return not _status(each.trait).startswith(("1", "2", "3"))
    return each.level in _WRONG_LEVELS or each.trait.startswith("crash")


def _strays(comparison: Contrast) -> Counter[tuple[str | None, ...]]:
    """For each sort of record, how many passing runs have one that few others have."""
    runs = defaultdict(set)
    for (capture, _), sightings in comparison.others.items():
        if len(sightings) <= max(1, _STRAY_SHARE * (compared := len(comparison.having(capture)))) and compared > 1:
            for each in sightings:
                runs[_sort_of(each)].add(each.session_id)
    return Counter({sort: len(ids) for sort, ids in runs.items()})


def _together(sightings: Iterable[TraitRecord]) -> Iterator[list[TraitRecord]]:
    """The strings of one screen, and a log's lines that follow each other."""
    together: list[TraitRecord] = []
    for each in sorted(sightings, key=lambda each: (each.kind, each.file, each.line or 0)):
        reach = {"deviceLog": 3, "screenText": 0}.get(each.kind, -1)
        last = together[-1] if together else each
        is_near = last.file == each.file and (each.line or 0) - (last.line or 0) <= reach
        if together and not (is_near and _sort_of(last) == _sort_of(each)):
            yield together
            together = []
        together.append(each)
    if together:
        yield together


def _new(
    comparison: Contrast,
    together: Sequence[TraitRecord],
    associated: Collection[tuple[str, str]],
    strays: Counter[tuple[str | None, ...]],
) -> _Found:
    first, text = together[0], few([each.trait for each in together], 4)
    compared = len(comparison.having(first.capture))
    if first.kind == "deviceLog":
        label = " ".join(filter(None, (first.level, first.tag)))
        text = f"{label}: " * bool(label) + " ".join((each.message or "").strip() for each in together[:_LINES_QUOTED])
    departure = _departure(comparison, first.kind, "new" if compared else "error", text, first.evidence, first.time_ms)
    departure.compared = compared
    if first.kind == "request":
        same = (name for capture, name in comparison.others if capture == first.capture)
        departure.usually = ", ".join(sorted(_status(name) for name in same if _route(name) == _route(text))) or None
    is_associated = any((each.kind, each.trait) in associated for each in together)
    departure.suspect = is_associated or _looks_wrong(first)
    # A sort of error that some passing run has too is less likely to be what broke this one.
    is_unheard_of = not strays[_sort_of(first)]
    rank = 0 if is_associated else (1 if is_unheard_of else 2) if departure.suspect else (4 if is_unheard_of else 6)
    return _Found(departure, rank, first.time_ms)


def _departure(
    comparison: Contrast, kind: Kind, change: Change, text: str, evidence: Citation, time_ms: int | None
) -> Departure:
    step = comparison.step_at(comparison.run.session_id, time_ms)
    number = step.step_number if step else None
    return Departure(kind, change, text, False, evidence, 0, step=number, lead_ms=comparison.lead_ms(time_ms))


def _missing(comparison: Contrast, new: Sequence[TraitRecord]) -> Iterator[_Found]:
    """What every passing run had by the end of the step that failed. A run stops early, so nothing later counts."""
    if comparison.step is None:
        return
    own = {(each.capture, each.trait) for each in comparison.own}
    answered_otherwise = {_route(each.trait) for each in new if each.kind == "request"}
    ends = {run.session_id: comparison.same_step(run.session_id, comparison.step) for run in comparison.passing}
    lacked, nearly = [], Counter[tuple[str | None, ...]]()
    for (capture, trait), sightings in comparison.others.items():
        having, first = comparison.having(capture), sightings[0]
        if not comparison.is_whole(capture) or len(having) < 2:
            continue
        without = {*having} - {
            each.session_id
            for each in sightings
            if each.latest_ms and (step := ends[each.session_id]) and each.latest_ms <= (step.end_ms or 0)
        }
        nearly[_sort_of(first)] += len(without) == 1
        if not (without or (capture, trait) in own or _route(trait) in answered_otherwise):
            lacked.append(first)
    # Some of what is merely common is in all of a few runs. If passing runs each lack such things too, it is chance.
    lacked = [each for each in lacked if nearly[_sort_of(each)] <= 1]
    for together in _together(lacked):
        first = together[0]
        step = comparison.same_step(comparison.run.session_id, comparison.step_at(first.session_id, first.time_ms))
        text = few([each.trait for each in together], 4)
        departure = Departure(first.kind, "missing", text, False, first.evidence, len(comparison.having(first.capture)))
        departure.step = step.step_number if step else None
        # What the failing step would have brought about is more likely an effect than a cause.
        rank = 7 if step == comparison.step else 6 if nearly[_sort_of(first)] else 3
        yield _Found(departure, rank, step.start_ms if step else None)


def _of_steps(comparison: Contrast) -> Iterator[_Found]:
    theirs = [comparison.steps[each.session_id] for each in comparison.passing if each.session_id in comparison.steps]
    usual = grouped((step for steps in theirs for step in steps), lambda step: step.key)

    def found(step: TakenStep, change: Change, text: str, rank: int, usually: str | None = None) -> _Found:
        departure = _departure(comparison, "step", change, text, step.evidence, step.start_ms)
        departure.compared, departure.usually, departure.step = len(theirs), usually, step.step_number
        return _Found(departure, rank, step.start_ms)

    for step in comparison.own_steps if theirs else ():
        if comparison.step and step.step > comparison.step.step:
            break
        alike = usual.get(step.key, [])
        took = [each.end_ms - each.start_ms for each in alike if each.start_ms and each.end_ms]
        if not alike:
            yield found(step, "new", step.prompt, 3)
        elif step == comparison.step:
            continue
        elif step.status != "complete" and all(each.status == "complete" for each in alike):
            yield found(step, "new", f"{step.prompt}{_ARROW}{step.status}", 3, "complete")
        elif step.start_ms and step.end_ms and _is_slow(ms := step.end_ms - step.start_ms, took):
            yield found(step, "slow", f"{step.prompt} took {duration(ms)}", 5, duration(int(median(took))))
    ends = [comparison.same_step(steps[0].session_id, comparison.step) for steps in theirs]
    if ends and all(ends):
        before = [
            {each.key for each in steps if end and each.step < end.step}
            for steps, end in zip(theirs, ends, strict=True)
        ]
        skipped = set.intersection(*before) - {each.key for each in comparison.own_steps}
        for step in {each.key: each for each in theirs[0] if each.key in skipped}.values():
            yield _Found(Departure("step", "missing", step.prompt, False, step.evidence, len(theirs)), 3, 0)


def _is_slow(ms: int, usual: Sequence[int]) -> bool:
    return len(usual) >= _LEAST_TIMED and ms > max(_SLOW_FACTOR * max(usual), max(usual) + _SLOW_MS)


def _slow_requests(comparison: Contrast) -> Iterator[_Found]:
    if len(comparison.having("network")) < _LEAST_TIMED:
        return
    session_id = comparison.run.session_id
    rows = comparison.database.rows(_SLOWEST, {"run": session_id, "until": comparison.until_ms})
    usual = grouped((row for row in rows if row["session_id"] != session_id), lambda row: row["name"])
    for row in (row for row in rows if row["session_id"] == session_id):
        if _is_slow(row["ms"], took := [each["ms"] for each in usual.get(row["name"], [])]):
            file, line, time_ms = row["place"]
            text = f"{row['name']} took {duration(row['ms'])}"
            departure = _departure(comparison, "request", "slow", text, Citation(session_id, file, line), time_ms)
            departure.compared, departure.usually = len(took), duration(int(median(took)))
            yield _Found(departure, 3, time_ms)
