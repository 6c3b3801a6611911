"""Running things: surveys, SQL, live checks, insights and reports."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.live import LiveSession
    from trailsift.engine.store import Store, open_store
    from trailsift.engine.surveying.report import SurveyReport
    from trailsift.engine.surveying.runner import run_surveys
else:
    __getattr__ = exports(
        __name__,
        {
            ".live": ["LiveSession"],
            ".store": ["Store", "open_store"],
            ".surveying.report": ["SurveyReport"],
            ".surveying.runner": ["run_surveys"],
        },
    )

__all__ = ["LiveSession", "Store", "SurveyReport", "open_store", "run_surveys"]
