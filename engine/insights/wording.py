"""Each answer as a page. The verdict comes first, and the way to check it last."""

import json
from collections.abc import Iterator, Sequence

from trailsift.engine.insights.answer import Citation, cite, cited_table
from trailsift.engine.insights.diff import Comparison, PairChange
from trailsift.engine.insights.failures import FailureGroup, FailureGroups
from trailsift.engine.insights.flaky import FAILED, PASSED, RESCUED, UNFINISHED, Flakiness, PairHistory
from trailsift.engine.insights.histories import UNKNOWN
from trailsift.engine.insights.novelties import Novelty
from trailsift.engine.insights.records import Excerpt
from trailsift.engine.insights.timeline import Entry, Timeline
from trailsift.engine.insights.why import Association, Difference, Explanation
from trailsift.engine.output.pages import Block, Cell, Code, Heading, Items, PageTable, Verbatim, chance, duration, few
from trailsift.snapshot.text import cut, place_of, plural, utc_minute

_STRIP_BUILDS = 30
_MESSAGE_LENGTH = 120
_CAUSE_LENGTH = 80
_STACK_LINES = 20
_ALIKE_SHOWN = 3
_KINDS = {
    "deviceLog": "device log",
    "screenText": "screen text",
    "appVersion": "app version",
    "ciAgent": "CI agent",
}
NO_ASSOCIATION = {
    "noFailingRuns": "No run failed, so there is nothing to explain.",
    "noPassingRuns": "No run passed, so there is nothing to compare the failures with. Try `trailsift failures`.",
    "tooFewRuns": "Too few comparable runs to tell: even a perfect split of so few could be chance.",
    "noDifference": "No real difference: nothing sets the failing runs apart by more than chance would.",
}
_DECIDED = ("Owner", "Known issue")
_SHOW_HINT = "To see an example: trailsift show STORE SESSION [FILE:LINE]"


def flaky_page(answer: Flakiness, limit: int) -> Iterator[Block]:
    sections = {"Flaky, worst first": answer.flaky, "Broken, not flaky": answer.broken, "Fixed": answer.fixed}
    listed = [pair for pairs in sections.values() for pair in pairs]
    # They are named only where they tell rows apart.
    has_targets, has_branches = len({e.target for e in listed}) > 1, len({e.branch for e in listed}) > 1

    def cells(pair: PairHistory) -> list[Cell]:
        target, branch = (pair.target or "") * has_targets, (pair.branch or "") * has_branches
        return [
            Code(pair.trail),
            target,
            pair.device,
            Code(branch),
            Code(_latest(pair.strip)),
            pair.note,
            *_decided(pair),
        ]

    scope = f"{plural(answer.pairs, 'test-and-device pair')} in {plural(answer.builds, 'build')}"
    yield f"{len(answer.flaky):,} flaky and {len(answer.broken):,} broken, of {scope}."
    for title, pairs in sections.items():
        if pairs:
            yield Heading(title)
            headers = ["Test", "Target", "Device", "Branch", "Builds, oldest first", "Verdict", *_DECIDED]
            yield from cited_table(headers, [(cells(pair), Citation(pair.example)) for pair in pairs], limit)
    if listed:
        hung = f"   {UNFINISHED} never ended" * any(UNFINISHED in pair.strip for pair in listed)
        marks = f"{PASSED} passed   {FAILED} failed   {RESCUED} passed on retry{hung}"
        yield f"{marks}. For a cause: trailsift why STORE TEST"


def _decided(each: PairHistory | FailureGroup | PairChange) -> list[Cell]:
    """An empty column is not shown."""
    return [Code(few(each.owners)), few(each.known_issues, 1)]


def _history(pair: PairChange) -> str:
    if pair.excuse:
        return {"flaky": "flaky", "broken": "already broken", "known": "known"}[pair.excuse.kind]
    return ("flaky, but not this way" if pair.head_verdict == "failed" else "flaky") * pair.was_flaky


def _latest(strip: str) -> str:
    return strip if len(strip) <= _STRIP_BUILDS else "…" + strip[-_STRIP_BUILDS:]


def failures_page(answer: FailureGroups, limit: int) -> Iterator[Block]:
    ways = f", in {plural(len(answer.groups), 'way')}" if answer.groups else ""
    yield f"{answer.failed:,} of {plural(answer.runs, 'run')} failed{ways}."
    if answer.groups:
        yield from _groups_table(answer.groups, limit)
        yield _SHOW_HINT


def _groups_table(groups: Sequence[FailureGroup], limit: int) -> Iterator[Block]:
    def where(group: FailureGroup) -> list[str]:
        times = [utc_minute(each.time_ms) for each in (group.first, group.last) if each.time_ms is not None]
        when = f", {' to '.join(dict.fromkeys(times))}" if times else ""
        devices = "" if group.devices == [UNKNOWN] else f" on {few(group.devices)}"
        return [Code(few(group.trails) or "no test"), devices + when]

    rows = [
        (
            (
                group.count,
                Code(group.step or ""),
                Code(cut(group.message, _MESSAGE_LENGTH)),
                group.id,
                *_decided(group),
            ),
            group.example,
        )
        for group in groups
    ]
    return cited_table(["Runs", "Failing step", "Cause", "Group", *_DECIDED], rows, limit, list(map(where, groups)))


def why_page(answer: Explanation, limit: int) -> Iterator[Block]:
    yield Heading(f"{answer.trail}: {answer.failing:,} failing and {plural(answer.passing, 'passing run')}")
    if answer.causes:
        yield Items(
            [
                (label, Code(few([f"{cut(name, _MESSAGE_LENGTH)} ({count:,})" for name, count in counts.items()], 3)))
                for label, counts in (("Fails at ", answer.failing_steps), ("Fails with ", answer.causes))
                if counts
            ]
        )
    if not answer.associations:
        yield NO_ASSOCIATION[answer.conclusion]
        if answer.failing:
            yield "To look into a single failure: trailsift explain STORE SESSION"
        return
    shown = answer.associations[: limit or None]
    rows: list[list[Cell]] = [
        [number, Code(statement(each)), str(each.failing), str(each.passing), chance(each.p)]
        for number, each in enumerate(shown, 1)
    ]
    yield PageTable(["#", "What sets the failing runs apart", "Failing", "Passing", "p"], rows)
    if len(shown) < len(answer.associations):
        yield f"… and {len(answer.associations) - len(shown):,} more. --limit 0 shows all."
    yield Items([line for number, each in enumerate(shown, 1) for line in _remarks(number, each, limit)])
    yield caution(answer)


def caution(answer: Explanation) -> str:
    return f"These are associations, not proof of cause. p is corrected for trying {answer.candidates:,} candidates."


def statement(difference: Difference) -> str:
    return f"{'no ' if difference.lacks else ''}{_KINDS.get(difference.kind, difference.kind)} {difference.name}"


def _remarks(number: int, association: Association, limit: int) -> Iterator[Sequence[str]]:
    label = f"[{number}] "
    if association.example:
        yield label, "Seen in a passing run: " if association.lacks else "Example: ", cite(association.example)
    yield from ((label, *line) for line in qualifications(association, limit))


def qualifications(association: Association, limit: int) -> Iterator[Sequence[str]]:
    """Lines of pieces, on how far it holds and what else is true of the same runs."""
    if association.within:
        yield "Found among the runs of ", Code(association.within), " alone."
    if association.step:
        yield "Counts only the failures at ", Code(association.step)
    if association.timing == "duringStep":
        yield ["Comes during the failing step, so it may be an effect of the failure."]
    if association.builds and association.kind != "appVersion":
        first, last = association.builds
        builds = f"build {first}" if first == last else f"builds {first} to {last}"
        yield [f"True of exactly the runs of {builds}, so anything else that changed then fits as well."]
    alike = association.alike[: _ALIKE_SHOWN if limit else None]
    for difference in alike:
        yield "Same runs: ", Code(statement(difference))
    if len(alike) < len(association.alike):
        yield [f"Same runs: {len(association.alike) - len(alike):,} more"]


def diff_page(answer: Comparison, limit: int) -> Iterator[Block]:
    base, head = answer.base, answer.head
    sections: list[tuple[str, Sequence[object], Iterator[Block]]] = [
        ("newly failing", answer.newly_failing, _pairs_table(answer.newly_failing, limit)),
        ("fixed", answer.fixed, _pairs_table(answer.fixed, limit)),
        ("new failure groups", answer.new_failure_groups, _groups_table(answer.new_failure_groups, limit)),
        ("slower", answer.slower, _slower_table(answer, limit)),
        ("appeared", answer.appeared, _novelties_table(answer.appeared, limit)),
        ("vanished", answer.vanished, _novelties_table(answer.vanished, limit)),
        ("not run", answer.not_run, _pairs_table(answer.not_run, limit)),
    ]
    counts = [
        f"{len(found):,} {title.removesuffix('s') if len(found) == 1 else title}"
        for title, found, _ in sections
        if found
    ]
    yield Heading(f"{head.name} against {base.name}: {', '.join(counts) or 'no change'}")
    still = f" {plural(len(answer.still_failing), 'pair')} failed on both sides." if answer.still_failing else ""
    yield f"{head.failed:,} of {plural(head.runs, 'run')} failed, against {base.failed:,} of {base.runs:,}.{still}"
    for title, found, blocks in sections:
        if found:
            yield Heading(title.capitalize())
            yield from blocks


def _pairs_table(pairs: Sequence[PairChange], limit: int) -> Iterator[Block]:
    has_targets = len({pair.target for pair in pairs}) > 1
    by_builds = any(side.of > 1 for pair in pairs for side in (pair.base_builds, pair.head_builds))

    def cells(pair: PairChange) -> list[Cell]:
        sides = (pair.base_builds, pair.head_builds) if by_builds else (pair.base, pair.head)
        never_ended = "unfinished: it started and never ended" * (pair.head_verdict == "unfinished")
        return [
            Code(pair.trail),
            (pair.target or "") * has_targets,
            pair.device,
            *(str(side) if side.of else "not run" for side in sides),
            "" if pair.p is None else chance(pair.p),
            Code(pair.step or ""),
            never_ended or Code(cut(pair.cause or "", _CAUSE_LENGTH)),
            _history(pair),
            *_decided(pair),
        ]

    failed = [f"{side} {'builds ' * by_builds}failed" for side in ("Base", "Head")]
    headers = ["Test", "Target", "Device", *failed, "p", "Failing step", "Cause", "History", *_DECIDED]
    return cited_table(headers, [(cells(pair), pair.example) for pair in pairs], limit)


def _slower_table(answer: Comparison, limit: int) -> Iterator[Block]:
    rows = [
        (
            [Code(each.name), Code(each.trail or ""), duration(each.base_ms), duration(each.head_ms), chance(each.p)],
            each.example,
        )
        for each in answer.slower
    ]
    return cited_table(["Step or request", "Test", "Base", "Head", "p"], rows, limit)


def _novelties_table(novelties: Sequence[Novelty], limit: int) -> Iterator[Block]:
    rows = [((each.kind, Code(each.name), each.runs, Code(few(each.trails))), each.example) for each in novelties]
    return cited_table(["Kind", "Name", "Runs", "Tests"], rows, limit)


def timeline_page(answer: Timeline) -> Iterator[Block]:
    yield Heading(f"{answer.trail or 'A run'}{f' on {answer.device}' if answer.device else ''}: {answer.outcome}")
    facts = {
        "session": answer.session,
        "build": answer.build,
        "app version": answer.app_version,
        "attempt": answer.attempt > 1 and str(answer.attempt),
        "verdict of its build": answer.verdict != answer.outcome.lower() and (answer.verdict or "").replace("_", " "),
        "started": answer.started_at_ms and f"{utc_minute(answer.started_at_ms)} UTC",
        "took": answer.duration_ms and duration(answer.duration_ms),
        "failing step": answer.failing_step and str(answer.failing_step),
        "cause": answer.cause,
        "reason": answer.failure_reason != answer.cause and cut(answer.failure_reason or "", 1000),
        "evidence": answer.evidence and answer.evidence.place,
        "group": answer.failure_group,
    }
    yield Items([(f"{name}: ", Code(value)) for name, value in facts.items() if value])

    def cells(entry: Entry) -> list[Cell]:
        timed = entry.time_ms is not None and answer.started_at_ms is not None
        seconds = f"{((entry.time_ms or 0) - (answer.started_at_ms or 0)) / 1000:.1f}" if timed else ""
        return [seconds, *_entry_cells(entry)]

    if answer.entries:
        yield PageTable(["Seconds", "Kind", "What", "Where"], [cells(entry) for entry in answer.entries])
    if answer.stack_trace:
        yield Verbatim("\n".join(answer.stack_trace.splitlines()[:_STACK_LINES]))


def _entry_cells(entry: Entry) -> list[Cell]:
    return [
        f"{FAILED} {entry.kind}" if entry.failed else entry.kind,
        Code(entry.text),
        Code(place_of(entry.file, entry.line)),
    ]


def excerpt_page(answer: Excerpt) -> Iterator[Block]:
    yield Heading(f"{answer.session} {place_of(answer.file, answer.line)}")
    if answer.neighbours:
        rows = [
            [">" if (entry.file, entry.line) == (answer.file, answer.line) else "", *_entry_cells(entry)]
            for entry in answer.neighbours
        ]
        yield PageTable(["", "Kind", "What", "Where"], rows)
    for record in answer.records:
        yield Heading(f"In {record.table}")
        yield Verbatim("\n".join(f"{name}: {_written(value)}" for name, value in record.fields.items()))
        if record.dropped:
            yield f"Dropped when the store was packed: {', '.join(record.dropped)}."


def _written(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"\n  {key}: {json.dumps(each, ensure_ascii=False)}" for key, each in value.items()) or "{}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
