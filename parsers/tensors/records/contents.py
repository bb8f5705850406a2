"""What a file's headers say about its tensors. Nothing here touches their values."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from parsers.core.errors import UnreadableError
from parsers.core.sources.random_access import Extent
from parsers.core.sources.zip_members import UnreadableMember, ZipMembers
from parsers.core.words import counted
from parsers.tensors import limits
from parsers.tensors.records.dtypes import READABLE, REASONS_NOT_TO_READ
from parsers.tensors.records.tensor import Shape, Tensor, c_strides

_LARGEST_SIZE = (1 << 63) - 1  # of int64
_ZIP_MEMBERS_PER_TENSOR = 2  # allows for the members that are no tensors


@dataclass(frozen=True)
class Unsupported:
    """A tensor that is listed without statistics."""

    reason: str
    dtype: str | None = None
    shape: Shape | None = None
    may_be_damage: bool = False


@dataclass(frozen=True)
class Refused:
    """A tensor that is damaged or lost. It is reported as a problem, and gets no row."""

    reason: str


Entry = Tensor | Unsupported | Refused


@dataclass
class Contents:
    entries: list[tuple[str, Entry]]  # with their names, in the file's order. An empty name stands for the file's.
    labels: dict[str, str | None] = field(default_factory=dict)  # the texts and Nones at a pickle's top level
    damage: str | None = None  # to the file as a whole
    columns: dict[int, dict[str, object]] = field(default_factory=dict)  # further ones, by position in `entries`

    def extend(self, more: "Contents") -> None:
        self.columns |= {len(self.entries) + position: columns for position, columns in more.columns.items()}
        self.entries += more.entries
        self.labels = more.labels | self.labels
        self.damage = self.damage or more.damage


def checked_tensor(
    dtype: str, shape: object, extent: Extent, *, strides: object = None, offset: int = 0, big_endian: bool = False
) -> Entry:
    """The tensor that a header describes, if its numbers make sense. Without `strides`, it is in C order."""
    sizes = as_shape(shape)
    if sizes is None:
        return Refused(f"its shape is not a list of at most {limits.AXES} sizes")
    if dtype in REASONS_NOT_TO_READ:
        return Unsupported(REASONS_NOT_TO_READ[dtype], dtype, sizes)
    if dtype not in READABLE:
        shown = dtype[: limits.DTYPE_CHARACTERS]
        return Unsupported(f"its dtype {shown!r} is unknown", shown, sizes, may_be_damage=True)
    steps = as_shape(c_strides(sizes) if strides is None else strides)
    if steps is None or len(steps) != len(sizes) or not is_size(offset):
        return Refused(f"its offset or strides do not fit the shape {shape_text(sizes)}")
    tensor = Tensor(dtype, sizes, steps, extent, offset, big_endian)
    if tensor.end > extent.size:
        return Refused(f"claims {tensor.end:,} bytes of a storage that has {extent.size:,}")
    return tensor


def members_of(archive: ZipMembers) -> Iterator[tuple[str, Extent | Refused]]:
    """The members of a zip of tensors, up to the limit."""
    for count, (name, content) in enumerate(archive, 1):
        if isinstance(content, UnreadableMember):
            yield name, Refused(content.reason)
        else:
            yield name, content
        if count == _ZIP_MEMBERS_PER_TENSOR * limits.TENSORS:
            raise too_many_tensors()


def too_many_tensors() -> UnreadableError:
    return UnreadableError(f"has more than the limit of {limits.TENSORS:,} tensors")


def unread_bytes(start: int, end: int) -> str | None:
    """The damage that bytes are which belong to nothing; None if there are none."""
    if start >= end:
        return None
    return f"the {counted(end - start, 'byte')} from byte {start:,} belong to no tensor, and were not read"


def cut_off(end: int, file_size: int) -> Refused:
    return Refused(f"its data reaches to byte {end:,}, but the file ends at {file_size:,}. Is it still being written?")


def is_size(value: object) -> bool:
    return type(value) is int and 0 <= value <= _LARGEST_SIZE


def as_shape(value: object) -> Shape | None:
    if isinstance(value, tuple | list) and len(value) <= limits.AXES and all(map(is_size, value)):
        return tuple(value)
    return None


def shape_text(shape: Shape) -> str:
    return f"({', '.join(map(str, shape))})"


def printable(text: str) -> str:
    """A text that a table can hold. A pickled one may be of any length, and need not be valid Unicode."""
    return text[: limits.NAME_CHARACTERS].encode(errors="backslashreplace").decode()
