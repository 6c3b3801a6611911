"""A trend as a page: its changes, a small chart, and its latest points."""

from collections.abc import Iterator
from statistics import fmean

from trailsift.engine.insights.level_changes import LEAST_VALUES
from trailsift.engine.insights.measures import Metric
from trailsift.engine.insights.trend import Change, Trend
from trailsift.engine.output.pages import Block, Code, Heading, Items, PageTable, Verbatim, duration, few
from trailsift.snapshot.text import cut, one_line, plural

_TITLES = {"duration": "Duration", "pass-rate": "Pass rate", "flake-rate": "Flake rate", "llm-cost": "LLM cost"}
_BARS = " ▁▂▃▄▅▆▇█"
_COLUMNS = 64
_ROWS = 5
_COMMIT_LENGTH = 12


def written(value: float, metric: Metric) -> str:
    if metric == "duration":
        return duration(round(value))
    return f"${value:,.4f}" if metric == "llm-cost" else f"{value:.{2 if 0 < min(value, 1 - value) < 0.1 else 1}%}"


def trend_page(answer: Trend, limit: int) -> Iterator[Block]:
    branch = f" on {answer.branch}" if answer.branch else ""
    subject = few(answer.subject, 3) or "the suite"
    yield Heading(f"{_TITLES[answer.metric]} of {subject}{branch}, over {plural(answer.builds, 'build')}")
    if not answer.points:
        yield "Nothing to measure." + " Only what passed is timed." * (answer.metric == "duration")
        return
    if answer.changes:
        yield Items([_sentence(change, answer.metric) for change in answer.changes])
    elif answer.judged:
        yield "No change of level stands out from the noise."
    else:
        yield f"Too few builds to tell a change from noise. That takes at least {LEAST_VALUES}."
    if len(answer.points) > 1:
        yield Verbatim(_chart(answer))
    shown = answer.points[-limit:]
    has_commits = any(each.commit for each in shown)
    yield PageTable(
        [answer.by.capitalize(), _TITLES[answer.metric], "Measured", *["Commit"] * has_commits],
        [
            [Code(each.name), written(each.value, answer.metric), each.count, *[_short(each.commit)] * has_commits]
            for each in shown
        ],
    )
    if len(shown) < len(answer.points):
        yield f"… and {len(answer.points) - len(shown):,} earlier. --limit 0 shows all."


def _short(commit: str | None) -> Code:
    return Code((commit or "")[:_COMMIT_LENGTH])


def _sentence(change: Change, metric: Metric) -> list[str]:
    verb = "Rose" if change.after > change.before else "Fell"
    is_relative = change.before and not metric.endswith("rate")
    share = f" ({change.after / change.before - 1:+.0%})" if is_relative else ""
    levels = f"from {written(change.before, metric)} to {written(change.after, metric)}{share}"
    pieces = [f"{verb} {levels} at build ", Code(change.build)]
    if change.commit:
        pieces += [", commit ", _short(change.commit)]
        pieces += [" (after ", _short(change.previous_commit), ")"] if change.previous_commit else []
    if change.earliest_build != change.latest_build:
        pieces += [". Any build from ", Code(change.earliest_build), " to ", Code(change.latest_build), " fits"]
    return [*pieces, "."]


def _chart(answer: Trend) -> str:
    """A column is a point, or the mean of several. `^` marks a change."""
    count = len(answer.points)
    columns = min(count, _COLUMNS)
    width = min(3, _COLUMNS // columns)
    held: list[list[float]] = [[] for _ in range(columns)]
    for at, point in enumerate(answer.points):
        held[at * columns // count].append(point.value)
    means = list(map(fmean, held))
    low, high = min(means), max(means)
    rows, steps = _ROWS if high > low else 1, len(_BARS) - 1
    heights = [1 + round((mean - low) / ((high - low) or 1) * (rows * steps - 1)) for mean in means]
    labels = {0: written(low, answer.metric), rows - 1: written(high, answer.metric)}
    margin = max(map(len, labels.values()))
    lines = [
        f"{labels.get(row, ''):>{margin}} │"
        + "".join(_BARS[min(steps, max(0, height - row * steps))] * width for height in heights)
        for row in reversed(range(rows))
    ]
    marked = {change.point * columns // count for change in answer.changes}
    lines.append(
        f"{'':{margin}} └" + "".join(("^" if at in marked else "─").ljust(width, "─") for at in range(columns))
    )
    first, last = (cut(one_line(answer.points[at].name), _COLUMNS // 2 - 1) for at in (0, -1))
    lines.append(f"{'':{margin}}  {first} {last:>{max(0, columns * width - len(first) - 1)}}")
    return "\n".join(line.rstrip() for line in lines)
