"""safetensors: the header's length, a JSON header, then the values."""

import re

import msgspec
import numpy as np

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.tensors import limits
from parsers.tensors.layout import Contents, Entry, Extent, Refused, Tensor, cut_off, is_size, located
from parsers.tensors.readers.survey import TensorReader
from parsers.tensors.storage import TensorFile

_LENGTH_BYTES = 8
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
_JSON_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class _Description(msgspec.Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


class SafetensorsReader(TensorReader):
    format = "safetensors"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        length, header = head[:_LENGTH_BYTES], head[_LENGTH_BYTES:]
        if not length.decode("latin-1").isprintable() and header[:1] in (b"{", b""):
            if length.endswith(b"\0") and (b'"data_offsets"' in header or b'"__metadata__"' in header):
                return 1
            return 0.5 if name.endswith(".safetensors") or b'"data_offsets"' in header else 0
        return 0.5 if len(head) == 1 and name.endswith(".safetensors") else 0

    def contents(self, file: TensorFile) -> Contents:
        length = int.from_bytes(file.at(0, _LENGTH_BYTES), "little")
        start = _LENGTH_BYTES + length
        if length > limits.SAFETENSORS_HEADER_BYTES:
            most = limits.SAFETENSORS_HEADER_BYTES // MB
            raise UnreadableError(f"claims a header of {length:,} bytes, past the limit of {most} MB")
        if start > file.size:
            raise UnreadableError(f"ends at byte {file.size:,}, within its header. Is it still being written?")
        header = _header(file.at(_LENGTH_BYTES, length))
        entries = [(name, _entry(raw, start, file.size)) for name, raw in header.items()]
        entries.sort(key=lambda pair: pair[1].extent.start if isinstance(pair[1], Tensor) else file.size)
        return Contents(entries)


def _header(text: bytes) -> dict[str, msgspec.Raw]:
    if _depth(text) > limits.NESTING:
        raise UnreadableError(f"its header nests deeper than the limit of {limits.NESTING}")
    try:
        header = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableError(f"its header, from byte {_LENGTH_BYTES}, is damaged: {error}") from None
    header.pop("__metadata__", None)
    if len(header) > limits.TENSORS:
        raise UnreadableError(f"has more than the limit of {limits.TENSORS:,} tensors")
    return header


def _depth(text: bytes) -> int:
    brackets = np.frombuffer(_JSON_TEXT.sub(b"", text).translate(None, _NOT_BRACKETS), np.uint8)
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.where(opens, np.int8(1), np.int8(-1)).cumsum(dtype=np.int32).max(initial=0))


def _entry(raw: msgspec.Raw, start: int, file_size: int) -> Entry:
    try:
        described = msgspec.json.decode(raw, type=_Description)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Refused(f"its entry in the header is damaged: {error}")
    begin, end = described.data_offsets
    if not (is_size(begin) and is_size(end) and begin <= end):
        return Refused("its data_offsets are not a range of bytes")
    if start + end > file_size:
        return cut_off(start + end, file_size)
    dtype = _DTYPES.get(described.dtype, described.dtype)
    entry = located(dtype, described.shape, None, Extent(start + begin, end - begin), 0)
    if isinstance(entry, Tensor) and entry.end < end - begin:
        return Refused(f"its shape and dtype account for {entry.end:,} of its {end - begin:,} bytes")
    return entry
