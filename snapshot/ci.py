"""What CI knows beside the sessions: skipped trails, and the commit, branch and build of a test report."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import msgspec

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.jsonio import dumps, items, members, text, whole
from trailsift.snapshot.times import EPOCH

_LAST_MS = 253_402_300_799_999
_REPORT_TAGS = {"git_commit": "commit", "git_branch": "branch", "ci_build_number": "ci_build_number"}


def build_of(tags: Mapping[str, str], job_id: str | None, time_ms: int | None) -> str | None:
    """The build that a run belongs to. Runs are retries of one another only within a build."""
    known = time_ms is not None and 0 <= time_ms <= _LAST_MS
    day = (EPOCH + timedelta(milliseconds=time_ms or 0)).date().isoformat() if known else None
    return tags.get("build") or tags.get("ci_build_number") or job_id or day


def tagged(summary: dict[str, Any], tags: Mapping[str, str]) -> dict[str, Any]:
    """The `sessions` row with its tags, and the build that follows from them."""
    build = build_of(tags, summary["ci_job_id"], summary["started_at_ms"])
    return {**summary, "tags": dumps(dict(sorted(tags.items()))), "build": build}


class Skip(msgspec.Struct, rename="camel", omit_defaults=True):
    """A row of the `skipped` table."""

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
    metadata: dict[str, Any] = {}
    # Not a column: the highest counts, as with sessions.
    version: int = 0

    @property
    def key(self) -> tuple[str, int | None]:
        return self.session_id, self.recorded_at_ms

    @property
    def fingerprint(self) -> str:
        return f"{self.session_id}@{self.recorded_at_ms}"

    def as_session(self) -> dict[str, Any]:
        """What session filters see of it."""
        return {
            **msgspec.structs.asdict(self),
            "outcome": "SKIPPED",
            "app_id": None,
            "device_classifiers": (self.device or "").split("-"),
            "started_at_ms": self.recorded_at_ms,
            "tags": dumps(self.tags),
        }

    def tagged(self, tags: Mapping[str, str]) -> "Skip":
        merged = {**self.tags, **tags}
        return msgspec.structs.replace(self, tags=merged, build=build_of(merged, None, self.recorded_at_ms))


def read_skip(file_name: str, document: Any) -> Skip:
    record = members(document)
    if (test_key := text(record.get("test_key"))) is None:
        raise UnreadableError("it is not a skip record: it has no test_key")
    return Skip(
        session_id=re.sub("[^a-z0-9]", "_", f"skipped__{test_key}__{file_name[len('skip-') : -len('.json')]}".lower()),
        test_key=test_key,
        trail_id=text(record.get("trail_id")),
        title=text(record.get("title")),
        trail_path=text(record.get("trail_path")),
        target=text(record.get("target")),
        platform=(text(record.get("platform")) or "").lower() or None,
        device=text(record.get("device_classifier")),
        reason=text(record.get("reason")),
        recorded_at_ms=whole(record.get("recorded_at_epoch_ms")),
        metadata=members(record.get("metadata")),
    ).tagged({})


class Facts(msgspec.Struct):
    """The tags that each session is to get."""

    given: dict[str, str] = {}
    reported: dict[str, dict[str, str]] = {}
    # For sessions that no report lists.
    fallback: dict[str, str] = {}

    def add_report(self, document: Any, *, for_all: bool) -> None:
        """A report tags the sessions it lists. One that lists none, or was named as an input, tags the rest too."""
        report = members(document)
        metadata = members(report.get("metadata"))
        tags = {tag: str(metadata[key]) for key, tag in _REPORT_TAGS.items() if metadata.get(key) not in (None, "")}
        rows = [members(row) for row in (*items(report.get("results")), *items(report.get("attempts")))]
        for row in rows:
            for session_id in (row.get("session_id"), *items(row.get("replaced_session_ids"))):
                if isinstance(session_id, str):
                    self.reported[session_id] = tags
        if for_all or not rows:
            self.fallback = tags

    def tags_for(self, session_id: str) -> dict[str, str]:
        return {**self.reported.get(session_id, self.fallback), **self.given}
