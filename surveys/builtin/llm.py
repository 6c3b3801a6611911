"""Requests to a language model that took long or cost much."""

from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.surveys import Finding, Session, ge, survey
from trailsift.surveys.builtin.common import first_line, member, number
from trailsift.surveys.records.log_types import LlmRequestLog

SLOW_MS = 30_000
COSTLY_DOLLARS = 0.25


@dataclass(frozen=True)
class LlmCall:
    model: str
    seconds: float | None
    dollars: float | None


@survey(requires_finished_session=True)
def slow_llm_calls(session: Session) -> Iterator[Finding[LlmCall]]:
    """LLM requests that took 30 seconds or more."""
    for request in session.trailblaze_logs.of_type("TrailblazeLlmRequestLog").filter(duration_ms=ge(SLOW_MS)):
        call = _call(request.log)
        yield Finding(f"A request to {call.model} took {call.seconds:.0f} s", evidence=[request], data=call)


@survey(requires_finished_session=True)
def costly_llm_calls(session: Session) -> Iterator[Finding[LlmCall]]:
    """LLM requests that cost 25 cents or more."""
    for request in session.trailblaze_logs.of_type("TrailblazeLlmRequestLog"):
        if ((call := _call(request.log)).dollars or 0) >= COSTLY_DOLLARS:
            yield Finding(f"A request to {call.model} cost ${call.dollars:.2f}", evidence=[request], data=call)


def _call(log: LlmRequestLog) -> LlmCall:
    usage, duration_ms = log.get("llmRequestUsageAndCost"), number(log.get("durationMs"))
    # A log leaves the total out when it is the sum of these.
    parts = [cost for key in ("promptCost", "completionCost") if (cost := number(member(usage, key))) is not None]
    return LlmCall(
        model=first_line(member(log, "trailblazeLlmModel", "modelId")) or "the LLM",
        seconds=None if duration_ms is None else duration_ms / 1000,
        dollars=number(member(usage, "totalCost")) or (round(sum(parts), 6) if parts else None),
    )
