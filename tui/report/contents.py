"""What a report says, whatever its format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from parsers.core.errors import GpulensError
from parsers.core.model.figures import Figure, Quotation, Words
from parsers.core.model.registry import home_tab, tab_named, view_named
from parsers.core.model.views import View
from parsers.core.tables.charts import figures_of, first_focus
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from parsers.core.tables.unread import unread_message
from parsers.core.tables.workspace import Workspace
from parsers.core.words import counted
from tui.charts import Controls
from tui.text.cells import cell_writer, default_columns, is_constant

_MOST_JOBS = 200
_QUOTED_LINES = (8, 4)  # before and after the one that it is about
_LONGEST_QUOTED_LINE = 2000
_MOST_CAUSES = 200
_MOST_CAUSES_WITH_EVIDENCE = 12
_MOST_ROWS = 15
_MOST_COLUMNS = 12


@dataclass(frozen=True)
class ReportPart:
    title: str = ""
    sentences: Sequence[str] = ()
    rows: Table | None = None  # with the columns to show
    row_count: int = 0  # of the table that those are from
    figures: Sequence[Figure] = ()
    controls: Controls = field(default_factory=Controls)
    command: str = ""
    note: str = ""

    def cells(self) -> list[list[str]]:
        """The text of each row's cells."""
        assert self.rows is not None
        columns = [map(cell_writer(self.rows, column), self.rows.frame[column.name]) for column in self.rows.columns]
        return list(map(list, zip(*columns, strict=True)))

    @property
    def left_out(self) -> str:
        if self.rows is None or len(self.rows) == self.row_count:
            return ""
        return f"{len(self.rows):,} of {counted(self.row_count, 'row')}."


@dataclass(frozen=True)
class Report:
    summary: list[str]
    chapters: dict[str, list[ReportPart]]


def report_of(workspace: Workspace, pins: Sequence[ReportPart] = ()) -> Report:
    jobs = workspace.query(home_tab().jobs_view, Query())
    chapters = {"Pinned": list(pins), "Jobs": [_table_part("", jobs, _MOST_JOBS)], "Findings": list(_causes(workspace))}
    for kind in workspace.kinds:
        data = workspace.data(kind)
        views = [view for view in data.kind.views if view.in_report and view.has_rows(data)]
        parts = [*_breakdowns(data), *(part for view in views for part in _view_part(workspace, data, view))]
        chapters[tab_named(kind).label] = _each_chart_once(parts)
    return Report(_summary(workspace, len(jobs)), {title: parts for title, parts in chapters.items() if parts})


def rows_around(table: Table, cursor: int, marks: Sequence[int]) -> Table:
    """The marked rows or, without any, a few around the cursor."""
    marked = table.frame[table.frame.index.isin(marks)]
    first = max(0, min(cursor - _MOST_ROWS // 2, len(table) - _MOST_ROWS))
    frame = marked if len(marked) else table.frame.iloc[first : first + _MOST_ROWS]
    return replace(table, frame=frame, columns=table.columns[:_MOST_COLUMNS])


def _summary(workspace: Workspace, jobs: int) -> list[str]:
    severities = workspace.query(home_tab().causes_view, Query()).frame["severity"].tolist()
    files = counted(len({result.source.name for result in workspace.results}), "file")
    found = " and ".join(counted(severities.count(severity), severity) for severity in ("error", "warning"))
    sentences = [f"{counted(jobs, 'job')} in {files}. Among the root causes: {found}."]
    if workspace.unread:
        sentences.append(unread_message(workspace.unread))
    return sentences


def _table_part(title: str, table: Table, most_rows: int) -> ReportPart:
    columns = default_columns(table)
    if len(columns) > _MOST_COLUMNS:
        columns = [column for column in columns if column.key or not is_constant(table.frame[column.name])]
    shown = replace(table, frame=table.frame.iloc[:most_rows], columns=tuple(columns[:_MOST_COLUMNS]))
    return ReportPart(title, rows=shown if len(table) else None, row_count=len(table))


def quoted_lines(quotation: Quotation) -> Iterator[tuple[str, bool]]:
    """Each with its number, and whether it is the one that the quotation is about."""
    for number, text in quotation.near(*_QUOTED_LINES):
        yield f"{number:>6}  {text[:_LONGEST_QUOTED_LINE]}", number == quotation.about


def _causes(workspace: Workspace) -> Iterator[ReportPart]:
    kind, view = view_named(home_tab().causes_view)
    table = workspace.query(home_tab().causes_view, Query())
    if not len(table):
        yield ReportPart(sentences=[view.empty])
    for position in range(min(len(table), _MOST_CAUSES)):
        focus = first_focus(workspace.data(kind.name), table, position)
        charts = view.charts[: 2 if position < _MOST_CAUSES_WITH_EVIDENCE else 1]  # the cause in full, and its evidence
        yield ReportPart(figures=list(filter(None, (chart(focus) for chart in charts))))
    if len(table) > _MOST_CAUSES:
        yield ReportPart(sentences=[f"And {len(table) - _MOST_CAUSES:,} more: gpulens check lists them all."])


def _breakdowns(data: Data) -> Iterator[ReportPart]:
    by_run = data.derived(data.kind.breakdowns)
    if by_run:
        sentences = [f"{run}: {figure.in_words()}" for run, figure in by_run.items()]
        yield ReportPart(sentences=sentences[:_MOST_ROWS])


def _each_chart_once(parts: Iterable[ReportPart]) -> list[ReportPart]:
    titles: set[str] = set()
    result = []
    for part in parts:
        result.append(replace(part, figures=[figure for figure in part.figures if figure.title not in titles]))
        titles.update(figure.title for figure in part.figures)
    return result


def _view_part(workspace: Workspace, data: Data, view: View) -> Iterator[ReportPart]:
    try:
        table = workspace.query(f"{data.kind.name}.{view.name}", Query())
    except GpulensError as error:
        yield ReportPart(view.label, [str(error)])
        return
    if len(table):
        charts = (figure for figure in figures_of(view, first_focus(data, table)) if not isinstance(figure, Words))
        figures = list(filter(None, [next(charts, None)]))
        yield replace(_table_part(view.label, table, _MOST_ROWS), sentences=[view.help], figures=figures)
