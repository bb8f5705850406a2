"""What a tensor would lose in other formats. NaN and infinite values are left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.finite_values import FiniteValues
from parsers.tensors.analysis.formats import FORMATS, QuantisationFormat, as_float32, block_within
from parsers.tensors.analysis.loss import Loss
from parsers.tensors.analysis.matrix import Area, Matrix, divide_rounding_up
from parsers.tensors.options import Block, block_text
from parsers.tensors.records.tensor import Tensor

REGION_BLOCKS = 1 << 18  # how many blocks' scales are held at once
_PASSES_PER_BLOCK_SHAPE = 2  # one for the scales, and one for the loss


def try_all_formats(file: RandomAccessFile, tensor: Tensor, absmax: float, chosen_block: Block) -> list[dict[str, Any]]:
    """A row for each format, from the fewest bits to the most. `chosen_block` is for those without a fixed one."""
    formats_by_block: dict[Block, list[QuantisationFormat]] = defaultdict(list)
    for format in FORMATS.values():
        formats_by_block[format.fixed_block or chosen_block].append(format)
    matrix = Matrix(file, tensor, passes=_PASSES_PER_BLOCK_SHAPE * len(formats_by_block))
    rows: list[dict[str, Any]] = []
    for block, formats in formats_by_block.items():
        for format, loss in zip(formats, losses(matrix, formats, block, absmax), strict=True):
            row = {
                "format": format.name,
                "block": block_text(block_within(matrix.shape, block)),
                "scales": format.scale_count(matrix.shape, block),
                "bits_per_value": format.bits_per_value(matrix.shape, block),
                "sqnr_db": loss.sqnr_db,
                "underflow_frac": loss.underflow_frac,
            }
            rows.append(row)
    return sorted(rows, key=lambda row: row["bits_per_value"])


def losses(matrix: Matrix, formats: Sequence[QuantisationFormat], block: Block, absmax: float) -> list[Loss]:
    """The loss in each of several formats that share a block shape. `absmax` is the whole tensor's."""
    block = block_within(matrix.shape, block)
    if block == matrix.shape:
        return _losses_with_one_scale(matrix, formats, absmax)
    return _losses_in_blocks(matrix, formats, block, absmax)


def _losses_with_one_scale(matrix: Matrix, formats: Sequence[QuantisationFormat], absmax: float) -> list[Loss]:
    scales = [format.scale_of_largest(absmax) for format in formats]
    totals = [Loss() for _ in formats]
    for values, weights in FiniteValues(matrix):
        narrow = as_float32(values)
        for format, scale, loss in zip(formats, scales, totals, strict=True):
            loss.add(values, format.restored(narrow, scale), weights)
    return totals


def _losses_in_blocks(matrix: Matrix, formats: Sequence[QuantisationFormat], block: Block, absmax: float) -> list[Loss]:
    (tensor_absmax,) = as_float32(np.array([absmax]))
    totals = [Loss() for _ in formats]
    for region in _regions(matrix, block):
        block_absmax = region.block_absmax()
        scales = [format.scales(block_absmax, tensor_absmax) for format in formats]
        for tile in matrix.tiles(within=region.area):
            values = _zero_if_not_finite(matrix.values(tile))
            narrow = as_float32(values)
            for format, block_scales, loss in zip(formats, scales, totals, strict=True):
                value_scales = region.for_each_value(block_scales, tile)
                loss.add(values, format.restored(narrow, value_scales))
    return totals


class _Overlap(NamedTuple):
    """How a tile and a region's blocks meet along one axis."""

    blocks: slice  # those that the tile touches, counted from the region's first
    starts: Array  # where in the tile each of them begins


class _BlockRegion:
    """A rectangle of whole blocks. A block may be larger than a tile, so finding the scales takes a pass of its own."""

    def __init__(self, matrix: Matrix, block: Block, blocks: Area) -> None:
        self._matrix = matrix
        self._height, self._width = block
        self._blocks = blocks  # counted in blocks, where `area` is counted in values
        self.area = Area(
            rows=_values_in(blocks.rows, self._height, matrix.rows),
            columns=_values_in(blocks.columns, self._width, matrix.columns),
        )

    def block_absmax(self) -> Array:
        """The largest finite magnitude in each block."""
        absmax = np.zeros((len(self._blocks.rows), len(self._blocks.columns)), np.float32)
        for tile in self._matrix.tiles(within=self.area):
            down, across = self._overlaps(tile)
            values = _zero_if_not_finite(self._matrix.values(tile))
            # The bits of magnitudes sort as their values do, and integers reduce several times faster.
            largest = np.abs(as_float32(values)).view(np.int32)
            if len(across.starts) < len(tile.columns):
                largest = np.maximum.reduceat(largest, across.starts, axis=1)
            if len(down.starts) < len(tile.rows):
                largest = np.maximum.reduceat(largest, down.starts, axis=0)
            touched = absmax[down.blocks, across.blocks]
            np.maximum(touched, largest.view(np.float32), out=touched)
        return absmax

    def for_each_value(self, per_block: Array, tile: Area) -> Array:
        """Repeat each block's number for that block's values in a tile. The result broadcasts to the tile's shape."""
        down, across = self._overlaps(tile)
        widths = np.diff(across.starts, append=len(tile.columns))
        repeated = per_block[down.blocks, across.blocks].repeat(widths, axis=1)
        broadcasts_already = len(repeated) in (1, len(tile.rows))
        if broadcasts_already:
            return repeated
        heights = np.diff(down.starts, append=len(tile.rows))
        return repeated.repeat(heights, axis=0)

    def _overlaps(self, tile: Area) -> tuple[_Overlap, _Overlap]:
        down = _overlap(tile.rows, self._height, self._blocks.rows)
        across = _overlap(tile.columns, self._width, self._blocks.columns)
        return down, across


def _regions(matrix: Matrix, block: Block) -> Iterator[_BlockRegion]:
    height, width = block
    all_blocks = Area(
        rows=range(divide_rounding_up(matrix.rows, height)),
        columns=range(divide_rounding_up(matrix.columns, width)),
    )
    for blocks in all_blocks.split(REGION_BLOCKS, tall=matrix.column_major):
        yield _BlockRegion(matrix, block, blocks)


def _values_in(blocks: range, block_size: int, axis_size: int) -> range:
    """The indices that some blocks cover along one axis. The last block may be partial."""
    return range(blocks.start * block_size, min(blocks.stop * block_size, axis_size))


def _overlap(tile: range, block_size: int, region_blocks: range) -> _Overlap:
    first = tile.start // block_size
    last = (tile.stop - 1) // block_size
    starts = np.arange(first * block_size - tile.start, len(tile), block_size)
    starts[0] = 0  # the first block may begin before the tile
    return _Overlap(slice(first - region_blocks.start, last + 1 - region_blocks.start), starts)


def _zero_if_not_finite(values: Array) -> Array:
    """Replace NaN and infinities by 0, which adds to neither signal nor noise, and cannot underflow."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)
