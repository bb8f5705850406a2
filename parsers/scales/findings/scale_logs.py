"""What can be wrong in a scale log."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding, SourceLine, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.scales import options
from parsers.scales.analysis.grouping import count_where
from parsers.scales.analysis.layers import UNSTABLE_CV, layer_groups, values_of
from parsers.scales.analysis.rounding import LAST_DECIMAL
from parsers.scales.records import DIVISORS, QUANTISERS, divisor_of
from parsers.scales.rows import calibration, dynamic_layers, layers

_LEAST_PRECISE_SCALE = 50 * LAST_DECIMAL  # rounding moves a smaller one by more than 1%
_TOLERATED_RATIO_ERROR = 0.05
_SAME_DIVISOR_WITHIN = 0.02  # a ratio this near another format's divisor is taken to be that


def findings(data: Data) -> Iterator[Finding]:
    for rule in (_non_finite, _bad_scales, _scale_ratio, _unstable_layers, _overflowing_scales, _step_mismatch):
        yield from rule(data)


def _non_finite(data: Data) -> Iterator[Finding]:
    """Name the first layer of each run with a NaN or infinite input: a NaN spreads to every layer after it."""
    # An unknown amax is NaN too, as in every provided record, so only an infinite one counts.
    is_bad = ~np.isfinite(values_of(data, "scale")) | np.isinf(values_of(data, "amax"))
    if not is_bad.any():
        return
    for run, affected in _layers_with(data, is_bad).sort_values("line").groupby("run"):
        first = next(rows_in(affected))
        extent = f"{counted(int(affected['records'].sum()), 'record')} in all"
        other_layers = affected["layer"].nunique() - 1
        if other_layers:
            extent += f", in it and {counted(other_layers, 'other layer')}"
        message = (
            f"{first['layer']} is the first layer with a NaN or infinite input, at line {first['line']}: {extent}. "
            "Look at what feeds it; the statistics leave these records out."
        )
        evidence = SourceLine(str(run), first["line"])
        title = f"{first['layer']} has a NaN or infinite input"
        yield Finding("error", str(run), "non_finite", first["layer"], message, evidence, title=title)


def _layers_with(data: Data, is_bad: Array) -> pd.DataFrame:
    """The layers that have bad records, with how many `records` those are, and the `line` of the first."""
    groups = data.derived(layer_groups)
    counts = count_where(is_bad, groups)
    has_bad = counts > 0
    lines = values_of(data, "line")
    first_lines = []
    for group in np.flatnonzero(has_bad).tolist():
        members = groups.members(group)
        bad_members = members[is_bad[members]]
        first_lines.append(lines[bad_members[0]])
    return groups.keys[has_bad].assign(records=counts[has_bad], line=first_lines)


def _scale_ratio(data: Data) -> Iterator[Finding]:
    """Warn of scales that were derived from amax with another divisor than their format's."""
    dynamic = dynamic_layers(data)
    precise = dynamic[dynamic["scale_mean"] > _LEAST_PRECISE_SCALE]
    of_layers = precise.assign(ratio=precise["amax_mean"] / precise["scale_mean"])
    of_formats = of_layers.groupby(["run", "format"])["ratio"].median().dropna().reset_index()
    for row in rows_in(of_formats):
        format, ratio = row["format"], row["ratio"]
        expected = divisor_of(format)
        if expected is None or ratio <= 0 or abs(ratio / expected - 1) <= _TOLERATED_RATIO_ERROR:
            continue
        mismatch = f"{format} scales are amax / {ratio:.0f}, but the format calls for amax / {expected}"
        if other_format := _format_with_divisor(ratio):
            mismatch += f": the writer uses {other_format}'s divisor"
        message = f"{mismatch}. Unless that is meant, multiply them by {ratio / expected:.3g} before you ship them."
        evidence = rows_of("scales.records", run=row["run"], format=format, mode="dynamic")
        title = f"{format} scales have the wrong divisor"
        yield Finding("warning", row["run"], "scale_ratio", format, message, evidence, title=title)


def _format_with_divisor(ratio: float) -> str | None:
    for name, divisor in DIVISORS.items():
        if abs(ratio / divisor - 1) < _SAME_DIVISOR_WITHIN:
            return name
    return None


def _unstable_layers(data: Data) -> Iterator[Finding]:
    """Warn once of each unstable layer, in the format in which it varies most."""
    dynamic = dynamic_layers(data)
    worst_first = dynamic[dynamic["scale_cv"] >= UNSTABLE_CV].sort_values("scale_cv", ascending=False)
    for row in rows_in(worst_first.drop_duplicates(["run", "layer"])):
        message = (
            f"{row['layer']} is unstable: its scale has a CV of {row['scale_cv']:.2f} over {row['count']:,} "
            f"{row['format']} calls, from {row['scale_min']:.3g} to {row['scale_max']:.3g}. From {UNSTABLE_CV} no "
            "static scale fits: keep it dynamic or leave it unquantised."
        )
        cursor = {"layer": row["layer"], "format": row["format"]}
        evidence = rows_of("scales.calibration", cursor, run=row["run"], unstable=True)
        title = f"No static scale fits {row['layer']}"
        yield Finding("warning", row["run"], "unstable_layer", row["layer"], message, evidence, title=title)


def _overflowing_scales(data: Data) -> Iterator[Finding]:
    """Warn of provided scales that are too small for the inputs that the same layer saw, the worst first."""
    if not (data.derived(layers)["mode"] == "provided").any() and not data.count(QUANTISERS):
        return
    exceeded = data.derived(calibration).query("overflows")
    for row in rows_in(exceeded.take(np.argsort(exceeded["provided_scale"] / exceeded["scale_max"]))):
        share = f"{row['provided_clip_frac']:.0%}"
        source = f" in {row['checkpoint']}" if row["checkpoint"] else ""
        message = (
            f"{row['layer']} would clip in {share} of {row['count']:,} calls: its provided {row['format']} "
            f"scale{source} is {row['provided_scale']:.3g}, and its inputs needed up to {row['scale_max']:.3g}. "
            "Take a new one from scales.calibration."
        )
        cursor = {"layer": row["layer"], "format": row["format"]}
        evidence = rows_of("scales.calibration", cursor, run=row["run"], unsafe=True)
        title = f"{row['layer']}'s provided scale clips in {share} of calls"
        yield Finding("warning", row["run"], "scale_overflow", row["layer"], message, evidence, title=title)


def _bad_scales(data: Data) -> Iterator[Finding]:
    """Warn of layers whose scale is negative or always 0."""
    all_layers = data.derived(layers)
    bad = all_layers[(all_layers["scale_min"] < 0) | (all_layers["scale_max"] == 0)]
    needs = dynamic_layers(data).set_index(["run", "format", "layer"])["scale_max"].rename("needed")
    bad = bad.join(needs, on=["run", "format", "layer"])
    is_only_rounded = (bad["mode"] == "provided") & (bad["scale_min"] == 0) & (bad["needed"] < LAST_DECIMAL)
    for row in rows_in(bad[~is_only_rounded].drop_duplicates(["run", "layer"])):
        state, explanation = _what_is_wrong(row)
        title = f"{row['layer']} has a {row['mode']} scale {state}"
        message = f"{title}{explanation}"
        evidence = rows_of("scales.records", run=row["run"], format=row["format"], mode=row["mode"], layer=row["layer"])
        yield Finding("warning", row["run"], "bad_scale", row["layer"], message, evidence, title=title)


def _what_is_wrong(layer: Row) -> tuple[str, str]:
    if layer["scale_min"] < 0:
        return f"of {layer['scale_min']:.3g}", ". A scale cannot be negative: it was never set, or the log is damaged."
    if layer["mode"] == "provided":
        return "of 0", ", to the log's six decimals. Look at it in the checkpoint: the reciprocal of 0 is infinite."
    return "of 0", (
        f" in all {counted(layer['count'], 'call')}: it saw only zeros, so there is no scale to ship. "
        "Calibrate on data that reaches it, or take its peers' scale."
    )


def _step_mismatch(data: Data) -> Iterator[Finding]:
    """Says where the records do not make whole images, which casts doubt on --steps and --cfg-passes."""
    steps = data.option(options.STEPS)
    if not steps:
        return
    passes = data.option(options.CFG_PASSES)
    calls_per_image = steps * passes
    dynamic = dynamic_layers(data)
    has_remainder = dynamic["count"] % calls_per_image != 0
    for run, misfits in dynamic[has_remainder].groupby("run"):
        first = next(rows_in(misfits))
        layer_count = counted(misfits["layer"].nunique(), "layer")
        message = (
            f"The records of {layer_count} do not fit {steps} steps × {passes} passes: "
            f"{first['layer']} has {first['count']:,}, which is no multiple of {calls_per_image}. "
            "Check --steps and --cfg-passes; if the log merely stops within an image, the figures hold."
        )
        evidence = rows_of("scales.layers", {"layer": first["layer"]}, run=str(run), mode="dynamic")
        title = f"The records do not fit {steps} steps"
        yield Finding("info", str(run), "step_mismatch", str(steps), message, evidence, title=title)
