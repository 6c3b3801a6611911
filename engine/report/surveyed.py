"""Runs a report's surveys, and puts what they found in the terms of the page."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Surveyed:
    findings: dict[int, list[Any]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def cited_lines(self, position: int) -> list[tuple[str, int]]:
        return []

    def files(self) -> dict[str, bytes]:
        return {}


def chosen_surveys(*given: Any) -> list[Any]:
    if any(given):
        raise NotImplementedError("Reports do not run surveys yet.")
    return []


def survey_batch(*given: Any) -> Surveyed:
    return Surveyed()
