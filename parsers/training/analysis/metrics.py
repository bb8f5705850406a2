"""Which of a run's numbers are metrics, and what each is called. Only the whole run can tell."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.training.records import Level, names


class _LoggedMetric(NamedTuple):
    name: str
    level: Level


def only_metrics(points: pd.DataFrame) -> pd.DataFrame:
    """Most logs have no point at the levels that need a second look."""
    count_at = np.bincount(points["level"].to_numpy(), minlength=len(Level))
    if count_at[Level.SETTING]:
        points = _without_constant_settings(points)
    if count_at[Level.UNPLACED]:
        points = _without_stray_numbers(points)
    if count_at[Level.BAR]:
        points = _without_empty_means(points)
    return points


def _without_constant_settings(points: pd.DataFrame) -> pd.DataFrame:
    """Leaves out the settings that never change. One that does change is a metric too."""
    settings = points[points["level"] == Level.SETTING]
    if settings.empty:
        return points
    # A hyperparameter with several values at one position has one for each layer, and has not changed.
    hyperparameters = filter(names.is_hyperparameter, settings["metric"].unique())
    is_hyperparameter = settings["metric"].isin(hyperparameters)
    is_logged_again = settings.duplicated(["metric", "worker", "epoch", "step"], keep="last")
    values = settings["value"].mask(is_hyperparameter & is_logged_again)
    distinct_values = values.groupby([settings["metric"], settings["worker"]]).transform("nunique")
    constant = settings.index[distinct_values <= 1]
    return points.drop(index=constant).reset_index(drop=True)


def _without_stray_numbers(points: pd.DataFrame) -> pd.DataFrame:
    """Leaves out what free text names without any position, if it never changes: a setting, or a line of code."""
    unplaced = points[(points["level"] == Level.UNPLACED) & points["epoch"].isna()]
    if unplaced.empty:
        return points
    distinct_values = unplaced["value"].groupby(unplaced["metric"]).transform("nunique")
    is_result_of_evaluation = unplaced["metric"].isin(filter(names.is_evaluation, unplaced["metric"].unique()))
    is_stray = (distinct_values == 1) & np.isfinite(unplaced["value"]) & ~is_result_of_evaluation
    return points.drop(index=unplaced.index[is_stray]).reset_index(drop=True)


def _without_empty_means(points: pd.DataFrame) -> pd.DataFrame:
    """Leaves out the NaN that a progress bar shows for a running mean until there is a first value to average."""
    bars = points[points["level"] == Level.BAR]
    is_nan = bars["value"].isna()
    if not is_nan.any():
        return points
    has_value = (~is_nan).groupby(bars["metric"])
    is_before_first = has_value.transform("any") & (has_value.cumsum() == 0)
    is_empty = is_nan & (is_before_first | (bars["step"] == 0))
    return points.drop(index=bars.index[is_empty]).reset_index(drop=True)


def metric_names(points: pd.DataFrame) -> pd.Categorical:
    """Each point's name in the views. The training loss is `loss`, and a name at several levels is several metrics."""
    logged_names = points["metric"].cat.categories
    # One key for each name and level, so that each is renamed once however many points it has.
    key = points["metric"].cat.codes.to_numpy().astype(np.int32) * len(Level) + points["level"].to_numpy()
    used_keys = np.flatnonzero(np.bincount(key))
    logged = []
    for used_key in used_keys.tolist():
        name_code, level = divmod(used_key, len(Level))
        logged.append(_LoggedMetric(logged_names[name_code], Level(level)))

    codes, categories = pd.factorize(pd.Index(_renamed(logged), dtype="str"))
    code_of_key = np.zeros(len(logged_names) * len(Level), np.int32)
    code_of_key[used_keys] = codes
    return pd.Categorical.from_codes(code_of_key[key], categories, validate=False)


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
