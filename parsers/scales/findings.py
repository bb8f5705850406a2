"""What can be wrong in a scale log."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding, SourceLine, rows_of
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.scales import options
from parsers.scales.analysis.grouping import count_where
from parsers.scales.rows import UNSTABLE_CV, dynamic_layers, layer_groups, layers, values_of

# amax / scale, by a part of the format's name. The first that fits counts.
_DIVISORS = {"nvfp4": 6 * 448, "e4m3fnuz": 240, "e4m3": 448, "e5m2": 57344, "int8": 127}
# Calibration clips a little by design, and so does rounding to six decimals.
_TOLERATED_CLIP_SHARE = 0.01
_TOLERATED_EXCESS = 1.05
_LAST_DECIMAL = 1e-6


def findings(data: Data) -> Iterator[Finding]:
    for rule in (_non_finite, _scale_ratio, _unstable_layers, _overflowing_scales, _step_mismatch):
        yield from rule(data)


def _non_finite(data: Data) -> Iterator[Finding]:
    """One finding a run, for the first layer: a NaN spreads to every layer after it."""
    groups = data.derived(layer_groups)
    bad = ~np.isfinite(values_of(data, "scale")) | np.isinf(values_of(data, "amax"))
    if not bad.any():
        return
    counts = count_where(bad, groups)
    hit = groups.keys[counts > 0].assign(records=counts[counts > 0])
    lines = values_of(data, "line")
    hit["line"] = [lines[members[bad[members]][0]] for members in map(groups.members, hit.index)]
    for run, rows in hit.sort_values("line").groupby("run"):
        first = next(rows_in(rows))
        others = rows["layer"].nunique() - 1
        message = (
            f"{first['layer']} is the first layer with a NaN or infinite input, at line {first['line']}: "
            f"{counted(int(rows['records'].sum()), 'record')} in all"
            + (f", in it and {counted(others, 'other layer')}" if others else "")
            + ". Look at what feeds it; the statistics leave these records out."
        )
        yield Finding("error", str(run), "non_finite", first["layer"], message, SourceLine(str(run), first["line"]))


def _unstable_layers(data: Data) -> Iterator[Finding]:
    frame = dynamic_layers(data)
    unstable = frame[frame["scale_cv"] >= UNSTABLE_CV].sort_values("scale_cv", ascending=False)
    for row in rows_in(unstable.drop_duplicates(["run", "layer"])):
        message = (
            f"{row['layer']} is unstable: its scale has a CV of {row['scale_cv']:.2f} over {row['count']:,} "
            f"{row['format']} calls, from {row['scale_min']:.3g} to {row['scale_max']:.3g}. From {UNSTABLE_CV} no "
            "static scale fits: keep it dynamic or leave it unquantised."
        )
        cursor = {"layer": row["layer"], "format": row["format"]}
        evidence = rows_of("scales.calibration", cursor, run=row["run"], unstable=True)
        yield Finding("warning", row["run"], "unstable_layer", row["layer"], message, evidence)


def _overflowing_scales(data: Data) -> Iterator[Finding]:
    frame = data.derived(layers)
    keys = ["run", "format", "layer"]
    provided = frame[frame["mode"] == "provided"][[*keys, "scale_max"]].rename(columns={"scale_max": "provided"})
    pairs = dynamic_layers(data).merge(provided, on=keys)
    pairs = pairs[pairs["scale_max"] > pairs["provided"] * _TOLERATED_EXCESS + _LAST_DECIMAL]
    groups, scales = data.derived(layer_groups), values_of(data, "scale")
    for row in rows_in(pairs.take(np.argsort(pairs["provided"] / pairs["scale_max"]))):
        share = np.mean(scales[groups.members(row["group"])] > row["provided"])
        if share > _TOLERATED_CLIP_SHARE:
            message = (
                f"{row['layer']} would clip in {share:.0%} of {row['count']:,} calls: its provided {row['format']} "
                f"scale is {row['provided']:.3g}, and its inputs needed up to {row['scale_max']:.3g}. "
                "Take a new one from scales.calibration."
            )
            evidence = rows_of("scales.layers", {"mode": "provided"}, **{key: row[key] for key in keys})
            yield Finding("warning", row["run"], "scale_overflow", row["layer"], message, evidence)


def _scale_ratio(data: Data) -> Iterator[Finding]:
    frame = dynamic_layers(data)
    precise = frame[frame["scale_mean"] > 50 * _LAST_DECIMAL]
    ratios = precise.assign(ratio=precise["amax_mean"] / precise["scale_mean"])
    for row in rows_in(ratios.groupby(["run", "format"])["ratio"].median().dropna().reset_index()):
        expected = next((divisor for part, divisor in _DIVISORS.items() if part in row["format"]), None)
        if expected and row["ratio"] > 0 and abs(row["ratio"] / expected - 1) > 0.05:
            known = [name for name, divisor in _DIVISORS.items() if abs(row["ratio"] / divisor - 1) < 0.02]
            message = (
                f"{row['format']} scales are amax / {row['ratio']:.0f}, but the format calls for amax / {expected}"
                + (f": the writer uses {known[0]}'s divisor" if known else "")
                + f". Unless that is meant, multiply them by {row['ratio'] / expected:.3g} before you ship them."
            )
            evidence = rows_of("scales.records", run=row["run"], format=row["format"], mode="dynamic")
            yield Finding("warning", row["run"], "scale_ratio", row["format"], message, evidence)


def _step_mismatch(data: Data) -> Iterator[Finding]:
    steps, passes = data.option(options.STEPS), data.option(options.CFG_PASSES)
    if not steps:
        return
    frame = dynamic_layers(data)
    for run, rows in frame[frame["count"] % (steps * passes) != 0].groupby("run"):
        first = next(rows_in(rows))
        message = (
            f"The records of {counted(rows['layer'].nunique(), 'layer')} do not fit {steps} steps × {passes} passes: "
            f"{first['layer']} has {first['count']:,}, which is no multiple of {steps * passes}. "
            "Check --steps and --cfg-passes; if the log merely stops within an image, the figures hold."
        )
        evidence = rows_of("scales.layers", {"layer": first["layer"]}, run=str(run), mode="dynamic")
        yield Finding("info", str(run), "step_mismatch", str(steps), message, evidence)
