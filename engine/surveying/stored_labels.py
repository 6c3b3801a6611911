"""Adds a run's labels to the entries that its workers stored."""

from collections.abc import Sequence

import msgspec

from trailsift.engine.inputs import Lot
from trailsift.engine.surveying import entries
from trailsift.engine.surveying.report import ReportedLabel, StoreFailure
from trailsift.engine.surveying.shelves import Place, ResultsGroup, groups_of, index_results
from trailsift.engine.surveying.worker import Job, Surveyed, shelf_for
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.store import StoreState

_BySurvey = dict[str, list[ReportedLabel]]


def store_labels(
    job: Job, lots: Sequence[tuple[Lot, list[Surveyed]]], labels: Sequence[ReportedLabel]
) -> list[StoreFailure]:
    narrowed, failures = _by_session(labels), []
    indexes: dict[str, dict[str, list[ResultsGroup]]] = {}
    for lot, sessions in lots:
        changes = {
            place: changed
            for each in sessions
            if each.written and (changed := _changed_entries(job, each, narrowed.get(each.result.session.id, {})))
            for place in [Place(each.result.session.id, each.result.inputs, each.written.directory)]
        }
        if not changes:
            continue
        # The new rows must come after those that the workers have just written, whatever their clocks say.
        location = lot.shards[0].storage.location if lot.shards else ""
        if location not in indexes:
            indexes[location] = index_results(StoreState(location)) if location else {}
        shelf = shelf_for(lot, groups_of(indexes[location], [place.session_id for place in changes]))
        for place, changed in changes.items():
            try:
                shelf.write(place, changed)
            except (OSError, StoreError) as error:
                failures.append(StoreFailure(place.session_id, str(error)))
        shelf.finish()
    return failures


def _by_session(labels: Sequence[ReportedLabel]) -> dict[str, _BySurvey]:
    narrowed: dict[str, _BySurvey] = {}
    for label in labels:
        parts = {run: msgspec.structs.replace(label, runs=[run], findings=[]) for run in label.runs}
        for cited in label.findings:
            parts[cited.session].findings.append(cited)
        for run, part in parts.items():
            narrowed.setdefault(run, {}).setdefault(label.survey, []).append(part)
    return narrowed


def _changed_entries(job: Job, surveyed: Surveyed, labels: _BySurvey) -> dict[str, entries.Entry]:
    assert job.key and surveyed.written
    stamp = entries.Stamp(job.key, job.generated_at, surveyed.written.inputs)
    return {
        name: entries.entry_of(surveyed.result, name, survey, stamp, labels.get(name, ()))
        for name, survey, _ in job.code.surveys
        if msgspec.to_builtins(labels.get(name, [])) != surveyed.written.labels.get(name, [])
    }
