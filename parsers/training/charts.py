"""The charts of the training views."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Figure, Histogram, LineChart, Mark, Series
from parsers.core.model.views import Focus
from parsers.core.tables.sorting import as_floats
from parsers.training import limits
from parsers.training.analysis.attempts import restarts
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log, logs

_MOST_MARKS = 5


def against_step(focus: Focus) -> Figure | None:
    if not (shown := _curves(focus)):
        return None
    log, own = shown[0]
    like = [(log, curve) for log, curve in shown if curve.axis == own.axis]
    series = [Series(label, curve.position, curve.value) for label, _, curve in _labelled(like)]
    marks = [Mark(own.position[index], label) for index, label in _incidents(focus, log, own)]
    return LineChart(_title(like), series, own.axis, marks=marks)


def against_time(focus: Focus) -> Figure | None:
    shown = _curves(focus)
    timed = [(log, curve) for log, curve in shown if not np.isnan(curve.time_s).all()]
    if not timed or timed[0][1] is not shown[0][1]:
        return None
    log, own = timed[0]
    series = [Series(label, c.time_s - of.time_span[0], c.value) for label, of, c in _labelled(timed)]
    marks = [Mark(own.time_s[index] - log.time_span[0], label) for index, label in _incidents(focus, log, own)]
    return LineChart(_title(timed), series, "time, s", marks=[mark for mark in marks if not np.isnan(mark.x)])


def histogram(focus: Focus) -> Figure | None:
    return next((Histogram(curve.metric, curve.value) for _, curve in _curves(focus)), None)


def by_epoch(focus: Focus) -> Figure | None:
    """The cursor's column or, from the epoch's own, the first that has values."""
    own = focus.rows[focus.rows["run"] == focus.row["run"]]
    choices = (focus.column.name, "mean_loss", "accuracy", "duration_s")
    column = next((name for name in choices if name not in ("run", "epoch") and own[name].notna().any()), None)
    if column is None:
        return None
    runs = list(dict.fromkeys([focus.row["run"], *focus.rows["run"].unique()]))[: limits.CURVES_PER_CHART]
    series = []
    for run, label in zip(runs, _short_names(runs), strict=True):
        rows = focus.rows[focus.rows["run"] == run].sort_values("epoch")
        series.append(Series(label, as_floats(rows["epoch"]), as_floats(rows[column])))
    return LineChart(column, series, "epoch", marks=[Mark(focus.row["epoch"], "this row")])


def _curves(focus: Focus) -> list[tuple[Log, Curve]]:
    """The cursor's curve, then the same metric of the other runs and workers that the filter lets through."""
    everything = focus.data.derived(logs)
    log = everything[focus.row["run"]]
    metric = focus.row.get("metric") or (log.lead.metric if log.lead else None)
    others = [run for run in focus.rows["run"].unique() if run != log.run]
    workers = set(focus.rows["worker"].unique()) if "worker" in focus.rows else None
    own = sorted(log.curves_of(metric), key=lambda curve: curve.worker != focus.row.get("worker"))
    shown = [(log, curve) for curve in own]
    shown += [(everything[run], curve) for run in others for curve in everything[run].curves_of(metric) if own]
    return [(log, curve) for log, curve in shown if workers is None or curve.worker in workers]


def _labelled(shown: list[tuple[Log, Curve]]) -> Iterator[tuple[str, Log, Curve]]:
    shown = shown[: limits.CURVES_PER_CHART]
    runs = list(dict.fromkeys(log.run for log, _ in shown))
    run_labels = dict(zip(runs, _short_names(runs), strict=True))
    several_workers = len({curve.worker for _, curve in shown}) > 1
    for log, curve in shown:
        parts = [run_labels[log.run]] * (len(runs) > 1) + [f"worker {curve.worker}"] * several_workers
        yield " ".join(parts) or curve.metric, log, curve


def _title(shown: list[tuple[Log, Curve]]) -> str:
    metric = shown[0][1].metric
    too_many = len(shown) > limits.CURVES_PER_CHART
    return f"{metric} · {limits.CURVES_PER_CHART} of {len(shown):,} curves" if too_many else metric


def _incidents(focus: Focus, log: Log, curve: Curve) -> Iterator[tuple[int, str]]:
    if line := focus.row.get("line"):
        yield int(np.searchsorted(curve.line, line)), "this row"
    if (bad := ~np.isfinite(curve.value)).any():
        yield int(bad.argmax()), "not finite"
    for index in restarts(log, curve)[:_MOST_MARKS] if log.lead and len(restarts(log, log.lead)) else ():
        yield index, "restart"


def _short_names(runs: list[str]) -> list[str]:
    """Without the folders that all share."""
    shared = runs[0][: runs[0].rfind("/") + 1]
    while not all(run.startswith(shared) for run in runs):
        shared = shared[: shared.rfind("/", 0, -1) + 1]
    return [run.removeprefix(shared) for run in runs]
