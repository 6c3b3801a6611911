"""What Trailblaze's CI writes beside the sessions: skip records and test reports."""

import re
from typing import Any

from trailsift.snapshot.ci import Facts, Skip
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.jsonio import items, members, text, whole

_REPORT_TAGS = {"git_commit": "commit", "git_branch": "branch", "ci_build_number": "ci_build_number"}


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


def add_report(facts: Facts, document: Any, *, for_all: bool) -> None:
    """A report tags the sessions it lists. One that lists none, or was named as an input, tags the rest too."""
    report = members(document)
    metadata = members(report.get("metadata"))
    tags = {tag: str(metadata[key]) for key, tag in _REPORT_TAGS.items() if metadata.get(key) not in (None, "")}
    rows = [members(row) for row in (*items(report.get("results")), *items(report.get("attempts")))]
    for row in rows:
        for session_id in (row.get("session_id"), *items(row.get("replaced_session_ids"))):
            if isinstance(session_id, str):
                facts.reported[session_id] = tags
    if for_all or not rows:
        facts.fallback = tags
