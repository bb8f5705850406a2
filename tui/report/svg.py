"""Figures as inline SVG. They have the same points and axes as on the screen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import MOST_SERIES, Bars, Heatmap, Histogram, LineChart, OverlaidHistograms, Timeline
from parsers.core.quantities import SHARE, quantity
from tui.charts import Controls
from tui.charts.axes import HUGE, Axis, brief
from tui.charts.bins import BINS_PER_ROOT, Sample, axis_for, count_axis, has_heavy_tail, log_notes, wants_log_counts
from tui.charts.curves import Curves, extremes
from tui.charts.drawing import colour_numbers, zoom_notes
from tui.charts.heatmap import columns_in_view, intensities, limits_of, pooled_grid
from tui.charts.timeline import coverage, first_view, lanes_in_view
from tui.report.canvas import LINE_HEIGHT, Canvas, escaped

_PLOT_HEIGHT = 220
_LABEL_WIDTH = 250
_MOST_BARS = 40
_MOST_BINS = 80
_MORE_BINS = 1.5  # for each press of +
_MOST_CELLS = (32, 100)  # of a heatmap: rows and columns
_TIMELINE_CELLS = 400
_COLUMN_LABELS = 8
_BAR_MARGIN = 0.15  # of a row's height


class _Picture(NamedTuple):
    canvas: Canvas | None
    notes: Sequence[str] = ()
    legend: Sequence[tuple[int, str]] = ()  # colours and names


@np.errstate(all="ignore")
def drawn(figure: LineChart | Histogram | OverlaidHistograms | Bars | Heatmap | Timeline, controls: Controls) -> str:
    match figure:
        case LineChart():
            picture = _lines(figure, controls)
        case Histogram():
            picture = _histograms({"": figure}, controls)
        case OverlaidHistograms():
            picture = _histograms(figure.members, controls)
        case Bars():
            picture = _bars(figure)
        case Heatmap():
            picture = _heatmap(figure, controls)
        case Timeline():
            picture = _timeline(figure, controls)
    notes = "".join(f" · {escaped(note)}" for note in picture.notes)
    legend = "".join(
        f' <span><b style="color:var(--{_colour(number)})">■</b> {escaped(name)}</span>'
        for number, name in picture.legend
    )
    content = picture.canvas.svg() if picture.canvas else "<p>No values.</p>"
    return f"<figure><figcaption><b>{escaped(figure.title)}</b>{notes}{legend}</figcaption>{content}</figure>"


def _colour(number: int) -> str:
    return f"s{number % MOST_SERIES}"


def _lines(figure: LineChart, controls: Controls) -> _Picture:
    chart = Curves.of(figure, controls)
    if chart is None:
        return _Picture(None)
    canvas = Canvas(_PLOT_HEIGHT)
    canvas.axes(chart.x_axis, chart.y_axis)
    for mark in chart.marks:
        if mark.role != "cursor":
            canvas.mark(mark, chart.x_axis)
    for threshold in figure.thresholds:
        canvas.threshold(threshold, chart.y_axis)
    for curve in reversed(chart.curves):
        for stretch in curve.stretches:
            xs = np.nan_to_num(chart.x_axis.position(stretch.x)).clip(0, 1)
            ys = np.nan_to_num(chart.y_axis.position(stretch.y)).clip(0, 1)
            if figure.joined and len(xs) > 1:
                kept = extremes((xs * canvas.width / 2).astype(int), ys)
                canvas.line(xs[kept], ys[kept], _colour(curve.colour))
            else:
                for x, y in np.unique(np.column_stack([xs, ys]).round(2), axis=0):
                    canvas.dot(x, y, _colour(curve.colour))
    legend = [(curve.colour, curve.label) for curve in chart.curves if len(chart.curves) > 1]
    notes = list(chart.notes)
    if points := figure.highlights:
        notes.append(f"dots: {points.label}")
        for x, y in zip(points.x, points.y, strict=True):
            if chart.x_axis.holds(x) and chart.y_axis.holds(y):
                canvas.dot(float(chart.x_axis.position(x)), float(chart.y_axis.position(y)), "green", radius=4)
    return _Picture(canvas, notes, legend)


def _histograms(members: dict[str, Histogram], controls: Controls) -> _Picture:
    """One shows its counts, and several their shares."""
    first = next(iter(members.values()))
    log_values = controls.log_x != all(map(has_heavy_tail, members.values()))
    samples = {name: Sample.of(member, log_values) for name, member in members.items()}
    samples = {name: sample for name, sample in samples.items() if len(sample.values)}
    if not samples:
        return _Picture(None)
    axis = axis_for(first, list(samples.values()), log_values).part(controls.pan, controls.visible_share)
    are_several = len(samples) > 1
    usual_bins = min(_MOST_BINS, BINS_PER_ROOT * math.sqrt(min(sample.size for sample in samples.values())))
    bins = math.ceil(usual_bins * _MORE_BINS**controls.level) + 1
    counts = np.array([sample.counts(axis, bins, controls.zoom > 0) for sample in samples.values()], float)
    log_counts = wants_log_counts(counts[0]) if first.log_counts is None else first.log_counts
    log_counts = log_counts != controls.log_y and not are_several
    if are_several:
        counts /= [[sample.size] for sample in samples.values()]
    y_axis = count_axis(counts.max(), log_counts, SHARE if are_several else "")

    canvas = Canvas(_PLOT_HEIGHT)
    canvas.axes(axis, y_axis)
    colours = colour_numbers([members[name].colour for name in samples])
    for member, number in np.argwhere(counts):
        xs = (number / bins, (number + 0.9) / bins)
        ys = (0, float(y_axis.position(counts[member, number])))
        canvas.box(xs, ys, _colour(colours[member]), 0.6 if are_several else 1)
    for mark in first.marks:
        canvas.mark(mark, axis)
    summaries = [f"{name} {members[name].summary or sample.summary(first.unit)}" for name, sample in samples.items()]
    notes = [*log_notes(log_counts, log_values), *zoom_notes(controls)]
    notes += [note for sample in samples.values() for note in sample.notes]
    if are_several:
        return _Picture(canvas, notes, list(zip(colours, summaries, strict=True)))
    return _Picture(canvas, summaries + notes)


def _row(number: int, count: int, margin: float = 0) -> tuple[float, float]:
    """The bottom and the top of a row, counted from the top."""
    return 1 - (number + 1 - margin) / count, 1 - (number + margin) / count


def _bars(figure: Bars) -> _Picture:
    if not len(figure.labels) or not figure.parts:
        return _Picture(None)
    first = max(0, min((figure.cursor or 0) - _MOST_BARS // 2, len(figure.labels) - _MOST_BARS))
    shown = range(first, min(first + _MOST_BARS, len(figure.labels)))
    values = np.column_stack([np.asarray(part, float) for part in figure.parts.values()])
    sizes = np.abs(np.nan_to_num(values, posinf=0, neginf=0)).clip(max=HUGE)
    axis = Axis.around(0, max(sizes.sum(axis=1).max(), figure.threshold.x if figure.threshold else 0) or 1)
    canvas = Canvas(len(shown) * LINE_HEIGHT, left=_LABEL_WIDTH, right=_LABEL_WIDTH // 2 + 30)
    for number, bar in enumerate(shown):
        ys = _row(number, len(shown), _BAR_MARGIN)
        ends = axis.position(np.append(0, sizes[bar].cumsum()))
        for part in np.flatnonzero(sizes[bar]).tolist():
            canvas.box((ends[part], ends[part + 1]), ys, _colour(part), 0.3 if values[bar, part] < 0 else 1)
        total = quantity(np.nansum(values[bar]), figure.unit) if np.isfinite(values[bar]).any() else ""
        flag = (figure.flags or {}).get(bar)
        canvas.label(sum(ys) / 2, figure.labels[bar])
        canvas.text(ends[-1], sum(ys) / 2, f"{total} ◂ {flag}" if flag else total, shift=(6, 4))
    if figure.threshold:
        canvas.mark(figure.threshold, axis)
    notes = [f"{len(shown)} of {len(figure.labels):,}"] if len(shown) < len(figure.labels) else []
    return _Picture(canvas, notes, list(enumerate(figure.parts)) if len(figure.parts) > 1 else [])


def _heatmap(figure: Heatmap, controls: Controls) -> _Picture:
    values = np.where(np.isfinite(figure.values), figure.values, np.nan)
    if np.isnan(values).all():
        return _Picture(None)
    low, high = limits_of(figure, values)
    in_view = columns_in_view(figure, controls)
    grid, rows, columns = pooled_grid(values[:, in_view], *_MOST_CELLS, figure.pool)
    columns += in_view.start
    shares = intensities(grid, (low, high), controls.log_y)
    canvas = Canvas(len(rows) * LINE_HEIGHT, left=_LABEL_WIDTH)
    for number, row in enumerate(rows):
        ys = _row(number, len(rows))
        canvas.label(sum(ys) / 2, figure.row_labels[row])
        for column in np.flatnonzero(~np.isnan(grid[number])).tolist():
            xs = (column / len(columns), (column + 1) / len(columns))
            canvas.box(xs, ys, _colour(0), 0.05 + 0.95 * shares[number, column])
    for column in range(0, len(columns), max(1, len(columns) // _COLUMN_LABELS)):
        canvas.text(column / len(columns), 0, figure.column_labels[columns[column]][:12], shift=(0, LINE_HEIGHT))
    scale = f"from {brief(low, figure.unit)} (pale) to {brief(high, figure.unit)}"
    if figure.levels:
        scale = f"from pale to dark: {', '.join(figure.levels)}"
    return _Picture(canvas, [f"{scale}, log" if controls.log_y else scale, *zoom_notes(controls)])


def _timeline(figure: Timeline, controls: Controls) -> _Picture:
    if not any(len(lane.starts) for lane in figure.lanes):
        return _Picture(None)
    axis = first_view(figure).part(controls.pan, controls.visible_share)
    lanes = [figure.lanes[number] for number in lanes_in_view(figure, axis, _MOST_BARS)[:_MOST_BARS]]
    edges = np.linspace(axis.low, axis.high, _TIMELINE_CELLS + 1)
    canvas = Canvas(len(lanes) * LINE_HEIGHT, left=_LABEL_WIDTH // 2)
    canvas.axes(axis)
    for number, lane in enumerate(lanes):
        ys = _row(number, len(lanes), _BAR_MARGIN)
        canvas.label(sum(ys) / 2, lane.label)
        shares = coverage(lane, len(figure.classes), edges)
        for cell in np.flatnonzero(shares.sum(axis=0) > 0.01):
            xs = (cell / _TIMELINE_CELLS, (cell + 1) / _TIMELINE_CELLS)
            canvas.box(xs, ys, _colour(int(shares[:, cell].argmax())), min(1, shares[:, cell].sum()))
    return _Picture(canvas, legend=list(enumerate(figure.classes)))
