"""Charts that fit in a cell."""

import math
from collections.abc import Sequence

RISING = " ▁▂▃▄▅▆▇█"
_LEVELS = 6  # without the full block, so that rows stay apart
_LEAST_SPREAD = 0.25  # of the largest value


def bar(share: float, width: int) -> str:
    """A bar in halves of a cell, thin enough to stay apart from the next row's. Anything above 0 shows."""
    if not share > 0:
        return ""
    cells, half = divmod(max(1, round(min(share, 1) * width * 2)), 2)
    return "━" * cells + "╸" * half


def sparkline(values: Sequence[float], width: int) -> str:
    """The values' course, with × for one that is not finite. A change of a few percent looks small."""
    values = [values[round(cell * (len(values) - 1) / max(1, width - 1))] for cell in range(width)]
    finite = [value / 2 for value in values if math.isfinite(value)]  # halved, so that differences stay finite
    low, high = min(finite, default=0), max(finite, default=0)
    spread = max(high - low, _LEAST_SPREAD * max(abs(low), abs(high))) or math.inf
    middle = (low + high) / 2
    levels = [(value / 2 - middle) / spread + 0.5 for value in values]
    return "".join(RISING[1 + round(level * _LEVELS)] if math.isfinite(level) else "×" for level in levels)
