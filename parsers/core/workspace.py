"""Everything that was read, as views."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from parsers.core.data import Data
from parsers.core.model.findings import Finding
from parsers.core.model.views import View
from parsers.core.query.query import Query
from parsers.core.reading.result import Part
from parsers.core.registry import all_views, kind_named, kind_names, options_of, view_named
from parsers.core.table import Table, table_of


class Workspace:
    """A snapshot that never changes. Views are computed on first use."""

    def __init__(
        self,
        parts: Sequence[Part],
        options: Mapping[str, str] | None = None,
        previous: "Workspace | None" = None,
        in_full: "Callable[[str], Workspace | None] | None" = None,
    ) -> None:
        """Kinds that are as they were in `previous` keep its results. `in_full` reads a kind's deferred files."""
        self.parts = tuple(parts)
        self.options = dict(options or {})
        self._in_full = in_full
        self._data: dict[str, Data] = {
            name: data
            for name, data in (previous._data if previous else {}).items()
            if name != "overview" and (data.parts, data.options) == self._inputs_of(name)
        }

    def table(self, view: str) -> pd.DataFrame:
        """A view's rows and columns, as `gpulens export` gives them."""
        if self._in_full and (complete := self._in_full(view_named(view)[0].name)):
            return complete.table(view)
        frame = self.query(view, Query()).declared()
        return frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))

    def views(self) -> list[str]:
        """The names of the views of the kinds that were found."""
        return [name for name in all_views() if name.partition(".")[0] in ("overview", *self.kinds)]

    @property
    def kinds(self) -> list[str]:
        found = {part.kind for part in self.parts if part.readable}
        return [name for name in kind_names() if name in found]

    def data(self, kind: str) -> Data:
        if kind not in self._data:
            # Nothing refers back to the workspace: a cycle would keep each earlier copy of a followed log alive.
            if kind == "overview":
                self._data.setdefault(kind, Everything(self.parts, [self.data(name) for name in self.kinds]))
            else:
                self._data.setdefault(kind, Data(kind_named(kind), *self._inputs_of(kind)))
        return self._data[kind]

    def findings(self, kind: str) -> list[Finding]:
        return self.data(kind).findings() if kind in self.kinds else []

    def whole(self, view: str, query: Query) -> Table:
        """The view before the query is applied; a view that can narrow itself has already used it."""
        kind, declared = view_named(view)
        narrowing = [(t.column, t.value) for t in query.where if t.operator == "=" and t.column in declared.narrow_by]
        return self.data(kind.name).derived(_table, declared, *narrowing)

    def query(self, view: str, query: Query) -> Table:
        return query.apply(self.whole(view, query))

    def _inputs_of(self, kind: str) -> tuple[tuple[Part, ...], dict[str, str]]:
        parts = tuple(part for part in self.parts if part.kind == kind and part.readable)
        return parts, {o.name: self.options[o.name] for o in options_of(kind) if o.name in self.options}


class Everything(Data):
    """The overview's data: every file, readable or not, and each kind's data."""

    def __init__(self, parts: Sequence[Part], kinds: Sequence[Data]) -> None:
        super().__init__(kind_named("overview"), parts, {})
        self.kinds = kinds


def _table(data: Data, view: View, *narrowing: tuple[str, str]) -> Table:
    rows = view.rows(data, **dict(narrowing)) if narrowing else data.derived(view.rows)
    return table_of(data.kind.name, view, rows)
