"""Axes, their ticks, and short labels for numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from rich.text import Span, Text

from parsers.core.model.figures import Array
from parsers.core.quantities import SIZE, Unit, fitting_unit, quantity, with_unit

# Limits within which sums, differences and powers of ten stay finite and distinct.
HUGE = 1e300
_TINY = 1e-300
_LARGEST_EXPONENT = 308
_LEAST_RELATIVE_SPREAD = 1e-12
_ROUNDING_ERROR = 1e-9

_SUFFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
_SUFFIX_FROM = 1e4  # 9,999 is as short as 10.0k, and exact
_LEAST_DECADES_FOR_LOG_TICKS = 1.5  # a shorter axis has too few powers of ten
_ROUND_STEPS = (1, 2, 5, 10)
_FURTHER_TRIES = 4


class RulerLabel(NamedTuple):
    column: int
    text: str
    style: str = ""


@dataclass(frozen=True)
class Axis:
    """Maps values to positions from 0 to 1. With `log`, `low` and `high` are logarithms."""

    low: float
    high: float
    log: bool = False
    unit: str = ""
    whole_numbers: bool = False  # of its ticks

    @classmethod
    def around(cls, low: float, high: float, log: bool = False, margin: float = 0.0, unit: str = "") -> "Axis":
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
        return cls(low - padding, high + padding, log, unit)

    @np.errstate(all="ignore")
    def position(self, values: Array | float) -> Array:
        scaled = np.log10(values) if self.log else np.asarray(values)
        positions: Array = (scaled - self.low) / (self.high - self.low)
        return positions

    def value(self, position: float) -> float:
        scaled = self.low + position * (self.high - self.low)
        return float(_power_of_ten(scaled) if self.log else scaled)

    def part(self, start: float, share: float) -> "Axis":
        """A share of its length, from a position on."""
        length = self.high - self.low
        part = replace(self, low=self.low + start * length, high=self.low + (start + share) * length)
        return part if share < 1 and part.high - part.low > abs(part.low) * _LEAST_RELATIVE_SPREAD + _TINY else self

    def holds(self, value: float) -> bool:
        return bool(-_ROUNDING_ERROR <= self.position(value) <= 1 + _ROUNDING_ERROR)

    def cell_of(self, value: float, cells: int) -> int:
        """Which of so many equal parts holds the value."""
        return int(np.clip(np.nan_to_num(self.position(value)) * cells, 0, cells - 1))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """About so many round values, but two if it can, and their labels."""
        for wanted in range(most, most + _FURTHER_TRIES):
            ticks = self._log_ticks(wanted) if self.log else self._linear_ticks(wanted)
            if len(ticks) >= 2:
                break
        return [tick for tick in ticks if not self.whole_numbers or tick[0] == round(tick[0])]

    def _linear_ticks(self, most: int) -> list[tuple[float, str]]:
        unit = fitting_unit(max(abs(self.low), abs(self.high)), self.unit) or Unit("", 1)
        low, high = np.clip([self.low / unit.size, self.high / unit.size], -HUGE, HUGE).tolist()
        values = _multiples(_round_step(max(_TINY, high - low) / most), low, high) if high > low else []
        labels = [label if value == 0 else with_unit(label, unit.name) for value, label in distinct_labels(values)]
        return [(value * unit.size, label) for value, label in zip(values, labels, strict=True)]

    def _log_ticks(self, most: int) -> list[tuple[float, str]]:
        if self.high - self.low < _LEAST_DECADES_FOR_LOG_TICKS:
            return replace(self, low=self.value(0), high=self.value(1), log=False).ticks(most)
        decades = math.log10(2) if self.unit == SIZE else 1  # of the base, whose powers are the ticks
        step = max(1, _round_step((self.high - self.low) / decades / most))
        exponents = _multiples(step, self.low / decades, self.high / decades)
        values = [_power_of_ten(exponent * decades) for exponent in exponents]
        return [(value, brief(float(f"{value:.12g}"), self.unit)) for value in values]


def _multiples(step: float, low: float, high: float) -> list[float]:
    first, last = math.ceil(low / step - _ROUNDING_ERROR), math.floor(high / step + _ROUNDING_ERROR)
    return [step * multiple for multiple in range(first, last + 1)]


def _power_of_ten(exponent: float) -> float:
    return float(10.0 ** min(exponent, _LARGEST_EXPONENT))


def _round_step(about: float) -> float:
    power = 10.0 ** math.floor(math.log10(about))
    return power * min(_ROUND_STEPS, key=lambda factor: abs(math.log(power * factor / about)))


def can_be_placed(value: float, log: bool) -> bool:
    """Whether the value has a position on a linear or logarithmic axis."""
    return math.isfinite(value) and (value > 0 or not log)


def brief(value: float, unit: str = "") -> str:
    """The value to three significant digits, in few characters."""
    if fitting_unit(value, unit):
        return quantity(value, unit)
    size = abs(float(f"{value:.3g}"))  # 999,700 is 1M
    for suffix, power in _SUFFIXES.items():
        if max(power, _SUFFIX_FROM) <= size < power * 1000:
            return f"{value / power:.3g}{suffix}"
    if 1000 <= size < _SUFFIX_FROM:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"  # adding 0 turns -0 into 0


def distinct_labels(values: Sequence[float]) -> list[tuple[float, str]]:
    """Each value with its label, in as few digits as state all of them exactly."""
    for digits in range(3, 16):
        if all(math.isclose(float(f"{value:.{digits}g}"), value, rel_tol=_LEAST_RELATIVE_SPREAD) for value in values):
            break
    return [(value, brief(value) if digits == 3 else _with_digits(value, digits)) for value in values]


def _with_digits(value: float, digits: int) -> str:
    if 10**digits <= abs(value) < 1e12:  # in full, where `g` would give an exponent
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def ruler(labels: Sequence[RulerLabel], indent: int, width: int, centred: bool = True) -> Text:
    """A line with the labels under their columns. One that would touch an earlier one is left out."""
    cells = [" "] * width
    spans = []
    for column, text, style in labels:
        start = indent + column
        if centred:
            start -= len(text) // 2
        start = min(max(0, start), width - len(text))
        end = start + len(text)
        with_neighbours = "".join(cells[max(0, start - 1) : end + 1])
        if start >= 0 and not with_neighbours.strip():
            cells[start:end] = text
            spans.append(Span(start, end, style))
    return Text("".join(cells), spans=spans)
