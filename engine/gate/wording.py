"""The gate's result, and the list of known issues, for people."""

from collections.abc import Iterator, Sequence

from trailsift.engine.explain.wording import pieces
from trailsift.engine.gate.known_issues import KnownIssues
from trailsift.engine.gate.result import GatedPair, GateResult
from trailsift.engine.insights.answer import cite
from trailsift.engine.output.pages import Block, Code, Heading, Items, PageTable
from trailsift.snapshot.text import cut, one_line, plural

_TEXT_LENGTH = 240


def headline(result: GateResult) -> str:
    build, blocking = f"build {cut(result.head, 80)}", len(result.blocking)
    if result.verdict == "unknown":
        return f"CANNOT TELL whether {build} may merge: {cut(result.doubts[0], 2 * _TEXT_LENGTH)}"
    if blocking:
        return f"BLOCKED: {build} has {plural(blocking, 'failure')} that nothing excuses."
    excused = f", with {plural(len(result.excused), 'failure')} excused" if result.excused else ""
    return f"PASSED: {build} may merge{excused}."


def gate_page(result: GateResult, limit: int) -> Iterator[Block]:
    yield Heading(headline(result))
    yield totals(result)
    if result.doubts[1:]:
        yield Items([["Also: ", cut(doubt, 2 * _TEXT_LENGTH)] for doubt in result.doubts[1 : limit or None]])
    if result.blocking:
        yield Heading("Blocking")
        for number, pair in enumerate(result.blocking[: limit or None], 1):
            yield Items([[f"[{number}] ", _code(pair.name)], *([f"[{number}] ", *line] for line in details(pair))])
        yield from _more(result.blocking, limit)
        yield Items([["For more on one: ", Code("trailsift explain STORE SESSION")]])
    if result.excused:
        yield Heading("Excused")
        rows = [
            (_code(each.name), _code(each.cause), each.excuse.text if each.excuse else "", _owners(each))
            for each in result.excused
        ]
        yield from _table(("Test", "Cause", "Why", "Owner"), rows, limit)
    if result.passed_on_retry:
        yield Heading("Passed on retry")
        retried = [(_code(each.name), _code(each.cause), _owners(each)) for each in result.passed_on_retry]
        yield from _table(("Test", "First failed with", "Owner"), retried, limit)
    if result.missing:
        yield Heading("Missing, though the base always runs them")
        yield from _table(("Test", "Owner"), [(_code(each.name), _owners(each)) for each in result.missing], limit)


def totals(result: GateResult) -> str:
    counts = {
        "passed": result.passed,
        "passed on retry": len(result.passed_on_retry),
        "excused": len(result.excused),
        "blocking": len(result.blocking),
        "skipped": result.skipped,
        "missing": len(result.missing),
    }
    listed = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "no tests"
    return f"{listed}; against {plural(result.base_builds, 'build')} of {cut(result.against, 80)}."


def details(pair: GatedPair) -> Iterator[Sequence[str]]:
    """Lines of pieces. Whatever a session said is `Code`."""
    yield ("Cause: ", _code(pair.cause)) if pair.cause else ("It never finished.",)
    if pair.step:
        yield f"Step {pair.step_number}: ", _code(pair.step)
    yield from (pieces(clue, pair.evidence.session if pair.evidence else None) for clue in pair.clues)
    if pair.group:
        yield "Group: ", Code(pair.group)
    if pair.owners:
        yield "Owner: ", _owners(pair)
    if pair.evidence:
        yield "Evidence: ", _code(cite(pair.evidence))
    yield from ((cut(remark, _TEXT_LENGTH),) for remark in pair.remarks[:3])


def _code(text: str | None) -> Code:
    return Code(cut(one_line(text or ""), _TEXT_LENGTH))


def _owners(pair: GatedPair) -> Code:
    return _code(", ".join(pair.owners))


def _table(headers: Sequence[str], rows: Sequence[Sequence[str | None]], limit: int) -> Iterator[Block]:
    shown = rows[: limit or None]
    filled = [at for at in range(len(headers)) if any(row[at] for row in shown)]
    yield PageTable([headers[at] for at in filled], [[row[at] for at in filled] for row in shown])
    yield from _more(rows, limit)


def _more(rows: Sequence[object], limit: int) -> Iterator[str]:
    if limit and len(rows) > limit:
        yield f"… and {len(rows) - limit:,} more. --limit 0 shows all."


def known_page(answer: KnownIssues) -> Iterator[Block]:
    if not answer.issues:
        yield (
            f"{answer.file} has no known issues."
            if answer.file
            else "There is no trailsift.toml, and so no known issue."
        )
        return
    stale = sum(issue.state != "active" for issue in answer.issues)
    yield f"{plural(len(answer.issues), 'known issue')}, {stale:,} stale, by the last {plural(answer.builds, 'build')}."
    states = {"active": "active", "expired": "expired", "gone": "no longer occurs"}
    rows = [
        (
            states[issue.state],
            Code(" ".join(filter(None, (issue.group, issue.test, issue.device, issue.message)))),
            f"{issue.failures:,}, last in {issue.last_build}" if issue.failures else "0",
            str(issue.expires or ""),
            issue.link,
        )
        for issue in sorted(answer.issues, key=lambda issue: issue.state == "active")
    ]
    yield from _table(("State", "Covers", "Failures", "Expires", "Link"), rows, 0)
