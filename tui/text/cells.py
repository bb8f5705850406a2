"""How a value reads in a table. Exports have full precision; this is for eyes."""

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


def shown_unasked(table: Table, column: Column) -> bool:
    """Width is scarce: a column with nothing in it, or the same run on every row, makes room for the others."""
    if table.sort and table.sort.column == column.name:
        return True
    if column.name == "run":
        return table.several_runs
    values = table.frame[column.name]
    empty = len(table) > 0 and not column.keeps_nan and pd.isna(values.iloc[0]) and values.isna().all()
    return not column.hidden and not empty


def heading(column: Column) -> str:
    """`total ms` for `total_ms`."""
    for suffix, unit in _UNIT_SUFFIXES.items():
        if column.name.endswith(suffix) and column.type.unit == unit:
            return f"{one_line(column.name.removesuffix(suffix))} {unit}"
    return one_line(column.name)


def number(value: float) -> str:
    """About four significant digits."""
    size = abs(value)
    if math.isnan(value):
        return "NaN"
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{min(6, max(0, 3 - math.floor(math.log10(size))))}f}"


def cell_text(value: Any, column: Column) -> str:
    value = plain(value)
    if value is None:
        return "NaN" if column.keeps_nan else ""
    if column.type.storage == "boolean":
        return "yes" if value else "no"
    if column.type.storage == "text":
        return one_line(str(value)[:2000])
    match column.type.look:
        case "label":
            return str(value)
        case "size":
            return byte_size(value)
        case "share":
            return f"{value:.1%}" if value == 0 or abs(value) >= 0.001 else f"{100 * value:.1g}%"
    return f"{value:,}" if isinstance(value, int) else number(value)


def cell_writer(whole: Table, column: Column) -> Callable[[Any], str]:
    """Like `cell_text`, but shortens names to what tells them apart within the whole view."""
    if column.type.storage == "number" and column.type.look == "plain":
        return _aligned_numbers(whole.frame[column.name].to_numpy(), column)
    shorten = {"symbol": short_names, "path": short_paths}.get(column.type.look)
    if shorten is None:
        return lambda value: cell_text(value, column)
    values = whole.frame[column.name]
    distinct = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values.dropna().unique()
    short = shorten(distinct)
    return lambda value: cell_text(short.get(value, value), column)


def _aligned_numbers(values: Array, column: Column) -> Callable[[Any], str]:
    """One number of decimals for the column, so that its points line up; values that it would blur keep theirs."""
    sample = np.abs(values[:: max(1, len(values) // 1000)])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    decimals = 0
    if np.any(sample % 1):
        typical = max(np.median(sample), sample.max() / 1000)
        decimals = int(np.clip(3 - np.floor(np.log10(typical)), 0, 6))

    def write(value: Any) -> str:
        if value == 0 or (10.0 ** (2 - decimals) <= abs(value) < 1e12):
            return f"{value + 0.0:,.{decimals}f}"
        return f"{value:.3g}" if abs(value) < 100 else cell_text(value, column)

    return write


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Without the folders that all have in common."""
    paths = list(paths)
    shared = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071 (commonpath refuses a mix with relative paths)
    return {path: path[shared:] for path in paths}
