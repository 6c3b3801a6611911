"""A diagnosis for people and coding agents: one fact to a line, the most telling first, each with its record."""

from collections.abc import Iterator, Sequence

from trailsift.engine.explain.diagnosis import Clue, Departure, Diagnosis, LastScreen, Occurrence, Recurrence
from trailsift.engine.insights.answer import Citation, cite
from trailsift.engine.insights.wording import statement
from trailsift.engine.output.pages import Block, Code, Heading, Items, as_markdown, duration, few
from trailsift.snapshot.text import cut, one_line, plural

MOST_CHARACTERS = 6000
_TEXT_LENGTH = 300
_NAME_LENGTH = 80
# So many departures come before the screen and the history, and so many in all.
_LEADING = 3
_SHOWN = 10
_ASSOCIATIONS = 2
_STACK_LINES = 4
_KINDS = {"request": "request", "deviceLog": "log line", "event": "event", "screenText": "screen text", "step": "step"}
_ENDINGS = {"unfinished": "never ended", "cancelled": "was cancelled", "skipped": "was skipped"}


def pieces(clue: Clue, session: str | None) -> list[str]:
    """The line, with the records of `session` cited by their place alone."""
    parts = [f"{clue.label}: ", _code(clue.text), " " * bool(clue.text and clue.remark), clue.remark]
    if (evidence := clue.evidence) and (evidence.session != session or evidence.file):
        parts += [" [", _code(evidence.place if evidence.session == session else cite(evidence)), "]"]
    return [each for each in parts if each]


def explain_page(run: Diagnosis) -> list[Block]:
    """It fits in `MOST_CHARACTERS`, as text and as Markdown. The least telling lines go first, and it says so."""
    told = [pieces(each, run.session) for each in clues(run)]
    unknown = [["Not known: ", cut(each, 2 * _TEXT_LENGTH)] for each in run.unknown]

    def page(count: int) -> list[Block]:
        more = [[f"… and {plural(len(told) - count, 'more line')}. --format json has all."]] * (count < len(told))
        hint = ["To see a record: ", Code(f"trailsift show STORE {cut(run.session, _TEXT_LENGTH)} FILE:LINE")]
        return [Heading(headline(run)), Items([*told[:count], *more, *unknown, hint])]

    return next((blocks for count in range(len(told), 0, -1) if _fits(blocks := page(count))), page(0))


def _fits(page: Sequence[Block]) -> bool:
    return len(as_markdown(page)) < MOST_CHARACTERS


def headline(run: Diagnosis) -> str:
    device = f" on {_name(run.device)}" if run.device else ""
    attempt = f", attempt {run.attempt}" if run.attempt > 1 else ""
    rescued = ", and passed on retry" if run.verdict == "passed_on_retry" and run.result != "passed" else ""
    where = _build(Occurrence(run.session, run.build, run.branch, run.commit))
    test = cut(one_line(run.test or "A run"), _TEXT_LENGTH)
    return f"{test}{device} {_ENDINGS.get(run.result, run.result)} in {where}{attempt}{rescued}"


def clues(run: Diagnosis) -> list[Clue]:
    """Every line but those of `unknown`."""
    if run.result in ("passed", "skipped"):
        if run.failed_attempt:
            return [Clue("Nothing failed", "", "An earlier attempt did: explain that.", Citation(run.failed_attempt))]
        return [Clue("Nothing failed", "", "`trailsift failures` lists the runs that did.")]
    later = [_departure(each) for each in run.departures[_LEADING:_SHOWN]]
    return [*_failure(run), *leads(run), *_background(run), *later, *_scope(run)]


def leads(run: Diagnosis) -> list[Clue]:
    """The likeliest causes and the screen, for where the step and the message are told already."""
    return [*map(_departure, run.departures[:_LEADING]), *([_screen(run.screen)] if run.screen else [])]


def _failure(run: Diagnosis) -> Iterator[Clue]:
    if run.step:
        yield Clue(f"{'Step' if run.cause else 'Last step'} {run.step.number}", run.step.text, "", run.step.evidence)
    if run.cause:
        yield Clue("Crash" if run.crash else "Cause", run.cause, "", run.evidence)
    if run.failed_call:
        yield Clue("Failed call", run.failed_call.text or "", "", run.failed_call)


def _departure(departure: Departure) -> Clue:
    runs = plural(departure.compared, "passing run")
    usually = f"{_name(departure.usually)} in {runs}" if departure.usually else None
    every = f"in {'all ' * (departure.compared > 1)}{runs}"
    remarks = {"new": f"in none of {runs}", "missing": every, "slow": "", "error": "not compared"}
    lead = f"{duration(departure.lead_ms)} before the failure" if departure.lead_ms else None
    step = f"step {departure.step}" if departure.step else None
    remark = "; ".join(filter(None, (step, lead, usually or remarks[departure.change])))
    change = {"new": "New", "missing": "Missing", "slow": "Slow", "error": "Suspect"}[departure.change]
    text = f"{departure.text} {departure.response}" if departure.response else departure.text
    return Clue(f"{change} {_KINDS[departure.kind]}", text, f"({remark})", departure.evidence)


def _screen(screen: LastScreen) -> Clue:
    strings = [*screen.new, *(each for each in screen.strings if each not in screen.new)]
    first = "the first is" if len(screen.new) == 1 else f"the first {len(screen.new)} are"
    return Clue("Screen", " | ".join(strings), f"({first} in no passing run)" * bool(screen.new), screen.evidence)


def _background(run: Diagnosis) -> Iterator[Clue]:
    if run.outage:
        yield Clue("Outage", "", f"{run.outage} tests of this build failed with one cause.")
    if run.recurrence:
        yield _recurrence(run.recurrence)
    if run.known_issues:
        yield Clue("Known issue", few(run.known_issues))
    if run.owners:
        yield Clue("Owner", ", ".join(run.owners))
    for each in run.associations[:_ASSOCIATIONS]:
        remark = f"({each.failing} failing runs, {each.passing} passing)"
        yield Clue("Goes with its failures", statement(each), remark, each.example)
    if run.recurrence and (last := run.recurrence.last_pass):
        yield Clue("Last passed before that", "", f"in {_build(last)}.", Citation(last.session))
    frames = [line.strip() for line in (run.stack_trace or "").splitlines() if line.strip()]
    frames = [line for line in frames if line not in (run.cause or "") and (run.cause or "") not in line]
    for frame in [line for line in frames if line.startswith(("at ", "File ", "Caused by"))][:_STACK_LINES]:
        yield Clue("Stack", frame, "", run.evidence)


def _recurrence(past: Recurrence) -> Clue:
    if past.earlier:
        between = f", with {plural(past.passes_since, 'passing run')} between" if past.passes_since else ""
        told = [f"{plural(past.earlier, 'time')}, since {_build(past.first)}{between}."]
    else:
        told = ["no. It is this test's first failure of the kind."]
    told += [f"{plural(past.later, 'time')} in later builds."] * bool(past.later)
    told += [f"On {few([*map(_name, past.devices)], 3)}."] * (len(past.devices) > 1)
    told += [f"Also in {plural(past.other_tests, 'other test')} of this build."] * bool(past.other_tests)
    return Clue("Seen before", "", " ".join(told), Citation(past.first.session))


def _scope(run: Diagnosis) -> Iterator[Clue]:
    if run.failure_group:
        yield Clue("Group", run.failure_group)
    if run.passing_runs:
        told = [f"{plural(len(run.passing_runs), 'passing run')}."]
        told += ["No departure was found."] * (not run.departures)
        told += [f"Left out {plural(run.varying, 'difference')} like those between them."] * bool(run.varying)
        told += [f"--format json has {len(run.departures) - _SHOWN} more departures."] * (len(run.departures) > _SHOWN)
        yield Clue("Compared with", "", " ".join(told), Citation(run.passing_runs[0]))


def _build(run: Occurrence) -> str:
    branch = f" of {_name(run.branch)}" if run.branch else ""
    commit = f" (commit {_name(run.commit[:12])})" if run.commit else ""
    return f"build {_name(run.build or 'unknown')}{branch}{commit}"


def _name(text: str) -> str:
    return cut(one_line(text), _NAME_LENGTH)


def _code(text: str) -> Code:
    return Code(cut(one_line(text), _TEXT_LENGTH))
