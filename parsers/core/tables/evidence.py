"""What Enter would lead to, as one figure."""

from parsers.core.errors import GpulensError
from parsers.core.model.figures import Figure, Quotation, Words
from parsers.core.model.findings import Rows, SourceLine, Target
from parsers.core.model.registry import view_named
from parsers.core.tables.charts import figures_of, first_focus
from parsers.core.tables.data import Data, OverviewData
from parsers.core.tables.excerpt import excerpt
from parsers.core.tables.filtering import nearest_passing
from parsers.core.tables.query import Query, whole_table

_LINES_AROUND = 40


def figure_of(data: OverviewData, target: Target) -> Figure | None:
    if isinstance(target, SourceLine):
        return data.derived(_quotation, target)
    return _first_chart(data, target)


def _quotation(data: Data, place: SourceLine) -> Figure | None:
    try:
        frame = excerpt(data, place.file, place.line, bytes_around=1)
    except GpulensError:
        return None  # Enter says why
    near = frame[(frame["line"] - place.line).abs() <= _LINES_AROUND]
    lines = list(zip(near["line"].tolist(), near["text"].tolist(), strict=True))
    return Quotation(place.file.rpartition("/")[2], lines, place.line) if lines else None


def _first_chart(overview: OverviewData, rows: Rows) -> Figure | None:
    kind, view = view_named(rows.view)
    data = next((own for own in overview.kinds if own.kind is kind), None)
    if data is None:
        return None
    query = Query(rows.where)
    table = query.apply(whole_table(data, view, query))
    if not len(table):
        return None
    focus = first_focus(data, table, nearest_passing(table, rows.cursor, 0) or 0)
    return next((figure for figure in figures_of(view, focus) if not isinstance(figure, Words)), None)
