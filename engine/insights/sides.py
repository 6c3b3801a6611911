"""The two sides of a comparison: a build, an app version, a tag or a period each."""

from collections.abc import Callable, Sequence

from trailsift.engine.insights.runs import Run
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import moment_ms, parse_tags
from trailsift.snapshot.text import plural

_KINDS = ("build", "version", "tag", "period")
_FORMS = "Give a build, an app version, a tag (NAME=VALUE) or a period (FROM..TO)."


def pick_sides(runs: Sequence[Run], base: str | None, head: str | None) -> list[tuple[str, list[Run]]]:
    """Each side's name and runs. The head is by default the latest build, and the base the build before the head."""
    if not runs:
        raise UsageError("No session is selected, so there is nothing to compare.")
    head_name, head_runs = _side(runs, f"build:{runs[-1].build}" if head is None else head, "head")
    if base is None:
        first = head_runs[0]
        earlier = [run for run in runs[: runs.index(first)] if run.build != first.build and (run.failed or run.passed)]
        if not earlier:
            raise UsageError(f"No build comes before {head_name}. Say what to compare it with, using --base.")
        base = f"build:{earlier[-1].build}"
    base_name, base_runs = _side(runs, base, "base")
    if shared := len(set(base_runs) & set(head_runs)):
        raise UsageError(f"{base_name} and {head_name} share {plural(shared, 'run')}. The sides must not overlap.")
    return [(base_name, base_runs), (head_name, head_runs)]


def _side(runs: Sequence[Run], written: str, role: str) -> tuple[str, list[Run]]:
    prefix, colon, rest = written.partition(":")
    if colon and prefix in _KINDS:
        readings = [(prefix, rest)]
    else:
        guesses = {"build": True, "version": True, "tag": "=" in written, "period": ".." in written}
        readings = [(kind, written) for kind, fits in guesses.items() if fits]
    for kind, value in readings:
        if members := list(filter(_test(kind, value), runs)):
            if not any(run.failed or run.passed for run in members):
                raise UsageError(f"No run of {kind} {value} passed or failed, so there is nothing to compare.")
            return f"{kind} {value}", members
    latest = ", ".join(list(dict.fromkeys(run.build for run in runs))[-5:])
    raise UsageError(f"No selected session fits the {role} {written!r}. {_FORMS} Latest builds: {latest}.")


def _test(kind: str, value: str) -> Callable[[Run], bool]:
    if kind == "build":
        return lambda run: run.build == value
    if kind == "version":
        return lambda run: run.app_version == value
    if kind == "tag":
        [(name, wanted)] = parse_tags([value])
        return lambda run: bool(jsonio.loads(run.tags).get(name) == wanted)
    start, dots, end = value.partition("..")
    if not dots:
        raise UsageError(f"A period is written FROM..TO, such as 2026-10-01..2026-10-08 or 7d.., not {value!r}.")
    after, before = moment_ms(start) if start else 0, moment_ms(end) if end else float("inf")
    return lambda run: run.started_at_ms is not None and after <= run.started_at_ms < before
