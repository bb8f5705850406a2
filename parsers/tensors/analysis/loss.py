"""What is lost between values and what comes back for them."""

import math
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.tally import count_where, dot


@dataclass
class Loss:
    count: int = 0
    signal: float = 0.0
    noise: float = 0.0
    worst: float = 0.0
    non_zero: int = 0
    flushed: int = 0

    def add(self, original: Array, restored: Array, weights: Array | None = None) -> None:
        """Finite values, the originals as float64."""
        with np.errstate(over="ignore"):
            error = original - restored
            self.signal += dot(original, original, weights)
            self.noise += dot(error, error, weights)
        non_zero = original != 0
        self.count += original.size if weights is None else int(weights.sum())
        self.worst = max(self.worst, float(error.max(initial=0)), -float(error.min(initial=0)))
        self.non_zero += count_where(non_zero, weights)
        self.flushed += count_where(non_zero & (restored == 0), weights)

    @property
    def mse(self) -> float | None:
        return self.noise / self.count if self.count else None

    @property
    def max_abs_error(self) -> float | None:
        return self.worst if self.count else None

    @property
    def sqnr_db(self) -> float | None:
        """Infinite where nothing is lost; unknown without a signal, or with one whose square float64 cannot hold."""
        if not 0 < self.signal < math.inf:
            return None
        return 10 * (math.log10(self.signal) - math.log10(self.noise)) if self.noise else math.inf

    @property
    def underflow_frac(self) -> float | None:
        return self.flushed / self.non_zero if self.non_zero else None
