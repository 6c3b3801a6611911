"""A store from Python: SQL, tables, surveys and questions."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from trailsift.engine.sql.database import Parameters
from trailsift.engine.sql.description import as_html, describe
from trailsift.engine.sql.opening import OpenStore
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.text import plural

if TYPE_CHECKING:
    import polars as pl

    from trailsift.engine.explain.diagnosis import Diagnosis
    from trailsift.engine.export.sessions import Export, ExportFormat
    from trailsift.engine.gate.result import GateResult
    from trailsift.engine.insights.diff import Comparison
    from trailsift.engine.insights.failures import FailureGroups
    from trailsift.engine.insights.flaky import Flakiness
    from trailsift.engine.insights.grep import By, SearchResult
    from trailsift.engine.insights.measures import Metric
    from trailsift.engine.insights.records import Excerpt
    from trailsift.engine.insights.timeline import Timeline
    from trailsift.engine.insights.trend import By as TrendBy
    from trailsift.engine.insights.trend import Trend
    from trailsift.engine.insights.why import Explanation
    from trailsift.engine.results.report import SurveyReport


class Store(OpenStore):
    """A store's sessions as they were when it was opened. Make one with `open_store`."""

    def sql(self, query: str, parameters: Parameters = ()) -> "pl.DataFrame":
        """Runs SQL. Reading dropped data raises DroppedDataError, and a `*` that leaves columns out warns.

        Args:
            parameters: Values for `?` as a list, or for `$name` as a dict.
        """
        from trailsift.engine.sql.frames import data_frame

        notes: list[str] = []
        frame = self._database.read(query, data_frame, parameters, notes.append)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return frame

    def table(self, name: str, columns: str | Iterable[str] | None = None) -> "pl.LazyFrame":
        """A table as a lazy frame.

        Args:
            columns: By default, all that have no dropped cells. Collecting a dropped cell raises DroppedDataError.
        """
        from trailsift.engine.sql.frames import lazy_frame

        names = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
        return lazy_frame(self._database, name, names)

    def survey(self, surveys: Any, **options: Any) -> "SurveyReport":
        """Runs surveys over these sessions. It takes the options of `run_surveys`.

        With `write=True` the store is then opened afresh, so that its tables have the results.
        """
        from trailsift.engine.surveying.runner import run_surveys

        filter, ids = options.pop("filter", None) or SessionFilter(), self._database.session_ids
        filter = replace(
            filter, session_ids=ids if filter.session_ids is None else ids.intersection(filter.session_ids)
        )
        report = run_surveys(surveys, self.location, filter=filter, **options)
        if options.get("write"):
            self._open()
        return report

    def gate(self, head: str | None = None, against: str | None = None, *, partial: bool = False) -> "GateResult":
        """Whether a build may merge, as `gate_build` judges it."""
        from trailsift.engine.gate.judging import gate_build

        return gate_build(self, head, against, partial=partial)

    def flaky(self, *, owners: Iterable[str] = ()) -> "Flakiness":
        """The tests that go back and forth, and apart from them the broken and the fixed."""
        from trailsift.engine.insights.flaky import find_flaky

        return find_flaky(self, self._span, owners=owners)

    def failures(self, *, owners: Iterable[str] = ()) -> "FailureGroups":
        """Failed runs, grouped by failing step and cause."""
        from trailsift.engine.insights.failures import group_failures

        return group_failures(self, self._span, owners=owners)

    @property
    def _span(self) -> SessionFilter | None:
        """A question reads only the recent builds unless its filter names others."""
        return self._filter and SessionFilter(build=self._filter.build, after=self._filter.after)

    def why(self, test: str) -> "Explanation":
        """What a test's failing runs have that its passing runs lack, or the reverse."""
        from trailsift.engine.insights.why import explain_failures

        return explain_failures(self, test)

    def diff(self, base: str | None = None, head: str | None = None, *, owners: Iterable[str] = ()) -> "Comparison":
        """What changed between two builds, app versions, tags or periods. By default, in the latest build."""
        from trailsift.engine.insights.diff import compare_runs

        return compare_runs(self, base, head, owners=owners)

    def explain(self, session: str) -> "Diagnosis":
        """Why one run failed. `session` is its id, or a part that no other has."""
        from trailsift.engine.explain.explaining import explain_session

        return explain_session(self, session)

    @overload
    def show(self, session: str, *, everything: bool = False) -> "Timeline": ...
    @overload
    def show(self, session: str, place: str, *, context: int = 3) -> "Excerpt": ...
    def show(
        self, session: str, place: str | None = None, *, everything: bool = False, context: int = 3
    ) -> "Timeline | Excerpt":
        """A run's timeline or, with a place written `FILE:LINE`, one of its records among its neighbours."""
        from trailsift.engine.insights import show_record, show_session

        if place is None:
            return show_session(self, session, everything=everything)
        return show_record(self, session, place, context=context)

    def grep(
        self,
        text: str,
        *,
        regex: bool = False,
        ignore_case: bool = False,
        kinds: str | Iterable[str] = (),
        by: "By | None" = None,
        limit: int = 20,
    ) -> "SearchResult":
        """The records that hold a text, and what could not be searched. The options are those of `search_records`."""
        from trailsift.engine.insights.grep import search_records

        return search_records(self, text, regex=regex, ignore_case=ignore_case, kinds=kinds, by=by, limit=limit)

    def trend(
        self,
        metric: "Metric" = "duration",
        *,
        by: "TrendBy" = "build",
        test: str | None = None,
        step: str | None = None,
        route: str | None = None,
    ) -> "Trend":
        """A metric from build to build, and where its level changed. The options are those of `find_trend`."""
        from trailsift.engine.insights.trend import find_trend

        filter = None if test is None else SessionFilter(test=test)
        return find_trend(self, filter, metric=metric, by=by, step=step, route=route)

    def export(self, sessions: str | Iterable[str], out: Input, *, format: "ExportFormat" = "zip") -> "Export":
        """Writes these sessions, or all if none is named, as a zip or as Trailblaze's snapshots."""
        from trailsift.engine.export.sessions import export_sessions

        return export_sessions(self, sessions, out, format=format)

    def __repr__(self) -> str:
        return f"<Store {self.location}: {plural(self._database.session_count, 'session')}>"

    def _repr_html_(self) -> str:
        return as_html(describe(self._database, self.location))


def open_store(path: Input, filter: SessionFilter | None = None) -> Store:
    """Opens the store in a folder or at an s3:// URL. With a filter, only the sessions that pass it are seen."""
    return Store(path, filter)
