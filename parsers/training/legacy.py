"""The JSON of NVIDIA's NVLOG analyzer.py: one worker's run, epochs and iterations."""

import json
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import listed
from parsers.training.analysis.blocks import timed_blocks
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.records import RUN_TAGS, Event, Level, names


def analysis(data: Data, worker: int) -> dict[str, Any]:
    log, *others = all_logs(data)
    if others:
        raise GpulensError(f"this report is of one log, and there are {listed(data.runs)}. Name one")
    tags = log.data.records(RUN_TAGS)
    marks = log.events_of(Event.START, Event.EPOCH)
    workers = sorted({*log.points["worker"].unique(), *marks["worker"].unique()}) or [0]
    if worker not in workers:
        raise GpulensError(f"the log has no worker {worker}, only {listed(workers, 8)}. Set --worker")
    points, marks = (records[records["worker"] == worker] for records in (log.points, marks))
    tags = tags[tags["worker"] == worker] if len(workers) > 1 else tags
    epochs = np.unique(np.concatenate([points["epoch"].dropna(), marks["epoch"].dropna()]))
    losses = points[points["metric"] == names.LOSS]
    if (epochs % 1).any():
        losses = losses.assign(epoch=np.ceil(losses["epoch"]).clip(lower=1))
        epochs = np.unique(np.ceil(epochs).clip(1))
    epochs = epochs[epochs >= 0]
    grouped = dict(iter(losses.groupby("epoch")))
    by_epoch = [grouped.get(epoch, losses[:0]) for epoch in epochs] or [losses] * (len(losses) > 0)
    return {
        "run": _from_tags(tags) if len(tags) else _from_views(log, points, worker),
        "epoch": {
            "x": _whole(epochs),
            "eval_accuracy": points.loc[points["metric"] == "eval_accuracy", "value"].tolist(),
            "it_per_sec": points.loc[points["metric"] == "perf_it_per_sec", "value"].tolist(),
        },
        "iter": {
            "x": [_whole(rows["step"]) for rows in by_epoch],
            "loss": [rows["value"].tolist() for rows in by_epoch],
        },
    }


def _from_tags(tags: pd.DataFrame) -> dict[str, Any]:
    times = dict(zip(tags["tag"], tags["time_s"], strict=True))
    blocks = [tag.removesuffix("_start") for tag in times if tag.endswith("_start")]
    run = {f"{name}_time": times[f"{name}_stop"] - times[f"{name}_start"] for name in blocks if f"{name}_stop" in times}
    for row in rows_in(tags):
        value = json.loads(row["json"])
        if isinstance(value, dict):
            run |= {f"{row['tag']}_{key}": inner for key, inner in value.items()}
        elif value is not None:
            run[row["tag"]] = value
    return run


def _from_views(log: Log, points: pd.DataFrame, worker: int) -> dict[str, Any]:
    """Other formats have no scopes. Their nearest are the timed blocks, the settings and the summary."""
    blocks = timed_blocks(log).dropna(subset="seconds")
    times = {f"{row['phase']}_time": row["seconds"] for row in rows_in(blocks[blocks["worker"] == worker])}
    summary = {row["metric"]: row["value"] for row in rows_in(points[points["level"] == Level.SUMMARY])}
    return times | {row["key"]: row["value"] for row in rows_in(log.settings)} | summary


def _whole(numbers: Any) -> list[int | None]:
    return [None if isnan(number) else int(number) for number in numbers.tolist()]


def strict_json(document: object) -> bytes:
    """With null for NaN and the infinities. Unlike msgspec, `json` can write half a surrogate pair."""
    return json.dumps(json.loads(json.dumps(document), parse_constant=lambda _: None), indent=2).encode()
