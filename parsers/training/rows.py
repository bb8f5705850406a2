"""The rows of the training views."""

from collections.abc import Callable
from math import isnan, nan

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from parsers.core.tables.data import Data
from parsers.training.analysis.blocks import run_time, timed_blocks
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.endings import status
from parsers.training.analysis.epochs import COLUMNS as EPOCH_COLUMNS
from parsers.training.analysis.epochs import epochs_of
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.analysis.pace import logged_step_times
from parsers.training.analysis.score import scores
from parsers.training.records import names

_STATISTICS = ("count", "first", "last", "min", "max", "mean", "recent", "non_finite", "recent_error")
# The standard error of a median, as a multiple of the median absolute deviation over the root of the count.
_MEDIAN_ERROR = 1.858


def metrics(data: Data) -> pd.DataFrame:
    rows = [(log.run, c.metric, c.worker, *_statistics(c)) for log in all_logs(data) for c in log.curves]
    return pd.DataFrame(rows, columns=["run", "metric", "worker", *_STATISTICS])


def _statistics(curve: Curve) -> tuple[float, ...]:
    values = curve.value
    finite = values[np.isfinite(values)]
    tail = values[-max(1, len(values) // 10) :]
    tail = tail[np.isfinite(tail)] if np.isfinite(values[-1]) else tail[:0]
    with np.errstate(over="ignore", invalid="ignore"):
        spread = (finite.min(), finite.max(), finite.mean()) if len(finite) else (nan, nan, nan)
        recent = np.median(tail) if len(tail) else values[-1]
        error = _MEDIAN_ERROR * np.median(np.abs(tail - recent)) / np.sqrt(len(tail)) if len(tail) else 0
    return len(values), values[0], values[-1], *spread, recent, len(values) - len(finite), error


def comparable_metrics(data: Data) -> pd.DataFrame:
    """Each row says which way is worse."""
    frame = data.derived(metrics)
    worse = pd.Series([names.worse_direction(metric) for metric in frame["metric"]], frame.index, dtype=object)
    # MLPerf's eval_accuracy is whatever the benchmark targets, which may be a loss.
    worse[(frame["metric"] == "eval_accuracy") & (frame["last"] < frame["first"])] = None
    return frame.assign(worse=worse)


def runs(data: Data) -> pd.DataFrame:
    score_of = {run: score.score_s for score in data.derived(scores) for run in score.seconds}
    rows = [
        (log.run, log.format, status(log), _duration(log), _steps(log), _final_loss(log), score_of.get(log.run, nan))
        for log in all_logs(data)
    ]
    frame = pd.DataFrame(rows, columns=["run", "format", "status", "duration_s", "steps", "final_loss", "score_s"])
    return frame.assign(status=frame["status"].map(str, na_action="ignore"))


def comparable_runs(data: Data) -> pd.DataFrame:
    """A run that stopped early is not the faster one."""
    frame = data.derived(runs)
    return frame.assign(worse=pd.Series("neither", frame.index, dtype=object).where(frame["status"] != "success"))


@np.errstate(over="ignore", invalid="ignore")  # an absurd sum is no duration, and is passed over below
def _duration(log: Log) -> float:
    first, last = log.time_span
    choices = [run_time(log), last - first, *(curve.value[-1] for curve in log.curves_of("train_runtime"))]
    for curve, unit_s in logged_step_times(log, log.lead) if log.lead else ():
        choices.append(unit_s * float(np.sum(curve.value * curve.advance.clip(0))))
    return next((seconds for seconds in choices if 0 < seconds < np.inf), nan)


def _steps(log: Log) -> float:
    if not log.lead or log.lead.axis != "step":
        return nan
    steps = float(log.lead.position[-1] + (log.lead.position.min() == 0))
    return steps if abs(steps) < 2**63 else nan


def _final_loss(log: Log) -> float:
    return float(log.lead.value[-1]) if log.lead and log.lead.metric == names.LOSS else nan


def epochs(data: Data) -> pd.DataFrame:
    return _of_each_run(data, epochs_of, EPOCH_COLUMNS)


def phases(data: Data) -> pd.DataFrame:
    return _of_each_run(data, _phases_of, ("phase", "worker", "count", "total_s", "mean_s", "open", "line"))


def _phases_of(log: Log) -> pd.DataFrame:
    blocks = timed_blocks(log)
    blocks = blocks.assign(open=blocks["end_line"].isna(), open_line=blocks["line"].where(blocks["end_line"].isna()))
    groups = blocks.groupby(["phase", "worker"], sort=False)
    columns = {
        "count": groups.size(),
        "total_s": groups["seconds"].sum(min_count=1),
        "mean_s": groups["seconds"].mean(),
        "open": groups["open"].sum(),
        "line": groups["open_line"].first().fillna(groups["line"].first()).astype(int),
    }
    return pd.DataFrame(columns).reset_index().astype({"phase": "str"})


def settings(data: Data) -> pd.DataFrame:
    return _of_each_run(data, lambda log: log.settings, ("key", "value", "line"))


def points(data: Data) -> pd.DataFrame:
    def timed_from_start(log: Log) -> pd.DataFrame:
        start = log.time_span[0]
        return log.points if isnan(start) else log.points.assign(time_s=log.points["time_s"] - start)

    frame = _of_each_run(data, timed_from_start, ("line", "worker", "epoch", "step", "time_s", "value"))
    metric = [log.points["metric"] for log in all_logs(data)]
    return frame.assign(metric=union_categoricals(metric) if metric else "")


def _of_each_run(data: Data, rows_of: Callable[[Log], pd.DataFrame], columns: tuple[str, ...]) -> pd.DataFrame:
    logs = all_logs(data)
    frames = [rows_of(log)[list(columns)] for log in logs]
    filled = [frame for frame in frames if len(frame)]
    frame = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=list(columns))
    codes = np.repeat(np.arange(len(logs), dtype=np.int32), [len(rows) for rows in frames])
    run = pd.Categorical.from_codes(codes, pd.Index([log.run for log in logs], dtype="str"))
    return frame.assign(run=run, file=run)
