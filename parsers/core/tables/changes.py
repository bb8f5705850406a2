"""How one numeric column differs between two runs, row by row, and whether that matters."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.model.views import Gate
from parsers.core.tables.sorting import as_floats

STATUSES = ("regressed", "worse", "added", "removed", "better", "changed", "noise", "same")  # the worst first

_NOISE_STANDARD_ERRORS = 3
_SIGN_OF_HARM = {"higher": 1, "lower": -1}


@np.errstate(all="ignore")
def changes(
    before: pd.DataFrame, after: pd.DataFrame, column: Column, gate: Gate | None, fail_over: float | None
) -> pd.DataFrame:
    """Compares two frames whose rows correspond, leaving out rows where neither has a value.

    The columns are before, after, change, percent, status, and `weight`, which orders the rows of one status.
    """
    old = _values(before, column.name)
    new = _values(after, column.name)
    change = new - old
    percent = np.where(change == 0, 0, 100 * change / np.abs(old))
    harm = _harm(before, after, column, percent)

    is_noise = np.zeros(len(old), bool)
    regressed = np.zeros(len(old), bool)
    if gate:
        is_noise = _is_noise(before, after, gate)
    if gate and fail_over is not None:
        regressed = _may_fail(before, after, gate) & (harm > fail_over)
    first_that_holds = {
        "same": old == new,
        "noise": is_noise,
        "regressed": regressed,
        "worse": harm > 0,
        "better": harm < 0,
        "added": np.isnan(old),
        "removed": np.isnan(new),
    }
    status = np.select(list(first_that_holds.values()), list(first_that_holds), "changed")

    # Times that add up matter by their size, and all else by its ratio.
    adds_up = gate is not None and gate.least_share > 0
    weight = np.abs(np.nan_to_num(new) - np.nan_to_num(old)) if adds_up else np.abs(percent)
    compared = pd.DataFrame({"before": old, "after": new, "change": change, "status": status, "weight": weight})
    compared["percent"] = np.where(np.isfinite(percent), percent, np.nan)
    return compared[~(np.isnan(old) & np.isnan(new))]


def _values(side: pd.DataFrame, name: str | None) -> Array:
    return as_floats(side[name]) if name in side else np.full(len(side), np.nan)


def _harm(before: pd.DataFrame, after: pd.DataFrame, column: Column, percent: Array) -> Array:
    """By how many percent each row got worse. NaN where neither direction is worse."""
    worse = _worse_directions(before, after, column)
    harm: Array = percent * worse.map(_SIGN_OF_HARM).to_numpy(float)
    if column.keeps_nan:  # a loss that became NaN has not been removed
        on_both_sides = before["run"].notna().to_numpy() & after["run"].notna().to_numpy()
        became_nan = np.isnan(_values(after, column.name)) & ~np.isnan(_values(before, column.name))
        harm[on_both_sides & became_nan & worse.notna().to_numpy()] = np.inf
    return harm


def _worse_directions(before: pd.DataFrame, after: pd.DataFrame, column: Column) -> "pd.Series[Any]":
    """Which way is worse. For all but counts, a row's own `worse` overrides its column's, and may say `neither`."""
    declared = pd.Series(column.worse, after.index, dtype=object)
    if "worse" not in after or column.type.storage == "integer":
        return declared
    own = after["worse"].astype(object).fillna(before["worse"]).fillna(declared)
    return own.mask((own == "neither") | (before["worse"] == "neither"))


def _is_noise(before: pd.DataFrame, after: pd.DataFrame, gate: Gate) -> Array:
    old = _values(before, gate.column)
    new = _values(after, gate.column)
    old_error = np.nan_to_num(_values(before, gate.error))
    new_error = np.nan_to_num(_values(after, gate.error))
    by_error = _NOISE_STANDARD_ERRORS * np.hypot(old_error, new_error)
    by_share = gate.noise_share * np.abs(old)
    is_noise: Array = np.abs(new - old) <= np.maximum(gate.noise, np.maximum(by_share, by_error))
    return is_noise


def _may_fail(before: pd.DataFrame, after: pd.DataFrame, gate: Gate) -> Array:
    """Which rows matter enough to fail the gate."""
    old = np.abs(_values(before, gate.column))
    new = np.abs(_values(after, gate.column))
    share = np.fmax(old / np.nansum(old), new / np.nansum(new))
    may_fail: Array = ~(share < gate.least_share)  # an unknown share excuses nothing
    if gate.only:
        may_fail &= gate.only(after).to_numpy(bool, na_value=False)
    return may_fail
