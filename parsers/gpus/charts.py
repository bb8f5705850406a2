"""A GPU's curves beside its peers'."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Figure, LineChart, Mark, Note, Panels, Series
from parsers.core.model.views import Chart, Focus
from parsers.core.quantities import SHARE
from parsers.core.tables.sorting import as_floats
from parsers.gpus.analysis.samples import all_samples
from parsers.gpus.analysis.throttling import throttled_gpus
from parsers.gpus.wording import gpu_name

# Each measure's title and unit.
_MEASURES = {
    "util_frac": ("utilisation", SHARE),
    "sm_mhz": ("SM clock, MHz", ""),
    "temp_c": ("temperature, °C", ""),
    "power_w": ("power, W", ""),
    "memory_mib": ("memory, MiB", ""),
}


def main_curve(focus: Focus) -> Figure | None:
    """The measure in the cursor's column. Elsewhere, the clock of a throttled GPU, and else the first that varies."""
    in_order = [measure for measure in _MEASURES if focus.column.name.endswith(measure) and measure != "util_frac"]
    if (focus.data.derived(throttled_gpus).index == focus.row["gpu"]).any():
        in_order.append("sm_mhz")
    curves = filter(None, (_curve(focus, measure) for measure in (*in_order, *_MEASURES)))
    return next(filter(_varies, curves), None)


def _varies(chart: LineChart) -> bool:
    values = np.concatenate([series.y for series in chart.series])
    return bool(np.nanmin(values) < np.nanmax(values))


def curve_of(measure: str) -> Chart:
    def chart(focus: Focus) -> Figure | None:
        own, main = _curve(focus, measure), main_curve(focus)
        return None if own and main and own.title == main.title else own

    return chart


CURVES = (main_curve, *map(curve_of, _MEASURES))


def all_curves(focus: Focus) -> Figure | None:
    charts = list(filter(None, (_curve(focus, measure) for measure in _MEASURES))) if "gpu" in focus.row else []
    return Panels(gpu_name(focus.row), charts, columns=None) if charts else None


def _curve(focus: Focus, measure: str) -> LineChart | None:
    if focus.row["gpu"] is None:
        return None
    samples = focus.data.derived(all_samples)
    samples = samples[samples["machine"] == focus.row["machine"]]
    is_own = samples["gpu"] == focus.row["gpu"]
    own, peers = samples[is_own], samples[~is_own]
    if own[measure].count() < 2:
        return None
    x = "time_s" if own["time_s"].notna().all() else "poll"
    series = [
        Series(gpu_name({**focus.row, "host": None}), as_floats(own[x]), as_floats(own[measure])),
        *_peers(peers, x, measure),
    ]
    marks = [Mark(focus.row[x], "this row", "cursor")] if focus.row.get("poll") else []
    title, unit = _MEASURES[measure]
    is_time = x == "time_s"
    return LineChart(
        title, series, "time" if is_time else "poll", marks=marks, unit=unit, x_unit="s" if is_time else ""
    )


def _peers(peers: pd.DataFrame, x: str, measure: str) -> list[Series]:
    """Their range, since a host has more GPUs than a chart has colours."""
    by_poll = peers.groupby("poll")
    times = as_floats(by_poll[x].min())
    if peers["gpu"].nunique() < 2:
        return [Series("its peer", times, as_floats(by_poll[measure].min()))] if len(peers) else []
    highest, lowest = as_floats(by_poll[measure].max()), as_floats(by_poll[measure].min())
    return [Series("highest peer", times, highest), Series("lowest peer", times, lowest)]


def event_in_words(focus: Focus) -> Figure:
    row = focus.row
    who = f"{row['process']} (pid {row['pid']})" if row["memory_kb"] is not None else "It"
    title = " ".join(str(part) for part in (row["event"], row["code"]) if part is not None)
    return Note(title, "\n".join(filter(None, [f"{who} {row['meaning']}. {row['action']}", row["text"]])))
