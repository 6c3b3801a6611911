"""How a run ended, in the words of `sessions.outcome`."""

FAILED_OUTCOMES = ("FAILED", "TIMEOUT", "MAX_CALLS_REACHED", "ERROR")


OUTCOME_PREFIXES = {
    "PASS": "PASSED",
    "SUCCEEDED": "PASSED",
    "FAIL": "FAILED",
    "CANCEL": "CANCELLED",
    "TIMEOUT": "TIMEOUT",
}


def normalised_outcome(outcome: str) -> str:
    upper = outcome.upper()
    return next((name for prefix, name in OUTCOME_PREFIXES.items() if upper.startswith(prefix)), upper)
