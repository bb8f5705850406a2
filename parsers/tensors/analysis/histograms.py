"""The two histograms that are kept with each tensor, so that its charts need not read it again."""

from dataclasses import dataclass

import numpy as np
from isal import isal_zlib

from parsers.core.model.figures import Array

_LINEAR_BINS = 512
# A magnitude's bin is the first 11 bits of its float32 after the sign: its exponent, and an eighth of that octave.
_MAGNITUDE_BINS = 1 << 11
_DROPPED_BITS = 20
_FLOAT32 = np.finfo(np.float32)
_POINTS_PER_BIN = 8


@dataclass(frozen=True)
class StoredHistograms:
    linear: Array  # counts, from the smallest value to the largest
    magnitudes: Array  # counts of the values that are not zero

    @classmethod
    def empty(cls) -> "StoredHistograms":
        return cls(np.zeros(_LINEAR_BINS), np.zeros(_MAGNITUDE_BINS))

    @classmethod
    def unpacked(cls, data: bytes) -> "StoredHistograms":
        counts = np.frombuffer(isal_zlib.decompress(data), "<f4").astype(np.float64)
        return cls(counts[:_LINEAR_BINS], counts[_LINEAR_BINS:])

    def packed(self) -> bytes:
        """Both histograms in about 2 kB."""
        counts = np.concatenate([self.linear, self.magnitudes]).astype("<f4")
        return isal_zlib.compress(counts.tobytes(), level=1)

    def add(self, values: Array, fractions: Array, weights: Array | None) -> None:
        """Counts values. Their `fractions` run from 0 for the tensor's smallest value to 1 for its largest."""
        linear = np.bincount((fractions * _LINEAR_BINS).astype(np.intp), weights, minlength=_LINEAR_BINS + 1)
        self.linear[:] += linear[:-1]
        self.linear[-1] += linear[-1]  # the largest value belongs to the last bin

        magnitudes = np.minimum(np.abs(values), _FLOAT32.max).astype(np.float32)
        # All but the zeros move up by one bin, so that the zeros can be dropped with the first.
        bins = (magnitudes.view(np.int32) >> _DROPPED_BITS) + (magnitudes > 0)
        self.magnitudes[:-1] += np.bincount(bins, weights, minlength=_MAGNITUDE_BINS)[1:]

    def of_values(self, low: float, high: float) -> tuple[Array, Array]:
        """Points and their weights, which stand for the values of a tensor with this range."""
        if high > low:
            fractions = np.linspace(0, 1, _LINEAR_BINS + 1)
            edges = low * (1 - fractions) + high * fractions
        else:
            edges = np.full(_LINEAR_BINS + 1, low)
        return _weighted_points(self.linear, edges)

    def of_log2_magnitudes(self) -> tuple[Array, Array]:
        """Points and their weights, which stand for log2 |x| of the values that are not zero."""
        edge_bits = np.arange(_MAGNITUDE_BINS + 1) << _DROPPED_BITS
        # The outer edges would be 0 and infinity, which have no finite logarithm.
        middle_of_first_bin = 1 << (_DROPPED_BITS - 1)
        edge_bits = edge_bits.clip(middle_of_first_bin, _FLOAT32.max.view(np.uint32))
        edges = edge_bits.astype(np.uint32).view(np.float32).astype(np.float64)
        return _weighted_points(self.magnitudes, np.log2(edges))


def _weighted_points(counts: Array, edges: Array) -> tuple[Array, Array]:
    """Spread each bin's count over several points. With one, binning them again would show stripes."""
    used = np.flatnonzero(counts)
    borders_and_middles = np.linspace(edges[used], edges[used + 1], 2 * _POINTS_PER_BIN + 1, axis=1)
    points = borders_and_middles[:, 1::2].ravel()
    weights = np.repeat(counts[used] / _POINTS_PER_BIN, _POINTS_PER_BIN)
    return points, weights
