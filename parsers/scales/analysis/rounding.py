"""Gives small scales back the digits that the log's six decimals took. Their amax still has them."""

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.scales.records import DIVISORS, SCALES, divisor_of

LAST_DECIMAL = 1e-6

_LEAST_WITH_THREE_DIGITS = 100 * LAST_DECIMAL
_ROUNDING = 0.51 * LAST_DECIMAL  # with that of amax
_ARITHMETIC_ERROR = 0.01  # a writer may divide in bfloat16
_SAMPLED_RECORDS = 10_000


def precise_scales(data: Data) -> Array:
    """Each record's scale. One with under three digits is amax ÷ the divisor, if that rounds to what was printed."""
    printed: Array = data.records(SCALES, "scale")["scale"].to_numpy()
    if not (printed < _LEAST_WITH_THREE_DIGITS).any():
        return printed
    records = data.records(SCALES, "run", "format", "amax")
    all_amax = records["amax"].to_numpy()
    scales = printed.copy()
    for positions in records.groupby(["run", "format"]).indices.values():
        rows = np.asarray(positions)
        format = records["format"].iloc[rows[0]]
        rows = rows[np.isfinite(all_amax[rows]) & np.isfinite(printed[rows])]
        coarse = rows[(printed[rows] < _LEAST_WITH_THREE_DIGITS) & is_rounded(printed[rows])]
        if not len(coarse):
            continue
        sample = rows[:: 1 + len(rows) // _SAMPLED_RECORDS]
        if divisor := _writers_divisor(printed[sample], all_amax[sample], divisor_of(format)):
            coarse = coarse[_agrees(printed[coarse], all_amax[coarse], divisor)]
            scales[coarse] = all_amax[coarse] / divisor
    return scales


@np.errstate(all="ignore")
def is_rounded(scales: Array) -> Array:
    """Whether each has six decimals at most. Some logs have more."""
    rounded: Array = np.isclose(scales, scales.round(6), rtol=1e-9, atol=0)
    return rounded


@np.errstate(all="ignore")
def _writers_divisor(scales: Array, amax: Array, formats_own: int | None) -> float | None:
    """The divisor that fits most records. A writer may use another format's, or one of its own."""
    precise = scales >= _LEAST_WITH_THREE_DIGITS
    measured = float(np.median(amax[precise] / scales[precise])) if precise.any() else None
    # Where every scale is printed as 0, any large divisor fits, and only the format can tell.
    others = DIVISORS.values() if scales.any() else ()
    candidates = [divisor for divisor in (formats_own, *others, measured) if divisor]
    return max(candidates, key=lambda divisor: _agrees(scales, amax, divisor).sum(), default=None)


def _agrees(scales: Array, amax: Array, divisor: float) -> Array:
    agrees: Array = np.abs(amax / divisor - scales) <= _ROUNDING + _ARITHMETIC_ERROR * scales
    return agrees
