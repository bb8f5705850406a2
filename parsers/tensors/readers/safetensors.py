"""safetensors: the header's length, a JSON header, then the values."""

import re

import msgspec
import numpy as np

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.sources.random_access import Extent, RandomAccessFile
from parsers.tensors import limits
from parsers.tensors.records.contents import (
    Contents,
    Entry,
    Refused,
    checked_tensor,
    cut_off,
    is_size,
    too_many_tensors,
    unread_bytes,
)
from parsers.tensors.records.survey import TensorReader
from parsers.tensors.records.tensor import Tensor

_LENGTH_BYTES = 8
_EXPLAINED_BYTES = 32
_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F4": "float4_e2m1fn_x2",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class _HeaderEntry(msgspec.Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]  # from the header's end


class SafetensorsReader(TensorReader):
    format = "safetensors"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        """The format has no magic number, so this looks for a binary length and the keys of the header."""
        length, header = head[:_LENGTH_BYTES], head[_LENGTH_BYTES:]
        has_suffix = name.endswith(".safetensors")
        if has_suffix and _explanation(head):
            return 0.5
        length_is_binary = not length.decode("latin-1").isprintable()
        may_be_json = header.startswith(b"{") or not header
        if not (length_is_binary and may_be_json):
            cut_after_one_byte = len(head) == 1  # which may be printable by chance
            return 0.5 if cut_after_one_byte and has_suffix else 0
        has_offsets = b'"data_offsets"' in header
        has_metadata = b'"__metadata__"' in header
        length_is_plausible = length.endswith(b"\0")
        if length_is_plausible and (has_offsets or has_metadata):
            return 1
        return 0.5 if has_suffix or has_offsets else 0

    def contents(self, file: RandomAccessFile) -> Contents:
        if explanation := _explanation(file.at(0, _EXPLAINED_BYTES)):
            raise UnreadableError(explanation)
        length = int.from_bytes(file.at(0, _LENGTH_BYTES), "little")
        values_start = _LENGTH_BYTES + length
        if length > limits.SAFETENSORS_HEADER_BYTES:
            most = limits.SAFETENSORS_HEADER_BYTES // MB
            raise UnreadableError(f"claims a header of {length:,} bytes, past the limit of {most} MB")
        if values_start > file.size:
            raise UnreadableError(f"ends at byte {file.size:,}, within its header. Is it still being written?")
        header = _header(file.at(_LENGTH_BYTES, length))
        entries = [(name, _entry(raw, values_start, file.size)) for name, raw in header.items()]

        def position(named_entry: tuple[str, Entry]) -> int:
            _, entry = named_entry
            return entry.extent.start if isinstance(entry, Tensor) else file.size

        return Contents(sorted(entries, key=position), damage=_first_hole(entries, values_start, file.size))


def _explanation(head: bytes) -> str | None:
    """What a failed download has left under the name of a safetensors file."""
    if not any(head[:_EXPLAINED_BYTES]):
        return "begins with zeros where its header should be, as an unfinished copy does. Copy it again"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, and not the tensors. Run: git lfs pull"
    return None


def _first_hole(entries: list[tuple[str, Entry]], values_start: int, file_size: int) -> str | None:
    """The format allows no byte outside a tensor. This is only checked where each tensor's place is known."""
    tensors = [entry for _, entry in entries if isinstance(entry, Tensor)]
    if len(tensors) < len(entries):
        return None
    covered = values_start
    for start, size in sorted((tensor.extent.start, tensor.extent.size) for tensor in tensors):
        if start > covered:
            return unread_bytes(covered, start)
        covered = max(covered, start + size)
    return unread_bytes(covered, file_size)


def _header(text: bytes) -> dict[str, msgspec.Raw]:
    """Each tensor's entry, not yet decoded, so that a damaged one does not cost the others."""
    if _nesting_depth(text) > limits.NESTING:
        raise UnreadableError(f"its header nests deeper than the limit of {limits.NESTING}")
    try:
        header = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableError(f"its header, from byte {_LENGTH_BYTES}, is damaged: {error}") from None
    header.pop("__metadata__", None)
    if len(header) > limits.TENSORS:
        raise too_many_tensors()
    return header


def _nesting_depth(text: bytes) -> int:
    outside_strings = _JSON_STRING.sub(b"", text)
    brackets = np.frombuffer(outside_strings.translate(None, _NOT_BRACKETS), np.uint8)
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    depths = np.where(opens, np.int8(1), np.int8(-1)).cumsum(dtype=np.int32)
    return int(depths.max(initial=0))


def _entry(raw: msgspec.Raw, values_start: int, file_size: int) -> Entry:
    try:
        stated = msgspec.json.decode(raw, type=_HeaderEntry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Refused(f"its entry in the header is damaged: {error}")
    begin, end = stated.data_offsets
    if not (is_size(begin) and is_size(end) and begin <= end):
        return Refused("its data_offsets are not a range of bytes")
    if values_start + end > file_size:
        return cut_off(values_start + end, file_size)
    dtype = _DTYPES.get(stated.dtype, stated.dtype)
    extent = Extent(start=values_start + begin, size=end - begin)
    entry = checked_tensor(dtype, stated.shape, extent)
    if isinstance(entry, Tensor) and entry.end < extent.size:
        return Refused(f"its shape and dtype account for {entry.end:,} of its {extent.size:,} bytes")
    return entry
