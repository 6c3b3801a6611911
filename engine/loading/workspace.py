"""A Trailblaze workspace: its config folder, its trailmaps, and the targets that they define."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from trailsift.engine.loading.files import walk
from trailsift.snapshot.errors import UsageError

CONFIG_VARIABLE = "TRAILBLAZE_CONFIG_DIR"
_CONFIG_FOLDERS = ("trailblaze-config", "trails/config")
_TRAILMAP_DEPTH = 5


def find_config_dir(note: Callable[[str], None]) -> Path | None:
    if named := os.environ.get(CONFIG_VARIABLE):
        if os.path.isdir(named):
            return Path(named).absolute()
        note(f"{CONFIG_VARIABLE} is ignored, since {named} is not a folder.")
    levels = [Path.cwd(), *Path.cwd().parents]
    candidates = (level / name for level in levels for name in _CONFIG_FOLDERS)
    return next((folder for folder in candidates if (folder / "trailblaze.yaml").is_file()), None)


def find_trailmaps(paths: Iterable[str]) -> Iterator[Path]:
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path}: no such trailmap or folder.")
        files = walk(path, _TRAILMAP_DEPTH) if os.path.isdir(path) else [path]
        yield from (Path(file) for file in files if file == path or os.path.basename(file).lower() == "trailmap.yaml")


def read_targets(trailmaps: Iterable[Path], note: Callable[[str], None]) -> dict[str, list[str]]:
    """The app ids of each target."""
    targets: dict[str, list[str]] = {}
    for path in trailmaps:
        document = _mapping(_read_yaml(path))
        platforms = _mapping(_mapping(document.get("target")).get("platforms")).values()
        listed = [ids for platform in platforms if isinstance(ids := _mapping(platform).get("app_ids"), list)]
        app_ids = list(dict.fromkeys(app_id for ids in listed for app_id in ids if isinstance(app_id, str)))
        if not isinstance(target := document.get("id"), str) or not app_ids:
            continue
        if targets.setdefault(target, app_ids) is not app_ids:
            note(f"{path} defines the target {target} again. The first definition counts.")
    return targets


def _mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _read_yaml(path: Path) -> Any:
    import yaml

    try:
        with path.open("rb") as file:
            return yaml.safe_load(file)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # Going on without its target would skip surveys in silence.
        raise UsageError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. Mend it, or pass --surveys."
        ) from None
