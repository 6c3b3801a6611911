"""Which folders to search: those given, or those that Trailblaze is configured with."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from trailsift.engine.settings.workspace import CONFIG_LAYOUTS, find_config_dir, workspace_of
from trailsift.engine.usages.document import Diagnostic
from trailsift.engine.usages.files import DISK, reason
from trailsift.engine.usages.trail_files import TrailWalk
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.yaml_nodes import Invalid, mapping, parse, text

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Roots:
    folders: list[Path]
    """Real paths without repeats, primary first."""
    trailmaps: Path | None
    diagnostics: list[Diagnostic] = field(default_factory=list)


class _AppSettings(BaseModel):
    trails: str | None = Field(default=None, alias="trailsDirectory")
    app_data: str | None = Field(default=None, alias="appDataDirectory")


class _SavedRoots(BaseModel):
    roots: list[str] = []


def given_roots(values: Sequence[str | os.PathLike[str]]) -> Roots:
    for value in values:
        if not os.fspath(value).strip():
            raise UsageError("--trails is blank. Give it a folder, or leave it out to use the configured ones.")
        if not os.path.isdir(value):
            raise UsageError(f"--trails {value} is not a folder.")
    folders = list(dict.fromkeys(Path(value).resolve() for value in values))
    for inner, outer in permutations(folders, 2):
        if inner.is_relative_to(outer):
            raise UsageError(f"--trails {inner} is inside --trails {outer}. Give only one of them.")
    return Roots(folders, _find_trailmaps(Path(values[0])))


def configured_roots(notify: Notify) -> Roots:
    primary = _primary_root(notify)
    saved = _app_folder() / "trailrunner-trail-roots.json"
    extras, diagnostics = [], []
    try:
        extras = [DISK.real(Path(root)) for root in _SavedRoots.model_validate_json(_app_file(saved)).roots if root]
    except (OSError, ValueError) as error:
        message = f"Cannot read the list of extra roots in {saved}: {_first_reason(error)}"
        diagnostics.append(Diagnostic.incomplete("root-unscanned", saved, message))
    return Roots(list(dict.fromkeys([primary.resolve(), *extras])), _find_trailmaps(primary), diagnostics)


def _find_trailmaps(primary: Path) -> Path | None:
    # A root that is a link may belong to the workspace it sits in, or to the one it points into.
    for start in (Path(os.path.abspath(primary)), primary.resolve()):
        for folder in (start, *start.parents):
            for layout in CONFIG_LAYOUTS:
                if os.path.isdir(trailmaps := folder / layout / "trailmaps"):
                    return trailmaps
    return None


def _primary_root(notify: Notify) -> Path:
    if value := os.environ.get("TRAILBLAZE_TRAILS_DIR"):
        if os.path.isdir(value):
            return Path(value)
        notify(f"Ignoring TRAILBLAZE_TRAILS_DIR: {value} is not a folder.")
    configured = _configured_folder(notify)
    if os.path.isdir(configured):
        return configured
    local = Path.cwd() / "trails"
    if local.is_dir() and TrailWalk(local.resolve()).paths:
        return local
    raise UsageError(
        f"No trails folder: {configured} does not exist, and there are no trail files in {local}. "
        "Name one with --trails DIR, or with `trails:` in trailblaze.yaml."
    )


def _configured_folder(notify: Notify) -> Path:
    file = _app_folder() / "trailblaze-settings.json"
    try:
        settings = _AppSettings.model_validate_json(_app_file(file))
    except (OSError, ValueError) as error:
        notify(f"Ignoring {file}: {_first_reason(error)}")
        settings = _AppSettings()
    default = Path(settings.app_data or _app_folder()).parent / "trails"
    # Older versions of the app saved the default as though the user had chosen it.
    if settings.trails and Path(os.path.normpath(settings.trails)) != default:
        return Path(settings.trails)
    return _workspace_trails(notify) or default


def _workspace_trails(notify: Notify) -> Path | None:
    config_dir = find_config_dir(notify)
    if config_dir is None or not (file := config_dir / "trailblaze.yaml").exists():
        return None
    try:
        value = text(mapping(parse(DISK.read(file)), "the file").get("trails"), "`trails`")
        return None if value is None else _declared_folder(value.strip(), workspace_of(config_dir))
    except (OSError, Invalid) as error:
        notify(f"Ignoring `trails:` in {file}: {reason(error)}")
        return None


def _declared_folder(value: str, workspace: Path) -> Path:
    folder = workspace / value
    if not value or not os.path.isdir(folder):
        raise Invalid(f"{value!r} is not a folder")
    real = folder.resolve()
    if real == real.parent:
        raise Invalid("it names the whole file system")
    if not os.path.isabs(value) and not real.is_relative_to(workspace.resolve()):
        raise Invalid(f"{value} leads out of {workspace}")
    return folder


def _app_folder() -> Path:
    return Path(os.path.expanduser("~/.trailblaze"))


def _app_file(path: Path) -> str:
    return (os.path.exists(path) and DISK.read(path).decode("utf-8-sig").strip()) or "{}"


def _first_reason(error: Exception) -> str:
    return error.errors()[0]["msg"] if isinstance(error, ValidationError) else reason(error)
