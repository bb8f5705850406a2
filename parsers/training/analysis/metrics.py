"""Which of a run's numbers are metrics, and what each is called. Only the whole run can tell."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.core.readers.table_builder import code_type
from parsers.training.analysis.arrays import Arrays
from parsers.training.records import Level, names


class _LoggedMetric(NamedTuple):
    name: str
    level: Level


def only_metrics(points: Arrays) -> Arrays:
    """Most logs have no point at the levels that need a second look."""
    count_at = np.bincount(points["level"], minlength=len(Level))
    if count_at[Level.SETTING]:
        points = points.without(_constant_settings(points.frame()))
    if count_at[Level.UNPLACED]:
        points = points.without(_stray_numbers(points.frame()))
    if count_at[Level.BAR] and np.isnan(points["value"]).any():
        points = points.without(_empty_means(points.frame()))
    return points


def _constant_settings(points: pd.DataFrame) -> "pd.Index[int]":
    """The settings that never change. One that does change is a metric too."""
    settings = points[points["level"] == Level.SETTING]
    # A hyperparameter with several values at one position has one for each layer, and has not changed.
    hyperparameters = filter(names.is_hyperparameter, settings["metric"].unique())
    is_hyperparameter = settings["metric"].isin(hyperparameters)
    is_logged_again = settings.duplicated(["metric", "worker", "epoch", "step"], keep="last")
    values = settings["value"].mask(is_hyperparameter & is_logged_again)
    distinct_values = values.groupby([settings["metric"], settings["worker"]]).transform("nunique")
    return settings.index[distinct_values <= 1]


def _stray_numbers(points: pd.DataFrame) -> "pd.Index[int]":
    """What free text names without any position, if it never changes: a setting, or a line of code."""
    unplaced = points[(points["level"] == Level.UNPLACED) & points["epoch"].isna()]
    if unplaced.empty:
        return unplaced.index
    distinct_values = unplaced["value"].groupby(unplaced["metric"]).transform("nunique")
    is_result_of_evaluation = unplaced["metric"].isin(filter(names.is_evaluation, unplaced["metric"].unique()))
    is_stray = (distinct_values == 1) & np.isfinite(unplaced["value"]) & ~is_result_of_evaluation
    stray: pd.Index[int] = unplaced.index[is_stray]
    return stray


def _empty_means(points: pd.DataFrame) -> "pd.Index[int]":
    """The NaN that a progress bar shows for a running mean until there is a first value to average."""
    bars = points[points["level"] == Level.BAR]
    is_nan = bars["value"].isna()
    has_value = (~is_nan).groupby(bars["metric"])
    is_before_first = has_value.transform("any") & (has_value.cumsum() == 0)
    is_empty = is_nan & (is_before_first | (bars["step"] == 0))
    return bars.index[is_empty]


def with_shown_names(points: Arrays) -> Arrays:
    """The training loss is `loss` in the views, and a name at several levels is several metrics."""
    logged_names = points.names["metric"]
    # One key for each name and level, so that each is renamed once however many points it has.
    key = points["metric"].astype(np.int32) * len(Level) + points["level"]
    used_keys = np.flatnonzero(np.bincount(key))
    logged = []
    for used_key in used_keys.tolist():
        name_code, level = divmod(used_key, len(Level))
        logged.append(_LoggedMetric(logged_names[name_code], Level(level)))

    shown = _renamed(logged)
    code_of_name = {name: code for code, name in enumerate(dict.fromkeys(shown))}
    code_of_key = np.zeros(len(logged_names) * len(Level), code_type(len(code_of_name)))
    code_of_key[used_keys] = [code_of_name[name] for name in shown]
    return Arrays(points.columns | {"metric": code_of_key[key]}, {"metric": list(code_of_name)})


def _renamed(metrics: list[_LoggedMetric]) -> list[str]:
    """The names to show. Each name's metrics must come in the order of their levels."""
    loss = _training_loss(metrics)
    first_level: dict[str, Level] = {}
    renamed = []
    for metric in metrics:
        first_level.setdefault(metric.name, metric.level)
        if metric == loss:
            renamed.append(names.LOSS)
        elif metric.level == first_level[metric.name] and metric.name != names.LOSS:
            renamed.append(metric.name)
        else:
            renamed.append(f"{metric.name} ({metric.level.name.lower().replace('_', ' ')})")
    return renamed


def _training_loss(metrics: list[_LoggedMetric]) -> _LoggedMetric | None:
    for level in (Level.STEP, Level.BAR, Level.EPOCH, Level.UNPLACED):
        candidates = [metric.name for metric in metrics if metric.level == level]
        if name := names.training_loss(candidates):
            return _LoggedMetric(name, level)
    return None
