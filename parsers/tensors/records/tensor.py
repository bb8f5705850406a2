"""Where a tensor's values lie in its file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from parsers.core.sources.random_access import Extent
from parsers.tensors.records.dtypes import READABLE

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    """A strided view of the values in an extent. `records.contents.checked_tensor` makes sure that it fits in there."""

    dtype: str
    shape: Shape
    strides: Shape  # in values
    extent: Extent
    offset: int  # in bytes, from the extent's start
    big_endian: bool = False

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return READABLE[self.dtype].itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of its values, those that the view repeats included."""
        return self.count * self.itemsize

    @property
    def end(self) -> int:
        """How many of the extent's bytes it needs."""
        if not self.count:
            return 0
        return self.offset + span(self.shape, self.strides) * self.itemsize


def c_strides(shape: Sequence[int]) -> Shape:
    """The strides of values that lie side by side, with the last axis running fastest."""
    return fortran_strides(shape[::-1])[::-1]


def fortran_strides(shape: Sequence[int]) -> Shape:
    """The strides of values that lie side by side, with the first axis running fastest."""
    strides = []
    stride = 1
    for size in shape:
        strides.append(stride)
        stride *= size
    return tuple(strides)


def span(shape: Shape, strides: Shape) -> int:
    """How many values lie from a view's first to its last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
