"""One view of two runs, joined on its key: a row for each key and numeric column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import NUMBER, PERCENT, RUN, SYMBOL, TEXT, Column
from parsers.core.model.views import View
from parsers.core.tables.changes import STATUSES, changes
from parsers.core.tables.data import Data
from parsers.core.tables.judging import judgement
from parsers.core.tables.table import Table, table_of

_CHANGE_COLUMNS = (
    Column("column", TEXT, "The view's column that this row compares.", key=True),
    Column("before", NUMBER, "Its value in the baseline; empty for an added row.", is_mixed=True, named_by="column"),
    Column("after", NUMBER, "Its value in the other run; empty for a removed row.", is_mixed=True, named_by="column"),
    Column("change", NUMBER, "after − before.", is_mixed=True, named_by="column"),
    Column("percent", PERCENT, "The change as a percentage of |before|."),
    Column("status", TEXT, f"One of: {', '.join(STATUSES)}. Only `regressed` fails a gate.", order=STATUSES),
)
_SUMMARY_COLUMNS = (Column("view", TEXT, "The view compared."), Column("key", SYMBOL, "The row's key."))


@dataclass(frozen=True)
class Pair:
    """Two runs of one kind, each alone in its Data."""

    before: Data
    after: Data

    @property
    def runs(self) -> tuple[str, str]:
        before, after = (next(iter(side.runs.values())) for side in (self.before, self.after))
        return before, after

    def cautions(self) -> Iterator[str]:
        """Yields what makes the comparison unfair, or is worse than any of its rows."""
        yield from self._differences_in_setup()
        yield from self._new_errors()
        for file in sorted(self.before.partial_files | self.after.partial_files):
            yield f"{file} is partial, so its figures may be too low"

    def _differences_in_setup(self) -> Iterator[str]:
        before = self.before.kind.setup(self.before)
        after = self.after.kind.setup(self.after)
        for name in before:
            if name in after and before[name] != after[name]:
                yield f"{name} differs: {before[name]} before, {after[name]} after"

    def _new_errors(self) -> Iterator[str]:
        known_rules = {finding.rule for finding in judgement(self.before).findings if finding.severity == "error"}
        for finding in judgement(self.after).findings:
            if finding.severity == "error" and finding.rule not in known_rules:
                known_rules.add(finding.rule)
                yield f"{finding.run} has an error that the baseline lacks: {finding.message}"


def can_compare(view: View) -> bool:
    """Whether two runs' rows can be joined: by a key, or without one if the view has a single row for each run."""
    return view.gate is not None or bool(view.keys)


def compare(pairs: Sequence[Pair], view: View, fail_over: float | None = None) -> Table:
    """Compares each pair, worst rows first. `fail_over` is the percentage from which a gated value has regressed."""
    name = f"{pairs[0].before.kind.name}.{view.name}"
    if not can_compare(view):
        raise GpulensError(f"{name} has no key to join two runs on")
    if not _measures(view, list(view.columns)):
        return _differing_texts(name, pairs, view)
    frame = pd.concat([comparison_of_pair(pair, view, fail_over) for pair in pairs], ignore_index=True)
    is_gated = frame["column"] == (view.gate.column if view.gate else None)
    heaviest_first = -frame["weight"].fillna(0)
    order = np.lexsort((heaviest_first, _status_ranks(frame), ~is_gated))  # by the last of these first
    frame = frame.take(order).reset_index(drop=True)
    # A key that is shown elsewhere than it is exported came after a release, whose columns must not move.
    keys = [key for key in view.keys if not key.shown_after]
    later_keys = [key for key in view.keys if key.shown_after]
    return Table(name, frame, (RUN, *keys, *_CHANGE_COLUMNS, *later_keys), several_runs=len(pairs) > 1)


def summary(comparisons: Sequence[tuple[View, Table]]) -> Table:
    """The gated column of several views in one table, with each row's key as text."""
    frames = []
    for view, table in comparisons:
        assert view.gate is not None
        rows = table.frame[table.frame["column"] == view.gate.column]
        frames.append(rows.assign(view=table.name, key=_key_text(rows, view.keys)))
    frame = pd.concat(frames, ignore_index=True)
    frame = frame.take(np.argsort(_status_ranks(frame), kind="stable")).reset_index(drop=True)
    columns = (RUN, *_SUMMARY_COLUMNS, *_CHANGE_COLUMNS)
    return Table("the comparison", frame, columns, several_runs=frame["run"].nunique() > 1)


def _status_ranks(frame: pd.DataFrame) -> Any:
    return frame["status"].map(STATUSES.index).to_numpy(int)


def _key_text(rows: pd.DataFrame, keys: Sequence[Column]) -> "pd.Series[str] | str":
    """Such as `mm m=4096 n=1024`: a name speaks for itself, and a number does not."""
    words = []
    for column in keys:
        label = "" if column.type.storage == "text" else f"{column.name}="
        words.append((label + rows[column.name].astype("str")).fillna(""))
    if not words:
        return ""
    text = words[0]
    for word in words[1:]:
        text = (text + " " + word).str.strip()
    return text


def _differing_texts(name: str, pairs: Sequence[Pair], view: View) -> Table:
    """For a view without quantities, such as settings: the keys whose value differs, or that one side lacks."""
    keys = [column.name for column in view.keys]
    value = next(column for column in view.columns if not column.key)
    frames = []
    for pair in pairs:
        old, new = (_comparable_table(side, pair.before, view).frame for side in (pair.before, pair.after))
        rows = _join(old, new, keys)
        rows["before"] = _rows_at(old, rows["row_before"])[value.name].astype("str")
        rows["after"] = _rows_at(new, rows["row_after"])[value.name].astype("str")
        rows["status"] = np.select(
            [rows["row_before"].isna(), rows["row_after"].isna()], ["added", "removed"], "changed"
        )
        differs = (rows["before"].fillna("") != rows["after"].fillna("")) | (rows["status"] != "changed")
        frames.append(rows[differs].assign(run=pair.runs[1], column=value.name))
    frame = pd.concat(frames).assign(change=np.nan, percent=np.nan)
    frame = frame.sort_values("status", key=lambda status: status != "changed", kind="stable").reset_index(drop=True)
    columns = [replace(each, type=TEXT) if each.name in ("before", "after") else each for each in _CHANGE_COLUMNS]
    return Table(name, frame, (RUN, *view.keys, *columns), several_runs=len(pairs) > 1)


def comparison_of_pair(pair: Pair, view: View, fail_over: float | None = None) -> pd.DataFrame:
    """The rows of a comparison, in no order. Treat them as read-only."""
    return pair.after.derived(_compared_with, pair.before, view, fail_over)


def _compared_with(new_data: Data, old_data: Data, view: View, fail_over: float | None) -> pd.DataFrame:
    pair = Pair(old_data, new_data)
    old_table = _comparable_table(pair.before, pair.before, view)
    new_table = _comparable_table(pair.after, pair.before, view)
    keys = [column.name for column in view.keys]
    joined = _join(old_table.frame, new_table.frame, keys)
    before = _rows_at(old_table.frame, joined["row_before"])
    after = _rows_at(new_table.frame, joined["row_after"])
    _, run = pair.runs
    frames = []
    for column in _measures(view, [*old_table.columns, *new_table.columns]):
        gate = view.gate if view.gate and view.gate.column == column.name else None
        changed = changes(before, after, column, gate, fail_over)
        frames.append(joined[keys].join(changed, how="inner").assign(run=run, column=column.name))
    if not frames:
        return pd.DataFrame(columns=["run", *keys, *(column.name for column in _CHANGE_COLUMNS), "weight"])
    return pd.concat(frames)


def _comparable_table(data: Data, baseline: Data, view: View) -> Table:
    rows = view.comparable(data, baseline) if view.comparable else data.derived(view.rows)
    # Comparable rows need not have all of the view's columns, and a count for each step is no whole number.
    present = [column for column in view.columns if column.name in rows or column.is_family]
    columns = [replace(column, type=NUMBER) if column.is_quantity else column for column in present]
    return table_of(data.kind.name, replace(view, columns=tuple(columns)), rows)


def _measures(view: View, found: list[Column]) -> list[Column]:
    """The columns to compare, each once and as the view declares it."""
    declared = {column.name: column for column in view.columns}
    measures = {column.name: declared.get(column.name, column) for column in found if column.is_quantity}
    return list(measures.values())


def _join(before: pd.DataFrame, after: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each key with its `row_before` and `row_after`. Where a key repeats, the n-th on one side meets the n-th."""
    old = _numbered_keys(before, keys).assign(row_before=np.arange(len(before)))
    new = _numbered_keys(after, keys).assign(row_after=np.arange(len(after)))
    return old.merge(new, how="outer", on=[*keys, "repeat"])


def _numbered_keys(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    categorical = [key for key in keys if isinstance(frame[key].dtype, pd.CategoricalDtype)]
    values = frame[keys].astype(dict.fromkeys(categorical, "str"))
    repeat = values.groupby(keys, dropna=False).cumcount() if keys else np.arange(len(values))
    return values.assign(repeat=repeat)


def _rows_at(frame: pd.DataFrame, positions: "pd.Series[Any]") -> pd.DataFrame:
    """An empty position gives an empty row."""
    return frame.reindex(positions.fillna(-1).to_numpy(int)).reset_index(drop=True)
