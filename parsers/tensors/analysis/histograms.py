"""The two histograms that are kept with each tensor, so that its charts need not read it again."""

from dataclasses import dataclass

import numpy as np
from isal import isal_zlib

from parsers.core.model.figures import Array

_LINEAR_BINS = 512
# A float32's first 11 bits after the sign are its exponent and an eighth of that octave.
_MAGNITUDE_BINS, _LOWER_BITS = 1 << 11, 20
_FLOAT32 = np.finfo(np.float32)
_POINTS_PER_BIN = 8


@dataclass(frozen=True)
class StoredHistograms:
    linear: Array  # from the smallest value to the largest
    magnitudes: Array  # of the values that are not zero

    @classmethod
    def empty(cls) -> "StoredHistograms":
        return cls(np.zeros(_LINEAR_BINS), np.zeros(_MAGNITUDE_BINS))

    @classmethod
    def unpacked(cls, data: bytes) -> "StoredHistograms":
        counts = np.frombuffer(isal_zlib.decompress(data), "<f4").astype(np.float64)
        return cls(counts[:_LINEAR_BINS], counts[_LINEAR_BINS:])

    def packed(self) -> bytes:
        """About 2 kB."""
        return isal_zlib.compress(np.concatenate([self.linear, self.magnitudes]).astype("<f4").tobytes(), 1)

    def add(self, values: Array, places: Array, weights: Array | None) -> None:
        """`places` run from 0 for the smallest value to 1 for the largest."""
        linear = np.bincount((places * _LINEAR_BINS).astype(np.intp), weights, _LINEAR_BINS + 1)
        self.linear[:] += linear[:-1]
        self.linear[-1] += linear[-1]
        sizes = np.minimum(np.abs(values), _FLOAT32.max).astype(np.float32)
        # Rounding up leaves the first bin to zeros alone.
        bins = (sizes.view(np.int32) >> _LOWER_BITS) + (sizes > 0)
        self.magnitudes[:-1] += np.bincount(bins, weights, _MAGNITUDE_BINS)[1:]

    def of_values(self, low: float, high: float) -> tuple[Array, Array]:
        """Points and their weights."""
        places = np.linspace(0, 1, _LINEAR_BINS + 1)
        return _spread(self.linear, low * (1 - places) + high * places if high > low else np.full(len(places), low))

    def of_log2_magnitudes(self) -> tuple[Array, Array]:
        """Points and their weights."""
        largest = _FLOAT32.max.view(np.uint32)
        edges = (np.arange(_MAGNITUDE_BINS + 1) << _LOWER_BITS).clip(1 << _LOWER_BITS - 1, largest).astype(np.uint32)
        return _spread(self.magnitudes, np.log2(edges.view(np.float32).astype(np.float64)))


def _spread(counts: Array, edges: Array) -> tuple[Array, Array]:
    """Several points across each bin: with one, binning them again would show stripes that the data lacks."""
    used = np.flatnonzero(counts)
    points = np.linspace(edges[used], edges[used + 1], 2 * _POINTS_PER_BIN + 1, axis=1)[:, 1::2]
    return points.ravel(), np.repeat(counts[used] / _POINTS_PER_BIN, _POINTS_PER_BIN)
