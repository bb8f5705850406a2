"""NumPy arrays within a pickle. Unlike a tensor's, their values lie in the pickle itself."""

import re
from typing import NamedTuple

from parsers.core.readers.pickles import Call, Name
from parsers.core.sources.random_access import Extent
from parsers.tensors.records.contents import Entry, as_shape, checked_tensor
from parsers.tensors.records.dtypes import name_of_numpy_dtype
from parsers.tensors.records.tensor import fortran_strides

_DTYPE_CODE = re.compile(r"([A-Za-z])(\d{1,9})")  # such as f4


class PickledArray(NamedTuple):
    shape: object
    dtype: object
    fortran_order: bool
    values: object


def as_array(value: object) -> PickledArray | None:
    match value:
        case Call(Name(module, "_reconstruct"), state=[_, shape, dtype, order, values]) if module.startswith("numpy"):
            return PickledArray(shape, dtype, order is True, _without_encoding(values))
        case Call(Name(module, "_frombuffer"), [values, dtype, shape, order]) if module.startswith("numpy"):
            return PickledArray(shape, dtype, order == "F", values)
    return None


def entry_of_array(array: PickledArray) -> Entry:
    dtype, big_endian = _dtype_of(array.dtype)
    shape = as_shape(array.shape)
    strides = fortran_strides(shape) if shape and array.fortran_order else None
    content = _as_bytes(array.values)
    return checked_tensor(
        dtype, shape, Extent(0, len(content), content=content), strides=strides, big_endian=big_endian
    )


def _without_encoding(values: object) -> object:
    """Before protocol 3, bytes are pickled as a call that encodes a text in Latin-1."""
    match values:
        case Call(Name("_codecs", "encode"), [str(text), _]):
            return text
    return values


def _as_bytes(values: object) -> bytes:
    if isinstance(values, str):
        return values.encode("latin-1", errors="ignore")
    return bytes(values) if isinstance(values, bytes | bytearray) else b""


def _dtype_of(dtype: object) -> tuple[str, bool]:
    """Its name, and whether it is big-endian."""
    match dtype:
        case Call(arguments=[str(code), *_], state=[_, byte_order, *_]) if found := _DTYPE_CODE.fullmatch(code):
            return name_of_numpy_dtype(found[1], int(found[2])), byte_order == ">"
        case Call(arguments=[Name("ml_dtypes", name), *_]):
            return name, False
    return "void", False
