"""Works out which dimensions a benchmark swept."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from parsers.core.model.views import Row

_SAMPLED_ROWS = 5000


@dataclass
class SweepAxis:
    """Dimensions that a sweep moves together, such as m and n of a square product."""

    dimensions: list[str]

    @property
    def leader(self) -> str:
        """The dimension whose value decides the others'."""
        return self.dimensions[0]


def swept_axes(rows: pd.DataFrame, dimensions: Sequence[str]) -> list[SweepAxis]:
    """The axes along which the rows vary, those with most values first."""
    counts = {name: rows[name].nunique() for name in dimensions}
    varying = [name for name in dimensions if counts[name] > 1]
    sample = rows.iloc[:_SAMPLED_ROWS]
    axes: list[SweepAxis] = []
    for name in sorted(varying, key=lambda name: -counts[name]):
        for axis in axes:
            follows_the_leader = sample.groupby(axis.leader)[name].nunique().max() == 1
            if follows_the_leader:
                axis.dimensions.append(name)
                break
        else:
            axes.append(SweepAxis([name]))
    return axes


def slice_through(rows: pd.DataFrame, row: Row, held: Sequence[SweepAxis]) -> pd.DataFrame:
    """The rows that agree with one row on the axes that are held fixed."""
    for axis in held:
        values, wanted = rows[axis.leader], row[axis.leader]
        agrees = values.isna() if wanted is None else (values == wanted).fillna(False)
        rows = rows[agrees]
    return rows
