"""The gate's result for machines: a pull request comment, JUnit XML, GitHub's annotations, and a list to run again."""

from collections.abc import Iterator

from trailsift.engine.gate.result import GatedPair, GateResult
from trailsift.engine.gate.wording import details, gate_page, headline
from trailsift.engine.output.junit import GateCase, as_junit
from trailsift.engine.output.pages import as_markdown
from trailsift.snapshot.text import cut, one_line, printable

# GitHub's limit for a comment is 65,536.
_COMMENT_CHARACTERS = 60_000
_NOTES_SHOWN = 10
# GitHub shows no more errors than this for one step.
_ANNOTATIONS = 10


def as_comment(result: GateResult, limit: int) -> str:
    notes = [cut(note, 400) for note in result.notes[:_NOTES_SHOWN]]
    rows = limit or max(1, *map(len, (result.blocking, result.excused, result.passed_on_retry, result.missing)))
    while len(comment := as_markdown([*gate_page(result, rows), *notes])) > _COMMENT_CHARACTERS and rows > 1:
        rows //= 2
    return comment


def _described(pair: GatedPair) -> str:
    return "\n".join(map("".join, details(pair)))


def as_junit_xml(result: GateResult) -> str:
    """Only what blocks is a `failure`. A reason why it cannot tell is an `error`."""
    cases = [
        GateCase(
            "trailsift gate",
            "verdict",
            None if result.verdict != "unknown" else "error",
            headline(result),
            "\n".join(result.doubts),
        )
    ]
    cases += [
        GateCase("blocking", each.name, "failure", each.cause or each.verdict, _described(each))
        for each in result.blocking
    ]
    cases += [
        GateCase("excused", each.name, "skipped", each.excuse.text, _described(each))
        for each in result.excused
        if each.excuse
    ]
    cases += [GateCase("passed on retry", each.name, None, each.cause or "") for each in result.passed_on_retry]
    cases += [GateCase("missing", each.name, "skipped", "The base always runs it") for each in result.missing]
    return as_junit(f"trailsift gate {result.head}", cases)


def as_annotations(result: GateResult) -> Iterator[str]:
    """The verdict, and then a workflow command on each line."""
    yield _escaped(one_line(headline(result)))
    errors = [_command("error", doubt, title="trailsift cannot tell") for doubt in result.doubts]
    errors += [_command("error", _described(each), title=each.name, file=each.test_file) for each in result.blocking]
    yield from errors[:_ANNOTATIONS]
    for pair in result.excused[:_ANNOTATIONS]:
        if pair.excuse:
            yield _command("notice", f"Excused: {pair.excuse.text}", title=pair.name, file=pair.test_file)


def _command(level: str, message: str, **properties: str | None) -> str:
    pairs = ((name, _escaped(cut(value, 240))) for name, value in properties.items() if value)
    listed = ",".join(f"{name}={value.replace(':', '%3A').replace(',', '%2C')}" for name, value in pairs)
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "##\\[")


def as_rerun_list(result: GateResult) -> str:
    names = (one_line(each.rerun) for each in (*result.blocking, *result.missing) if each.rerun)
    return "".join(f"{name}\n" for name in dict.fromkeys(names))
