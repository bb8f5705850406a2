"""One view of two runs, joined on its key: a row for each key and numeric column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import NUMBER, PERCENT, RUN, TEXT, Column
from parsers.core.model.figures import Array
from parsers.core.model.views import Gate, View
from parsers.core.tables.data import Data
from parsers.core.tables.sorting import as_floats
from parsers.core.tables.table import Table, table_of

STATUSES = ("regressed", "worse", "added", "removed", "better", "changed", "noise", "same")
_MEASURES = (
    Column("column", TEXT, "The view's column that this row compares.", key=True),
    Column("before", NUMBER, "Its value in the baseline; empty for an added row."),
    Column("after", NUMBER, "Its value in the other run; empty for a removed row."),
    Column("change", NUMBER, "after − before."),
    Column("percent", PERCENT, "The change as a percentage of |before|."),
    Column("status", TEXT, f"One of: {', '.join(STATUSES)}. Only `regressed` fails a gate.", order=STATUSES),
)
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Pair:
    """Two runs of one kind, each alone in its Data."""

    before: Data
    after: Data

    def cautions(self) -> Iterator[str]:
        """What makes the comparison unfair, or is worse than any of its rows."""
        before, after = (side.kind.setup(side) for side in (self.before, self.after))
        for name in before:
            if name in after and before[name] != after[name]:
                yield f"{name} differs: {before[name]} before, {after[name]} after"
        known = {finding.rule for finding in self.before.findings() if finding.severity == "error"}
        for finding in self.after.findings():
            if finding.severity == "error" and finding.rule not in known:
                known.add(finding.rule)
                yield f"{finding.run} has an error that the baseline lacks: {finding.message}"
        for file in sorted(self.before.partial_files | self.after.partial_files):
            yield f"{file} is partial, so its figures may be too low"


def can_compare(view: View) -> bool:
    """A view with a row for each log line has nothing to join on; one with a row for each run needs nothing."""
    return view.gate is not None or any(column.key for column in view.columns)


def compare(pairs: Sequence[Pair], view: View, fail_over: float | None = None) -> Table:
    """Worst first. `fail_over` is the percentage from which a worse value in the gate's column has regressed."""
    kind = pairs[0].before.kind.name
    if not can_compare(view):
        raise GpulensError(f"{kind}.{view.name} has no key to join two runs on")
    frame = pd.concat([_compare_pair(pair, view, fail_over) for pair in pairs], ignore_index=True)
    gated = frame["column"] == (view.gate.column if view.gate else None)
    status = frame["status"].map(STATUSES.index).to_numpy(int)
    frame = frame.take(np.lexsort((-frame["weight"].fillna(0), status, ~gated))).reset_index(drop=True)
    keys = [column for column in view.columns if column.key]
    return Table(f"{kind}.{view.name}", frame, (RUN, *keys, *_MEASURES), several_runs=len(pairs) > 1)


def summary(comparisons: Sequence[tuple[View, Table]]) -> Table:
    """The gated column of several views in one table, with each row's key as text."""
    frames = []
    for view, table in comparisons:
        assert view.gate is not None
        rows = table.frame[table.frame["column"] == view.gate.column]
        words = [_key_text(rows[column.name], column) for column in view.columns if column.key]
        key = reduce(lambda left, right: (left + " " + right).str.strip(), words) if words else ""
        frames.append(rows.assign(view=table.name, key=key))
    frame = pd.concat(frames, ignore_index=True)
    frame = frame.take(np.argsort(frame["status"].map(STATUSES.index), kind="stable")).reset_index(drop=True)
    names = (Column("view", TEXT, "The view compared."), Column("key", replace(TEXT, look="symbol"), "The row's key."))
    return Table("the comparison", frame, (RUN, *names, *_MEASURES), several_runs=frame["run"].nunique() > 1)


def _key_text(values: "pd.Series[Any]", column: Column) -> "pd.Series[str]":
    """A name speaks for itself; a number does not."""
    label = "" if column.type.storage == "text" else f"{column.name}="
    return (label + values.astype("str")).fillna("")


def _side(data: Data, view: View) -> Table:
    rows = data.derived(view.comparable or view.rows)
    # A view's comparable rows need not have all of its columns, and a count for each step is no whole number.
    present = tuple(
        replace(column, type=NUMBER) if _is_measure(column) else column
        for column in view.columns
        if column.name in rows or "*" in column.name
    )
    return table_of(data.kind.name, replace(view, columns=present), rows)


def _compare_pair(pair: Pair, view: View, fail_over: float | None) -> pd.DataFrame:
    tables = _side(pair.before, view), _side(pair.after, view)
    keys = [column.name for column in view.columns if column.key]
    joined = _join(tables[0].frame, tables[1].frame, keys)
    declared = {column.name: column for column in view.columns}
    measures = {c.name: declared.get(c.name, c) for table in tables for c in table.columns if _is_measure(c)}
    places = [joined[side].fillna(-1).to_numpy(int) for side in ("row_before", "row_after")]
    sides = [table.frame.reindex(place).reset_index(drop=True) for table, place in zip(tables, places, strict=True)]
    run = next(iter(pair.after.runs.values()))
    frames = []
    for column in measures.values():
        gate = view.gate if view.gate and view.gate.column == column.name else None
        compared = _compare_column(sides[0], sides[1], column, gate, fail_over)
        frames.append(joined[keys].join(compared, how="inner").assign(run=run, column=column.name))
    return pd.concat(frames) if frames else pd.DataFrame(columns=["run", *keys, *(c.name for c in _MEASURES), "weight"])


def _is_measure(column: Column) -> bool:
    """A line's or a rank's number is no quantity."""
    return column.type.numeric and not column.key and column.type.look != "label"


def _join(before: pd.DataFrame, after: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A key that repeats is a new measurement: the n-th on one side meets the n-th on the other."""
    sides = []
    for name, frame in (("row_before", before), ("row_after", after)):
        side = frame[keys].astype({key: "str" for key in keys if isinstance(frame[key].dtype, pd.CategoricalDtype)})
        repeat = side.groupby(keys, dropna=False).cumcount() if keys else np.arange(len(side))
        sides.append(side.assign(repeat=repeat, **{name: np.arange(len(side))}))
    return sides[0].merge(sides[1], how="outer", on=[*keys, "repeat"])


def _values(side: pd.DataFrame, name: str | None) -> Array:
    return as_floats(side[name]) if name in side else np.full(len(side), np.nan)


def _directions(before: pd.DataFrame, after: pd.DataFrame, column: Column) -> "pd.Series[Any]":
    """Which way is worse. For all but counts, a row's own `worse` overrides its column's, and may say `neither`."""
    declared = pd.Series(column.worse, after.index, dtype=object)
    if "worse" not in after or column.type.storage == "integer":
        return declared
    own = after["worse"].astype(object).fillna(before["worse"]).fillna(declared)
    return own.mask((own == "neither") | (before["worse"] == "neither"))


@np.errstate(all="ignore")
def _compare_column(
    before: pd.DataFrame, after: pd.DataFrame, column: Column, gate: Gate | None, fail_over: float | None
) -> pd.DataFrame:
    old, new = _values(before, column.name), _values(after, column.name)
    change = new - old
    percent = np.where(change == 0, 0, 100 * change / np.abs(old))
    worse = _directions(before, after, column)
    harm = percent * worse.map({"higher": 1, "lower": -1}).to_numpy(float)
    in_both = before["run"].notna().to_numpy() & after["run"].notna().to_numpy()
    if column.keeps_nan:  # a loss that became NaN has not been removed
        harm[in_both & np.isnan(new) & ~np.isnan(old) & worse.notna().to_numpy()] = np.inf
    noise, may_fail = _judged(before, after, gate) if gate else (np.zeros(len(old), bool),) * 2
    conditions = {
        "same": old == new,
        "noise": noise,
        "regressed": may_fail & (harm > (np.inf if fail_over is None else fail_over)),
        "worse": harm > 0,
        "better": harm < 0,
        "added": np.isnan(old),
        "removed": np.isnan(new),
    }
    status = np.select(list(conditions.values()), list(conditions), "changed")
    # Among rows of one status, times that add up matter by their size, and all else by its ratio.
    size = np.abs(np.nan_to_num(new) - np.nan_to_num(old))
    weight = size if gate and gate.least_share else np.abs(percent)
    compared = pd.DataFrame({"before": old, "after": new, "change": change, "status": status, "weight": weight})
    compared["percent"] = np.where(np.isfinite(percent), percent, np.nan)
    return compared[~(np.isnan(old) & np.isnan(new))]


def _judged(before: pd.DataFrame, after: pd.DataFrame, gate: Gate) -> tuple[Array, Array]:
    """Which changes are within noise, and which rows matter enough to fail the gate."""
    old, new = _values(before, gate.column), _values(after, gate.column)
    error = np.hypot(*(np.nan_to_num(_values(side, gate.error)) for side in (before, after)))
    noise = np.abs(new - old) <= np.maximum(
        gate.noise, np.maximum(gate.noise_share * np.abs(old), _STANDARD_ERRORS * error)
    )
    share = np.fmax(np.abs(old) / np.nansum(np.abs(old)), np.abs(new) / np.nansum(np.abs(new)))
    may_fail = ~(share < gate.least_share)
    if gate.only:
        may_fail &= gate.only(after).to_numpy(bool, na_value=False)
    return noise, may_fail
