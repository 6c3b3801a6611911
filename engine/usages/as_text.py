"""A report as people read it."""

from collections.abc import Iterator

from trailsift.engine.usages.document import (
    HINT,
    ChangedSince,
    Observed,
    ObservedTrail,
    ToolUsages,
    TrailUsage,
    UsagesReport,
)
from trailsift.snapshot.text import one_line, plural, utc_minute

_KINDS = {"impactedViaCallers": "calls a changed tool"}


def as_text(report: UsagesReport) -> str:
    return "\n".join(map(one_line, _lines(report)))


def _lines(report: UsagesReport) -> Iterator[str]:
    yield from (f"Searched {root}" for root in report.scanned_roots)
    if report.store:
        yield f"Searched {plural(report.store.sessions, 'run')} in {report.store.location}"
        if incomplete := report.store.incomplete_sessions:
            yield f"  calls may be missing from {plural(len(incomplete), 'run')} with an unreadable log"
    if report.changed_since:
        yield _change_counts(report.changed_since)
    for tool in report.tools:
        yield ""
        yield from _tool_lines(tool, with_roots=len(report.scanned_roots) > 1)
    hints = [diagnostic.message for diagnostic in report.diagnostics if diagnostic.severity == HINT]
    for heading, messages in (("Warnings (usages may be missing):", report.warnings), ("Hints:", hints)):
        if messages:
            yield from ("", heading, *(f"  - {message}" for message in messages))


def _change_counts(changes: ChangedSince) -> str:
    return (
        f"Since {changes.ref} ({changes.resolved_sha[:12]}): {len(changes.modified)} modified, "
        f"{len(changes.added)} added, {len(changes.removed)} removed, "
        f"{len(changes.impacted_via_callers)} impacted via callers"
    )


def _tool_lines(tool: ToolUsages, with_roots: bool) -> Iterator[str]:
    kind = "" if tool.change_kind == "named" else f" ({_KINDS.get(tool.change_kind, tool.change_kind)})"
    broken = ", now broken" if tool.change_kind == "removed" and tool.usages else ""
    yield f"{tool.tool}{kind}: {plural(len(tool.usages), 'trail')}{broken}"
    yield from (f"  source: {path}" for path in tool.source_paths)
    for usage in tool.usages:
        yield from _usage_lines(usage, with_roots)
    if tool.observed:
        yield from _observed_lines(tool.observed)


def _observed_lines(observed: Observed) -> Iterator[str]:
    if not (last := observed.last_seen):
        yield "  No stored run called it."
        return
    yield f"  Called in {_calls(observed)}, last at {utc_minute(last.time_ms)} UTC in {last.session}"
    for trail in observed.trails:
        hidden = ", not in its trail file" if trail.in_trail_file is False else ""
        yield f"    {trail.trail or '(no trail)'} [{', '.join(trail.devices)}]: {_calls(trail)}{hidden}"


def _calls(counts: Observed | ObservedTrail) -> str:
    failures = f"{counts.failed_calls:,} of {plural(counts.calls, 'call')} failed"
    return f"{plural(counts.runs, 'run')} ({failures})"


def _usage_lines(usage: TrailUsage, with_root: bool) -> Iterator[str]:
    title = f" {usage.title.strip()}" if usage.title else ""
    yield f"  {usage.trail} [{', '.join(usage.classifiers)}]{title}"
    if with_root:
        yield f"    in {usage.root}"
    for step in usage.steps:
        place = "trailhead" if step.step_index is None else f"step {step.step_index + 1}"
        yield f"    {place}: {step.step.strip()}" if step.step else f"    {place}"
    for classifier, why in (usage.skip or {}).items():
        if why.strip():
            yield f"    skipped on {classifier}: {why.strip()}"
    if missing := [device for device in usage.devices if device not in usage.invoking_devices]:
        yield f"    not called on: {', '.join(missing)}"
