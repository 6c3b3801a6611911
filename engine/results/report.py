"""What a run of surveys found. It can be had as objects, JSON, Markdown or data frames."""

from typing import TYPE_CHECKING, Any

from trailsift.engine.results.document import ReportDocument
from trailsift.engine.results.rendering import markdown_lines
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.text import plural
from trailsift.surveys import ReportedFinding

if TYPE_CHECKING:
    import polars as pl


class SurveyReport(ReportDocument):
    """Sessions are in the order of their ids, and each one's findings in the order of the surveys."""

    @property
    def findings(self) -> list[ReportedFinding[Any]]:
        return [finding for result in self.sessions for finding in result.findings]

    @property
    def ok(self) -> bool:
        """Whether every input was read, and no survey, label phase or write failed."""
        failures = (self.unreadable, self.label_errors, self.store_errors, *(each.errors for each in self.sessions))
        return not any(failures)

    def to_json(self) -> str:
        return dumps(self)

    def to_markdown(self, *, evidence: bool = True) -> str:
        total = len(self.sessions) + self.unlisted
        return "\n".join(markdown_lines(self, lambda: self.sessions, total, evidence=evidence))

    def findings_frame(self) -> "pl.DataFrame":
        """A row for each finding, with its first evidence's place. `data` is JSON text."""
        import polars as pl

        place = {"file": pl.String, "line": pl.Int64, "time_ms": pl.Int64}
        evidence = pl.List(pl.Struct({"kind": pl.String, "summary": pl.String, **place}))
        texts = dict.fromkeys(("session_id", "survey", "summary", "data"), pl.String)
        rows = []
        for each in self.findings:
            cited = [{name: getattr(item, name) for name in ("kind", "summary", *place)} for item in each.evidence]
            first = [cited[0][name] for name in place]
            rows.append((each.session, each.survey, each.summary, dumps(each.data), *first, cited))
        return pl.DataFrame(rows, {**texts, **place, "evidence": evidence}, orient="row")

    def labels_frame(self) -> "pl.DataFrame":
        """A row for each label and each session that it covers. `data` is JSON text."""
        import polars as pl

        rows = [
            (run, each.survey, each.type, each.name, each.reasoning, None if each.data is None else dumps(each.data))
            for each in self.labels
            for run in each.runs
        ]
        schema = dict.fromkeys(("session_id", "survey", "type", "name", "reasoning", "data"), pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    def __repr__(self) -> str:
        counts = {
            "session": len(self.sessions) + self.unlisted,
            "finding": len(self.findings),
            "label": len(self.labels),
            "error": len(self.label_errors) + len(self.store_errors) + sum(len(each.errors) for each in self.sessions),
            "inconclusive session": sum(bool(each.inconclusive) for each in self.sessions),
            "unreadable input": len(self.unreadable),
        }
        shown = [plural(count, noun) for noun, count in counts.items() if count or noun in ("session", "finding")]
        return f"<SurveyReport: {', '.join(shown)}>"
