"""Each epoch's length, loss, accuracy and throughput."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.training.analysis.blocks import timed_blocks
from parsers.training.analysis.logs import Log
from parsers.training.records import Event, Level, names

EPOCH_COLUMNS = ("epoch", "duration_s", "steps", "mean_loss", "accuracy", "throughput", "fractional")


def epochs_of(log: Log) -> pd.DataFrame:
    """A row for each epoch, with EPOCH_COLUMNS. `fractional` says whether the log's epochs were rounded up."""
    epoch = log.points["epoch"]
    fractional = bool((epoch % 1 > 0).any())
    points = log.points.frame().assign(epoch=rounded_up(epoch) if fractional else epoch)
    points = points[points["epoch"].notna() & (points["level"] != Level.SUMMARY)]

    def values_of(metric: str | None) -> Any:
        return points[points["metric"] == metric].groupby("epoch")["value"]

    announced_s = _announced_durations(log)
    columns = {
        "mean_loss": values_of(names.LOSS).mean(skipna=False),
        "accuracy": values_of(_best_metric(log, names.ACCURACIES)).last(),
        "throughput": values_of(_best_metric(log, names.THROUGHPUTS)).mean(),
        "duration_s": announced_s,
    }
    all_epochs = np.union1d(points["epoch"].unique(), announced_s.index)
    frame = pd.DataFrame(columns).reindex(all_epochs)
    progress = _progress(log, fractional).reindex(frame.index)
    if announced_s.empty:
        frame["duration_s"] = progress["duration_s"]
    frame = frame.assign(steps=progress["steps"].round(), fractional=fractional)
    return frame.rename_axis("epoch").reset_index()[list(EPOCH_COLUMNS)]


def rounded_up(epoch: Array) -> Array:
    """Fractional epochs as whole ones. The Trainer's 0.4 and 1.0 both belong to its first epoch, which is number 1."""
    whole: Array = np.maximum(np.ceil(epoch), 1)
    return whole


def _best_metric(log: Log, patterns: tuple[str, ...]) -> str | None:
    """The metric that fits the patterns best. The script's own figure for an epoch beats one made from its steps."""
    metrics = [curve.metric for curve in log.curves]
    best = names.best_of(metrics, patterns)
    for_whole_epoch = f"{best} (epoch)"
    return for_whole_epoch if for_whole_epoch in metrics else best


def _announced_durations(log: Log) -> "pd.Series[float]":
    """The seconds of each epoch whose start the log announces. The slowest worker counts."""
    timed = timed_blocks(log, only=("epoch", "train_epoch"))
    if timed.empty:
        timed = _from_start_to_next_start(log)
    of_each_worker = timed.groupby(["epoch", "worker"])["seconds"].sum(min_count=1)
    return of_each_worker.groupby("epoch").max()


def _from_start_to_next_start(log: Log) -> pd.DataFrame:
    """Times the epochs of MLPerf v0.5, which logs no stop: each lasts until the next one, or the end of the run."""
    marks = log.events_of(Event.EPOCH, Event.END)
    following = marks.groupby("worker")[["epoch", "time_s", "event"]].shift(-1)
    next_epoch_follows = following["epoch"] == marks["epoch"] + 1
    is_last_epoch = (following["event"] == Event.END) & (marks["epoch"] >= log.points.frame()["epoch"].max())
    seconds = following["time_s"] - marks["time_s"]
    is_timed = (next_epoch_follows | is_last_epoch) & (seconds >= 0)
    marks = marks.assign(seconds=seconds.where(is_timed))
    return marks[marks["event"] == Event.EPOCH]


def _progress(log: Log, fractional: bool) -> pd.DataFrame:
    """Each epoch's steps and seconds, by the main curve: a point accounts for all since the one before."""
    main = log.main_curve
    if not main or names.is_evaluation(main.metric):
        return pd.DataFrame({"steps": [], "duration_s": []})
    epoch = rounded_up(main.epoch) if fractional else main.epoch
    steps = main.advance if main.axis == "step" else np.full(len(main), np.nan)
    start_s, _ = log.time_span
    since_last_point = pd.DataFrame({"steps": steps.clip(min=0), "duration_s": np.diff(main.time_s, prepend=start_s)})
    spans_unlogged_epochs = np.diff(epoch, prepend=epoch[0]) > 1
    since_last_point[spans_unlogged_epochs] = np.nan
    totals = since_last_point.groupby(epoch).sum(skipna=False)
    return totals.where(totals > 0)
