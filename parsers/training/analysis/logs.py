"""One run's records, with the decisions that need all of them, such as which curve shows its progress."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from parsers.core.loading.results import FileResult
from parsers.core.model.figures import Array
from parsers.core.model.findings import SourceLine
from parsers.core.natural_order import naturally_sorted
from parsers.core.readers.records import RecordType
from parsers.core.tables.data import Data
from parsers.training.analysis.arrays import Arrays
from parsers.training.analysis.curves import Curve, EpochStarts
from parsers.training.analysis.joining import joined
from parsers.training.analysis.metrics import only_metrics, with_shown_names
from parsers.training.records import (
    EVENTS,
    FORMATS,
    POINTS,
    SETTINGS,
    Event,
    FileTrait,
    FormatTraits,
    Level,
    Outcome,
    names,
)
from parsers.training.records.faults import FAULTS, OUTPUT, Cause, Fault
from parsers.training.records.trackers import GPU_USE

T = TypeVar("T")


class End(NamedTuple):
    """A line that says that training is over."""

    line: int
    event: Event  # END or LIKELY_END
    outcome: Outcome


class Log:
    """One run: a file, or a folder's event files with their lines numbered through."""

    def __init__(self, run: str, results: Sequence[FileResult], of_all: Data) -> None:
        result, self._lines_before, self.purges = joined(results)
        self.run = run
        self.files = [each.source.name for each in results]
        self.format = result.format or ""  # only to be shown; `traits` has what follows from it
        self.data = Data(of_all.kind, [result], of_all.options)  # of this run alone
        self._tables = result.tables
        self._kept: dict[Callable[[Log], Any], Any] = {}

    def derived(self, compute: Callable[["Log"], T]) -> T:
        """`compute(self)`, worked out once. The result must not refer to the log, which would then outlive its use."""
        if compute not in self._kept:
            self._kept[compute] = compute(self)
        result: T = self._kept[compute]
        return result

    def places_of(self, lines: Array) -> tuple[Array, Array]:
        """For each of the run's lines, the index of its file and its number there."""
        files = (np.searchsorted(self._lines_before, lines) - 1).clip(min=0)
        return files, lines - self._lines_before[files]

    def source_of(self, line: int) -> SourceLine:
        (file,), (own_line,) = self.places_of(np.array([line]))
        return SourceLine(self.files[file], int(own_line))

    def line_at(self, source: SourceLine) -> int:
        return source.line + int(self._lines_before[self.files.index(source.file)])

    @cached_property
    def traits(self) -> FormatTraits:
        """What holds for the file, which may mix several formats."""
        formats = [FormatTraits(**row) for row in self._rows(FORMATS)] or [FormatTraits()]
        return FormatTraits(
            has_end_marker=all(traits.has_end_marker for traits in formats),
            logs_nan_as_zero=all(traits.logs_nan_as_zero for traits in formats),
            is_buffered=all(traits.is_buffered for traits in formats),
            is_mlperf=any(traits.is_mlperf for traits in formats),
        )

    @property
    def would_show_its_end(self) -> bool:
        """Whether its format has an end marker, or it announces its launch, as the frameworks with one do."""
        return self.traits.has_end_marker or len(self.lines_of(Event.LAUNCH)) > 0

    @cached_property
    def faults(self) -> list[Fault]:
        """In the order of their lines."""
        faults = [Fault(cause=Cause(row.pop("cause")), **row) for row in self._rows(FAULTS)]
        return sorted(faults, key=lambda fault: fault.line)

    @property
    def output_lines(self) -> int:
        """How many lines of ordinary output follow the first fault."""
        return sum(row["lines"] for row in self._rows(OUTPUT))

    @cached_property
    def ends(self) -> list[End]:
        ends = [
            End(line, event, Outcome(name or Outcome.SUCCESS))
            for event in (Event.END, Event.LIKELY_END)
            for line, name in self._lines_and_names(event)
        ]
        return sorted(ends, key=lambda end: end.line)

    def has_trait(self, trait: FileTrait) -> bool:
        return any(name == trait for _, name in self._lines_and_names(Event.TRAIT))

    @cached_property
    def events(self) -> pd.DataFrame:
        events = self.data.records(EVENTS, *EVENTS.schema.names)
        if self._has_one_writer:
            return events.assign(worker=np.int32(0))
        return events

    def events_of(self, *events: Event) -> pd.DataFrame:
        return self.events[self.events["event"].isin(events)]

    def lines_of(self, event: Event) -> Array:
        lines: Array = self._events["line"][self._events.has("event", event)]
        return lines

    def lines_of_events_named(self, pattern: re.Pattern[str]) -> Array:
        lines: Array = self._events["line"][self._events.passes("name", pattern.search)]
        return lines

    def times_of(self, event: Event, name: str) -> Array:
        """Those that are known."""
        events = self._events
        times: Array = events["time_s"][events.has("event", event) & events.has("name", name)]
        return times[~np.isnan(times)]

    def _lines_and_names(self, event: Event) -> list[tuple[int, str]]:
        rows = np.flatnonzero(self._events.has("event", event))
        return [(int(self._events["line"][row]), self._events.names["name"][self._events["name"][row]]) for row in rows]

    @cached_property
    def _events(self) -> Arrays:
        table = self._tables.get(EVENTS.name) or EVENTS.empty
        return Arrays.of(table.select(["line", "time_s", "event", "name"]))

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The last value of each setting."""
        settings = self.data.records(SETTINGS, *SETTINGS.schema.names)
        return settings.drop_duplicates("key", keep="last").astype({"key": "str"})

    def setting(self, key: str) -> str | None:
        values = self.settings.loc[self.settings["key"] == key, "value"].dropna()
        return next(iter(values), None)

    @cached_property
    def points(self) -> Arrays:
        """Every value of every metric, under the names that the views show."""
        points = with_shown_names(only_metrics(self._logged_points))
        if self._has_one_writer and points["worker"].any():
            points = points.filled(worker=0)
        if self.has_trait(FileTrait.OUT_OF_ORDER):
            return points.filled(step=np.nan, time_s=np.nan)
        return points

    @cached_property
    def _logged_points(self) -> Arrays:
        return Arrays.of(self._tables.get(POINTS.name) or POINTS.empty)

    @cached_property
    def time_span(self) -> tuple[float, float]:
        """The first and the last time in the log's order: a wild one in between would spoil the extremes."""
        stamps = _first_and_last_time(self.points)
        if not self.has_trait(FileTrait.OUT_OF_ORDER):
            stamps += _first_and_last_time(self._events)
        if not stamps:
            return np.nan, np.nan
        _, first_s = min(stamps)
        _, last_s = max(stamps)
        return float(first_s), float(last_s)

    @cached_property
    def curves(self) -> list[Curve]:
        """A curve for each metric and worker: the loss first, the use of GPUs last, and others as they appear."""
        columns = self.points.columns
        curves = [Curve(metric, worker, rows, columns) for metric, worker, rows in _rows_of_each_curve(self.points)]
        curves.sort(key=lambda curve: (curve.metric != names.LOSS, bool(GPU_USE.match(curve.metric)), curve.rows[0]))
        with_steps = [curve for curve in curves if not np.isnan(columns["step"][curve.rows[0]])]
        best = _best_for_progress(with_steps)
        epoch_starts = EpochStarts.of(best.epoch, best.step) if best else None
        return [replace(curve, epoch_starts=epoch_starts) for curve in curves] if epoch_starts else curves

    def curves_of(self, metric: str | None) -> list[Curve]:
        return [curve for curve in self.curves if curve.metric == metric]

    @cached_property
    def main_curve(self) -> Curve | None:
        """The curve that best shows the run's progress: as a rule, the loss."""
        level = self.points["level"]
        during_training = [curve for curve in self.curves if level[curve.rows[0]] < Level.SUMMARY]
        best = _best_for_progress(during_training)
        # Megatron prints no loss for a step that was skipped, or whose loss is negative.
        counters = self.curves_of(names.SKIPPED_ITERATIONS)
        return max([best, *counters], key=len) if best else None

    @cached_property
    def loss_curve(self) -> Curve | None:
        """The training loss of the worker that logs it most often."""
        return max(self.curves_of(names.LOSS), key=len, default=None)

    @property
    def has_rewards(self) -> bool:
        """Whether it trains a policy, whose loss lies around 0 by construction."""
        return any("reward" in curve.metric for curve in self.curves)

    @cached_property
    def _has_one_writer(self) -> bool:
        """Whether one process logs for all. The rank in a launcher's prefix then only says which one does."""
        points = self._logged_points
        return bool(points and np.ptp(points["worker"]) == 0) and not self.has_trait(FileTrait.OWN_WORKERS)

    def _rows(self, type: RecordType) -> list[dict[str, Any]]:
        return self._tables[type.name].to_pylist() if type.name in self._tables else []


def logs_by_run(data: Data) -> dict[str, Log]:
    """Call it through `data.derived`, so that what each log has worked out is kept."""
    parts = data.parts()
    if len(parts) > 1:
        logs = {run: log for part in parts for run, log in part.derived(logs_by_run).items()}
        return {run: logs[run] for run in data.runs.values()}
    by_run: dict[str, dict[str, FileResult]] = defaultdict(dict)
    for result in data.results:
        by_run[data.runs[result.source.name]][result.source.name] = result
    return {run: Log(run, [own[file] for file in naturally_sorted(own)], data) for run, own in by_run.items()}


def all_logs(data: Data) -> list[Log]:
    return list(data.derived(logs_by_run).values())


def _first_and_last_time(records: Arrays) -> list[tuple[int, float]]:
    """The line and time of the first and the last record that has a time."""
    line = records["line"]
    time_s = records["time_s"]
    timed = np.flatnonzero(~np.isnan(time_s))
    if not len(timed):
        return []
    return [(line[row], time_s[row]) for row in (timed[0], timed[-1])]


def _rows_of_each_curve(points: Arrays) -> Iterator[tuple[str, int, Array]]:
    """Each metric and worker, with the indices of its points."""
    if not points:
        return
    worker_codes, workers = pd.factorize(points["worker"])
    key = points["metric"].astype(np.int64) * len(workers) + worker_codes
    narrow_key = key.astype(np.min_scalar_type(key.max()))  # NumPy sorts 16-bit integers by radix
    order = np.argsort(narrow_key, kind="stable")
    curve_starts = np.flatnonzero(np.diff(key[order])) + 1
    for start, stop in pairwise([0, *curve_starts.tolist(), len(order)]):
        metric_code, worker_code = divmod(int(key[order[start]]), len(workers))
        yield points.names["metric"][metric_code], int(workers[worker_code]), order[start:stop]


def _best_for_progress(curves: list[Curve]) -> Curve | None:
    def merit(curve: Curve) -> tuple[bool, bool, int]:
        is_loss = curve.metric == names.LOSS
        is_of_training = not names.is_evaluation(curve.metric)
        return is_loss, is_of_training, len(curve)

    return max(curves, key=merit, default=None)
