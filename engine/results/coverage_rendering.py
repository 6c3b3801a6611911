"""Waypoint coverage for people: its lines of a report in Markdown, and of a summary."""

from trailsift.engine.results.coverage import FailedCondition, NeverReached, Reached, ScreenPlace, WaypointCoverage
from trailsift.snapshot.text import markdown, markdown_code, markdown_table, plural


def coverage_markdown(coverage: WaypointCoverage) -> list[str]:
    lines = ["## Waypoints", "", _headline(coverage)]
    if coverage.reached:
        headers = ["Waypoint", "Sessions", "Captures", "First seen"]
        rows = [
            (markdown(each.waypoint), _share(each), f"{each.captures:,}", markdown(_place(each.first)))
            for each in coverage.reached
        ]
        lines += ["", "### Reached", "", *markdown_table(headers, rows, right=headers[1:3])]
    never_reached = []
    for each in coverage.never_reached:
        never_reached.append(f"- {markdown_code(each.waypoint)}: {markdown(_nearest(each))}")
        for failed in each.nearest.failed:
            selector = markdown_code(failed.selector) if failed.selector else "no selector"
            never_reached.append(f"  - {markdown(_failure(failed))}: {selector}")
    sections = {
        "Never reached": never_reached,
        "Cannot be judged": [
            f"- {', '.join(map(markdown_code, ids))}: {markdown(reason)}" for reason, ids in _unjudged(coverage).items()
        ],
        "For other devices": [
            f"- {markdown(devices)}: {', '.join(map(markdown_code, ids))}"
            for devices, ids in _not_applicable(coverage).items()
        ],
        "Warnings": [f"- {markdown(warning)}" for warning in coverage.warnings],
    }
    for title, items in sections.items():
        lines += ["", f"### {title}", "", *items] if items else []
    return lines


def coverage_summary(coverage: WaypointCoverage) -> list[str]:
    lines = [f"WAYPOINTS {_headline(coverage)}"]
    lines += [f"REACHED   {each.waypoint}: {_share(each)} sessions" for each in coverage.reached]
    for each in coverage.never_reached:
        lines.append(f"NEVER     {each.waypoint}: {_nearest(each)}")
        lines += [f"            {_failure(one)}: {one.selector or 'no selector'}" for one in each.nearest.failed]
    lines += [f"UNJUDGED  {', '.join(ids)}: {reason}" for reason, ids in _unjudged(coverage).items()]
    lines += [f"OTHER     {devices}: {', '.join(ids)}" for devices, ids in _not_applicable(coverage).items()]
    lines += [f"WARNING   {warning}" for warning in coverage.warnings]
    return lines


def _headline(coverage: WaypointCoverage) -> str:
    others = {
        "never reached": len(coverage.never_reached),
        "cannot be judged": len(coverage.unjudged),
        "for other devices": len(coverage.not_applicable),
    }
    total = plural(len(coverage.reached) + sum(others.values()), "waypoint")
    rest = "".join(f", {count:,} {verdict}" for verdict, count in others.items() if count)
    return f"{total} over {plural(coverage.sessions, 'session')}: {len(coverage.reached):,} reached{rest}."


def _share(reached: Reached) -> str:
    return f"{reached.sessions:,} of {reached.applicable:,}"


def _place(place: ScreenPlace) -> str:
    return f"{place.session}/{place.file}" + (f" (step {place.step})" if place.step else "")


def _nearest(missed: NeverReached) -> str:
    nearest = missed.nearest
    held = f"{nearest.conditions - len(nearest.failed)} of {plural(nearest.conditions, 'condition')} held"
    sentences = [f"the nearest is {_place(nearest)}, where {held}."]
    if nearest.redacted:
        sentences.append("Some text of that screen was redacted.")
    if missed.unchecked:
        sentences.append(
            f"{missed.unchecked:,} of {plural(missed.applicable, 'session')} could not be checked in full."
        )
    return " ".join(sentences)


def _failure(failed: FailedCondition) -> str:
    what = "forbidden, but shown" if failed.kind == "forbidden" else "required, but missing"
    if failed.min_count > 1:
        what = f"{failed.min_count} required, {failed.found} found"
    return f"{what} ({failed.description})" if failed.description else what


def _unjudged(coverage: WaypointCoverage) -> dict[str, list[str]]:
    by_reason: dict[str, list[str]] = {}
    for each in coverage.unjudged:
        by_reason.setdefault(each.reason, []).append(each.waypoint)
    return by_reason


def _not_applicable(coverage: WaypointCoverage) -> dict[str, list[str]]:
    by_devices: dict[str, list[str]] = {}
    for each in coverage.not_applicable:
        by_devices.setdefault(", ".join(each.classifiers) or "no device", []).append(each.waypoint)
    return by_devices
