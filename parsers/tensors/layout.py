"""What a container says about its tensors. Nothing here touches their values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import mul

from parsers.tensors import limits
from parsers.tensors.dtypes import READABLE, REASONS_NOT_TO_READ

Shape = tuple[int, ...]

UNBOUNDED = 1 << 62  # the size of an extent whose end is unknown


@dataclass(frozen=True)
class Extent:
    """A run of bytes in a file: a storage, or a member of a zip."""

    start: int
    size: int  # once inflated. It may reach past the end of a file that is cut short.
    deflated_size: int | None = None
    crc: int | None = None


@dataclass(frozen=True)
class Tensor:
    """A view that lies within its extent. Made by `located`."""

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
    def end(self) -> int:
        """How many of the extent's bytes it needs."""
        return self.offset + span(self.shape, self.strides) * self.itemsize if self.count else 0


@dataclass(frozen=True)
class Unsupported:
    """A tensor that is listed without statistics."""

    reason: str
    dtype: str | None = None
    shape: Shape | None = None
    suspect: bool = False  # damage could be the cause


@dataclass(frozen=True)
class Refused:
    """A tensor that is damaged or lost."""

    reason: str


Entry = Tensor | Unsupported | Refused


@dataclass
class Contents:
    entries: list[tuple[str, Entry]]  # by name, in the file's order; the empty name stands for the file's own
    labels: dict[str, str | None] = field(default_factory=dict)  # the texts and Nones at a pickle's top level
    damage: str | None = None  # to the container itself


def located(dtype: str, shape: object, strides: object, extent: Extent, offset: int, big_endian: bool = False) -> Entry:
    """The tensor that a header describes, if its numbers make sense. `strides` of None means C order."""
    if (sizes := as_shape(shape)) is None:
        return Refused(f"its shape is not a list of at most {limits.AXES} sizes")
    if dtype not in READABLE:
        reason = REASONS_NOT_TO_READ.get(dtype)
        return Unsupported(reason or f"its dtype {dtype[:40]!r} is unknown", dtype[:40], sizes, suspect=not reason)
    steps = as_shape(dense_strides(sizes) if strides is None else strides)
    if steps is None or len(steps) != len(sizes) or not is_size(offset):
        return Refused(f"its offset or strides do not fit the shape {shape_text(sizes)}")
    tensor = Tensor(dtype, sizes, steps, extent, offset, big_endian)
    if tensor.end > extent.size:
        return Refused(f"claims {tensor.end:,} bytes of a storage that has {extent.size:,}")
    return tensor


def cut_off(end: int, file_size: int) -> Refused:
    return Refused(f"its data reaches to byte {end:,}, but the file ends at {file_size:,}. Is it still being written?")


def is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def as_shape(value: object) -> Shape | None:
    if isinstance(value, tuple | list) and len(value) <= limits.AXES and all(map(is_size, value)):
        return tuple(value)
    return None


def dense_strides(shape: Sequence[int]) -> Shape:
    """Of C order."""
    return tuple(accumulate(reversed(shape), mul, initial=1))[-2::-1]


def span(shape: Shape, strides: Shape) -> int:
    """How many values lie from a view's first to its last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def shape_text(shape: Shape) -> str:
    return f"({', '.join(map(str, shape))})"


def printable(text: str) -> str:
    """A pickled text may be of any length, and need not be valid Unicode."""
    return text[: limits.NAME_CHARACTERS].encode(errors="backslashreplace").decode()
