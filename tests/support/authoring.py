"""Looks at a built session as a handler does."""

from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.surveys import survey


def ask(session, question, **options):
    """What `question(session)` returns inside a handler. What it raises is raised here."""
    answers, raised = [], []

    def handler(session):
        try:
            answers.append(question(session))
        except Exception as error:
            raised.append(error)

    try_survey(survey(handler), session, **options)
    if raised:
        raise raised[0]
    return answers[0]


def one_request():
    return SessionBuilder().request("GET", "/menu")


def error_of(failing, session=None, **options):
    """The one error of a survey or a bare handler, which must have found nothing."""
    failing = survey(failing) if callable(failing) else failing
    trial = try_survey(failing, session or one_request(), allow_errors=True, **options)
    assert not trial.findings
    (error,) = trial.errors
    return error
