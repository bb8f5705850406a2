"""The charts of a comparison: the view's own, with both runs in each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from parsers.core.model.figures import Figure, LineChart, OverlaidHistograms
from parsers.core.model.terms import equalities
from parsers.core.model.views import Chart, Focus, Row, View
from parsers.core.tables.answers import names_of
from parsers.core.tables.compare import Pair
from parsers.core.tables.data import Data
from parsers.core.tables.filtering import passing
from parsers.core.tables.overlay import difference, overlaid
from parsers.core.tables.query import Query, whole_table

PairOfRun = Callable[[Data, str], Pair]


def compared_view(view: View, pair_of: PairOfRun) -> View:
    """The view as it describes the rows of its comparison."""
    charts = tuple(partial(_of_both_runs, view, chart, pair_of) for chart in view.charts)
    return replace(view, charts=charts, sort=None, exports=(), empty="No row differs, or none can be compared.")


def difference_of_first_rows(pair: Pair, view: View) -> Figure | None:
    """The difference of the two runs' curves for the baseline's first row, if the view's first chart is a curve."""
    table = Query().apply(whole_table(pair.before, view, Query()))
    if not len(table) or not view.charts or not view.gate:
        return None
    figure = _overlaid(view, view.charts[0], pair, {**table.row(0), "column": view.gate.column})
    return difference(figure) if isinstance(figure, LineChart) else None


def _of_both_runs(view: View, chart: Chart, pair_of: PairOfRun, focus: Focus) -> Figure | None:
    pair = pair_of(focus.data, focus.row["run"])
    figure = _overlaid(view, chart, pair, focus.row)
    colours = [focus.data.run_numbers.get(run) for run in pair.runs]
    if isinstance(figure, OverlaidHistograms):
        members = zip(figure.members.items(), colours, strict=True)
        return replace(figure, members={name: replace(each, colour=own) for (name, each), own in members})
    if not isinstance(figure, LineChart) or len(figure.series) != len(pair.runs):
        return figure
    return replace(figure, series=[replace(each, colour=own) for each, own in zip(figure.series, colours, strict=True)])


def _overlaid(view: View, chart: Chart, pair: Pair, row: Row) -> Figure | None:
    figures = [_of_one_run(view, chart, side, row) for side in (pair.before, pair.after)]
    by_name = {name: figure for name, figure in zip(names_of(pair), figures, strict=True) if figure}
    return overlaid(by_name) if len(by_name) > 1 else next(iter(by_name.values()), None)


def _of_one_run(view: View, chart: Chart, data: Data, row: Row) -> Figure | None:
    table = whole_table(data, view, Query())
    matches = np.flatnonzero(passing(table, equalities({key.name: row[key.name] for key in view.keys})))
    if not len(matches):
        return None
    position = int(matches[0])
    column = next((column for column in table.columns if column.name == row["column"]), table.columns[-1])
    return chart(Focus(data, table.frame, position, table.row(position), column, columns=table.columns))
