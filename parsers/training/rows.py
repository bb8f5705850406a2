"""The rows of the training views."""

from collections.abc import Callable
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.core.tables.trends import trend_of
from parsers.training.analysis.blocks import run_time, timed_blocks
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.epochs import EPOCH_COLUMNS, epochs_of
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.analysis.pace import logged_step_times
from parsers.training.analysis.score import scores
from parsers.training.analysis.verdicts import Verdict, verdict_on
from parsers.training.records import HISTOGRAMS, Outcome, names

# The standard error of a median, as a multiple of the median absolute deviation over the root of the count.
_MEDIAN_ERROR = 1.858
_INTEGER_LIMIT = 2**63  # of a column
_METRIC_COLUMNS = (
    "run",
    "metric",
    "worker",
    "count",
    "first",
    "last",
    "min",
    "max",
    "mean",
    "recent",
    "non_finite",
    "recent_error",
    "trend",
)


class RunRow(NamedTuple):
    run: str
    format: str
    status: str | None
    ending: str | None
    duration_s: float
    steps: float
    final_loss: float
    is_mlperf: bool  # for the gate
    loss_trend: tuple[float, ...] | None


def metrics(data: Data) -> pd.DataFrame:
    rows = [row for log in all_logs(data) for row in log.derived(_metric_rows)]
    return pd.DataFrame(rows, columns=list(_METRIC_COLUMNS))


def _metric_rows(log: Log) -> list[dict[str, object]]:
    return [_metric_row(log, curve) for curve in log.curves]


@np.errstate(over="ignore", invalid="ignore")  # a log may hold absurdly large numbers
def _metric_row(log: Log, curve: Curve) -> dict[str, object]:
    values = curve.value
    finite = values[np.isfinite(values)]
    recent, recent_error = _recent(values)
    return {
        "run": log.run,
        "metric": curve.metric,
        "worker": curve.worker,
        "count": len(values),
        "first": values[0],
        "last": values[-1],
        "min": finite.min() if len(finite) else nan,
        "max": finite.max() if len(finite) else nan,
        "mean": finite.mean() if len(finite) else nan,
        "recent": recent,
        "non_finite": len(values) - len(finite),
        "recent_error": recent_error,
        "trend": trend_of(values),
    }


def _recent(values: Array) -> tuple[float, float]:
    """The median of the last tenth of the values, and its standard error. A last value that is not finite stands."""
    if not np.isfinite(values[-1]):
        return values[-1], 0
    last_tenth = values[-max(1, len(values) // 10) :]
    finite = last_tenth[np.isfinite(last_tenth)]
    median = np.median(finite)
    deviation = np.median(np.abs(finite - median))
    return float(median), _MEDIAN_ERROR * deviation / np.sqrt(len(finite))


def comparable_metrics(data: Data) -> pd.DataFrame:
    """The metrics, with a column that says which way is worse for each."""
    frame = data.derived(metrics)
    directions = [names.worse_direction(metric) for metric in frame["metric"]]
    worse = pd.Series(directions, frame.index, dtype=object)
    # MLPerf's eval_accuracy is whatever the benchmark targets, which may be a loss.
    may_be_a_loss = (frame["metric"] == "eval_accuracy") & (frame["last"] < frame["first"])
    worse[may_be_a_loss] = None
    return frame.assign(worse=worse)


def runs(data: Data) -> pd.DataFrame:
    score_of = {run: score.score_s for score in data.derived(scores) for run in score.seconds}
    rows = {row.run: row for job in data.parts() for row in job.derived(run_rows)}
    frame = pd.DataFrame([rows[log.run] for log in all_logs(data)], columns=list(RunRow._fields))
    return frame.assign(score_s=[score_of.get(run, nan) for run in frame["run"]])


def run_rows(data: Data) -> list[RunRow]:
    """Call it through `data.derived`."""
    return [_run_row(log, verdict_on(data, log)) for log in all_logs(data)]


def _run_row(log: Log, verdict: Verdict) -> RunRow:
    return RunRow(
        run=log.run,
        format=log.format,
        status=str(verdict.status) if verdict.status else None,
        ending=str(verdict.root.cause) if verdict.root else None,
        duration_s=_duration(log),
        steps=_steps(log),
        final_loss=_final_loss(log),
        is_mlperf=log.traits.is_mlperf,
        loss_trend=trend_of(log.loss_curve.value) if log.loss_curve else None,
    )


def comparable_runs(data: Data) -> pd.DataFrame:
    """The runs, with those that did not succeed marked as neither better nor worse: stopping early is not faster."""
    frame = data.derived(runs)
    stopped_early = frame["status"] != Outcome.SUCCESS
    return frame.assign(worse=pd.Series("neither", frame.index, dtype=object).where(stopped_early))


@np.errstate(over="ignore", invalid="ignore")  # an absurd sum is no duration, and is passed over below
def _duration(log: Log) -> float:
    """The first that is known of: MLPerf's run time, the span of the time stamps, and the job's own figures."""
    first_s, last_s = log.time_span
    choices = [run_time(log), last_s - first_s]
    for metric in ("train_runtime (summary)", "train_runtime"):
        choices += [curve.value[-1] for curve in log.curves_of(metric)]
    if log.main_curve:
        for step_time, unit_s in logged_step_times(log, log.main_curve):
            steps = step_time.advance.clip(min=0)
            choices.append(unit_s * float(np.sum(step_time.value * steps)))
    return next((seconds for seconds in choices if 0 < seconds < np.inf), nan)


def _steps(log: Log) -> float:
    main = log.main_curve
    if not main or main.axis != "step":
        return nan
    steps = float(main.position[-1])
    counts_from_zero = main.position.min() == 0
    if counts_from_zero:
        steps += 1
    return steps if abs(steps) < _INTEGER_LIMIT else nan


def _final_loss(log: Log) -> float:
    return float(log.loss_curve.value[-1]) if log.loss_curve else nan


def epochs(data: Data) -> pd.DataFrame:
    return _of_each_run(data, epochs_of, EPOCH_COLUMNS)


def phases(data: Data) -> pd.DataFrame:
    return _of_each_run(data, _phases_of, ("phase", "worker", "count", "total_s", "mean_s", "open", "line"))


def _phases_of(log: Log) -> pd.DataFrame:
    blocks = timed_blocks(log)
    is_open = blocks["end_line"].isna()
    blocks = blocks.assign(open=is_open, open_line=blocks["line"].where(is_open))
    groups = blocks.groupby(["phase", "worker"], sort=False)
    # Enter leads to the first block that never stopped, or else to the first of all.
    line = groups["open_line"].first().fillna(groups["line"].first())
    columns = {
        "count": groups.size(),
        "total_s": groups["seconds"].sum(min_count=1),
        "mean_s": groups["seconds"].mean(),
        "open": groups["open"].sum(),
        "line": line.astype(int),
    }
    return pd.DataFrame(columns).reset_index().astype({"phase": "str"})


def settings(data: Data) -> pd.DataFrame:
    return _of_each_run(data, lambda log: log.settings, ("key", "value", "line"))


def histograms(data: Data) -> pd.DataFrame:
    columns = tuple(HISTOGRAMS.schema.names)
    return _of_each_run(data, lambda log: log.data.records(HISTOGRAMS, *columns).astype({"metric": "str"}), columns)


def points(data: Data) -> pd.DataFrame:
    frame = _of_each_run(data, _points_timed_from_start, ("line", "worker", "epoch", "step", "time_s", "value"))
    # Joined apart from the other columns, since `concat` would turn differing categories into plain text.
    metric_of_each_run = [log.points.categorical("metric") for log in all_logs(data)]
    return frame.assign(metric=union_categoricals(metric_of_each_run) if metric_of_each_run else "")


def _points_timed_from_start(log: Log) -> pd.DataFrame:
    start_s, _ = log.time_span
    points = log.points.frame()
    if isnan(start_s):
        return points
    return points.assign(time_s=points["time_s"] - start_s)


def _of_each_run(data: Data, rows_of: Callable[[Log], pd.DataFrame], columns: tuple[str, ...]) -> pd.DataFrame:
    """The rows of all logs in one table, with `run` and `file` added."""
    logs = all_logs(data)
    frames = [rows_of(log)[list(columns)] for log in logs]
    filled = [frame for frame in frames if len(frame)]
    joined = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=list(columns))
    run_codes = np.repeat(np.arange(len(logs), dtype=np.int32), [len(frame) for frame in frames])
    run = pd.Categorical.from_codes(run_codes, pd.Index([log.run for log in logs], dtype="str"))
    if all(log.files == [log.run] for log in logs) or "line" not in columns:
        return joined.assign(run=run, file=run)
    return joined.assign(run=run, **_files_and_lines(logs, frames))


def _files_and_lines(logs: list[Log], frames: list[pd.DataFrame]) -> dict[str, Any]:
    files: list[str] = []
    codes, lines = [], []
    for log, frame in zip(logs, frames, strict=True):
        own_codes, own_lines = log.places_of(frame["line"].to_numpy(np.int64))
        codes.append(own_codes.astype(np.int32) + len(files))
        lines.append(own_lines)
        files += log.files
    return {
        "file": pd.Categorical.from_codes(np.concatenate(codes), pd.Index(files, dtype="str")),
        "line": np.concatenate(lines),
    }
