"""The small charts beside a table's numbers: a bar in the sorted column, and a sparkline beside a curve's value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.quantities import SHARE
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table
from tui.text.small_charts import bar, sparkline

_PERCENT_WIDTH = len(" 100%")


@dataclass(frozen=True)
class Sparklines:
    trends: Array
    widths: ClassVar[tuple[int, int]] = (8, 12)  # the least and the most

    def text(self, row: int, width: int) -> str:
        trend = self.trends[row]
        return (sparkline(trend, width) if isinstance(trend, tuple) else "").ljust(width)


@dataclass(frozen=True)
class ShareBars:
    lengths: Array  # as shares of the longest
    shares: Array | None  # of the total of the row's run, where the values add up

    @property
    def widths(self) -> tuple[int, int]:
        extra = 0 if self.shares is None else _PERCENT_WIDTH
        return 6 + extra, 30 + extra

    def text(self, row: int, width: int) -> str:
        if self.shares is None:
            return bar(self.lengths[row], width).ljust(width)
        width -= _PERCENT_WIDTH
        return bar(self.lengths[row], width).ljust(width) + _percent(self.shares[row]).rjust(_PERCENT_WIDTH)


Ornament = Sparklines | ShareBars


def ornaments_of(table: Table, columns: Sequence[Column]) -> dict[Column, Ornament]:
    ornaments: dict[Column, Ornament] = {}
    for column in columns:
        if column.trend in table.frame:
            ornaments[column] = Sparklines(table.frame[column.trend].to_numpy())
        elif table.sort and table.sort.column == column.name and (bars := _share_bars(table, column)):
            ornaments[column] = bars
    return ornaments


@np.errstate(all="ignore")
def _share_bars(table: Table, column: Column) -> ShareBars | None:
    if not column.is_quantity or column.is_mixed or column.type.look == "moment" or len(table) < 2:
        return None
    values = as_floats(table.frame[column.name])
    finite = np.where(np.isfinite(values), values, 0)
    if finite.min() < 0 or finite.max() == 0:
        return None
    is_a_total = column.pooling == "sum" and column.type.unit != SHARE
    has_its_share = any(other.is_share_of_total for other in table.columns)
    if not is_a_total or has_its_share:
        return ShareBars(values / finite.max(), None)
    totals = finite.sum()
    if table.several_runs and any(other.key and other.name != "run" for other in table.columns):
        runs, _ = table.frame["run"].factorize()
        totals = np.bincount(runs + 1, finite)[runs + 1]
    return ShareBars(values / finite.max(), values / totals)


def _percent(share: float) -> str:
    if not np.isfinite(share):
        return ""
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
