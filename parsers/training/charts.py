"""The charts of the training views."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import MOST_SERIES, Figure, Histogram, LineChart, Mark, Panels, Series
from parsers.core.model.findings import SourceLine
from parsers.core.model.views import Focus
from parsers.core.tables.sorting import as_floats
from parsers.core.words import short_paths
from parsers.training.analysis.attempts import restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log, logs_by_run
from parsers.training.records import QUANTILES, names

_MOST_RESTART_MARKS = 5
_MOST_IN_A_GRID = 12
_MOST_TIMES_AS_LONG = 3
_OPTIMISER = re.compile(r"(?i)grad.?norm|^lr$|learning.?rate")


class _RunCurve(NamedTuple):
    log: Log
    curve: Curve


def against_step(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves:
        return None
    own_log, own = curves[0]
    on_same_axis = _most_alike([each for each in curves if each.curve.axis == own.axis])
    series = [
        Series(label, curve.position, curve.value, _colour(focus, log)) for label, log, curve in _labelled(on_same_axis)
    ]
    marks = [replace(mark, x=own.position[int(mark.x)]) for mark in _marked_points(focus, own_log, own)]
    return LineChart(_title(on_same_axis), series, own.axis, marks=marks, has_warm_up=_has_warm_up(own))


def _most_alike(curves: list[_RunCurve]) -> list[_RunCurve]:
    """Of more curves than fit, those that would not squeeze the first against the axis."""
    if len(curves) <= MOST_SERIES:
        return curves
    own = curves[0]
    limit = _MOST_TIMES_AS_LONG * own.curve.position[-1]
    return [each for each in curves if each is own or each.curve.position[-1] <= limit]


def main_curves(focus: Focus) -> Figure | None:
    """A chart for each of the main metrics of the cursor's run, with the other runs overlaid."""
    log = focus.data.derived(logs_by_run)[focus.row["run"]]
    varying = [curve for curve in log.curves if (curve.value != curve.value[0]).any()]
    metrics = list(dict.fromkeys(curve.metric for curve in sorted(varying, key=_interest)))
    runs = focus.rows[["run"]].drop_duplicates()
    charts = [
        against_step(replace(focus, rows=runs, row={"run": log.run, "metric": metric}))
        for metric in metrics[:_MOST_IN_A_GRID]
    ]
    return Panels("main metrics", list(filter(None, charts)), columns=None) if charts else None


def _interest(curve: Curve) -> tuple[bool, ...]:
    """Orders metrics: losses, then the gradient and the learning rate, then whatever can be better or worse."""
    name = curve.metric
    return not names.is_loss(name), not _OPTIMISER.search(name), not names.is_measured(name)


def _colour(focus: Focus, log: Log) -> int | None:
    return focus.data.run_numbers.get(log.run)


def _has_warm_up(curve: Curve) -> bool:
    return not names.is_hyperparameter(curve.metric)


def against_time(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves or not _has_times(curves[0].curve):
        return None
    own_log, own = curves[0]
    timed = [each for each in curves if _has_times(each.curve)]
    series = [
        Series(label, curve.time_s - log.time_span[0], curve.value, _colour(focus, log))
        for label, log, curve in _labelled(timed)
    ]
    marks = []
    for mark in _marked_points(focus, own_log, own):
        since_start_s = own.time_s[int(mark.x)] - own_log.time_span[0]
        if not np.isnan(since_start_s):
            marks.append(replace(mark, x=since_start_s))
    return LineChart(_title(timed), series, "time", marks=marks, x_unit="s", has_warm_up=_has_warm_up(own))


def histogram(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves:
        return None
    own = curves[0].curve
    return Histogram(own.metric, own.value)


def quantiles(focus: Focus) -> Figure | None:
    """How the cursor's histogram moves over the steps."""
    own = focus.rows[(focus.rows["run"] == focus.row["run"]) & (focus.rows["metric"] == focus.row["metric"])]
    own = own.sort_values("step", kind="stable")
    series = [Series(name, as_floats(own["step"]), as_floats(own[name])) for name in reversed(QUANTILES)]
    return LineChart(focus.row["metric"], series, "step", marks=[Mark(focus.row["step"], "this row", "cursor")])


def by_epoch(focus: Focus) -> Figure | None:
    """One column against the epoch, for the cursor's run and the others that the filter lets through."""
    column = _column_to_draw(focus)
    if column is None:
        return None
    own_run = focus.row["run"]
    runs = [own_run, *_other_runs(focus)][:MOST_SERIES]
    series = []
    for run, label in short_paths(runs).items():
        rows = focus.rows[focus.rows["run"] == run].sort_values("epoch")
        series.append(Series(label, as_floats(rows["epoch"]), as_floats(rows[column]), focus.data.run_numbers.get(run)))
    declared = next(each for each in focus.columns if each.name == column)
    marks = [Mark(focus.row["epoch"], "this row", "cursor")]
    return LineChart(declared.title, series, "epoch", marks=marks, unit=declared.type.unit)


def _column_to_draw(focus: Focus) -> str | None:
    """The cursor's column or, if that has nothing to draw, the first of the usual ones that has."""
    own_rows = focus.rows[focus.rows["run"] == focus.row["run"]]
    for name in (focus.column.name, "mean_loss", "accuracy", "duration_s"):
        if name not in ("run", "epoch") and own_rows[name].notna().any():
            return name
    return None


def _other_runs(focus: Focus) -> list[str]:
    return [run for run in focus.rows["run"].unique() if run != focus.row["run"]]


def _curves(focus: Focus) -> list[_RunCurve]:
    """The cursor's curve, then the same metric of the other workers and runs that the filter lets through."""
    logs = focus.data.derived(logs_by_run)
    log = logs[focus.row["run"]]
    metric = focus.row.get("metric")
    if not metric and log.main_curve:
        metric = (log.loss_curve or log.main_curve).metric
    own_worker_first = sorted(log.curves_of(metric), key=lambda curve: curve.worker != focus.row.get("worker"))
    if not own_worker_first:
        return []
    curves = [_RunCurve(log, curve) for curve in own_worker_first]
    for run in _other_runs(focus):
        curves += [_RunCurve(logs[run], curve) for curve in logs[run].curves_of(metric)]
    if "worker" not in focus.rows:
        return curves
    workers = set(focus.rows["worker"].unique())
    return [each for each in curves if each.curve.worker in workers]


def _has_times(curve: Curve) -> bool:
    return not np.isnan(curve.time_s).all()


def _labelled(curves: list[_RunCurve]) -> Iterator[tuple[str, Log, Curve]]:
    """As many curves as fit in a chart, each with a label that says what sets it apart."""
    curves = curves[:MOST_SERIES]
    runs = list(dict.fromkeys(log.run for log, _ in curves))
    short_name_of = short_paths(runs)
    workers = {curve.worker for _, curve in curves}
    for log, curve in curves:
        parts = []
        if len(runs) > 1:
            parts.append(short_name_of[log.run])
        if len(workers) > 1:
            parts.append(f"worker {curve.worker}")
        yield " ".join(parts) or curve.metric, log, curve


def _title(curves: list[_RunCurve]) -> str:
    metric = curves[0].curve.metric
    if len(curves) > MOST_SERIES:
        return f"{metric} · {MOST_SERIES} of {len(curves):,} curves"
    return metric


def _marked_points(focus: Focus, log: Log, curve: Curve) -> Iterator[Mark]:
    """Marks whose x is the index of a point."""
    if line := focus.row.get("line"):
        point = np.searchsorted(curve.line, log.line_at(SourceLine(focus.row["file"], line)))
        yield Mark(int(point), "this row", "cursor")
    non_finite = ~np.isfinite(curve.value)
    if non_finite.any():
        yield Mark(int(non_finite.argmax()), "not finite", "error")
    run_was_restarted = log.main_curve is not None and len(restarts(log, log.main_curve)) > 0
    if run_was_restarted:
        for index in restarts(log, curve)[:_MOST_RESTART_MARKS]:
            yield Mark(index, "restart")
