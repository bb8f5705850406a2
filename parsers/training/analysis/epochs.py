"""The rows of training.epochs."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.training.analysis.blocks import timed_blocks
from parsers.training.analysis.logs import Log
from parsers.training.records import Event, Level, names

COLUMNS = ("epoch", "duration_s", "steps", "mean_loss", "accuracy", "throughput", "fractional")


def epochs_of(log: Log) -> pd.DataFrame:
    epoch = log.points["epoch"].to_numpy()
    # The Trainer's 0.4 and 1.0 both belong to its first epoch, which is thus number 1.
    fractional = bool((epoch % 1 > 0).any())
    points = log.points.assign(epoch=_whole(epoch, fractional))
    points = points[points["epoch"].notna() & (points["level"] != Level.SUMMARY)]
    metrics = [curve.metric for curve in log.curves]

    def values_of(metric: str | None) -> Any:
        return points[points["metric"] == metric].groupby("epoch")["value"]

    columns = {
        "mean_loss": values_of(names.LOSS).mean(skipna=False),
        "accuracy": values_of(_best_for_epochs(metrics, names.ACCURACIES)).last(),
        "throughput": values_of(_best_for_epochs(metrics, names.THROUGHPUTS)).mean(),
        "duration_s": _announced_durations(log),
    }
    frame = pd.DataFrame(columns).reindex(np.union1d(points["epoch"].unique(), columns["duration_s"].index))
    progress = _progress(log, fractional).reindex(frame.index)
    if columns["duration_s"].empty:
        frame["duration_s"] = progress["duration_s"]
    frame = frame.assign(steps=progress["steps"].round(), fractional=fractional)
    return frame.rename_axis("epoch").reset_index()[list(COLUMNS)]


def _whole(epoch: Array, fractional: bool) -> Array:
    return np.maximum(np.ceil(epoch), 1) if fractional else epoch


def _best_for_epochs(metrics: list[str], patterns: tuple[str, ...]) -> str | None:
    """The script's own figure for the whole epoch is better than one made from its steps."""
    best = names.best_of(metrics, patterns)
    return f"{best} (epoch)" if f"{best} (epoch)" in metrics else best


def _announced_durations(log: Log) -> "pd.Series[float]":
    """From an epoch's start to its stop or, in MLPerf v0.5, to the next one's start. The slowest worker counts."""
    blocks = timed_blocks(log, ("epoch", "train_epoch"))
    marks = log.events[(log.events["event"] == Event.EPOCH) | (log.events["event"] == Event.END)]
    following = marks.groupby("worker")[["epoch", "time_s", "event"]].shift(-1)
    is_last = (following["event"] == Event.END) & (marks["epoch"] >= log.points["epoch"].max())
    seconds = (following["time_s"] - marks["time_s"]).where(is_last | (following["epoch"] == marks["epoch"] + 1))
    marks = marks.assign(seconds=seconds.where(seconds >= 0))[marks["event"] == Event.EPOCH]
    timed = blocks if len(blocks) else marks
    return timed.groupby(["epoch", "worker"])["seconds"].sum(min_count=1).groupby("epoch").max()


def _progress(log: Log, fractional: bool) -> pd.DataFrame:
    """Each point accounts for the steps and the time since the one before."""
    lead = log.lead
    if not lead or names.is_evaluation(lead.metric):
        return pd.DataFrame({"steps": [], "duration_s": []})
    epoch = _whole(lead.epoch, fractional)
    steps = lead.advance if lead.axis == "step" else np.full(len(lead), np.nan)
    spent = pd.DataFrame({"steps": steps.clip(0), "duration_s": np.diff(lead.time_s, prepend=log.time_span[0])})
    spent[np.diff(epoch, prepend=epoch[0]) > 1] = np.nan  # the epochs in between were not logged
    totals = spent.groupby(epoch).sum(skipna=False)
    return totals.where(totals > 0)
