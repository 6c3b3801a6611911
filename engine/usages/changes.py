"""`--changed-since`: how the working tree's scripted tools differ from those of a commit."""

from pathlib import Path

from trailsift.engine.settings.workspace import CONFIG_LAYOUTS, workspace_of
from trailsift.engine.usages.bundles import Bundler, ParsedScripts, ScriptBundle
from trailsift.engine.usages.document import ChangedSince, Diagnostic
from trailsift.engine.usages.files import DISK, Files
from trailsift.engine.usages.git import CommitFiles, Repository
from trailsift.engine.usages.inventory import Inventory, ToolSource
from trailsift.snapshot.text import plural

_Tools = dict[str, dict[str, ToolSource]]


def compare_with_ref(ref: str, trailmaps: Path, current: Inventory) -> tuple[ChangedSince, list[Diagnostic]]:
    repository = Repository(trailmaps)
    commit = repository.commit(ref)
    tools, excluded = _without_ignored(current.tools, repository)
    parsed: ParsedScripts = {}
    bundles = _bundle_all(tools, Bundler(DISK, parsed))
    with CommitFiles(repository.top, commit) as files:
        base = Inventory(files, _trailmaps_in(files, trailmaps))
        kept = {name: copies for name, copies in base.tools.items() if copies.keys() == tools.get(name, {}).keys()}
        base_bundles = _bundle_all(kept, Bundler(files, parsed))

    added, removed = tools.keys() - base.tools.keys(), base.tools.keys() - tools.keys()
    modified = (tools.keys() & base.tools.keys()) - kept.keys()
    degraded, failures = [], []
    for name in sorted(kept):
        for trailmap, before in base_bundles[name].items():
            after = bundles[name][trailmap]
            if _is_modified(before, after):
                modified.add(name)
            if before.problems or after.problems:
                degraded.append(_degraded(name, trailmap, before, after))
                failures += [_bundling_failed(name, side) for side in (before, after) if side.problems]

    changed = added | removed | modified
    diagnostics = [
        *excluded,
        *base.diagnostics("base", f"At {ref}: "),
        *current.diagnostics("current"),
        *degraded,
        *dict.fromkeys(failures),
        *(_unscanned_callers(bundles) if changed else []),
    ]
    return ChangedSince(
        ref=ref,
        resolved_sha=commit,
        added=sorted(added),
        removed=sorted(removed),
        modified=sorted(modified),
        impacted_via_callers=sorted(_callers_of(changed, bundles)),
        working_tree=repository.working_tree(),
    ), diagnostics


def _trailmaps_in(files: Files, trailmaps: Path) -> Path | None:
    """The same workspace's trailmaps at the ref, which may have used the other layout."""
    workspace = workspace_of(trailmaps.parent).resolve()
    choices = [trailmaps.resolve(), *(workspace / layout / "trailmaps" for layout in CONFIG_LAYOUTS)]
    return next(filter(files.is_folder, choices), None)


def _without_ignored(tools: _Tools, repository: Repository) -> tuple[_Tools, list[Diagnostic]]:
    ignored = repository.ignored({source.script for copies in tools.values() for source in copies.values()})
    kept: _Tools = {}
    dropped: dict[str, list[str]] = {}
    for name, copies in sorted(tools.items()):
        for trailmap, source in copies.items():
            if source.script in ignored:
                dropped.setdefault(trailmap, []).append(name)
            else:
                kept.setdefault(name, {})[trailmap] = source
    return kept, [
        Diagnostic.incomplete(
            "tool-comparison-excluded",
            trailmap,
            f"Git ignores the scripts of these tools in trailmap {trailmap}, so changes to them cannot be seen: "
            + ", ".join(names),
        )
        for trailmap, names in sorted(dropped.items())
    ]


def _bundle_all(tools: _Tools, bundler: Bundler) -> dict[str, dict[str, ScriptBundle]]:
    return {
        name: {trailmap: bundler.bundle(source) for trailmap, source in copies.items()}
        for name, copies in tools.items()
    }


def _is_doubtful(before: ScriptBundle, after: ScriptBundle) -> bool:
    return bool(before.problems) != bool(after.problems) or None in before.fingerprint or None in after.fingerprint


def _is_modified(before: ScriptBundle, after: ScriptBundle) -> bool:
    return before.fingerprint != after.fingerprint or _is_doubtful(before, after)


def _degraded(name: str, trailmap: str, before: ScriptBundle, after: ScriptBundle) -> Diagnostic:
    where = "on either side" if before.problems and after.problems else "at the ref" if before.problems else "now"
    outcome = "it counts as modified" if _is_doubtful(before, after) else "only the files that do were compared"
    message = f"Not all imports of {name} (trailmap {trailmap}) resolve {where}, so {outcome}"
    return Diagnostic.incomplete("tool-comparison-degraded", name, message)


def _bundling_failed(name: str, bundle: ScriptBundle) -> Diagnostic:
    return Diagnostic.incomplete("tool-bundling-failed", name, f"Cannot follow the imports of {name}: {_why(bundle)}")


def _why(bundle: ScriptBundle) -> str:
    others = len(bundle.problems) - 1
    return bundle.problems[0] + (f", and {plural(others, 'more problem')}" if others else "")


def _unscanned_callers(bundles: dict[str, dict[str, ScriptBundle]]) -> list[Diagnostic]:
    reasons = [
        f"{name} ({_why(bundle)})" for name in sorted(bundles) for bundle in bundles[name].values() if bundle.problems
    ]
    message = f"These tools could not be fully searched for calls to changed tools: {'; '.join(reasons)}"
    return [Diagnostic.incomplete("caller-scan-unavailable", "impactedViaCallers", message)] if reasons else []


def _callers_of(changed: set[str], bundles: dict[str, dict[str, ScriptBundle]]) -> set[str]:
    """The unchanged tools that reach a changed one. Tools call each other through the host, not by importing."""
    reached, callees = set(changed), changed
    while callees:
        callees = {
            name
            for name in bundles.keys() - reached
            if any(not bundle.mentions.isdisjoint(callees) for bundle in bundles[name].values())
        }
        reached |= callees
    return reached - changed
