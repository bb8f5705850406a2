"""A tensor as a matrix of (everything else) × (last axis), read a tile at a time whatever its strides."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parsers.core.limits import MB
from parsers.core.model.figures import Array
from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.dtypes import READABLE
from parsers.tensors.analysis.tensor import Shape, Tensor, span

TILE_VALUES = 1 << 16  # as float64, a tile and its temporaries stay in the processor's cache
LONGEST_READ = 4 * MB


class Area(NamedTuple):
    rows: range
    columns: range

    def pieces(self, most: int, tall: bool) -> Iterator["Area"]:
        """Of at most `most` cells each, and as wide as possible or as tall."""
        if not self.rows or not self.columns:
            return
        if tall:
            yield from (Area(rows, columns) for columns, rows in Area(self.columns, self.rows).pieces(most, False))
            return
        width = min(len(self.columns), most)
        height = most // width
        for top in range(0, len(self.rows), height):
            for left in range(0, len(self.columns), width):
                yield Area(self.rows[top : top + height], self.columns[left : left + width])


def matrix_shape(shape: Shape) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1] if shape else 1


class Matrix:
    def __init__(self, file: RandomAccessFile, tensor: Tensor, passes: int | None = None) -> None:
        """With `passes`, reading everything that many times counts as the tensor's bytes of progress."""
        self.shape = self.rows, self.columns = matrix_shape(tensor.shape)
        self.dtype = READABLE[tensor.dtype]
        self._file, self._tensor, self._passes = file, tensor, passes
        self._unsigned = np.dtype(f"u{tensor.itemsize}")
        self._sizes, self._strides = _row_axes(tensor)
        self._column_stride = tensor.strides[-1] if self.columns > 1 else 0
        self.tall = self._column_stride > max(self._strides) > 0  # a column's values lie together in the file

    def areas(self, within: Area | None = None, most: int | None = None) -> Iterator[Area]:
        """Tiles that cover the matrix, or a part of it."""
        return (within or Area(range(self.rows), range(self.columns))).pieces(most or TILE_VALUES, self.tall)

    def values(self, area: Area) -> Array:
        """As float64."""
        return self.dtype.decoded(self.bits(area))

    def bits(self, area: Area) -> Array:
        """The bit patterns, as unsigned integers."""
        start = area.columns.start * self._column_stride
        pieces = list(self._rows(start, 0, area.rows, len(area.columns)))
        bits = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        self._file.monitor.advance(bits.nbytes // self._passes if self._passes else 0)
        return np.ascontiguousarray(bits, self._unsigned)

    def _rows(self, start: int, axis: int, rows: range, width: int) -> Iterator[Array]:
        """A run of rows is some whole slices of an axis, with part of a slice at either end."""
        inner, stride = math.prod(self._sizes[axis + 1 :]), self._strides[axis]
        whole_from = min(-(-rows.start // inner) * inner, rows.stop)
        whole_to = max(rows.stop // inner * inner, whole_from)
        for begin, end in pairwise((rows.start, whole_from, whole_to, rows.stop)):
            index, skipped = divmod(begin, inner)
            if end - begin >= inner:
                shape = ((end - begin) // inner, *self._sizes[axis + 1 :], width)
                box = self._box(start + index * stride, shape, (*self._strides[axis:], self._column_stride))
                yield box.reshape(-1, width)
            elif end > begin:
                yield from self._rows(start + index * stride, axis + 1, range(skipped, skipped + end - begin), width)

    def _box(self, start: int, shape: Shape, strides: Shape) -> Array:
        tensor, itemsize = self._tensor, self._unsigned.itemsize
        size = span(shape, strides) * itemsize
        if size <= LONGEST_READ:
            data = self._file.read(tensor.extent, tensor.offset + start * itemsize, size)
            stored = self._unsigned.newbyteorder(">" if tensor.big_endian else "<")
            return np.ndarray(shape, stored, data, strides=[stride * itemsize for stride in strides])
        axis = max(range(len(shape)), key=lambda axis: strides[axis] * (shape[axis] > 1))
        half = shape[axis] // 2
        halves = [
            self._box(start + first * strides[axis], (*shape[:axis], length, *shape[axis + 1 :]), strides).copy()
            for first, length in ((0, half), (half, shape[axis] - half))
        ]
        return np.concatenate(halves, axis)


def _row_axes(tensor: Tensor) -> tuple[Shape, Shape]:
    """The sizes and strides of all axes but the last, with neighbours merged where they follow on."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(tensor.shape[:-1], tensor.strides, strict=False):
        if axes and axes[-1][1] == size * stride:
            axes[-1] = (axes[-1][0] * size, stride)
        elif size != 1:
            axes.append((size, stride))
    sizes, strides = zip(*axes or [(1, 0)], strict=True)
    return sizes, strides
