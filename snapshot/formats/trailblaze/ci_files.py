"""What Trailblaze's CI writes beside the sessions: skip records and test reports."""

import re
from itertools import zip_longest
from typing import NamedTuple

from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Discovered
from trailsift.snapshot.inputs.files import digest
from trailsift.snapshot.jsonio import Json, items, members, text, whole
from trailsift.snapshot.outcomes import FAILED_OUTCOMES, normalised_outcome
from trailsift.snapshot.rows import RowView

MARK = "+"
_REPORT_TAGS = {"git_commit": "commit", "git_branch": "branch", "ci_build_number": "ci_build_number"}


def read_skip(file_name: str, document: Json) -> Skip:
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


def add_report(batch: Discovered, document: Json, *, for_all: bool) -> None:
    """A report tags the sessions it lists. One that lists none, or was named as an input, tags the rest too."""
    report = members(document)
    metadata = members(report.get("metadata"))
    tags = {tag: str(metadata[key]) for key, tag in _REPORT_TAGS.items() if metadata.get(key) not in (None, "")}
    rows = [members(row) for row in (*items(report.get("results")), *items(report.get("attempts")))]
    for row in rows:
        ids = [row.get("session_id"), *items(row.get("replaced_session_ids"))]
        outcomes = [row.get("outcome"), *items(row.get("replaced_outcomes"))]
        for session_id, outcome, reason in zip_longest(ids, outcomes, [text(row.get("failure_reason"))]):
            if not isinstance(session_id, str):
                continue
            # The CLI's own results name no commit or branch, and take none away.
            if tags:
                batch.facts.reported[session_id] = tags
            if (outcome := normalised_outcome(text(outcome) or "")) in (*FAILED_OUTCOMES, "CANCELLED"):
                batch.reported[session_id] = outcome, reason or batch.reported.get(session_id, ("", None))[1]
    if tags and (for_all or not rows):
        batch.facts.fallback = tags


class Reported(NamedTuple):
    """How a test report says that a run ended."""

    session_id: str
    outcome: str
    reason: str | None

    @property
    def mark(self) -> str:
        """Ends the fingerprint of a session that took its outcome from here."""
        return MARK + digest(f"{self.outcome} {self.reason}")

    def overrules(self, summary: RowView) -> bool:
        """A killed run logs no ending, and a pass can still fail afterwards. Otherwise the session knows best."""
        knows_less = summary["outcome"] == "UNKNOWN" or (summary["outcome"], self.outcome) == ("PASSED", "FAILED")
        return knows_less and summary["session_id"] == self.session_id and summary["ci_result"] is None
