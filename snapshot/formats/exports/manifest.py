"""Where things are in an exported session, and the manifest that says what it has and lacks."""

from typing import Annotated, Literal

import msgspec

from trailsift.snapshot.formats.records import BUNDLE_SESSIONS

# At the top of the zip. It also keeps other formats out of the sessions' folders.
README = "trailsift-export.txt"
# Within a session's folder.
OWN_FOLDER = "trailsift-export"
MANIFEST_NAME = "manifest.json"
MANIFEST = f"{OWN_FOLDER}/{MANIFEST_NAME}"
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


def table_path(table: str) -> str:
    return f"{OWN_FOLDER}/{table}.ndjson"


class ManifestFile(msgspec.Struct, rename="camel", omit_defaults=True):
    """A file that the session had. `bytes` is its size then, and `path` is where it is now, if it was kept."""

    bytes: Count
    path: str | None = None


class Membership(msgspec.Struct, rename="camel"):
    """A session's place in the bundle that it was stored in."""

    bundle: Annotated[str, msgspec.Meta(min_length=1)]
    size: Annotated[int, msgspec.Meta(ge=1, le=BUNDLE_SESSIONS)]
    member: Count


class Manifest(msgspec.Struct, rename="camel", kw_only=True):
    """What the folder holds.

    Attributes:
        missing: In words, what the session had and the folder does not.
        file_count: How many files the session had, or 0 if the store did not count them.
        opening: A hash of how they began, by which a copy that was cut short is known.
        files: Those files by name, if the store listed them.
        rebuilt: Files that were made from the tables for people to read. Packing passes over them.
        checksums: The CRC-32 of each table and kept file, by path.
    """

    format: Literal["trailsift-export/1"]
    session: str
    redacted: bool
    kept: list[str]
    missing: list[str]
    file_count: Count
    opening: str
    membership: Membership | None
    files: dict[str, ManifestFile]
    rebuilt: list[str]
    checksums: dict[str, int]
