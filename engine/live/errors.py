"""What a survey may not touch while its session is still being written."""

LIVE_COLLECTIONS = ("network", "analytics", "events")
FINISHED_SUMMARY_FIELDS = frozenset(
    (
        "outcome",
        "failed",
        "failure_reason",
        "started_at_ms",
        "ended_at_ms",
        "duration_ms",
        "ci",
        "build",
        "has_device_log",
    )
)
