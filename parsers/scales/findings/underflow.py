"""`underflow`: the layers in which a cast turns most values into 0, or more and more of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.core.model.findings import Finding, SourceLine
from parsers.core.tables.data import Data
from parsers.scales.records import STATISTICS
from parsers.scales.rows import STATISTIC_KEYS

_UNDERFLOWS = "underflows%"
_NOTABLE_PERCENT = 5
_HIGH_PERCENT = 30  # as the usual level, over the last third
_RISE_FACTOR, _RISE_POINTS = 2, 5  # from the first third to the last
_FEWEST_FOR_A_TREND = 6
_MOST_LAYERS = 3  # of one run


class _Underflow(NamedTuple):
    finding: Finding
    peak: float


def findings(data: Data) -> Iterator[Finding]:
    records = data.records(STATISTICS)
    # Delayed scaling begins with a scale of 1, and underflows for that reason alone.
    is_judged = (
        records["statistic"].str.contains(_UNDERFLOWS) & (records["iteration"] > 0) & np.isfinite(records["value"])
    )
    for _, run in records[is_judged].groupby("run", sort=False):
        found = [_judged(curve) for _, curve in run.groupby(STATISTIC_KEYS) if curve["value"].max() >= _NOTABLE_PERCENT]
        by_layer: dict[str, Finding] = {}
        for finding, _ in sorted(found, key=lambda each: (each.finding.severity == "info", -each.peak)):
            by_layer.setdefault(finding.subject, finding)
        yield from list(by_layer.values())[:_MOST_LAYERS]


def _judged(curve: pd.DataFrame) -> _Underflow:
    values = curve["value"].to_numpy()
    peak = curve.iloc[int(values.argmax())]
    third = max(1, len(values) // 3)
    early, late = np.median(values[:third]), np.median(values[-third:])
    rises = len(values) >= _FEWEST_FOR_A_TREND and late >= max(_RISE_FACTOR * early, early + _RISE_POINTS)
    recipe = peak["statistic"].partition(_UNDERFLOWS)[0].rstrip("_")
    usually = f"rising from {early:.3g}% to {late:.3g}%" if rises else f"lately {late:.3g}%"
    title = f"{peak['layer']}'s {peak['tensor']} underflows by up to {peak['value']:.3g}%"
    message = (
        f"{title}, at iteration {peak['iteration']}, {usually}: that share of its values becomes 0 in the cast. "
        "If the loss suffers, try block scaling or higher precision here."
    )
    if recipe:
        message += f" The figure is for {recipe}, which may only be logged for comparison."
    is_serious = (rises or late >= _HIGH_PERCENT) and not recipe
    evidence = SourceLine(peak["file"], int(peak["line"]))
    finding = Finding(
        "warning" if is_serious else "info", peak["run"], "underflow", peak["layer"], message, evidence, title=title
    )
    return _Underflow(finding, peak["value"])
