"""Answers that need no survey: flaky tests, failure groups, likely causes, comparisons and timelines."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.insights.diff import compare_runs
    from trailsift.engine.insights.failures import group_failures
    from trailsift.engine.insights.flaky import find_flaky
    from trailsift.engine.insights.grep import search_records
    from trailsift.engine.insights.records import show_record
    from trailsift.engine.insights.timeline import show_session
    from trailsift.engine.insights.trend import find_trend
    from trailsift.engine.insights.why import explain_failures
else:
    __getattr__ = exports(
        __name__,
        {
            ".diff": ["compare_runs"],
            ".failures": ["group_failures"],
            ".flaky": ["find_flaky"],
            ".grep": ["search_records"],
            ".records": ["show_record"],
            ".timeline": ["show_session"],
            ".trend": ["find_trend"],
            ".why": ["explain_failures"],
        },
    )

__all__ = [
    "compare_runs",
    "explain_failures",
    "find_flaky",
    "find_trend",
    "group_failures",
    "search_records",
    "show_record",
    "show_session",
]
