"""`expected`: a partial finding that says which findings count."""

import json
from collections.abc import Mapping
from typing import Any

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.jsonio import JsonObject, JsonView, dumps
from trailsift.surveys.define.findings import ReportedFinding
from trailsift.surveys.query.matching import value_test
from trailsift.surveys.records.plain_data import plain

# Anything else, such as evidence, changes as responses arrive.
_SETTLED_KEYS = {"survey", "summary", "data"}


class Expected:
    def __init__(self, given: JsonView | None) -> None:
        if not isinstance(given, Mapping | None):
            raise UsageError(
                f'expected takes part of a finding, such as {{"data": {{"drink": "Latte"}}}}, not {given!r}.'
            )
        try:
            self._given: JsonObject = json.loads(json.dumps(dict(given or {}), allow_nan=False))
            self.text = dumps(self._given) if self._given else ""
            self._test = value_test(self._given)
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"expected takes JSON values only: {error}.") from None
        for key in self._given:
            if key not in ReportedFinding.__struct_fields__:
                raise unknown_name("finding field in expected", key, list(ReportedFinding.__struct_fields__))
        self.is_settled = self._given.keys() <= _SETTLED_KEYS

    def _fields_of(self, finding: ReportedFinding[Any]) -> Any:
        return plain({key: getattr(finding, key) for key in self._given})

    def matches(self, finding: ReportedFinding[Any]) -> bool:
        return not self._given or bool(self._test(self._fields_of(finding), False))

    def shown(self, finding: ReportedFinding[Any]) -> str:
        return f"{finding.summary} {dumps(self._fields_of(finding))}"
