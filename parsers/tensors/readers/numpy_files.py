"""NumPy's `.npy`, and the zip of them that is an `.npz`."""

import io
import math
import re
import warnings
from dataclasses import dataclass, replace

from numpy.lib.format import MAGIC_LEN, MAGIC_PREFIX, read_array_header_1_0, read_array_header_2_0, read_magic

from parsers.core.errors import UnreadableError
from parsers.core.limits import KB
from parsers.core.readers.base import NotThisFormatError
from parsers.core.sources.random_access import UNBOUNDED, Extent, RandomAccessFile
from parsers.core.sources.zip_members import ZipMembers, first_member, may_be_zip
from parsers.tensors import limits
from parsers.tensors.records.contents import Contents, Entry, Refused, checked_tensor, members_of, unread_bytes
from parsers.tensors.records.dtypes import name_of_numpy_dtype
from parsers.tensors.records.survey import TensorReader
from parsers.tensors.records.tensor import Shape, fortran_strides

# The header begins with the magic string, the version, and the length of the Python literal that follows.
_VERSION_1 = MAGIC_PREFIX + b"\x01"
_SHORT_LEAD_BYTES = MAGIC_LEN + 2  # in version 1
_LONG_LEAD_BYTES = MAGIC_LEN + 4
_MOST_AXES = 64  # that NumPy can make

_KIND_LETTER = re.compile(rb"(?<='[<>|])[A-Za-z](?=\d+')")  # the f in '<f4'


@dataclass(frozen=True)
class _ArrayHeader:
    shape: Shape
    fortran_order: bool
    big_endian: bool
    structured: bool
    is_pickled: bool
    kind: str
    itemsize: int

    @property
    def dtype(self) -> str:
        return "structured" if self.structured else name_of_numpy_dtype(self.kind, self.itemsize)


class NpyReader(TensorReader):
    format = "npy"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        cut_within_magic = MAGIC_PREFIX.startswith(head) and name.endswith(".npy")
        return 1 if head.startswith(MAGIC_PREFIX) or cut_within_magic else 0

    def contents(self, file: RandomAccessFile) -> Contents:
        """Every array in the file: calling `np.save` on an open file again appends another."""
        entries: list[tuple[str, Entry]] = []
        position = 0
        while position < file.size and len(entries) <= limits.TENSORS:
            file.monitor.advance()
            entry, size = _array(file, Extent(position, UNBOUNDED))
            entries.append(("", entry))
            if size is None:
                break
            position += size
        return Contents(entries)


class NpzReader(TensorReader):
    format = "npz"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        member, _ = first_member(head)
        if member.endswith(".npy"):
            return 0.9
        return 0.5 if may_be_zip(head) and name.endswith(".npz") else 0

    def contents(self, file: RandomAccessFile) -> Contents:
        archive = ZipMembers(file)
        entries = []
        for name, member in members_of(archive):
            if not name.endswith(".npy"):
                raise NotThisFormatError  # an ordinary archive, whose arrays are read as its members
            entry, _ = _array(file, member) if isinstance(member, Extent) else (member, None)
            entries.append((name.removesuffix(".npy"), entry))
        return Contents(entries, damage=archive.damage or unread_bytes(archive.end or file.size, file.size))


def _array(file: RandomAccessFile, extent: Extent) -> tuple[Entry, int | None]:
    """The array at an extent's start, and the bytes that it takes if its header tells."""
    try:
        data = _header_bytes(file, extent)
    except UnreadableError as error:
        return Refused(str(error)), None
    header = _parse(data) or _parse_with_unknown_dtype(data)
    if header is None:
        return Refused(f"its header at byte {extent.start:,} is damaged"), None
    strides = fortran_strides(header.shape) if header.fortran_order else None
    entry = checked_tensor(
        header.dtype, header.shape, extent, strides=strides, offset=len(data), big_endian=header.big_endian
    )
    if header.is_pickled or isinstance(entry, Refused):
        return entry, None
    return entry, len(data) + math.prod(header.shape) * header.itemsize


def _header_bytes(file: RandomAccessFile, extent: Extent) -> bytes:
    """Everything before the values. NumPy would read a header of any claimed length before it looks at the limit."""
    lead = file.head(extent, _LONG_LEAD_BYTES)
    if not MAGIC_PREFIX.startswith(lead[: len(MAGIC_PREFIX)]):
        raise UnreadableError(f"there is no array at byte {extent.start:,}")
    lead_size = _SHORT_LEAD_BYTES if lead.startswith(_VERSION_1) else _LONG_LEAD_BYTES
    length = int.from_bytes(lead[MAGIC_LEN:lead_size], "little")
    if length > limits.NPY_HEADER_BYTES:
        most = limits.NPY_HEADER_BYTES // KB
        raise UnreadableError(f"claims a header of {length:,} bytes, past the limit of {most} kB")
    data = file.head(extent, lead_size + length)
    if len(data) < lead_size + length:
        raise UnreadableError(f"the file ends at byte {file.size:,}, within its header. Is it still being written?")
    return data


def _parse(data: bytes) -> _ArrayHeader | None:
    """What NumPy reads in a header; None if it is damaged."""
    literal_end = data.rfind(b"}") + 1
    if literal_end <= _SHORT_LEAD_BYTES:
        return None
    # NumPy takes only spaces for padding, though other bytes there do the array no harm.
    stream = io.BytesIO(data[:literal_end].ljust(len(data)))
    major_version, _ = read_magic(stream)
    # Version 3 differs from 2 only in how it encodes the names of fields, which are not needed.
    read_header = read_array_header_1_0 if major_version == 1 else read_array_header_2_0
    try:
        with warnings.catch_warnings(action="ignore"):  # about the `3L` of Python 2, for one
            shape, fortran_order, dtype = read_header(stream, max_header_size=limits.NPY_HEADER_BYTES)
    except Exception:  # NumPy lets through whatever Python's tokenizer and parser raise
        return None
    if len(shape) > _MOST_AXES or any(size < 0 for size in shape):
        return None
    return _ArrayHeader(
        shape=shape,
        fortran_order=fortran_order,
        big_endian=dtype.str.startswith(">"),
        structured=dtype.names is not None,
        is_pickled=dtype.hasobject,
        kind=dtype.kind,
        itemsize=dtype.itemsize,
    )


def _parse_with_unknown_dtype(data: bytes) -> _ArrayHeader | None:
    """Reads the header as one of raw bytes, so that the array is at least listed.

    NumPy saves some dtypes that it cannot load, such as the float8_e5m2 of ml_dtypes, which becomes '<f1'.
    """
    letter = _KIND_LETTER.search(data)
    if letter is None:
        return None
    header = _parse(_KIND_LETTER.sub(b"V", data))
    if header is None:
        return None
    return replace(header, kind=letter[0].decode())
