"""How a value reads in a table. Exports do not come through here, and keep full precision."""

import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.model.symbols import short_names
from parsers.core.tables.table import Table, plain
from parsers.core.words import byte_size
from tui.text.escaping import one_line

_UNIT_SUFFIXES = {"_ms": "ms", "_us": "µs", "_s": "s", "_gb_s": "GB/s", "_db": "dB"}
_LONGEST_TEXT = 2000

# Numbers outside this range get an exponent.
_SMALLEST_PLAIN = 1e-4
_LARGEST_PLAIN = 1e12
_SIGNIFICANT_DIGITS = 4
_MOST_DECIMALS = 6
_SMALLEST_SHARE_WITH_DECIMAL = 0.001  # 0.1%
_SAMPLE_SIZE = 1000  # values from which a column's decimals are chosen

CellWriter = Callable[[Any], str]


def default_columns(table: Table) -> list[Column]:
    """The columns that are shown unless the user chooses, in the order in which they are."""
    in_order: list[Column] = []
    for column in table.columns:
        names = [other.name for other in in_order]
        place = names.index(column.shown_after) + 1 if column.shown_after in names else len(names)
        in_order.insert(place, column)
    return [column for column in in_order if _is_shown(table, column)]


def _is_shown(table: Table, column: Column) -> bool:
    """An empty column, or the same run on every row, is not."""
    if table.sort and table.sort.column == column.name:
        return True
    if column.name == "run":
        return table.several_runs and not column.hidden
    return not column.hidden and not _is_empty(table, column)


def _is_empty(table: Table, column: Column) -> bool:
    if column.keeps_nan or not len(table):
        return False
    values = table.frame[column.name]
    # The first value usually spares a look at the others.
    return bool(pd.isna(values.iloc[0]) and values.isna().all())


def heading(column: Column) -> str:
    """The column's name, with its unit as a word: `total ms` for `total_ms`."""
    for suffix, unit in _UNIT_SUFFIXES.items():
        if column.name.endswith(suffix) and column.type.unit == unit:
            return f"{one_line(column.name.removesuffix(suffix))} {unit}"
    return one_line(column.name)


def number(value: float) -> str:
    """The value to about four significant digits."""
    size = abs(value)
    if math.isnan(value):
        return "NaN"
    if size == 0:
        return "0"
    if not _SMALLEST_PLAIN <= size < _LARGEST_PLAIN:
        return f"{value:.3g}"
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{_decimals_for(math.log10(size))}f}"


def _decimals_for(log10_of_value: float) -> int:
    digits_before_point = math.floor(log10_of_value) + 1
    return min(_MOST_DECIMALS, max(0, _SIGNIFICANT_DIGITS - digits_before_point))


def cell_text(value: Any, column: Column) -> str:
    value = plain(value)
    if value is None:
        return "NaN" if column.keeps_nan else ""
    if column.type.storage == "boolean":
        return "yes" if value else "no"
    if column.type.storage == "text":
        return one_line(str(value)[:_LONGEST_TEXT])
    match column.type.look:
        case "label":
            return str(value)
        case "size":
            return byte_size(value)
        case "share":
            return _percentage(value)
    return f"{value:,}" if isinstance(value, int) else number(value)


def _percentage(share: float) -> str:
    if share == 0 or abs(share) >= _SMALLEST_SHARE_WITH_DECIMAL:
        return f"{share:.1%}"
    return f"{100 * share:.1g}%"


def cell_writer(whole: Table, column: Column) -> CellWriter:
    """Like `cell_text`, but fitted to the whole view: numbers line up, and names keep what tells them apart."""
    if column.type.storage == "number" and column.type.look == "plain":
        return _number_writer(whole.frame[column.name].to_numpy(), column)
    shorten = {"symbol": short_names, "path": short_paths}.get(column.type.look)
    if shorten is None:
        return lambda value: cell_text(value, column)
    values = whole.frame[column.name]
    distinct = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values.dropna().unique()
    short = shorten(distinct)
    return lambda value: cell_text(short.get(value, value), column)


def _number_writer(values: Array, column: Column) -> CellWriter:
    """Writes the column with one number of decimals. A value that would keep under three digits gets its own."""
    decimals = _common_decimals(values)
    smallest_with_three_digits = 10.0 ** (2 - decimals)

    def write(value: Any) -> str:
        if value == 0 or smallest_with_three_digits <= abs(value) < _LARGEST_PLAIN:
            return f"{value + 0.0:,.{decimals}f}"  # adding 0 turns -0 into 0
        if abs(value) < 100:
            return f"{value:.3g}"
        return cell_text(value, column)

    return write


def _common_decimals(values: Array) -> int:
    """The decimals that suit a typical value: the median, or a thousandth of the largest if that is more."""
    stride = max(1, len(values) // _SAMPLE_SIZE)
    sample = np.abs(values[::stride])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    if not np.any(sample % 1):
        return 0
    typical = max(np.median(sample), sample.max() / 1000)
    return _decimals_for(np.log10(typical))


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each path without the folders that all have in common."""
    paths = list(paths)
    prefix = os.path.commonprefix(paths)  # noqa: RUF071 (commonpath refuses a mix with relative paths)
    start = prefix.rfind("/") + 1
    return {path: path[start:] for path in paths}
