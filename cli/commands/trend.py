"""`trailsift trend`: how a figure moved from build to build, and where its level changed."""

from enum import StrEnum
from typing import Annotated

import typer

from trailsift.cli.answers import AnswerFormat, FormatOption, MaxBytes, show_answer
from trailsift.cli.arguments import StoreArgument
from trailsift.cli.filters import with_filters
from trailsift.snapshot.filters import SessionFilter

PANEL = "Questions"


class Metric(StrEnum):
    duration = "duration"
    pass_rate = "pass-rate"
    flake_rate = "flake-rate"
    llm_cost = "llm-cost"


class _By(StrEnum):
    build = "build"
    day = "day"


@with_filters
def run(
    store: StoreArgument,
    filter: SessionFilter,
    metric: Annotated[Metric, typer.Option(case_sensitive=False, help="What to measure.")] = Metric.duration,
    by: Annotated[_By, typer.Option(case_sensitive=False, help="What a point of the chart is.")] = _By.build,
    step: Annotated[str | None, typer.Option(metavar="TEXT", help="Measure the step with this text.")] = None,
    route: Annotated[
        str | None, typer.Option("--route", metavar="ROUTE", help="Measure these requests, such as 'GET /v1/menu'.")
    ] = None,
    format: FormatOption = AnswerFormat.table,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="Latest points to list, or 0 for all.")] = 5,
    max_bytes: MaxBytes = None,
) -> None:
    """Chart duration, pass rate, flake rate or LLM cost, and name the builds where it changed.

    For example: `trailsift trend store --test checkout/pay-with-saved-card --metric pass-rate`
    """
    from trailsift.engine.insights.trend import find_trend
    from trailsift.engine.insights.trend_page import trend_page

    answer = find_trend(store, filter, metric=metric.value, by=by.value, step=step, route=route)
    show_answer(answer, trend_page(answer, limit), format, max_bytes)
