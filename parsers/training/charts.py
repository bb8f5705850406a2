"""The charts of the training views."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Figure, Histogram, LineChart, Mark, Series
from parsers.core.model.views import Focus
from parsers.core.tables.sorting import as_floats
from parsers.training import limits
from parsers.training.analysis.attempts import restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log, logs_by_run

_MOST_RESTART_MARKS = 5


class _RunCurve(NamedTuple):
    log: Log
    curve: Curve


def against_step(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves:
        return None
    own_log, own = curves[0]
    on_same_axis = [each for each in curves if each.curve.axis == own.axis]
    series = [Series(label, curve.position, curve.value) for label, _, curve in _labelled(on_same_axis)]
    marks = [Mark(own.position[index], label) for index, label in _marked_points(focus, own_log, own)]
    return LineChart(_title(on_same_axis), series, own.axis, marks=marks)


def against_time(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves or not _has_times(curves[0].curve):
        return None
    own_log, own = curves[0]
    timed = [each for each in curves if _has_times(each.curve)]
    series = [Series(label, curve.time_s - log.time_span[0], curve.value) for label, log, curve in _labelled(timed)]
    marks = []
    for index, label in _marked_points(focus, own_log, own):
        since_start_s = own.time_s[index] - own_log.time_span[0]
        if not np.isnan(since_start_s):
            marks.append(Mark(since_start_s, label))
    return LineChart(_title(timed), series, "time, s", marks=marks)


def histogram(focus: Focus) -> Figure | None:
    curves = _curves(focus)
    if not curves:
        return None
    own = curves[0].curve
    return Histogram(own.metric, own.value)


def by_epoch(focus: Focus) -> Figure | None:
    """One column against the epoch, for the cursor's run and the others that the filter lets through."""
    column = _column_to_draw(focus)
    if column is None:
        return None
    own_run = focus.row["run"]
    runs = [own_run, *_other_runs(focus)][: limits.CURVES_PER_CHART]
    series = []
    for run, label in zip(runs, _short_names(runs), strict=True):
        rows = focus.rows[focus.rows["run"] == run].sort_values("epoch")
        series.append(Series(label, as_floats(rows["epoch"]), as_floats(rows[column])))
    return LineChart(column, series, "epoch", marks=[Mark(focus.row["epoch"], "this row")])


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
    curves = curves[: limits.CURVES_PER_CHART]
    runs = list(dict.fromkeys(log.run for log, _ in curves))
    short_name_of = dict(zip(runs, _short_names(runs), strict=True))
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
    if len(curves) > limits.CURVES_PER_CHART:
        return f"{metric} · {limits.CURVES_PER_CHART} of {len(curves):,} curves"
    return metric


def _marked_points(focus: Focus, log: Log, curve: Curve) -> Iterator[tuple[int, str]]:
    """The index and the label of each point to mark."""
    if line := focus.row.get("line"):
        yield int(np.searchsorted(curve.line, line)), "this row"
    non_finite = ~np.isfinite(curve.value)
    if non_finite.any():
        yield int(non_finite.argmax()), "not finite"
    run_was_restarted = log.main_curve is not None and len(restarts(log, log.main_curve)) > 0
    if run_was_restarted:
        for index in restarts(log, curve)[:_MOST_RESTART_MARKS]:
            yield index, "restart"


def _short_names(runs: list[str]) -> list[str]:
    """The runs' names without the folders that all of them share."""
    shared = _up_to_last_slash(runs[0])
    while not all(run.startswith(shared) for run in runs):
        shared = _up_to_last_slash(shared.removesuffix("/"))
    return [run.removeprefix(shared) for run in runs]


def _up_to_last_slash(path: str) -> str:
    return path[: path.rfind("/") + 1]
