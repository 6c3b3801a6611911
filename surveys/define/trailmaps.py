"""What a `trailmap.yaml` says of its target."""

from pathlib import Path
from typing import NamedTuple

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.jsonio import items, members, text

TRAILMAP_FILE = "trailmap.yaml"


class Trailmap(NamedTuple):
    id: str | None
    app_ids: tuple[str, ...]


def read_trailmap(path: Path) -> Trailmap:
    """One that cannot be read raises, since going on without its target would skip surveys in silence."""
    from trailsift.snapshot import yaml_nodes

    try:
        document = members(yaml_nodes.load(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}).") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid YAML: {error}.") from None
    platforms = members(members(document.get("target")).get("platforms")).values()
    app_ids = (each for platform in platforms for each in items(members(platform).get("app_ids")))
    return Trailmap(text(document.get("id")), tuple(dict.fromkeys(each for each in app_ids if isinstance(each, str))))
