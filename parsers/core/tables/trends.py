"""A curve in a few numbers, for the sparkline beside a cell."""

import numpy as np

from parsers.core.model.figures import Array

_PIECES = 12
_MOST_VALUES_OF_A_PIECE = 200
_FEWEST_VALUES = 3


def trend_of(values: Array) -> tuple[float, ...] | None:
    """The median of each of a few equal pieces; NaN for a piece that holds one. None for a curve too short."""
    if len(values) < _FEWEST_VALUES:
        return None
    stride = max(1, len(values) // (_PIECES * _MOST_VALUES_OF_A_PIECE))
    pieces = np.array_split(values[::stride], min(_PIECES, len(values)))
    return tuple(float(np.sort(piece)[len(piece) // 2]) if np.isfinite(piece).all() else np.nan for piece in pieces)
