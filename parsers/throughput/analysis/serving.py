"""Which serving results belong together. A series differs only in its load, and a setting is one load of a series."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import inf, sqrt
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from parsers.core.model.views import Row
from parsers.core.tables.data import Data, folder_of
from parsers.core.tables.table import rows_in
from parsers.throughput import options
from parsers.throughput.records import RESULTS

_SAME_LENGTH_WITHIN = 0.2
_MEDIAN_ERROR = 1.253  # as a multiple of the mean's
_SETTING = ["group", "concurrency", "request_rate"]
_NUMBER_IN_NAME = re.compile(r"([a-z]*)([-_=]?)(\d+(?:\.\d+)?|inf(?=qps|[^a-z]|$))(b(?![a-z]))?", re.I | re.ASCII)
_REPEATS_LABEL = re.compile(r"r|run|rep|repeat|trial|try|seed|iter|round", re.I)
_SETUPS_LABEL = re.compile(r"tp|dp|pp|ep|cp|\w*fp|int|bf|v|w|a|gpus?|spec|mtp|k", re.I)
_DIGITS_OF_A_STAMP = 6  # a date, a time or a job's id


class Sweep(NamedTuple):
    """Settings that differ in one column, the lightest load first."""

    axis: str
    settings: pd.DataFrame  # with `level`: that column, which is infinite where there is no limit


def results(data: Data) -> pd.DataFrame:
    """Also has `group`, which numbers the series."""
    frame = data.records(RESULTS)
    rows = list(rows_in(frame))
    frame["series"] = pd.Series(list(map(_series_name, rows)), dtype="str")
    frame["group"] = pd.Series(list(_groups(rows, frame["series"].tolist())), dtype=int)
    frame["load"] = pd.Series(list(map(load_in_words, rows)), dtype="str")
    return frame.sort_values(_SETTING, kind="stable").reset_index(drop=True)


def load_in_words(row: Row) -> str:
    limits = [f"concurrency {row['concurrency']:.0f}"] if row["concurrency"] else []
    if row["request_rate"] not in (None, inf):
        limits.append(f"{row['request_rate']:g} requests/s")
    return " and ".join(limits) or "no limit"


def _series_name(row: Row) -> str:
    """The file's name and the label, with * for the load, repeat and date. Other numbers tell set-ups apart."""
    loads = {row["concurrency"], row["request_rate"], row["completed"] + (row["failed"] or 0)}

    def starred(found: re.Match[str]) -> str:
        label, separator, number, billions = found.groups()
        is_load = float(number) in loads and not billions and not _SETUPS_LABEL.fullmatch(label)
        is_repeat = _REPEATS_LABEL.fullmatch(label) or len(number) >= _DIGITS_OF_A_STAMP
        return f"{label}{separator}*" if is_load or is_repeat else found[0]

    name = f"{PurePath(row['file']).stem} {row['label'] or ''}".rstrip()
    model = PurePath(row["model"] or "").name  # vLLM puts it into the file's name, and its numbers are no load
    parts = name.split(model) if model else [name]
    return model.join(_NUMBER_IN_NAME.sub(starred, part) for part in parts)


def _groups(rows: list[Row], names: list[str]) -> Iterator[int]:
    firsts: dict[tuple[str, ...], list[tuple[int, Row]]] = defaultdict(list)
    count = 0
    for row, name in zip(rows, names, strict=True):
        alike = firsts[folder_of(row["file"]), name, row["model"], row["dataset"]]
        group = next((group for group, first in alike if _have_the_same_lengths(first, row)), count)
        if group == count:
            alike.append((group, row))
            count += 1
        yield group


def _have_the_same_lengths(one: Row, other: Row) -> bool:
    """By tokens per request: `random_input_len` is written whatever the data set."""
    if one["dataset"] == "sharegpt" or not (one["completed"] and other["completed"]):
        return True
    for column in ("input_tokens", "output_tokens"):
        short, long = sorted((row[column] or 0) / row["completed"] for row in (one, other))
        if long > short * (1 + _SAME_LENGTH_WITHIN):
            return False
    return True


def settings(data: Data) -> pd.DataFrame:
    """Each setting once, with the medians of its `repeats`, and the standard `error` of its throughput."""
    frame = data.derived(results)
    medians = [name for name in RESULTS.schema.names if name.endswith(("_s", "_ms"))]
    groups = frame.groupby(_SETTING, dropna=False, sort=False)
    repeats = groups["line"].transform("size")
    pooled = frame.assign(
        **{name: groups[name].transform("median") for name in medians},
        failed=groups["failed"].transform("max"),
        repeats=repeats,
        error=_MEDIAN_ERROR * groups["output_tokens_s"].transform("std") / repeats.map(sqrt),
    )
    pooled["within_limit"] = _within_limit(data, pooled)
    allowed = pooled["output_tokens_s"].where(pooled["within_limit"].fillna(False))
    pooled["best"] = (
        (allowed == allowed.groupby(pooled["group"]).transform("max"))
        .astype("boolean")
        .where(pooled["within_limit"].notna())
    )
    return pooled.drop_duplicates(_SETTING)


def comparable_settings(data: Data) -> pd.DataFrame:
    """A run's only series pairs with the other run's, whatever their names."""
    frame = data.derived(settings)
    return frame if frame["series"].nunique() > 1 else frame.assign(series=None)


def latency_limits(data: Data) -> dict[str, float]:
    given = {"ttft_p99_ms": data.option(options.MAX_TTFT), "tpot_p99_ms": data.option(options.MAX_TPOT)}
    return {column: limit for column, limit in given.items() if limit is not None}


def _within_limit(data: Data, frame: pd.DataFrame) -> "pd.Series[bool]":
    """Unknown without a limit, or without the latency. Failed requests flatter the latencies, so they rule it out."""
    limits = latency_limits(data)
    within = pd.Series(True if limits else None, frame.index, dtype="boolean")
    for column, limit in limits.items():
        within &= (frame[column].astype("Float64") <= limit) & (frame["failed"].fillna(0) == 0)
    return within


def judged_results(data: Data) -> pd.DataFrame:
    verdicts = data.derived(settings)[[*_SETTING, "within_limit", "best"]]
    return data.derived(results).merge(verdicts, on=_SETTING, how="left")


def sweeps(data: Data) -> list[Sweep]:
    found = []
    frame = data.derived(settings)
    for axis, fixed in (("concurrency", "request_rate"), ("request_rate", "concurrency")):
        for _, own in frame.groupby(["group", fixed], dropna=False, sort=False):
            if len(own) > 1:
                found.append(Sweep(axis, own.assign(level=own[axis].astype(float).fillna(inf)).sort_values("level")))
    return found
