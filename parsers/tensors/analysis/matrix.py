"""A tensor as a matrix of (everything else) × (last axis), read a tile at a time whatever its strides."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parsers.core.limits import MB
from parsers.core.model.figures import Array
from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.records.dtypes import READABLE
from parsers.tensors.records.tensor import Shape, Tensor, span

TILE_VALUES = 1 << 16  # as float64, a tile and its temporaries stay in the processor's cache
LONGEST_READ = 4 * MB


class Area(NamedTuple):
    """A rectangle of cells."""

    rows: range
    columns: range

    def split(self, most_cells: int, tall: bool) -> Iterator["Area"]:
        """Cuts the area into pieces that are as wide as possible or, with `tall`, as tall."""
        if not self.rows or not self.columns:
            return
        if tall:
            for piece in self._transposed().split(most_cells, tall=False):
                yield piece._transposed()
            return
        width = min(len(self.columns), most_cells)
        height = most_cells // width
        for top in range(0, len(self.rows), height):
            for left in range(0, len(self.columns), width):
                yield Area(self.rows[top : top + height], self.columns[left : left + width])

    def _transposed(self) -> "Area":
        return Area(rows=self.columns, columns=self.rows)


class Matrix:
    """Reads any area of a tensor from its file.

    `passes` is how often the caller will read it all. Together those passes count as the tensor's bytes of
    progress; without `passes`, reading counts as none.
    """

    def __init__(self, file: RandomAccessFile, tensor: Tensor, passes: int | None = None) -> None:
        self.rows = math.prod(tensor.shape[:-1])
        self.columns = tensor.shape[-1] if tensor.shape else 1
        self.shape = (self.rows, self.columns)
        self.dtype = READABLE[tensor.dtype]
        self._file = file
        self._tensor = tensor
        self._passes = passes
        self._unsigned = np.dtype(f"u{tensor.itemsize}")
        self._row_sizes, self._row_strides = _row_axes(tensor)
        self._column_stride = tensor.strides[-1] if self.columns > 1 else 0
        # Whether a column's values lie together in the file, so that tall tiles are the cheap ones to read.
        self.column_major = self._column_stride > max(self._row_strides) > 0

    def tiles(self, within: Area | None = None, most_values: int | None = None) -> Iterator[Area]:
        """Areas that cover the matrix, or a part of it."""
        area = within or Area(range(self.rows), range(self.columns))
        return area.split(most_values or TILE_VALUES, tall=self.column_major)

    def values(self, area: Area) -> Array:
        """An area's values, as float64."""
        return self.dtype.decoded(self.bits(area))

    def bits(self, area: Area) -> Array:
        """An area's bit patterns, as unsigned integers."""
        start = area.columns.start * self._column_stride
        pieces = list(self._read_rows(start, axis=0, rows=area.rows, width=len(area.columns)))
        bits = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        progress = bits.nbytes // self._passes if self._passes else 0
        self._file.monitor.advance(progress)
        return np.ascontiguousarray(bits, self._unsigned)

    def _read_rows(self, start: int, axis: int, rows: range, width: int) -> Iterator[Array]:
        """Reads consecutive rows of the sub-tensor that has the axes from `axis` on, and begins at value `start`.

        They are some whole slices along that axis, which are read as one view, with part of a slice at either end.
        Such a part is the same problem for the next axis.
        """
        slice_shape = self._row_sizes[axis + 1 :]
        rows_per_slice = math.prod(slice_shape)
        whole_start = min(divide_rounding_up(rows.start, rows_per_slice) * rows_per_slice, rows.stop)
        whole_stop = max(rows.stop // rows_per_slice * rows_per_slice, whole_start)
        for begin, end in pairwise((rows.start, whole_start, whole_stop, rows.stop)):
            count = end - begin
            if not count:
                continue
            slice_index, row_in_slice = divmod(begin, rows_per_slice)
            slice_start = start + slice_index * self._row_strides[axis]
            if count >= rows_per_slice:
                shape = (count // rows_per_slice, *slice_shape, width)
                strides = (*self._row_strides[axis:], self._column_stride)
                yield self._read_view(slice_start, shape, strides).reshape(-1, width)
            else:
                yield from self._read_rows(slice_start, axis + 1, range(row_in_slice, row_in_slice + count), width)

    def _read_view(self, start: int, shape: Shape, strides: Shape) -> Array:
        """Reads a strided view that begins at value `start`, with all that lies between its values."""
        tensor = self._tensor
        itemsize = self._unsigned.itemsize
        size = span(shape, strides) * itemsize
        if size > LONGEST_READ:
            return self._read_in_halves(start, shape, strides)
        data = self._file.read(tensor.extent, tensor.offset + start * itemsize, size)
        stored_type = self._unsigned.newbyteorder(">" if tensor.big_endian else "<")
        return np.ndarray(shape, stored_type, data, strides=[stride * itemsize for stride in strides])

    def _read_in_halves(self, start: int, shape: Shape, strides: Shape) -> Array:
        """Reads a view whose values lie far apart, by halving the axis with the longest stride."""
        divisible_axes = [axis for axis, size in enumerate(shape) if size > 1]
        axis = max(divisible_axes, key=lambda axis: strides[axis])
        middle = shape[axis] // 2
        halves = []
        for begin, end in ((0, middle), (middle, shape[axis])):
            half_shape = (*shape[:axis], end - begin, *shape[axis + 1 :])
            half = self._read_view(start + begin * strides[axis], half_shape, strides)
            halves.append(half.copy())  # which frees the bytes between its values
        return np.concatenate(halves, axis)


def divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def _row_axes(tensor: Tensor) -> tuple[Shape, Shape]:
    """The sizes and strides of all axes but the last. Neighbours are merged where one continues the other."""
    sizes: list[int] = []
    strides: list[int] = []
    for size, stride in zip(tensor.shape[:-1], tensor.strides[:-1], strict=True):
        continues_previous = bool(strides) and strides[-1] == size * stride
        if continues_previous:
            sizes[-1] *= size
            strides[-1] = stride
        elif size != 1:
            sizes.append(size)
            strides.append(stride)
    if not sizes:
        return (1,), (0,)
    return tuple(sizes), tuple(strides)
