"""How a value reads in a table. Exports do not come through here, and keep full precision."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.model.symbols import short_names
from parsers.core.quantities import SHARE, decimals_for, number, quantity
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table, plain
from parsers.core.words import short_paths
from tui.text.escaping import one_line

_LONGEST_TEXT = 2000
_DIGITS = 4
_DIGITS_WITH_A_UNIT = 3
_MOST_DIGITS = 7
_DIGITS_OF_THE_SPREAD = 2  # of the difference between a column's largest and smallest value
_DIGITS_OF_A_MOMENT = 6
_WIDEST_RATIO_TO_LINE_UP = 10  # between values that share their number of decimals
_MOST_DECIMALS_TO_LINE_UP = 6
_SMALLEST_SHARE_WITH_DECIMAL = 0.001  # 0.1%
_SAMPLE_SIZE = 1000  # values from which a column's digits are chosen

CellWriter = Callable[[Any], str]


def default_columns(table: Table) -> list[Column]:
    """The columns that are shown unless the user chooses, in the order in which they are."""
    in_order = list(table.columns)
    for column in table.columns:
        names = [other.name for other in in_order if other != column]
        if column.shown_after in names:
            in_order.remove(column)
            in_order.insert(names.index(column.shown_after) + 1, column)
    return [column for column in in_order if _is_shown(table, column)]


def _is_shown(table: Table, column: Column) -> bool:
    """An empty column, or the same run on every row, is not."""
    if table.sort and table.sort.column == column.name:
        return True
    if column.name == "run" and not column.key:
        return table.several_runs and not column.hidden
    if column.repeats in table.frame and _agree(table.frame[column.name], table.frame[column.repeats]):
        return False
    return not column.hidden and not _is_empty(table, column)


def _agree(values: "pd.Series[Any]", others: "pd.Series[Any]") -> bool:
    return bool((values == others).to_numpy(bool, na_value=False).all())


def _is_empty(table: Table, column: Column) -> bool:
    if column.keeps_nan or not len(table):
        return False
    values = table.frame[column.name]
    # The first value usually spares a look at the others.
    return bool(pd.isna(values.iloc[0]) and values.isna().all())


def is_constant(values: "pd.Series[Any]") -> bool:
    """Whether two rows or more all have the same value."""
    if len(values) < 2 or pd.isna(values.iloc[0]):
        return False
    sample = values.iloc[:: max(1, len(values) // _SAMPLE_SIZE)]
    return all((each == values.iloc[0]).to_numpy(bool, na_value=False).all() for each in (sample, values))


def heading(column: Column) -> str:
    return one_line(column.title)


def cell_text(value: Any, column: Column, digits: int | None = None) -> str:
    value = plain(value)
    if value is None:
        return "NaN" if column.keeps_nan else ""
    if column.type.storage == "boolean":
        return "yes" if value else "no"
    if column.type.storage == "text":
        return one_line(str(value)[:_LONGEST_TEXT])
    if column.type.look == "label":
        return str(value)
    if column.type.unit == SHARE:
        return _percentage(value)
    if column.type.unit == "%":
        return f"{value:+,.1f}%"
    if column.type.unit_is_in_cells:
        return quantity(value, column.type.unit, digits or _DIGITS_WITH_A_UNIT)
    return f"{value:,}" if isinstance(value, int) else number(value, digits or _DIGITS)


def _percentage(share: float) -> str:
    if share == 0 or abs(share) >= _SMALLEST_SHARE_WITH_DECIMAL:
        return f"{share:.1%}"
    return f"{100 * share:.1g}%"


def cell_writer(whole: Table, column: Column) -> CellWriter:
    """Like `cell_text`, but fitted to the whole view: numbers line up, and names keep what tells them apart."""
    values = whole.frame[column.name]
    if column.type.storage == "number" and not column.is_mixed:
        return _number_writer(as_floats(values), column)
    shorten = {"symbol": short_names, "path": short_paths}.get(column.type.look)
    if shorten is None:
        return lambda value: cell_text(value, column)
    distinct = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values.dropna().unique()
    short = shorten(distinct)
    return lambda value: cell_text(short.get(value, value), column)


def _number_writer(values: Array, column: Column) -> CellWriter:
    sample = values[:: max(1, len(values) // _SAMPLE_SIZE)]
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if not len(sizes):
        return lambda value: cell_text(value, column)
    digits = _digits_to_tell_apart(sizes, _DIGITS_WITH_A_UNIT if column.type.unit_is_in_cells else _DIGITS)
    decimals = _common_decimals(sizes, digits, column, is_all=len(sample) == len(values))
    smallest = 0 if column.type.look == "moment" else sizes.min()

    def write(value: Any) -> str:
        if decimals is not None and smallest <= abs(value) <= sizes.max() * _WIDEST_RATIO_TO_LINE_UP:
            return f"{value + 0.0:,.{decimals}f}"  # adding 0 turns -0 into 0
        return cell_text(value, column, digits)

    return write


def _digits_to_tell_apart(sizes: Array, fewest: int) -> int:
    spread = np.ptp(sizes) / sizes.max()
    needed = _DIGITS_OF_THE_SPREAD + math.floor(-math.log10(spread)) if spread else 0
    return needed if fewest < needed <= _MOST_DIGITS else fewest  # more would only show rounding errors


def _common_decimals(sizes: Array, digits: int, column: Column, is_all: bool) -> int | None:
    """The decimals that make values of about one size line up, without zeros that none of them needs."""
    if column.type.look == "moment":
        most = decimals_for(sizes.max(), _DIGITS_OF_A_MOMENT)
    elif not column.type.unit_is_in_cells and sizes.max() / _WIDEST_RATIO_TO_LINE_UP <= sizes.min():
        most = decimals_for(float(np.median(sizes)), digits)
    else:
        return None
    if most > _MOST_DECIMALS_TO_LINE_UP or "e" in number(sizes.max()):
        return None
    return next((fewer for fewer in range(most) if is_all and (sizes.round(fewer) == sizes).all()), most)
