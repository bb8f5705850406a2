"""Finds the tensors in what `torch.save` pickled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from parsers.tensors import limits
from parsers.tensors.dtypes import READABLE
from parsers.tensors.layout import Contents, Entry, Extent, Refused, Unsupported, as_shape, is_size, located
from parsers.tensors.readers.pickles import Call, Name, Pickled, Reference

_STORAGE_DTYPES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "UntypedStorage": "uint8",
    "BoolStorage": "bool",
    "QInt8Storage": "qint8",
    "QUInt8Storage": "quint8",
    "QInt32Storage": "qint32",
    "QUInt4x2Storage": "quint4x2",
    "QUInt2x4Storage": "quint2x4",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
}
_ITEMSIZES = {name: dtype.itemsize for name, dtype in READABLE.items()}
_ITEMSIZES |= {"quint4x2": 1, "quint2x4": 1, "complex64": 8, "complex128": 16}

_VIEWS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor")
_WRAPPERS = ("_rebuild_parameter", "_rebuild_parameter_with_state", "_rebuild_device_tensor_from_cpu_tensor")
_SUBCLASSES = ("_rebuild_from_type", "_rebuild_from_type_v2")
_MOST_WRAPPERS = 4
_NOT_READ = {
    "_rebuild_sparse_tensor": "a sparse tensor is not read",
    "_rebuild_sparse_csr_tensor": "a sparse tensor is not read",
    "_rebuild_nested_tensor": "a nested tensor is not read",
    "_rebuild_meta_tensor_no_storage": "a tensor on the meta device has no values",
    "_rebuild_device_tensor_from_numpy": "a tensor that is pickled as a NumPy array is not read",
}
# Without these, a whole module's tensors get the names that its state_dict gives them.
_MODULE_ATTRIBUTES = ("_modules", "_parameters", "_buffers")


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: str
    count: int
    first: int = 0  # before PyTorch 1.0, a storage could itself be a view

    @property
    def size(self) -> int | None:
        """In bytes."""
        return self.count * _ITEMSIZES[self.dtype] if self.dtype in _ITEMSIZES else None


def storages_in(pickled: Pickled) -> dict[str, Storage]:
    return {storage.key: storage for storage in map(_storage, pickled.references) if storage}


def contents_of(pickled: Pickled, extent_of: Callable[[str], Extent | Refused], big_endian: bool = False) -> Contents:
    """`extent_of` says where the storage with a key lies."""
    walk = _Walk()
    tensors = islice(walk.tensors(pickled.value, "", 0), limits.TENSORS + 1)
    entries = [(name, _entry(call, extent_of, big_endian)) for name, call in tensors]
    top = _pairs(pickled.value) if isinstance(pickled.value, Call) else ()
    labels = {key: value for key, value in top if value is None or isinstance(value, str)}
    too_deep = f"its pickle nests deeper than the limit of {limits.NESTING}; what lies below was not read"
    return Contents(entries, labels, too_deep if walk.too_deep else None)


class _Walk:
    """Enters each container once, so that neither cycles nor sharing cost anything."""

    def __init__(self) -> None:
        self.too_deep = False
        self._entered: set[int] = set()

    def tensors(self, value: object, name: str, depth: int) -> Iterator[tuple[str, Call]]:
        if tensor := _unwrapped(value):
            yield name, tensor
        elif depth == limits.NESTING:
            self.too_deep = True
        elif self._enter(value):
            for key, child in self._children(value):
                if isinstance(child, Call | list | tuple) and child:
                    path = f"{name}.{key}" if name and key else name or key
                    yield from self.tensors(child, path[: limits.NAME_CHARACTERS], depth + 1)

    def _enter(self, container: object) -> bool:
        first_time = id(container) not in self._entered
        self._entered.add(id(container))
        return first_time

    def _children(self, value: object) -> Iterator[tuple[str, object]]:
        """With the empty key for those that add nothing to a name."""
        if isinstance(value, list | tuple):
            yield from ((str(index), item) for index, item in enumerate(value))
        elif isinstance(value, Call):
            yield from (("" if key in _MODULE_ATTRIBUTES else key, item) for key, item in _pairs(value))
            yield from (("", part) for part in (value.items, value.state))
            match value.function, value.arguments:
                case Name("collections", "OrderedDict"), [list(pairs)] if self._enter(pairs):  # Python 2's way
                    yield from ((_key(p[0]), p[1]) for p in pairs if isinstance(p, list | tuple) and len(p) == 2)
                case _, [_, _, _, state] if _function(value) in _SUBCLASSES:  # a DTensor keeps its shard there
                    yield "", state
                case _:
                    yield "", value.arguments


def _pairs(call: Call) -> Iterator[tuple[str, Any]]:
    flat = call.pairs or []
    return zip(map(_key, flat[::2]), flat[1::2], strict=False)


def _key(key: object) -> str:
    parts = key[: limits.AXES] if isinstance(key, tuple) and key else (key,)
    return ",".join(map(_word, parts))


def _word(part: object) -> str:
    if isinstance(part, str):
        return part[: limits.NAME_CHARACTERS]
    printable = part is None or isinstance(part, float) or (isinstance(part, int) and part.bit_length() <= 64)
    return str(part) if printable else "?"


def _function(call: Call) -> str:
    """The name of PyTorch's own function that the call would run, if it is one."""
    match call.function:
        case Name("torch._utils" | "torch._tensor" | "torch.tensor", name):
            return name
    return ""


def _unwrapped(value: object) -> Call | None:
    """The call that makes the plain tensor within a Parameter or subclass."""
    for _ in range(_MOST_WRAPPERS):
        if not isinstance(value, Call):
            break
        function = _function(value)
        match value.arguments:
            case _ if function in _VIEWS or function in _NOT_READ:
                return value
            case [inner, *_] if function in _WRAPPERS:
                value = inner
            case [rebuild, _, tuple(arguments), _] if function in _SUBCLASSES:
                value = Call(rebuild, arguments)
            case _:
                break
    return None


def _storage(reference: object) -> Storage | None:
    match reference:
        case Reference(["storage", Name(_, type), str(key), _, int(count), *_] as id) if is_size(count):
            storage = Storage(key, _STORAGE_DTYPES.get(type, type), count)
            match id:
                case [_, _, _, _, _, [_, int(first), _]]:
                    return replace(storage, first=first)
            return storage
    return None


def _entry(call: Call, extent_of: Callable[[str], Extent | Refused], big_endian: bool) -> Entry:
    function = _function(call)
    if function in _NOT_READ:
        return Unsupported(_NOT_READ[function])
    if len(call.arguments) < 4 or not (storage := _storage(call.arguments[0])):
        return Refused("the pickle does not say which storage holds it")
    _, offset, shape, strides, *more = call.arguments[:8]
    dtype = storage.dtype
    match more:
        case [_, _, Name(_, name), *_] if function == "_rebuild_tensor_v3":
            dtype = name
    match more:
        case [_, _, *_, Call(pairs=["neg", True, *_] | [_, _, "neg", True])]:
            return Unsupported("a view whose sign is yet to be flipped is not read", dtype[:40], as_shape(shape))
    extent = extent_of(storage.key)
    if isinstance(extent, Refused):
        return extent
    start = (storage.first + offset) * _ITEMSIZES.get(dtype, 1) if is_size(offset) else -1
    return located(dtype, shape, strides or (), extent, start, big_endian)
