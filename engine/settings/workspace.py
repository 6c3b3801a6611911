"""Where Trailblaze keeps things: its home, and the config folder of the workspace around the current folder."""

import os
from collections.abc import Callable
from pathlib import Path

CONFIG_LAYOUTS = ("trailblaze-config", "trails/config")
_CONFIG_VARIABLE = "TRAILBLAZE_CONFIG_DIR"


def trailblaze_home() -> Path:
    return Path(os.environ.get("TRAILBLAZE_HOME") or Path.home() / ".trailblaze")


def find_config_dir(note: Callable[[str], None]) -> Path | None:
    if named := os.environ.get(_CONFIG_VARIABLE):
        if os.path.isdir(named):
            return Path(named).absolute()
        note(f"{_CONFIG_VARIABLE} is ignored, since {named} is not a folder.")
    candidates = (level / layout for level in (Path.cwd(), *Path.cwd().parents) for layout in CONFIG_LAYOUTS)
    return next((folder for folder in candidates if os.path.isfile(folder / "trailblaze.yaml")), None)


def workspace_of(config_dir: Path) -> Path:
    """The folder that holds either layout."""
    return config_dir.parent.parent if config_dir.parts[-2:] == ("trails", "config") else config_dir.parent
