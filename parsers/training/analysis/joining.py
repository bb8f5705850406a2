"""Makes one log of a folder's event files. Their lines are numbered through, in the order of the files' names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.loading.results import FileResult
from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.table_builder import TableBuilder
from parsers.training.records import EVENTS, HISTOGRAMS, POINTS, PURGES, Event, Level


class Purge(NamedTuple):
    """A restart that withdrew the points from `step` up to `last_step`."""

    line: int
    step: float
    last_step: float


class Joined(NamedTuple):
    result: FileResult
    lines_before: Array  # each file's first
    purges: list[Purge]


class _Writing(NamedTuple):
    """What one file was written with, and when."""

    worker: int
    metrics: set[str]
    last_s: float


def joined(results: Sequence[FileResult]) -> Joined:
    if len(results) == 1 and PURGES.name not in results[0].tables:
        return Joined(results[0], np.zeros(1, int), [])
    lines_before = np.cumsum([0, *(_last_line(result) + 1 for result in results[:-1])])
    builders: dict[str, TableBuilder] = defaultdict(TableBuilder)
    for result, before, worker in zip(results, lines_before.tolist(), _workers(results), strict=True):
        for name, table in result.tables.items():
            builders[name].add(_moved(table, before, worker))
    if len(results) > 1:
        builders[EVENTS.name].add(_pauses(lines_before[1:]))
    tables = {name: builder.table() for name, builder in builders.items()}
    purges = _purge(tables)
    return Joined(replace(results[0], tables=tables), lines_before, purges)


def _last_line(result: FileResult) -> int:
    tables = [table for table in result.tables.values() if "line" in table.column_names]
    return max((pc.max(table["line"]).as_py() or 0 for table in tables), default=0)


def _workers(results: Sequence[FileResult]) -> list[int]:
    """A file that begins while another still writes the same metrics is another process's, and no restart."""
    earlier: list[_Writing] = []
    for result in results:
        points = result.tables.get(POINTS.name)
        if not points:
            earlier.append(_Writing(0, set(), 0))
            continue
        metrics = set(pc.unique(points["metric"]).to_pylist())
        times = pc.min_max(points["time_s"]).as_py()
        busy = {
            other.worker for other in earlier if other.last_s >= (times["min"] or np.inf) and other.metrics & metrics
        }
        free = next(worker for worker in count() if worker not in busy)
        earlier.append(_Writing(free, metrics, times["max"] or 0))
    return [writing.worker for writing in earlier]


def _moved(table: pa.Table, lines_before: int, worker: int) -> pa.Table:
    for name, change in (("line", lines_before), ("worker", worker)):
        if change and name in table.column_names:
            field = table.field(name)
            table = table.set_column(
                table.column_names.index(name), field, pc.add(table[name], change).cast(field.type)
            )
    return table


def _pauses(lines: Array) -> pa.Table:
    """The time between two files is no stall."""
    batch = Batch()
    batch.add_rows(
        EVENTS, [{"line": line, "worker": 0, "event": str(Event.PAUSE), "name": ""} for line in lines.tolist()]
    )
    return batch.tables()[EVENTS.name]


def _purge(tables: dict[str, pa.Table]) -> list[Purge]:
    """Takes the withdrawn rows out of the tables, and returns the purges that had something to withdraw."""
    purges = []
    for row in tables[PURGES.name].to_pylist() if PURGES.name in tables else ():
        for name in {POINTS.name, HISTOGRAMS.name} & tables.keys():
            steps = tables[name]["step"].to_numpy()
            is_withdrawn = (tables[name]["line"].to_numpy() < row["line"]) & (steps >= row["step"])
            if name == POINTS.name:
                is_of_steps = is_withdrawn & (tables[name]["level"].to_numpy() == Level.STEP)
                if is_of_steps.any():
                    purges.append(Purge(row["line"], row["step"], float(steps[is_of_steps].max())))
            tables[name] = tables[name].filter(~is_withdrawn)
    return purges
