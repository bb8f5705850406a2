"""What is lost between values and what comes back for them."""

import math
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.finite_values import count_where, sum_of_squares


@dataclass
class Loss:
    """Running totals over the pieces of a tensor."""

    count: int = 0
    signal: float = 0.0  # the sum of the originals' squares
    noise: float = 0.0  # the sum of the errors' squares
    largest_error: float = 0.0
    non_zero: int = 0
    flushed: int = 0  # non-zero values that came back as 0

    def add(self, original: Array, restored: Array, weights: Array | None = None) -> None:
        """Adds a piece. All values must be finite, and the originals float64."""
        with np.errstate(over="ignore"):
            error = original - restored
            self.signal += sum_of_squares(original, weights)
            self.noise += sum_of_squares(error, weights)
        self.count += original.size if weights is None else int(weights.sum())
        self.largest_error = max(self.largest_error, float(error.max(initial=0)), -float(error.min(initial=0)))
        non_zero = original != 0
        self.non_zero += count_where(non_zero, weights)
        self.flushed += count_where(non_zero & (restored == 0), weights)

    @property
    def mse(self) -> float | None:
        return self.noise / self.count if self.count else None

    @property
    def max_abs_error(self) -> float | None:
        return self.largest_error if self.count else None

    @property
    def sqnr_db(self) -> float | None:
        """Signal to quantisation noise. Unknown without a signal, or with one whose square float64 cannot hold."""
        if not 0 < self.signal < math.inf:
            return None
        if not self.noise:
            return math.inf
        return 10 * (math.log10(self.signal) - math.log10(self.noise))

    @property
    def underflow_frac(self) -> float | None:
        return self.flushed / self.non_zero if self.non_zero else None
