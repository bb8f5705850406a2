"""The JSON of NVIDIA's NVLOG analyzer.py: one worker's run, epochs and iterations."""

import json
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import listed
from parsers.training.analysis.blocks import timed_blocks
from parsers.training.analysis.epochs import rounded_up
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.records import RUN_TAGS, Event, Level, names
from parsers.training.records.trackers import TRACKERS

_WORKERS_LISTED = 8


def analyzer_report(data: Data, worker: int) -> dict[str, Any]:
    logs = all_logs(data)
    log, *others = [log for log in logs if log.format not in TRACKERS] or logs
    if others:
        raise GpulensError(f"this report is of one log, and there are {listed(data.runs)}. Name one")
    starts = log.events_of(Event.START, Event.EPOCH)
    workers = sorted({*pd.unique(log.points["worker"]), *starts["worker"].unique()}) or [0]
    if worker not in workers:
        raise GpulensError(f"the log has no worker {worker}, only {listed(workers, _WORKERS_LISTED)}. Set --worker")

    points = _of_worker(log.points.frame(), worker)
    tags = log.data.records(RUN_TAGS)
    if len(workers) > 1:
        tags = _of_worker(tags, worker)
    epochs, losses_by_epoch = _losses_by_epoch(points, _of_worker(starts, worker))
    return {
        "run": _run_from_tags(tags) if len(tags) else _run_from_views(log, points, worker),
        "epoch": {
            "x": _as_integers(epochs),
            "eval_accuracy": _values_of(points, "eval_accuracy"),
            "it_per_sec": _values_of(points, "perf_it_per_sec"),
        },
        "iter": {
            "x": [_as_integers(losses["step"]) for losses in losses_by_epoch],
            "loss": [losses["value"].tolist() for losses in losses_by_epoch],
        },
    }


def strict_json(document: object) -> bytes:
    """The document as JSON, with null for NaN and the infinities."""
    # Unlike msgspec, `json` can write half a surrogate pair.
    with_nulls = json.loads(json.dumps(document), parse_constant=lambda _: None)
    return json.dumps(with_nulls, indent=2).encode()


def _of_worker(records: pd.DataFrame, worker: int) -> pd.DataFrame:
    return records[records["worker"] == worker]


def _values_of(points: pd.DataFrame, metric: str) -> list[float]:
    return points.loc[points["metric"] == metric, "value"].tolist()


def _losses_by_epoch(points: pd.DataFrame, starts: pd.DataFrame) -> tuple[Array, list[pd.DataFrame]]:
    """The epochs, and the loss's points in each. A log without epochs has all its losses in one table."""
    epochs = np.unique(np.concatenate([points["epoch"].dropna(), starts["epoch"].dropna()]))
    losses = points[points["metric"] == names.LOSS]
    if (epochs % 1).any():
        losses = losses.assign(epoch=rounded_up(losses["epoch"].to_numpy()))
        epochs = np.unique(rounded_up(epochs))
    epochs = epochs[epochs >= 0]
    if len(losses) and not len(epochs):
        return epochs, [losses]
    losses_in = dict(iter(losses.groupby("epoch")))
    no_losses = losses[:0]
    return epochs, [losses_in.get(epoch, no_losses) for epoch in epochs]


def _run_from_tags(tags: pd.DataFrame) -> dict[str, Any]:
    """The `run` object of a log in the NVLOG syntax: the times of its blocks, then its tags' values."""
    run = {}
    time_of = dict(zip(tags["tag"], tags["time_s"], strict=True))
    blocks = [tag.removesuffix("_start") for tag in time_of if tag.endswith("_start")]
    for block in blocks:
        if f"{block}_stop" in time_of:
            run[f"{block}_time"] = time_of[f"{block}_stop"] - time_of[f"{block}_start"]
    for row in rows_in(tags):
        value = json.loads(row["json"])
        if isinstance(value, dict):
            run |= {f"{row['tag']}_{key}": inner for key, inner in value.items()}
        elif value is not None:
            run[row["tag"]] = value
    return run


def _run_from_views(log: Log, points: pd.DataFrame, worker: int) -> dict[str, Any]:
    """The `run` object of any other format, from the nearest it has to tags: timed blocks, settings and summary."""
    blocks = _of_worker(timed_blocks(log), worker).dropna(subset="seconds")
    times = {f"{row['phase']}_time": row["seconds"] for row in rows_in(blocks)}
    settings = {row["key"]: row["value"] for row in rows_in(log.settings)}
    summary = {row["metric"]: row["value"] for row in rows_in(points[points["level"] == Level.SUMMARY])}
    return times | settings | summary


def _as_integers(numbers: Any) -> list[int | None]:
    return [None if isnan(number) else int(number) for number in numbers.tolist()]
