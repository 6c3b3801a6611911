import textwrap

import pytest

from trailsift.engine.live import finished_only_problems

HEADER = "from trailsift.surveys import *\n"
# Each line that should be reported ends with what it touches.
CASES = {
    "handler": """
        @survey
        async def it(run, ctx):
            run.network.find(where=lambda request: request.failed)
            run.tools.find()  # session.tools
            print(run.summary.platform, run.summary.app_version, ctx.tools)
            print(run.summary.outcome)  # session.summary.outcome
            return [run.read_json("a") for _ in "a"]  # session.read_json
    """,
    "aliases": """
        @survey(platforms=["ios"])
        def it(session):
            trail = session.scoped("trail")
            summary = trail.summary
            trail.device_log.find()  # session.device_log
            return summary.ci  # session.summary.ci
    """,
    "helpers": """
        def steps(kind, of):
            steps(kind, of)
            return of.objectives.all()  # session.objectives
        def took(summary):
            return summary.duration_ms  # session.summary.duration_ms
        def unused(session):
            return session.trace
        @survey
        def it(session):
            return steps("a", of=session), took(session.summary)
    """,
    "factory": """
        def make(look):
            return survey(lambda session: look(session))
        it = make(
            lambda seen: seen.screen_text.all()  # session.screen_text
        )
    """,
    "rule": """
        other = rule("x", tools={}, requires_finished_session=True)
        it = rule(
            network={"path": "/a"},
            absent={"tools": {}},  # session.tools
            any_of=[{"trace": {}}],  # session.trace
        )
    """,
    "match_finding": """
        steps = rule("x", objectives={}, requires_finished_session=True)
        @survey
        def it(session):
            match_finding(session, network={})
            match_finding(session, analytics={"properties": {"tools": 1}})
            match_finding(session, absent={"tools": {}}, network={})  # session.tools
            match_finding(session, steps)  # session.objectives
    """,
    "stream of a rule": """
        @event_stream("taps")
        def taps(session):
            return session.tools.all()  # session.tools
        @event_stream("double-taps", depends_on=[taps])
        def double_taps(session):
            return []
        it = rule("x", events={"stream": "double-taps"})
    """,
    "stream of a handler": """
        @event_stream("taps")
        def taps(session):
            return session.tools.all()  # session.tools
        @event_stream("spans")
        def spans(session):
            return session.trace.all()  # session.trace
        @event_stream("unread")
        def unread(session):
            return session.device_log.all()
        it = survey(lambda session: (taps.of(session), session.stream("spans")))
    """,
    "declared": """
        it = survey(lambda session: session.tools.all(), requires_finished_session=True)
    """,
    "guarded": """
        it = survey(lambda session: session.final and session.tools.all())
    """,
    "only in text": """
        @survey
        def it(session):
            '''Unlike session.tools.'''
            return session.network.filter(path="session.trace")
    """,
    "no handler": """
        it = label_survey()(lambda batch: None)
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_each_use_is_named_with_file_line_and_fix(case, tmp_path):
    path = tmp_path / "a_survey.py"
    path.write_text(source := HEADER + textwrap.dedent(CASES[case]))
    home = {"__file__": str(path), "__name__": "a_survey"}
    exec(compile(source, str(path), "exec"), home)
    problems = finished_only_problems(home["it"])
    marked = [
        (number, line.partition("  # ")[2]) for number, line in enumerate(source.splitlines(), 1) if "  # " in line
    ]
    assert [problem.partition(" cannot")[0] for problem in problems] == [
        f"{path}:{number}: survey it: {what}" for number, what in marked
    ]
    assert all("requires_finished_session=True" in problem for problem in problems)
