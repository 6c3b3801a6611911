"""Steps and tools that failed, and recordings that had to be healed."""

from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.surveys import Batch, Finding, Label, Session, survey
from trailsift.surveys.builtin.common import CITED, first_line, grouped, labels_by, member, times


@dataclass(frozen=True)
class FailedStep:
    step: int
    prompt: str
    explanation: str


@survey(requires_finished_session=True)
def failed_steps(session: Session) -> Iterator[Finding[FailedStep]]:
    """Steps of the trail that ended in failure, and were not then healed or repeated with success."""
    failed = session.objectives.filter(status="failed")
    completed = {step.prompt: step.step for step in session.objectives.filter(status="complete")} if failed else {}
    for number, tries in grouped(failed, lambda step: step.step_number).items():
        step = tries[-1]
        if completed.get(step.prompt, 0) > step.step:
            continue
        failure = FailedStep(number, first_line(step.prompt) or "(no text)", first_line(step.explanation))
        yield Finding(f"Step {number} failed: {failure.prompt}", evidence=tries[-CITED:], data=failure)


@failed_steps.label
def by_failed_step(batch: Batch[FailedStep]) -> Iterator[Label]:
    return labels_by(batch, "failed-step", lambda data: data.prompt)


@dataclass(frozen=True)
class FailedTool:
    tool: str
    error: str
    count: int


@survey(requires_finished_session=True)
def failed_tools(session: Session) -> Iterator[Finding[FailedTool]]:
    """Tool calls that failed, including those that the run recovered from."""
    failures = grouped(session.tools.filter(successful=False), lambda call: (call.name, first_line(call.error)))
    for (tool, error), calls in failures.items():
        yield Finding(
            f"{tool} failed{times(len(calls))}" + (f": {error}" if error else ""),
            evidence=calls[:CITED],
            data=FailedTool(tool, error, len(calls)),
        )


@dataclass(frozen=True)
class SelfHeal:
    prompt: str
    # The recorded tool that no longer works.
    tool: str | None


@survey(warning=True, requires_finished_session=True)
def self_heals(session: Session) -> Iterator[Finding[SelfHeal]]:
    """Recordings that no longer replay, so that the LLM had to take over."""
    for heal in session.trailblaze_logs.of_type("SelfHealInvokedLog"):
        step = heal.log.get("promptStep")
        prompt = first_line(member(step, "step") or member(step, "verify")) or "(no text)"
        tool = first_line(member(heal.log, "recordingResult", "failedTool", "name")) or None
        yield Finding(f"The recording failed and the LLM took over: {prompt}", [heal], SelfHeal(prompt, tool))


@self_heals.label
def by_stale_step(batch: Batch[SelfHeal]) -> Iterator[Label]:
    return labels_by(batch, "stale-recording", lambda data: data.prompt)
