"""Test a survey: build sessions in a few lines, run it on them, and assert on what it found."""

from trailsift.engine.testing.builder import SessionBuilder
from trailsift.engine.testing.trial import Trial, try_survey

__all__ = ["SessionBuilder", "Trial", "try_survey"]
