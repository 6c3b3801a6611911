"""What a label phase is given: the findings of the whole batch."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from trailsift.snapshot.errors import UsageError
from trailsift.surveys.define.findings import Data, ReachedLabel, ReportedFinding
from trailsift.surveys.records.summary import Summary

if TYPE_CHECKING:
    from trailsift.surveys.define.definition import Survey

Key = TypeVar("Key", bound=Hashable)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Outcome(Generic[Data]):
    """What one survey concluded, within the reading survey's scope."""

    findings: Sequence[ReportedFinding[Data]]
    labels: Sequence[ReachedLabel]


@dataclass(frozen=True)
class Batch(Generic[Data]):
    # The survey's own findings, in session order.
    findings: Sequence[ReportedFinding[Data]]
    # Every session in scope, with findings or without.
    sessions: Sequence[Summary]
    log: Callable[[str], None]
    _dependencies: Mapping["Survey[Any]", Outcome[Any]]

    def group_by(self, key: Callable[[ReportedFinding[Data]], Key]) -> dict[Key, list[ReportedFinding[Data]]]:
        """The survey's own findings by key, in the order each key first appears."""
        groups: dict[Key, list[ReportedFinding[Data]]] = {}
        for finding in self.findings:
            groups.setdefault(key(finding), []).append(finding)
        return groups

    def of(self, dependency: "Survey[Other]") -> Outcome[Other]:
        """The findings and labels of a survey listed in `depends_on`."""
        if dependency not in self._dependencies:
            raise UsageError(f"batch.of({getattr(dependency, 'name', dependency)}) needs it listed in depends_on.")
        return self._dependencies[dependency]
