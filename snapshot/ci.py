"""What CI knows beside the sessions: skipped tests, tags, and the build that follows from them."""

from collections.abc import Mapping
from datetime import timedelta

import msgspec

from trailsift.snapshot.jsonio import JsonObject, dumps
from trailsift.snapshot.rows import Row, RowView
from trailsift.snapshot.times import EPOCH

_LAST_MS = 253_402_300_799_999


def build_of(tags: Mapping[str, str], job_id: str | None, time_ms: int | None) -> str | None:
    """The build that a run belongs to. Runs are retries of one another only within a build."""
    known = time_ms is not None and 0 <= time_ms <= _LAST_MS
    day = (EPOCH + timedelta(milliseconds=time_ms or 0)).date().isoformat() if known else None
    return tags.get("build") or tags.get("ci_build_number") or job_id or day


def tagged(row: Row, tags: Mapping[str, str]) -> Row:
    """A row of `sessions` or `skipped` with its tags, and the build that follows from them."""
    return {**row, **tag_columns(tags, row.get("ci_job_id"), row.get("started_at_ms", row.get("recorded_at_ms")))}


def tag_columns(tags: Mapping[str, str], job_id: str | None, time_ms: int | None) -> Row:
    build = build_of(tags, job_id, time_ms)
    return {"tags": dumps(dict(sorted(tags.items()))), "build": build, "branch": tags.get("branch")}


def skip_as_session(skip: RowView) -> Row:
    """What session filters see of a row of `skipped`."""
    return {
        **skip,
        "outcome": "SKIPPED",
        "app_id": None,
        "test_file": skip.get("trail_path"),
        "device_classifiers": (skip["device"] or "").split("-"),
        "started_at_ms": skip.get("recorded_at_ms"),
    }


class Skip(msgspec.Struct, rename="camel", omit_defaults=True):
    """A row of `skipped` that came in a file of its own. Those of a bundle are in its shard."""

    session_id: str
    test_key: str
    trail_id: str | None = None
    title: str | None = None
    trail_path: str | None = None
    target: str | None = None
    platform: str | None = None
    device: str | None = None
    reason: str | None = None
    recorded_at_ms: int | None = None
    build: str | None = None
    tags: dict[str, str] = {}
    metadata: JsonObject = {}
    # Not a column: the highest counts, as with sessions.
    version: int = 0

    @property
    def key(self) -> tuple[str, int | None]:
        return self.session_id, self.recorded_at_ms

    @property
    def fingerprint(self) -> str:
        return f"{self.session_id}@{self.recorded_at_ms}"

    def as_session(self) -> Row:
        """What session filters see of it."""
        return skip_as_session({**msgspec.structs.asdict(self), "tags": dumps(self.tags)})

    def tagged(self, tags: Mapping[str, str]) -> "Skip":
        merged = {**self.tags, **tags}
        return msgspec.structs.replace(self, tags=merged, build=build_of(merged, None, self.recorded_at_ms))


class Facts(msgspec.Struct):
    """The tags that each session is to get."""

    given: dict[str, str] = {}
    reported: dict[str, dict[str, str]] = {}
    # For sessions that no report lists.
    fallback: dict[str, str] = {}

    def tags_for(self, session_id: str) -> dict[str, str]:
        return {**self.reported.get(session_id, self.fallback), **self.given}
