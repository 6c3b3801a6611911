"""Putting a report together: choose the tools, then scan every trail for them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from trailsift.engine.usages.document import (
    HINT,
    INCOMPLETENESS,
    Diagnostic,
    Observed,
    ToolUsages,
    TrailUsage,
    UsagesReport,
)
from trailsift.engine.usages.files import DISK, reason
from trailsift.engine.usages.inventory import Inventory
from trailsift.engine.usages.roots import Notify, Roots, configured_roots, given_roots
from trailsift.engine.usages.trail import Trail
from trailsift.engine.usages.trail_files import TrailWalk, unreadable_trail
from trailsift.engine.usages.trail_formats import read_trail
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.parallel.workers import job_count, map_in_order
from trailsift.snapshot.yaml_nodes import Invalid

_Location = str | os.PathLike[str]
_TRAILS_PER_TASK = 200
# About this many trails take as long to read as one session, which is what decides the number of workers.
_TRAILS_PER_SESSION = 20


def find_usages(
    tools: str | Iterable[str] = (),
    *,
    trails: _Location | Sequence[_Location] = (),
    changed_since: str | None = None,
    store: _Location | None = None,
    filter: SessionFilter | None = None,
    notify: Notify = lambda notice: None,
) -> UsagesReport:
    """The trails that call the named `tools`, or the scripted tools that differ from the git ref `changed_since`.

    `trails` replaces the configured roots. `store` adds what its runs called, of those that pass `filter`.
    `notify` is told of any setting that had to be ignored.
    """
    names = [name for name in dict.fromkeys(map(str.strip, [tools] if isinstance(tools, str) else tools)) if name]
    if bool(names) == (changed_since is not None):
        raise UsageError(f"Name the tools to look for, or give --changed-since REF{', not both' if names else ''}.")
    if filter and store is None:
        raise UsageError("Session filters choose among stored runs, so they need --store. Did you mean --trails DIR?")
    folders = [trails] if isinstance(trails, str | os.PathLike) else trails
    roots = given_roots(folders) if folders else configured_roots(notify)
    inventory = Inventory(DISK, roots.trailmaps)
    if changed_since is None:
        changes, diagnostics = None, inventory.diagnostics("current")
        kinds = dict.fromkeys(names, "named")
    elif roots.trailmaps is None:
        raise UsageError(
            "--changed-since compares scripted tools, but there is no trailblaze-config/trailmaps or "
            f"trails/config/trailmaps at or above {roots.folders[0]}. Give --trails a folder inside the workspace."
        )
    else:
        # Naming tools needs neither git nor a parser.
        from trailsift.engine.usages.changes import compare_with_ref

        changes, diagnostics = compare_with_ref(changed_since, roots.trailmaps, inventory)
        kinds = {
            **dict.fromkeys(changes.modified, "modified"),
            **dict.fromkeys(changes.added, "added"),
            **dict.fromkeys(changes.removed, "removed"),
            **dict.fromkeys(changes.impacted_via_callers, "impactedViaCallers"),
        }

    scan = _Scan(roots, kinds)
    diagnostics += scan.root_diagnostics + scan.trail_diagnostics
    if roots.trailmaps and not inventory.problems:
        known = scan.called | inventory.tools.keys()
        diagnostics += [_unknown_tool(name, known) for name in names if name not in known]
    searched, observed = None, dict[str, Observed]()
    if store is not None:
        from trailsift.engine.usages.observed import observe

        searched, observed = observe(os.fspath(store), filter, scan.calling_trails)
    return UsagesReport(
        schema_version=1,
        trails_root=str(roots.folders[0]),
        scanned_roots=scan.scanned_roots,
        tools=[
            ToolUsages(
                tool=name,
                usages=scan.usages[name],
                change_kind=kind,
                source_paths=[] if kind == "removed" else inventory.source_paths(name),
                observed=observed.get(name),
            )
            for name, kind in kinds.items()
        ],
        warnings=[diagnostic.message for diagnostic in diagnostics if diagnostic.severity == INCOMPLETENESS],
        diagnostics=diagnostics,
        changed_since=changes,
        generated_by=version("trailsift"),
        store=searched,
    )


class _Scan:
    """One pass over every trail. A trail that names none of the tools is still parsed, in case it is broken."""

    def __init__(self, roots: Roots, tools: Iterable[str]) -> None:
        self.usages: dict[str, list[TrailUsage]] = {tool: [] for tool in tools}
        self.calling_trails: dict[str, list[Trail]] = {tool: [] for tool in self.usages}
        self.called: set[str] = set()
        self.scanned_roots: list[str] = []
        self.root_diagnostics = list(roots.diagnostics)
        self.trail_diagnostics: list[Diagnostic] = []
        for root in roots.folders:
            self._scan_root(root, roots.folders)

    def _scan_root(self, root: Path, all_roots: list[Path]) -> None:
        try:
            walk = TrailWalk(root, all_roots)
        except (OSError, ValueError) as error:
            message = f"Cannot search the root {root}: {reason(error)}"
            self.root_diagnostics.append(Diagnostic.incomplete("root-unscanned", root, message))
            return
        self.scanned_roots.append(str(root))
        self.trail_diagnostics += walk.diagnostics
        paths = walk.paths
        tasks = [paths[start : start + _TRAILS_PER_TASK] for start in range(0, len(paths), _TRAILS_PER_TASK)]
        read = partial(_read_trails, str(root), frozenset(self.usages))
        for found in map_in_order(read, tasks, job_count(None, len(paths) // _TRAILS_PER_SESSION)):
            self.called |= found.called
            self.trail_diagnostics += found.diagnostics
            for path, trail in found.calling.items():
                for tool in trail.tools() & self.usages.keys():
                    self.usages[tool].append(trail.usage(tool, str(root), path))
                    self.calling_trails[tool].append(replace(trail, steps=[]))


class _Found(NamedTuple):
    called: set[str]
    # The trails that call a wanted tool, by path.
    calling: dict[str, Trail]
    diagnostics: list[Diagnostic]


def _read_trails(root: str, wanted: frozenset[str], paths: Sequence[str]) -> _Found:
    found = _Found(set(), {}, [])
    for path in paths:
        file = os.path.join(root, path)
        try:
            trail = read_trail(DISK.read(file), file)
        except (OSError, Invalid) as error:
            found.diagnostics.append(unreadable_trail(file, reason(error)))
            continue
        found.called.update(called := trail.tools())
        if called & wanted:
            found.calling[path] = trail
    return found


def _unknown_tool(name: str, known: set[str]) -> Diagnostic:
    message = f"No trail calls {name} and no script declares it, so it is either built in or misspelt."
    message += "".join(f" Did you mean {near}?" for near in get_close_matches(name, sorted(known), n=1, cutoff=0.8))
    return Diagnostic(kind="tool-not-in-scripted-inventory", subject=name, message=message, severity=HINT)
