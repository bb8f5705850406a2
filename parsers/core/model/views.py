"""Kinds and their views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from parsers.core.model.columns import Column
from parsers.core.model.facts import Fact, Progress
from parsers.core.model.figures import Breakdown, Figure, Timeline
from parsers.core.model.findings import Finding, SourceLine, Target, rows_of
from parsers.core.model.options import Option

if TYPE_CHECKING:
    import pandas as pd

    from parsers.core.tables.data import Data

Row: TypeAlias = Mapping[str, Any]  # plain Python values; None where unknown


@dataclass(frozen=True)
class Sort:
    column: str
    descending: bool = False


def ascending(column: str) -> Sort:
    return Sort(column)


def descending(column: str) -> Sort:
    return Sort(column, descending=True)


@dataclass(frozen=True)
class Focus:
    """What the cursor is on."""

    data: Data
    rows: pd.DataFrame  # as filtered and sorted, with the view's undeclared columns too
    position: int
    row: Row
    column: Column
    large: bool = False  # the chart has the whole screen
    columns: tuple[Column, ...] = ()  # all that are declared


Chart: TypeAlias = Callable[[Focus], Figure | None]  # None where it does not apply to this row
Drill: TypeAlias = Callable[[Row], Target | None]


def into(view: str, on: str | tuple[str, ...]) -> Drill:
    """A drill into the rows of another view that have this row's run and values."""
    names = ("run", on) if isinstance(on, str) else ("run", *on)
    return lambda row: rows_of(view, None, **{name: row[name] for name in names})


def to_source(row: Row) -> Target | None:
    """A drill into the log at the row's `file` and `line`, which need not be declared columns."""
    return SourceLine(row["file"], row["line"]) if row["line"] else None


@dataclass(frozen=True)
class Gate:
    """The one column of a view on which `compare --fail-over` can fail. It declares which way is worse."""

    column: str
    noise: float = 0.0  # a change smaller than this, in the column's unit, is no regression
    noise_share: float = 0.0  # nor is one smaller than this share of the value before
    error: str | None = None  # a column of standard errors, declared or not: changes within three are noise
    least_share: float = 0.0  # rows below this share of the column's total are too small to matter
    only: Callable[[pd.DataFrame], pd.Series[bool]] | None = None  # the rows that may fail at all
    by_default: bool = True  # False where it only judges a comparison of this view alone


@dataclass(frozen=True)
class SpecialExport:
    """A file format that only one view has."""

    name: str
    suffix: str
    encode: Callable[[pd.DataFrame], bytes]  # raises GpulensError for rows that do not fit it
    select: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows  # the rows that it is given


@dataclass(frozen=True)
class View:
    """A table that the screen shows and the command line exports.

    `rows` returns `run` and every declared column. Any further column is for charts and drills alone.
    """

    name: str
    help: str
    rows: Callable[..., pd.DataFrame]  # (data), or (data, **values) with `narrow_by`
    columns: tuple[Column, ...]
    sort: Sort | None = None  # None keeps the order of `rows`
    charts: tuple[Chart, ...] = ()  # charts of the columns always follow these
    drill: Drill | None = None
    title: str = ""  # on screen; by default the name, capitalised
    empty: str = ""  # why there may be no rows
    options: tuple[Option[Any], ...] = ()  # those shown above the table, with their dials live
    narrow_by: tuple[str, ...] = ()  # a filter's `column=text` on these reaches `rows`, which can then do less work
    comparable: Callable[[Data, Data], pd.DataFrame] | None = None  # (data, baseline): fair rows for a comparison
    gate: Gate | None = None  # views with a gate are the ones that `compare` shows by default
    exports: tuple[SpecialExport, ...] = ()
    noun: str = "row"  # what a row stands for, in a comparison's answer
    has_rows: Callable[[Data], object] = lambda data: True  # must be quick; the screen passes over a view without any
    in_report: bool = False

    @property
    def label(self) -> str:
        return self.title or self.name.capitalize()

    @property
    def keys(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.key)


@dataclass(frozen=True)
class Kind:
    """One family of logs: one tab, and one package under `parsers/`."""

    name: str
    views: tuple[View, ...]  # the first is the default
    inputs: str  # the files that would fill it
    findings: Callable[[Data], Iterable[Finding]] = lambda data: ()
    facts: Callable[[Data], Iterable[Fact]] = lambda data: ()  # for the overview's explanations
    progress: Callable[[Data], Iterable[Progress]] = lambda data: ()  # for the overview's jobs
    judges_jobs_apart: bool = False  # those three see one job at a time, and their results are kept for each
    findings_ask_the_disk: bool = False  # they depend on more than the inputs, and so are never cached
    findings_across_jobs: Callable[[Data], Iterable[Finding]] = lambda data: ()
    bare_name_means: str | None = None  # the view that commands take for the kind's name alone, if not the first
    opening_view: Callable[[Data], str] | None = None  # for inputs that leave the default empty; must be instant
    run_of: Callable[[str], str] = lambda file: file
    folder_formats: tuple[str, ...] = ()  # whatever `run_of` says, a folder's files of such a format are one run
    runs_are_jobs: bool = False  # it judges all files of a job together; `run_of` then only helps to find the job
    set_of: Callable[[str], str | None] = lambda file: None  # where several runs are one job, such as shards
    summary: Callable[[Data], str] = lambda data: ""  # a few words beside the run's name, such as "8 ranks"
    setup: Callable[[Data], Mapping[str, str]] = lambda data: {}  # what must agree for a fair comparison
    compared: Callable[[Data, Data, tuple[str, str]], Iterable[str]] = lambda before, after, names: ()  # in sentences
    grid: Chart | None = None  # its main charts on one screen
    breakdowns: Callable[[Data], Mapping[str, Breakdown]] = lambda data: {}  # by run; shown above every view
    timeline: Callable[[Data, Row], Timeline | None] | None = None  # a row's place in time

    def first_view(self, data: Data) -> str:
        """The full name of the view that its tab opens on."""
        name = self.opening_view(data) if self.opening_view else self.views[0].name
        return f"{self.name}.{name}"
