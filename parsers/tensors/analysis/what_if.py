"""What a tensor would lose in other formats. NaN and infinite values are left out."""

from collections.abc import Iterator, Sequence

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.formats import QuantisationFormat, as_float32, block_within
from parsers.tensors.analysis.loss import Loss
from parsers.tensors.analysis.matrix import Area, Matrix
from parsers.tensors.analysis.tally import Tally
from parsers.tensors.options import Block

REGION_BLOCKS = 1 << 18  # whose scales are held at once


def losses(matrix: Matrix, formats: Sequence[QuantisationFormat], block: Block, absmax: float) -> list[Loss]:
    """Of formats that share a block shape. `absmax` is the whole tensor's."""
    block = block_within(matrix.shape, block)
    largest = as_float32(np.array([absmax]))
    found = [Loss() for _ in formats]
    if block == matrix.shape:
        for values, weights in Tally(matrix):
            narrow = as_float32(values)
            for format, loss in zip(formats, found, strict=True):
                loss.add(values, format.restored(narrow, format.scales(largest, largest[0])), weights)
        return found
    for window in _windows(matrix, block):
        block_absmax = window.block_absmax()
        scales = [format.scales(block_absmax, largest[0]) for format in formats]
        for area in matrix.areas(window.area):
            values = _finite(matrix.values(area))
            narrow = as_float32(values)
            for format, own, loss in zip(formats, scales, found, strict=True):
                loss.add(values, format.restored(narrow, window.for_each_value(own, area)))
    return found


class _BlockRegion:
    """Whole blocks of a matrix. One may be larger than a tile, so their scales take a pass of their own."""

    def __init__(self, matrix: Matrix, block: Block, blocks: Area) -> None:
        self._matrix, self._block, self._blocks = matrix, block, blocks
        spans = zip(blocks, block, matrix.shape, strict=True)
        self.area = Area(*(range(run.start * side, min(run.stop * side, size)) for run, side, size in spans))

    def block_absmax(self) -> Array:
        absmax = np.zeros((len(self._blocks.rows), len(self._blocks.columns)), np.float32)
        for area in self._matrix.areas(self.area):
            (rows, tops), (columns, lefts) = self._cuts(area)
            # The bits of magnitudes sort as their values do, and integers reduce several times faster.
            sizes = np.abs(as_float32(_finite(self._matrix.values(area)))).view(np.int32)
            for axis, starts in ((1, lefts), (0, tops)):
                sizes = sizes if len(starts) == sizes.shape[axis] else np.maximum.reduceat(sizes, starts, axis)
            np.maximum(absmax[rows, columns], sizes.view(np.float32), out=absmax[rows, columns])
        return absmax

    def for_each_value(self, of_blocks: Array, area: Area) -> Array:
        (rows, tops), (columns, lefts) = self._cuts(area)
        wide = of_blocks[rows, columns].repeat(np.diff(lefts, append=len(area.columns)), axis=1)
        return wide if len(tops) in (1, len(area.rows)) else wide.repeat(np.diff(tops, append=len(area.rows)), axis=0)

    def _cuts(self, area: Area) -> Iterator[tuple[slice, Array]]:
        """Along each axis: which of the window's blocks a tile touches, and where in the tile each begins."""
        for run, side, own in zip(area, self._block, self._blocks, strict=True):
            first, last = run.start // side, (run.stop - 1) // side
            starts = np.arange(first * side - run.start, len(run), side)
            starts[0] = 0
            yield slice(first - own.start, last + 1 - own.start), starts


def _windows(matrix: Matrix, block: Block) -> Iterator[_BlockRegion]:
    all_blocks = Area(*(range(-(-size // side)) for size, side in zip(matrix.shape, block, strict=True)))
    return (_BlockRegion(matrix, block, blocks) for blocks in all_blocks.pieces(REGION_BLOCKS, matrix.tall))


def _finite(values: Array) -> Array:
    """A zero adds to neither signal nor noise, and is no candidate for underflow."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)
