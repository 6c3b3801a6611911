"""Running things: surveys, SQL, live checks, insights and reports."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.api.store import Store, open_store
    from trailsift.engine.explain.explaining import explain_session
    from trailsift.engine.gate.judging import gate_build
    from trailsift.engine.insights import (
        compare_runs,
        explain_failures,
        find_flaky,
        group_failures,
        show_record,
        show_session,
    )
    from trailsift.engine.live import CheckResult, FinishedSessionRequiredError, LiveSession
    from trailsift.engine.loading import SurveySet, load_surveys
    from trailsift.engine.results.report import SurveyReport
    from trailsift.engine.surveying.runner import run_surveys
    from trailsift.engine.waypoints.survey import waypoint_survey
else:
    __getattr__ = exports(
        __name__,
        {
            ".explain.explaining": ["explain_session"],
            ".gate.judging": ["gate_build"],
            ".insights": [
                "compare_runs",
                "explain_failures",
                "find_flaky",
                "group_failures",
                "show_record",
                "show_session",
            ],
            ".live": ["CheckResult", "FinishedSessionRequiredError", "LiveSession"],
            ".loading": ["SurveySet", "load_surveys"],
            ".api.store": ["Store", "open_store"],
            ".results.report": ["SurveyReport"],
            ".surveying.runner": ["run_surveys"],
            ".waypoints.survey": ["waypoint_survey"],
        },
    )

__all__ = [
    "CheckResult",
    "FinishedSessionRequiredError",
    "LiveSession",
    "Store",
    "SurveyReport",
    "SurveySet",
    "compare_runs",
    "explain_failures",
    "explain_session",
    "find_flaky",
    "gate_build",
    "group_failures",
    "load_surveys",
    "open_store",
    "run_surveys",
    "show_record",
    "show_session",
    "waypoint_survey",
]
