"""NumPy's `.npy`, and the zip of them that is an `.npz`."""

import re

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.base import NotThisFormatError
from parsers.tensors import limits
from parsers.tensors.layout import UNBOUNDED, Contents, Entry, Extent, Refused, Tensor, dense_strides, located
from parsers.tensors.readers import zips
from parsers.tensors.readers.survey import TensorReader
from parsers.tensors.storage import TensorFile

_MAGIC = b"\x93NUMPY"
# The header is a Python literal. Patterns read it, so that nothing is evaluated.
_TYPE = re.compile(rb"""['"]descr['"]:\s*(?:\[|['"](?P<order>[<>|=]?)(?P<kind>[A-Za-z])(?P<bytes>\d{0,9}))""")
_ORDER = re.compile(rb"""['"]fortran_order['"]:\s*(True|False)""")
_SHAPE = re.compile(rb"""['"]shape['"]:\s*\(((?:\s*\d{1,20}+L?\s*,?){0,64}+)\s*\)""")
_NUMBERS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_OTHERS = {"b": "bool", "O": "object", "V": "void", "S": "text", "U": "text", "M": "time", "m": "time"}


class NpyReader(TensorReader):
    format = "npy"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(_MAGIC) or (_MAGIC.startswith(head) and name.endswith(".npy")))

    def contents(self, file: TensorFile) -> Contents:
        """Calling `np.save` on an open file again appends another array."""
        contents, position = Contents([]), 0
        while position < file.size and len(contents.entries) <= limits.TENSORS:
            file.monitor.advance()
            entry = _array(file, Extent(position, UNBOUNDED))
            contents.entries.append(("", entry))
            if not isinstance(entry, Tensor):
                break
            position += max(entry.end, entry.offset)
        return contents


class NpzReader(TensorReader):
    format = "npz"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if zips.first_member(head)[0].endswith(".npy"):
            return 0.9
        return 0.5 if zips.MEMBER.startswith(head[:4]) and name.endswith(".npz") else 0

    def contents(self, file: TensorFile) -> Contents:
        archive = zips.Zip(file)
        entries = []
        for name, extent in archive:
            if not name.endswith(".npy"):
                raise NotThisFormatError  # an ordinary archive, whose arrays are read as its members
            entries.append((name.removesuffix(".npy"), _array(file, extent) if isinstance(extent, Extent) else extent))
        return Contents(entries, damage=archive.damage)


def _array(file: TensorFile, extent: Extent) -> Entry:
    try:
        header = _header(file, extent)
    except UnreadableError as error:
        return Refused(str(error))
    type, order, sizes = _TYPE.search(header), _ORDER.search(header), _SHAPE.search(header)
    if not (type and order and sizes):
        return Refused(f"its header at byte {extent.start:,} is damaged")
    shape = tuple(map(int, re.findall(rb"\d+", sizes[1])))
    strides = dense_strides(shape[::-1])[::-1] if order[1] == b"True" else None
    return located(_dtype(type), shape, strides, extent, len(header), big_endian=type["order"] == b">")


def _header(file: TensorFile, extent: Extent) -> bytes:
    """Everything before the values: the magic, a version of two bytes, the literal's length, and the literal."""
    lead = file.head(extent, 12)
    if not _MAGIC.startswith(lead[: len(_MAGIC)]):
        raise UnreadableError(f"there is no array at byte {extent.start:,}")
    start = 10 if lead[6:7] == b"\x01" else 12
    length = int.from_bytes(lead[8:start], "little")
    if length > limits.NPY_HEADER_BYTES:
        most = limits.NPY_HEADER_BYTES // MB
        raise UnreadableError(f"claims a header of {length:,} bytes, past the limit of {most} MB")
    header = file.head(extent, start + length)
    if len(header) < start + length:
        raise UnreadableError(f"the file ends at byte {file.size:,}, within its header. Is it still being written?")
    return header


def _dtype(type: re.Match[bytes]) -> str:
    if not type["kind"]:
        return "structured"
    kind = type["kind"].decode()
    return f"{_NUMBERS[kind]}{8 * int(type['bytes'] or 0)}" if kind in _NUMBERS else _OTHERS.get(kind, kind)
