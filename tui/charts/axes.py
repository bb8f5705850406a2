"""Axes, their ticks, and short labels for numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array

# Limits within which sums, differences and powers of ten stay finite and distinct.
HUGE = 1e300
_TINY = 1e-300
_LARGEST_EXPONENT = 308
_LEAST_RELATIVE_SPREAD = 1e-12

_SUFFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
_SUFFIX_FROM = 1e4  # 9,999 is as short as 10.0k, and exact
_LEAST_DECADES_FOR_LOG_TICKS = 1.5  # a shorter axis has too few powers of ten
_ROUND_STEPS = (1, 2, 5, 10)


class RulerLabel(NamedTuple):
    column: int
    text: str


@dataclass(frozen=True)
class Axis:
    """Maps values to positions from 0 to 1. With `log`, `low` and `high` are logarithms."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, low: float, high: float, log: bool = False, margin: float = 0.0) -> "Axis":
        """An axis for these values, longer at each end by the share `margin`. It has a length even if they agree."""
        if log:
            low, high = math.log10(low), math.log10(high)
        else:
            low, high = np.clip([low, high], -HUGE, HUGE).tolist()
        spread = high - low
        if spread > max(abs(low) * _LEAST_RELATIVE_SPREAD, _TINY):
            padding = spread * margin
        elif low:
            padding = max(abs(low) / 10, _TINY)
        else:
            padding = 0.5
        return cls(low - padding, high + padding, log)

    @np.errstate(all="ignore")
    def position(self, values: Array | float) -> Array:
        scaled = np.log10(values) if self.log else np.asarray(values)
        positions: Array = (scaled - self.low) / (self.high - self.low)
        return positions

    def value(self, position: float) -> float:
        scaled = self.low + position * (self.high - self.low)
        return float(_power_of_ten(scaled) if self.log else scaled)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, and their labels."""
        length = self.high - self.low
        if self.log and length < _LEAST_DECADES_FOR_LOG_TICKS:
            return Axis(self.value(0), self.value(1)).ticks(most)
        step = _round_step(length / max(1, most))
        if self.log:
            step = max(1, step)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        values = [step * multiple for multiple in range(first, last + 1)]
        if self.log:
            values = [_power_of_ten(value) for value in values]
        return list(zip(values, distinct_labels(values), strict=True))


def _power_of_ten(exponent: float) -> float:
    return float(10.0 ** min(exponent, _LARGEST_EXPONENT))


def _round_step(at_least: float) -> float:
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(power * factor for factor in _ROUND_STEPS if power * factor >= at_least)


def can_be_placed(value: float, log: bool) -> bool:
    """Whether the value has a position on a linear or logarithmic axis."""
    return math.isfinite(value) and (value > 0 or not log)


def brief(value: float) -> str:
    """The value to three significant digits, in few characters."""
    size = abs(value)
    for suffix, unit in _SUFFIXES.items():
        if max(unit, _SUFFIX_FROM) <= size < unit * 1000:
            return f"{value / unit:.3g}{suffix}"
    if 1000 <= size < _SUFFIX_FROM:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"  # adding 0 turns -0 into 0


def distinct_labels(values: Sequence[float]) -> list[str]:
    """Labels with as few digits as tell the values apart."""
    labels = [brief(value) for value in values]
    for digits in range(4, 16):
        if len(set(labels)) == len(labels):
            break
        labels = [_with_digits(value, digits) for value in values]
    return labels


def _with_digits(value: float, digits: int) -> str:
    if 10**digits <= abs(value) < 1e12:  # in full, where `g` would give an exponent
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def ruler(labels: Sequence[RulerLabel], indent: int, width: int, centred: bool = True) -> Text:
    """A line with the labels under their columns. One that would touch an earlier one is left out."""
    cells = [" "] * width
    for column, text in labels:
        start = indent + column
        if centred:
            start -= len(text) // 2
        start = min(max(0, start), width - len(text))
        end = start + len(text)
        with_neighbours = "".join(cells[max(0, start - 1) : end + 1])
        if start >= 0 and not with_neighbours.strip():
            cells[start:end] = text
    return Text("".join(cells))
