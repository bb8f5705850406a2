"""Student's t distribution. SciPy has it too, but takes longer to import than a trace takes to judge."""

import numpy as np

from parsers.core.model.figures import Array


def upper_tail(t_scores: Array, degrees_of_freedom: int) -> Array:
    """The chance of a higher score. For whole degrees of freedom, a finite series (Abramowitz and Stegun, 26.7)."""
    if degrees_of_freedom < 1:
        return np.ones(len(t_scores))
    angles = np.arctan(t_scores / np.sqrt(degrees_of_freedom))
    sines, cosines = np.sin(angles), np.cos(angles)

    series = np.zeros(len(t_scores))
    for power in range(degrees_of_freedom - 2, -1, -2):
        series = 1 + series * cosines**2 * (power + 1) / (power + 2)

    is_odd = degrees_of_freedom % 2
    between_the_tails = (angles + sines * cosines * series) * 2 / np.pi if is_odd else sines * series
    tail: Array = np.clip((1 - between_the_tails) / 2, 0, 1)
    return tail
