"""`gate_build`: chooses the head and its base, sorts the head's pairs, and says when it cannot tell."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from trailsift.engine.gate.result import GatedPair, GateResult
from trailsift.engine.history.builds import key_of
from trailsift.engine.insights.answer import Citation, Sessions, opened
from trailsift.engine.insights.excuses import Excuses, FailedAttempt, default_base, failed_attempts, history_before
from trailsift.engine.insights.traits import TRAIT_TABLES
from trailsift.engine.output.pages import few
from trailsift.engine.settings.file import find_settings
from trailsift.engine.settings.model import Settings
from trailsift.engine.settings.owners import Owners
from trailsift.engine.sql import Database
from trailsift.engine.sql.threads import side_by_side
from trailsift.engine.sql.unsure import unsure_sessions
from trailsift.snapshot import schema
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter, parse_tags
from trailsift.snapshot.formats.known import FORMATS
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.rows import RowView
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural

# The base always runs a pair that ran in this share of its latest builds, one of the last two among them.
_USUAL_BUILDS = 10
_USUAL_SHARE = 0.8
_MOST_MISSING = 0.1
# So many blocking failures are explained, against the passing runs of so many of the base's builds.
_EXPLAINED = 3
_COMPARED_BUILDS = 30
_Pair = tuple[str | None, str | None, str | None]

_ANY_BRANCH = "any branch"
_HEAD = "SELECT test, target, device, verdict, session_id FROM verdicts"
_LATEST_RUNS = """
SELECT test, target, device, format, test_key, title, trail_id, test_file, driver, platform, metadata FROM sessions
QUALIFY row_number() OVER (PARTITION BY test, target, device ORDER BY started_at_ms DESC, session_id) = 1
"""
_USUAL = """
SELECT test, target, device FROM _runs WHERE test IS NOT NULL AND result <> 'skipped' GROUP BY ALL
HAVING count(DISTINCT (build, branch)) >= $least AND max(started_at_ms) >= $since
"""


def gate_build(
    sessions: Sessions,
    head: str | None = None,
    against: str | None = None,
    filter: SessionFilter | None = None,
    *,
    partial: bool = False,
    owners: Iterable[str] = (),
    settings: Input = ".",
) -> GateResult:
    """Says whether a build may merge. Its history is the base's alone, from before the head began.

    Args:
        head: A build. By default the latest.
        against: The base's tag, such as `branch=main`. By default that of `trailsift.toml`, else the main branch.
        filter: Holds for both sides, but for a `branch` tag, which says which branch's build the head is.
        partial: Allows a head that lacks many of the pairs that the base always runs.
        owners: Judges only the tests that these own.
        settings: `trailsift.toml`, or the folder from which to look for it.
    """
    decided, filter = find_settings(settings), filter or SessionFilter()
    branches = [value for name, value in parse_tags(filter.tag) if name == "branch"]
    filter = replace(filter, tag=[tag for tag in filter.tag if tag.partition("=")[0].strip() != "branch"])
    with opened(sessions, filter) as database:
        builds = database.ordered_builds
        chosen = _head_among(builds, None if head is None else str(head), branches)
        against = against or default_base(decided, builds, chosen)
        parse_tags([against] if against else [])
        result = GateResult(
            verdict="unknown", head=str(chosen.build if chosen else head), against=against or _ANY_BRANCH
        )
        result.notes, result.unreadable = list(database.notes), database.unreadable
        result.doubts = [f"{each.path} could not be read: {each.message}" for each in database.unreadable]
        if chosen is None:
            latest = few([str(each.build) for each in builds[:-4:-1]], 3)
            result.doubts.append(f"it has no runs. {f'The latest builds are {latest}.' if builds else 'No build has.'}")
            return result
        base, history = history_before(database, chosen, against)
        own = database.of_builds([key_of(chosen)])
        if owners := list(owners):
            both = database.of_builds([key_of(each) for each in (chosen, *history[-_USUAL_BUILDS:])])
            tests = Owners(decided).tests_of(both, owners)
            own, base = own.of_tests(tests), base.of_tests(tests)
        _judge(result, own, base, history, decided, partial)
        result.doubts += _unsure(database, filter, result, history)
        compared = database.of_builds([key_of(each) for each in (chosen, *history[-_COMPARED_BUILDS:])])
        if own.contents.has_rows(schema.OBJECTIVES, *TRAIT_TABLES):
            _add_clues(result.blocking[:_EXPLAINED], compared, settings)
    result.verdict = "unknown" if result.doubts else "block" if result.blocking else "pass"
    return result


def _add_clues(pairs: Sequence[GatedPair], database: Database, settings: Input) -> None:
    from trailsift.engine.explain.explaining import explain_sessions
    from trailsift.engine.explain.wording import leads

    by_session = {pair.evidence.session: pair for pair in pairs if pair.evidence}
    for diagnosis in explain_sessions(database, by_session, settings=settings, associations=False):
        by_session[diagnosis.session].clues = leads(diagnosis)


def _head_among(builds: Sequence[BuildSpan], head: str | None, branches: Sequence[str]) -> BuildSpan | None:
    if head is not None and not head.strip():
        raise UsageError("--head is empty. Name the build to judge.")
    fitting = [each for each in builds if head in (None, each.build) and (not branches or each.branch in branches)]
    if head is not None and len(fitting) > 1:
        names = few([each.branch or "(no branch)" for each in fitting], 5)
        raise UsageError(f"Several branches have a build {head}: {names}. Choose one with --tag branch=NAME.")
    return fitting[-1] if fitting else None


def _judged(verdict: RowView, failures: Sequence[FailedAttempt], excuses: Excuses) -> GatedPair:
    pair = GatedPair(verdict["test"], verdict["target"], verdict["device"], verdict["verdict"])
    pair.evidence = Citation(verdict["session_id"])
    if not failures or pair.verdict == "unfinished":
        return pair
    shown = failures[0]
    if pair.verdict == "failed":
        shown, pair.excuse = excuses.of_attempts(failures)
        pair.remarks = [] if pair.excuse else excuses.remarks(shown)
    pair.group, pair.cause = shown["failure_group"], shown["cause"]
    pair.step, pair.step_number = shown["prompt"], shown["step_number"]
    pair.evidence = Citation(shown["session_id"], shown["file"], shown["line"], shown["message"])
    return pair


def _judge(
    result: GateResult, head: Database, base: Database, history: Sequence[BuildSpan], settings: Settings, partial: bool
) -> None:
    name = "the base" if result.against == _ANY_BRANCH else result.against.removeprefix("branch=")
    with side_by_side() as pool:
        reading_usual = pool.submit(_usual_pairs, base, history)
        verdicts = head.rows(_HEAD)
        troubled = [row for row in verdicts if row["verdict"] in ("failed", "unfinished", "passed_on_retry")]
        reading_failures = pool.submit(failed_attempts, head) if troubled else None
        tests = {row["test"] for row in troubled if row["verdict"] == "failed" and row["test"] is not None}
        excuses = Excuses(base, history, name, tests, settings.decided.known)
        failures, usual = reading_failures.result() if reading_failures else {}, reading_usual.result()
    judged = (_judged(row, failures.get(row["session_id"], []), excuses) for row in troubled)
    pairs = sorted(judged, key=lambda pair: pair.name)
    result.base_builds, result.pairs = len(history), len(verdicts)
    result.passed, result.skipped = (sum(row["verdict"] == each for row in verdicts) for each in ("passed", "skipped"))
    result.passed_on_retry = [pair for pair in pairs if pair.verdict == "passed_on_retry"]
    result.excused = [pair for pair in pairs if pair.excuse]
    result.blocking = [pair for pair in pairs if pair.verdict != "passed_on_retry" and not pair.excuse]
    if not history:
        result.notes.append(
            f"No build of {result.against} began before this one, so no failure can be excused by history. Pack the "
            "base's builds with --ci or --tag branch=NAME, or name another base with --against."
        )
    if not pairs and not result.passed:
        result.doubts.append("none of its tests ran to an end.")
    for outage in head.rows("FROM outages") if 2 * len(pairs) > result.pairs - result.skipped else ():
        share = f"{outage['failed_pairs']:,} of its {plural(outage['pairs'], 'test')}"
        result.doubts.append(f"it is an outage, in which {share} failed with one cause: {outage['masked_cause']}")
    ran = {(row["test"], row["target"], row["device"]) for row in verdicts if row["verdict"] != "cancelled"}
    result.missing = sorted((GatedPair(*pair, "missing") for pair in usual - ran), key=lambda pair: pair.name)
    if len(result.missing) > _MOST_MISSING * len(usual) and not partial:
        result.doubts.append(
            f"it lacks {len(result.missing):,} of the {plural(len(usual), 'test')} that {name} always runs. A shard "
            "may be lost. If that is on purpose, give --partial."
        )
    _describe(pairs, head, settings)
    _describe(result.missing, base.of_builds([*map(key_of, history[-_USUAL_BUILDS:])]), settings)


def _usual_pairs(base: Database, history: Sequence[BuildSpan]) -> set[_Pair]:
    if not (latest := history[-_USUAL_BUILDS:]):
        return set()
    wanted = {"least": math.ceil(_USUAL_SHARE * len(latest)), "since": latest[-2:][0].first_ms or 0}
    rows = base.of_builds([*map(key_of, latest)]).rows(_USUAL, wanted)
    return {(row["test"], row["target"], row["device"]) for row in rows}


def _describe(pairs: Sequence[GatedPair], database: Database, settings: Settings) -> None:
    """Adds each pair's file and owners, and how to run it again."""
    if not (tests := {pair.test for pair in pairs if pair.test is not None}):
        return
    runs = {(row["test"], row["target"], row["device"]): row for row in database.of_tests(tests).rows(_LATEST_RUNS)}
    owners, formats = Owners(settings), {format.name: format for format in FORMATS}
    for pair in pairs:
        if run := runs.get((pair.test, pair.target, pair.device)):
            pair.test_file, pair.owners = run["test_file"], owners.of(run["test"], run["test_file"], run["metadata"])
            pair.rerun = formats[run["format"]].rerun_name(run) if run["format"] in formats else pair.test


def _unsure(database: Database, filter: SessionFilter, result: GateResult, history: Sequence[BuildSpan]) -> list[str]:
    """Sessions with an unreadable summary that may be the head's, or that an excuse from history may rest on."""
    unsure = unsure_sessions(database, replace(filter, build=result.head))
    if excused := [str(pair.test) for pair in result.excused if pair.excuse and pair.excuse.kind == "broken"]:
        latest = replace(filter, build=[str(each.build) for each in history[-1:]], trail=excused)
        unsure += unsure_sessions(database, latest)
    return list(dict.fromkeys(f"{each.path} cannot be judged: {each.message}" for each in unsure))
