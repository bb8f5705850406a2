"""What a comparison comes to, in a sentence."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from parsers.core.model.columns import Column
from parsers.core.model.views import View
from parsers.core.quantities import fitting_unit, number, quantity, with_unit
from parsers.core.tables.compare import Pair, comparison_of_pair
from parsers.core.words import counted, short_paths

_FEWEST_FOR_A_SPREAD = 8
_RATES = ("TFLOP/s", "GB/s")
_LEAST_PERCENT = 0.05  # less would read as 0.0%


def answers(pair: Pair, views: Sequence[View], column: str | None = None) -> Iterator[str]:
    """What the kind has to say of the two runs or, if it has nothing, a sentence for each view with shared rows."""
    if own := list(pair.after.kind.compared(pair.before, pair.after, names_of(pair))):
        yield from own
        return
    for view in views:
        judged = column or (view.gate.column if view.gate else "")
        if sentence := _answer(pair, view, judged):
            yield sentence


def names_of(pair: Pair) -> tuple[str, str]:
    """The two runs, without the folders that they share."""
    before, after = (short_paths(pair.runs)[run] for run in pair.runs)
    return (before, after) if before != after else ("before", "after")


def _answer(pair: Pair, view: View, column_name: str) -> str | None:
    """How one column changed over the rows that both runs have. None if there are none."""
    column = next((column for column in view.columns if column.name == column_name), None)
    if column is None or not column.is_quantity or column.is_mixed:
        return None
    rows = comparison_of_pair(pair, view)
    rows = rows[rows["column"] == column_name]
    shared = rows.dropna(subset=["before", "after"])
    if shared.empty:
        return None
    before, after = names_of(pair)
    if column.pooling == "sum" and column.type.is_duration:
        # Work that only one side does counts too.
        totals = rows[["before", "after"]].sum()
        change = _change(column, _percent(totals["before"], totals["after"]))
        figures = f"{_figure(totals['after'], column)} against {_figure(totals['before'], column)}"
        return f"{after} {change} {before} over {counted(len(rows), view.noun)}: {figures}."
    if len(shared) == 1:
        old, new = shared["before"].item(), shared["after"].item()
        figures = f"{_figure(new, column)} against {_figure(old, column)}"
        return f"{after} {_change(column, _percent(old, new))} {before}: {figures}."
    return _median_answer(shared["percent"].dropna(), column, view.noun, before, after)


def _median_answer(percents: "pd.Series[float]", column: Column, noun: str, before: str, after: str) -> str | None:
    if percents.empty:
        return None
    is_many = len(percents) >= _FEWEST_FOR_A_SPREAD
    low, high = percents.quantile([0.25, 0.75] if is_many else [0, 1])
    spread = f"{'the middle half' if is_many else 'all'} lie between {low:+.1f}% and {high:+.1f}%"
    change = _change(column, percents.median())
    return f"{after} {change} {before} at the median of {counted(len(percents), noun)}; {spread}."


def _percent(before: float, after: float) -> float:
    if before == after:
        return 0
    return 100 * (after - before) / abs(before) if before else float(np.copysign(np.inf, after))


def _change(column: Column, percent: float) -> str:
    """`is 2.4% slower than`, or `has 12% more total time than`."""
    if abs(percent) < _LEAST_PERCENT:
        return f"has the same {column.words} as"
    size = f"{number(abs(percent), 2)}% " if np.isfinite(percent) else ""
    if column.type.unit in _RATES:
        return f"is {size}{'faster' if percent > 0 else 'slower'} than"
    if column.type.is_duration:
        return f"takes {size}{'more' if percent > 0 else 'less'} time than"
    return f"has {size}{'higher' if percent > 0 else 'lower'} {column.words} than"


def _figure(value: float, column: Column) -> str:
    unit = column.type.unit
    return quantity(value, unit) if fitting_unit(value, unit) else with_unit(number(value), unit)
