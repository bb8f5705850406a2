"""Numbers as people read them: few digits, in a unit that fits."""

import math
from typing import NamedTuple

SHARE = "0 to 1"  # the unit of a fraction, which reads as a percentage
SIZE = "bytes"
GIGABYTE = "GB"
NS_PER_S = 1e9
SECONDS_IN = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}

# Numbers outside this range get an exponent.
_SMALLEST_PLAIN = 1e-3
_LARGEST_PLAIN = 1e12


class Unit(NamedTuple):
    name: str
    size: float  # in the unit of the values


class _Step(NamedTuple):
    name: str
    size: float
    used_from: float


_DURATIONS = (
    _Step("ns", 1e-9, 0),
    _Step("µs", 1e-6, 1e-6),
    _Step("ms", 1e-3, 1e-3),
    _Step("s", 1, 1),
    _Step("min", 60, 180),
    _Step("h", 3600, 2 * 3600),
    _Step("d", 86400, 4 * 86400),
)
# Buffers come in powers of two.
_SIZES = tuple(_Step(name, 1024**power, 1024**power) for power, name in enumerate(("B", "KiB", "MiB", "GiB", "TiB")))
_FILE_SIZES = tuple(_Step(name, 1000**power, 1000**power) for power, name in enumerate(("B", "kB", "MB", "GB", "TB")))
_ROUNDS_UP_FROM = 0.9995  # 999.6 ms reads better as 1 s than as 1,000 ms


def number(value: float, digits: int = 4) -> str:
    """The value to so many significant digits. Zeros at its end stay only where it was rounded."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    if not _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return f"{value:.{max(3, digits - 1)}g}"
    rounded = float(f"{value:.{digits}g}")
    text = f"{value:,.{decimals_for(rounded, digits)}f}"
    is_exact = math.isclose(rounded, value, rel_tol=1e-9)
    return text.rstrip("0").rstrip(".") if is_exact and "." in text else text


def decimals_for(value: float, digits: int) -> int:
    digits_before_point = math.floor(math.log10(abs(value))) + 1
    return max(0, digits - digits_before_point)


def fitting_unit(value: float, unit: str) -> Unit | None:
    """The unit in which a duration, a size or a share reads best. None for any other quantity."""
    if unit == SHARE:
        return Unit("%", 0.01)
    if unit == SIZE:
        steps, size = _SIZES, 1.0
    elif unit == GIGABYTE:
        steps, size = _FILE_SIZES, 1e9
    elif unit in SECONDS_IN:
        steps, size = _DURATIONS, SECONDS_IN[unit]
    else:
        return None
    if value == 0 or not math.isfinite(value):
        return Unit("B" if unit == SIZE else unit, 1)
    reached = [step for step in steps if abs(value) * size >= step.used_from * _ROUNDS_UP_FROM]
    step = reached[-1] if reached else steps[0]
    return Unit(step.name, step.size / size)


def quantity(value: float, unit: str = "", digits: int = 3) -> str:
    """`41 µs`, `1.5 GiB` or `12.5%`. In any other unit, the bare number with one more digit."""
    fitting = fitting_unit(value, unit)
    if fitting is None or not math.isfinite(value):
        return number(value, digits + 1)
    return with_unit(number(value / fitting.size, digits), fitting.name)


def with_unit(figure: str, unit: str) -> str:
    return f"{figure}{unit}" if unit in ("%", "") else f"{figure} {unit}"
