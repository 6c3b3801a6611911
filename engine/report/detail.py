"""Fills a report with as much detail as fits its size, the runs and parts that matter most first.

A block's rank is its run's place in line times its part's weight. So a report holds the steps of many runs, the
requests of fewer, and the view trees of fewer still.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from trailsift.engine.report.batch import Problem
from trailsift.engine.report.budget import Budget
from trailsift.engine.report.files import write_file
from trailsift.engine.report.images import folder_name, for_embedding
from trailsift.engine.report.page import block_size, packed
from trailsift.engine.report.run_parts import PARTS, Place, RunParts
from trailsift.engine.report.session_rows import (
    OpenShard,
    SessionContainer,
    SessionRows,
    key_of,
    open_container,
    open_in_turn,
)
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.parallel.workers import even_runs, job_count, map_in_order, rare_collections
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.store.state import LiveShard

# Each has a fraction of its own, so that no two blocks tie and any order of work gives the same report.
WEIGHTS = {
    "steps": 1,
    "screenshots": 7 + 1 / math.pi,
    "requests": 4 + 1 / math.e,
    "llm": 8 + math.sqrt(2),
    "screenText": 10 + math.sqrt(17),
    "events": 12 + math.sqrt(3),
    "masks": 14 + math.sqrt(19),
    "deviceLog": 20 + math.sqrt(5),
    "trees": 20 + math.sqrt(7),
    "bodies": 24 + math.sqrt(11),
    "trace": 30 + math.sqrt(23),
    "video": 60 + math.sqrt(13),
    "earlierLog": 120 + math.sqrt(29),
}
_NUDGE = 1e-7
_FIRST_CEILING = 150.0
_MOST_IN_ONE_ROUND = 300


class Wanted(NamedTuple):
    """A run, where it stands in line for detail (from 1), and the places in it that are cited."""

    session_id: str
    position: int
    place: int
    container: SessionContainer
    cited: Sequence[Place] = ()


class Options(NamedTuple):
    size: int
    redaction: Redaction | None
    link_images: bool
    jobs: int | None


class _Task(NamedTuple):
    runs: Sequence[Wanted]
    options: Options
    # The ranks to make.
    floor: float
    ceiling: float


class _Made(NamedTuple):
    budget: Budget
    # By a run's position, the blocks that each of its parts consists of.
    keys: dict[int, dict[str, list[str]]]
    problems: list[Problem]


def _in_tasks(runs: Sequence[Wanted], jobs: int | None) -> tuple[list[Sequence[Wanted]], int]:
    """A store's shard is one task, and sources are shared out evenly, each with all its runs."""
    by_shard: dict[tuple[str, str], list[Wanted]] = {}
    by_source: dict[tuple[str, str], list[Wanted]] = {}
    for run in runs:
        (by_shard if isinstance(run.container, LiveShard) else by_source).setdefault(key_of(run.container), []).append(
            run
        )
    loose = sum(map(len, by_source.values()))
    count = job_count(jobs, loose + (len(runs) - loose) // 4)
    shares = ([run for own in share for run in own] for share in even_runs(list(by_source.values()), count))
    return [*by_shard.values(), *shares], count


def _opened(task: _Task, problems: list[Problem]) -> Iterator[tuple[Wanted, RunParts]]:
    waiting = {run.session_id: run for run in task.runs}
    sources = {key_of(run.container): run.container for run in task.runs if not isinstance(run.container, LiveShard)}
    shards: Iterable[tuple[list[str], OpenShard]] = (
        open_in_turn(sources.values(), waiting, task.options.redaction)
        if sources
        else [(list(waiting), open_container(task.runs[0].container, None))]
    )
    for session_ids, shard in shards:
        for run in filter(None, (waiting.pop(each, None) for each in session_ids)):
            try:
                rows = SessionRows(shard, run.session_id)
            except UnreadableError as error:
                problems.append(Problem(run.session_id, str(error)))
            else:
                yield run, RunParts(rows, run.cited)
    problems += [Problem(each, f"Session {each} can no longer be read where it was.") for each in waiting]


def _link(run: Wanted, name: str) -> str:
    return f"{folder_name(run.session_id)}/{name}"


def _offer_run(task: _Task, run: Wanted, parts: RunParts, made: _Made) -> None:
    budget, keys = made.budget, made.keys.setdefault(run.position, {})

    def due(part: str) -> float | None:
        rank = run.place * WEIGHTS[part]
        return rank if task.floor <= rank < task.ceiling and budget.wants(rank) else None

    def block(name: str) -> str:
        return f"{run.position}-{name}"

    for part in PARTS:
        if part == "steps" or parts.states[part] == "kept":
            keys[part] = [block(part)]
            if rank := due(part):
                budget.offer(rank, block(part), packed(parts.log_ending() if part == "deviceLog" else parts.part(part)))
    # The log is not read for a run that has no room even for its ending.
    if "deviceLog" in keys and budget.wants(run.place * WEIGHTS["deviceLog"]):
        keys["earlierLog"] = [block(f"earlierLog-{piece}") for piece in range(parts.earlier_log_pieces)]
        for piece, key in enumerate(keys["earlierLog"]):
            if (rank := due("earlierLog")) and budget.wants(later := rank + piece * _NUDGE):
                budget.offer(later, key, packed(parts.earlier_log(piece)))
    if task.options.link_images:
        if parts.media_files and (rank := due("steps")):
            links = {reference: {"url": quote(_link(run, name))} for reference, name in parts.media_files.items()}
            budget.offer(rank + _NUDGE, block("media"), packed(links))
        return
    videos = {name: block(f"video-{number}") for number, name in enumerate(parts.videos)}
    if parts.screenshots:
        keys["screenshots"] = [block("media")]
    if videos:
        keys["video"] = list(videos.values())
    if parts.media_files and (rank := due("screenshots")):
        # Screens repeat within a run and across runs, so a picture is named by its content.
        names = dict.fromkeys(parts.screenshots.values())
        images = {name: f"image-{sha256(data).hexdigest()[:20]}" for name in names if (data := parts.file(name))}
        held = images | videos
        media = {ref: {"key": held[name], "name": name} for ref, name in parts.media_files.items() if name in held}
        budget.offer(rank, block("media"), packed(media))
        keys["screenshots"] = [block("media"), *images.values()]
        # The last screens come first, as a failure is at the end.
        for number, (name, key) in enumerate(reversed(images.items()), 1):
            if budget.wants(later := rank + number * _NUDGE):
                budget.offer(later, key, budget.blocks.get(key) or for_embedding(parts.file(name) or b""))
    if rank := due("video"):
        for number, (name, key) in enumerate(videos.items()):
            if content := parts.file(name):
                budget.offer(rank + number * _NUDGE, key, content)


@rare_collections()
def _make(task: _Task) -> _Made:
    made = _Made(Budget(task.options.size), {}, [])
    for run, parts in _opened(task, made.problems):
        try:
            _offer_run(task, run, parts, made)
        except UnreadableError as error:
            made.problems.append(Problem(run.session_id, str(error)))
    return made


class Detail:
    """The blocks that fit. `others` are the `(rank, key, content)` of more blocks that compete for the space."""

    def __init__(self, runs: Sequence[Wanted], others: Sequence[tuple[float, str, bytes]], options: Options) -> None:
        self.problems: list[Problem] = []
        self._runs = runs
        self._options = options
        self._budget = Budget(options.size)
        self._keys: dict[int, dict[str, list[str]]] = {}
        for block in others:
            self._budget.offer(*block)
        # How much room a run takes is known only once it is made, so the ranks are made in rounds until it is full.
        self._last_rank = len(runs) * max(WEIGHTS.values())
        floor, ceiling = 0.0, _FIRST_CEILING if len(runs) > _MOST_IN_ONE_ROUND else math.inf
        while runs and options.size and floor <= self._last_rank and self._budget.wants(floor):
            self._make_round(floor, min(ceiling, self._budget.cutoff))
            floor, ceiling = ceiling, self._next_ceiling(min(ceiling, self._last_rank))

    def _next_ceiling(self, reached: float) -> float:
        """A little past the rank at which the report will be full, if the runs to come are like those made so far."""
        sizes = {}
        for part in WEIGHTS:
            keys = {key for parts in self._keys.values() for key in parts.get(part, ()) if key in self.blocks}
            sizes[part] = sum(block_size(key, self.blocks[key]) for key in keys)

        def added(ceiling: float) -> float:
            def runs_below(rank: float, part: str) -> float:
                return min(len(self._runs), rank / WEIGHTS[part])

            return sum(
                size * (runs_below(ceiling, part) / runs_below(reached, part) - 1) for part, size in sizes.items()
            )

        ceiling = reached * 1.2
        while ceiling <= self._last_rank and added(ceiling) < self._options.size * 1.1 - self._budget.used:
            ceiling *= 1.05
        return ceiling

    def _make_round(self, floor: float, ceiling: float) -> None:
        runs = [run for run in self._runs if any(floor <= run.place * each < ceiling for each in WEIGHTS.values())]
        groups, jobs = _in_tasks(runs, self._options.jobs)
        for made in map_in_order(_make, [_Task(group, self._options, floor, ceiling) for group in groups], jobs):
            self._budget.merge(made.budget)
            self.problems += [problem for problem in made.problems if problem not in self.problems]
            for position, parts in made.keys.items():
                known = self._keys.setdefault(position, {})
                known |= {part: max(keys, known.get(part, []), key=len) for part, keys in parts.items()}

    @property
    def blocks(self) -> Mapping[str, bytes]:
        return self._budget.blocks

    def _shown(self) -> list[Wanted]:
        return [run for run in self._runs if f"{run.position}-steps" in self.blocks]

    def left_out(self) -> dict[str, int]:
        """How many runs lost their steps, and of the others, how many lost each other part or some of it."""
        shown = self._shown()
        unread = {problem.path for problem in self.problems} - {run.session_id for run in shown}
        counts = Counter({"steps": len(self._runs) - len(shown) - len(unread)})
        for run in shown:
            parts = self._keys[run.position]
            lost = {part for part, keys in parts.items() if any(key not in self.blocks for key in keys)}
            counts.update(lost - {"earlierLog"} if "deviceLog" in lost else lost)
        return {part: counts[part] for part in WEIGHTS if counts[part]}

    def copy_linked_files(self, folder: Path) -> None:
        runs = [run for run in self._runs if f"{run.position}-media" in self.blocks]
        for group in _in_tasks(runs, 1)[0]:
            for run, parts in _opened(_Task(group, self._options, 0, 0), self.problems):
                for name in set(parts.media_files.values()):
                    path, content = folder / _link(run, name), parts.file(name)
                    # A report written into the logs folder links to the sessions' own files.
                    if content is not None and not (path.is_file() and path.read_bytes() == content):
                        write_file(path, [content])
