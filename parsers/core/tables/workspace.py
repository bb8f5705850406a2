"""Everything that was read, as views."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

import pandas as pd

from parsers.core.loading.cache.bundles import Bundle
from parsers.core.loading.results import FileResult
from parsers.core.model.findings import Finding
from parsers.core.model.registry import (
    all_views,
    home_tab,
    kind_named,
    kind_names,
    kind_of_view,
    options_of,
    tab_named,
    view_named,
)
from parsers.core.readers.batch import Standing
from parsers.core.tables.data import Data, OverviewData
from parsers.core.tables.jobs import jobs_of, unfinished_jobs
from parsers.core.tables.judging import judgement
from parsers.core.tables.query import Query, whole_table
from parsers.core.tables.table import Table
from parsers.core.tables.unread import left_unread


class Workspace:
    """A snapshot that never changes. Views are computed on first use."""

    def __init__(
        self,
        results: Sequence[FileResult],
        options: Mapping[str, str] | None = None,
        previous: "Workspace | None" = None,
        in_full: "Callable[[str], Workspace | None] | None" = None,
        only_jobs: Collection[str] = (),
        judgements: Bundle | None = None,
    ) -> None:
        """Kinds and jobs that are as they were in `previous` keep what it computed.

        `in_full` reads a kind's deferred files. `judgements` is the cache of findings, unless `previous` has one.
        With `only_jobs`, it has just the files of those jobs.
        """
        self.all_results = tuple(results)
        self.only_jobs = tuple(only_jobs)
        self.results = self._without_needless_support()
        if only_jobs:
            self.results = tuple(result for result in self.results if self.jobs.get(result.source.name) in only_jobs)
        self.options = dict(options or {})
        self._in_full = in_full
        self._judgements: Bundle | None = (previous._judgements if previous else None) or judgements
        self._parts: dict[str, dict[str, Data]] = previous._parts if previous else {kind: {} for kind in kind_names()}
        self._data: dict[str, Data] = {}
        self._written_ns: dict[str, int] = previous._written_ns if previous else {}
        if previous:
            self._forget_former_jobs()
            self._data = self._unchanged_data(previous)

    def table(self, view: str) -> pd.DataFrame:
        """A view's rows and columns, as `gpulens export` gives them."""
        kind, _ = view_named(view)
        if self._in_full and (complete := self._in_full(kind.name)):
            return complete.table(view)
        frame = self.query(view, Query()).declared()
        categorical = frame.select_dtypes("category").columns
        return frame.astype(dict.fromkeys(categorical, "str"))

    def views(self) -> list[str]:
        """The names of the views of the kinds that were found."""
        filled = self.filled_tabs
        return [name for name in all_views() if kind_of_view(name) in filled]

    @property
    def kinds(self) -> list[str]:
        """The kinds of log that were found."""
        found = {result.kind for result in self.results if result.readable}
        return [name for name in kind_names() if name in found]

    @property
    def main_kinds(self) -> list[str]:
        """Without those that only have routine lines within other kinds' logs, unless there is nothing else."""
        found = {result.kind for result in self.results if result.readable and result.standing > Standing.ROUTINE}
        return [name for name in self.kinds if name in found] or self.kinds

    @cached_property
    def jobs(self) -> dict[str, str]:
        """The job of each file that has one, including those that `only_jobs` leaves out."""
        return jobs_of(self.all_results)

    @cached_property
    def unread(self) -> list[FileResult]:
        """The files that were not read, and may hold something that a verdict should have seen."""
        return left_unread(self.results, self.jobs)

    @cached_property
    def unfinished_jobs(self) -> frozenset[str]:
        return unfinished_jobs(self.all_results, self.jobs)

    @cached_property
    def awaits_files(self) -> bool:
        return any(result.is_awaited for result in self.all_results)

    @property
    def filled_tabs(self) -> list[str]:
        """The tabs that have something to show. The home tab always has."""
        return [home_tab().kind, *self.kinds]

    def results_of(self, kind: str) -> list[FileResult]:
        """What became of the files that a tab speaks for, readable or not."""
        tab = tab_named(kind)
        return [result for result in self.results if tab.covers(result.kind)]

    def data(self, kind: str) -> Data:
        if kind not in self._data:
            self._data.setdefault(kind, self._new_data(kind))  # another thread may have come first
        return self._data[kind]

    def findings(self, kind: str) -> list[Finding]:
        return judgement(self.data(kind)).findings if kind in self.kinds else []

    def whole(self, view: str, query: Query) -> Table:
        kind, declared = view_named(view)
        return whole_table(self.data(kind.name), declared, query)

    def query(self, view: str, query: Query) -> Table:
        return query.apply(self.whole(view, query))

    def _without_needless_support(self) -> tuple[FileResult, ...]:
        supporting = {result for result in self.all_results if result.standing is Standing.SUPPORTING}
        if not supporting:
            return self.all_results
        place = {result: (result.kind, self.jobs.get(result.source.name)) for result in self.all_results}
        supported = {place[result] for result in self.all_results if result not in supporting}
        return tuple(result for result in self.all_results if place[result] in supported)

    def _new_data(self, kind: str) -> Data:
        # Nothing refers back to the workspace: a cycle would keep each earlier copy of a followed log alive.
        if kind in kind_names():
            results = self._readable_results(kind)
            jobs = {result.source.name: self.jobs[result.source.name] for result in results}
            return Data(kind_named(kind), results, self._options_of(kind), jobs, self._judgements, self._parts[kind])
        names = {result.source.name for result in self.results}
        jobs = {file: job for file, job in self.jobs.items() if file in names}
        for result in self.results:
            self._written_ns.setdefault(result.source.name, result.source.identity.modified_ns)
        kinds = [self.data(name) for name in self.kinds]
        return OverviewData(kind_named(kind), self.results, kinds, jobs, self._written_ns)

    def _unchanged_data(self, previous: "Workspace") -> dict[str, Data]:
        unchanged = {}
        for kind in kind_names():
            data = previous._data.get(kind)
            if data and self._new_data(kind).adds_nothing_to(data):
                unchanged[kind] = data
        return unchanged

    def _forget_former_jobs(self) -> None:
        for parts in self._parts.values():
            for job in set(parts) - set(self.jobs.values()):
                parts.pop(job, None)

    def _readable_results(self, kind: str) -> tuple[FileResult, ...]:
        return tuple(result for result in self.results_of(kind) if result.readable)

    def _options_of(self, kind: str) -> dict[str, str]:
        names = [option.name for option in options_of(kind)]
        return {name: self.options[name] for name in names if name in self.options}
