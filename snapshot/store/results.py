"""The table in which a store keeps survey results. The views `findings`, `evidence` and `labels` unfold it."""

from trailsift.snapshot.schema import Column, Table

RESULTS = Table(
    "results",
    "One survey's result for one session. The latest counts, while the session still has that fingerprint.",
    (
        Column("session_id", "VARCHAR", "The session's id."),
        Column("fingerprint", "VARCHAR", "The fingerprint of the session that was surveyed."),
        Column("survey", "VARCHAR", "The survey's name."),
        Column("written_at_ms", "BIGINT", "When the row was written. Equal times are settled by `entry`."),
        Column("entry", "JSON", "The sealed entry, as in a session's `surveys.json`.", "plain"),
    ),
)
