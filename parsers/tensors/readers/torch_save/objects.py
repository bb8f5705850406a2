"""Finds the tensors in what `torch.save` pickled. Each is a call of one of PyTorch's `_rebuild_` functions."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from parsers.core.readers.pickles import Call, Name, Pickled, Reference, attributes_of, items_of
from parsers.core.sources.random_access import Extent
from parsers.tensors import limits
from parsers.tensors.readers.torch_save.arrays import PickledArray, as_array, entry_of_array
from parsers.tensors.readers.torch_save.storages import ITEMSIZES, as_storage
from parsers.tensors.records.contents import (
    Contents,
    Entry,
    Refused,
    Unsupported,
    as_shape,
    checked_tensor,
    is_size,
    shape_text,
)

# These take a storage, an offset, a shape and strides, and then up to four further arguments.
_PLAIN_TENSORS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor")
_VIEW_ARGUMENTS = 4
_MOST_ARGUMENTS = 8
# These take a tensor first.
_WRAPPERS = (
    "_rebuild_parameter",
    "_rebuild_parameter_with_state",
    "_rebuild_device_tensor_from_cpu_tensor",
    "_rebuild_device_tensor_from_numpy",
)
# These take a function that makes a tensor, the subclass, that function's arguments, and the object's state.
_SUBCLASSES = ("_rebuild_from_type", "_rebuild_from_type_v2")
_MOST_WRAPPERS = 4
_REASONS_NOT_TO_READ = {
    "_rebuild_sparse_tensor": "a sparse tensor is not read",
    "_rebuild_sparse_csr_tensor": "a sparse tensor is not read",
    "_rebuild_nested_tensor": "a nested tensor is not read",
    "_rebuild_meta_tensor_no_storage": "a tensor on the meta device has no values",
}

# These are left out of names, so that a whole module's tensors are named as in its state_dict.
_MODULE_ATTRIBUTES = ("_modules", "_parameters", "_buffers")
_LARGEST_REPEATED_ARRAY = 1024  # bytes
_LONGEST_KEY_BITS = 64  # of an integer that is spelled out in a name


class _Found(NamedTuple):
    maker: Call | PickledArray
    whole_shape: object = None  # of the tensor that it is a shard of


def contents_of(pickled: Pickled, extent_of: Callable[[str], Extent | Refused], big_endian: bool = False) -> Contents:
    """The tensors and labels in a pickle. `extent_of` says where the storage with a key lies."""
    search = _TensorSearch()
    contents = Contents([], _labels(pickled.value))
    # One more than the limit is enough to have the file refused.
    for name, found in islice(search.tensors(pickled.value, name="", depth=0), limits.TENSORS + 1):
        if whole_shape := as_shape(found.whole_shape):
            contents.columns[len(contents.entries)] = {"whole_shape": shape_text(whole_shape)}
        contents.entries.append((name, _entry(found.maker, extent_of, big_endian)))
    if search.too_deep:
        contents.damage = f"its pickle nests deeper than the limit of {limits.NESTING}; what lies below was not read"
    return contents


def _labels(top: object) -> dict[str, str | None]:
    if not isinstance(top, Call):
        return {}
    return {key: value for key, value in _named_values(top) if value is None or isinstance(value, str)}


class _TensorSearch:
    """Goes through a pickled value. It enters each container once, so that neither cycles nor sharing cost anything."""

    def __init__(self) -> None:
        self.too_deep = False
        self._entered: set[int] = set()

    def tensors(self, value: object, name: str, depth: int) -> Iterator[tuple[str, _Found]]:
        """Each tensor within a value, with its name."""
        if tensor := _as_tensor(value):
            if not self._repeats_an_array(tensor):
                yield name, tensor
        elif depth == limits.NESTING:
            self.too_deep = True
        elif self._enter(value):
            for key, child in self._children(value):
                if isinstance(child, Call | Reference | list | tuple) and child:
                    yield from self.tensors(child, _joined(name, key), depth + 1)

    def _repeats_an_array(self, found: _Found) -> bool:
        """An array's values are copied into its record, so that a large one is listed only once."""
        values = found.maker.values if isinstance(found.maker, PickledArray) else None
        is_large = isinstance(values, str | bytes | bytearray) and len(values) > _LARGEST_REPEATED_ARRAY
        return is_large and not self._enter(values)

    def _enter(self, container: object) -> bool:
        """Mark a container as entered. False if it was already."""
        first_time = id(container) not in self._entered
        self._entered.add(id(container))
        return first_time

    def _children(self, value: object) -> Iterator[tuple[str, object]]:
        """What a value holds, with the keys. A child that adds nothing to a name has the empty key."""
        if isinstance(value, list | tuple):
            for index, item in enumerate(value):
                yield str(index), item
        elif isinstance(value, Call):
            for key, item in _named_values(value):
                yield ("" if key in _MODULE_ATTRIBUTES else key), item
            yield "", value.items
            yield "", value.state
            yield from self._children_in_arguments(value)

    def _children_in_arguments(self, call: Call) -> Iterator[tuple[str, object]]:
        match call.function, call.arguments:
            # Python 2 pickles an OrderedDict as a list of its pairs.
            case Name("collections", "OrderedDict"), [list(pairs)] if self._enter(pairs):
                for pair in pairs:
                    if isinstance(pair, list | tuple) and len(pair) == 2:
                        key, item = pair
                        yield _key_text(key), item
            # A subclass without a storage keeps its tensors in its state.
            case _, [_, _, _, state] if _torch_function(call) in _SUBCLASSES:
                yield "", state
            case _:
                yield "", call.arguments


def _joined(name: str, key: str) -> str:
    joined = f"{name}.{key}" if name and key else name or key
    return joined[: limits.NAME_CHARACTERS]


def _named_values(call: Call) -> Iterator[tuple[str, Any]]:
    """The items of a pickled dict, with the keys as text."""
    return ((_key_text(key), value) for key, value in items_of(call))


def _key_text(key: object) -> str:
    """`1,a` for the key `(1, "a")`."""
    if isinstance(key, tuple) and key:
        return ",".join(map(_scalar_text, key[: limits.AXES]))
    return _scalar_text(key)


def _scalar_text(value: object) -> str:
    if isinstance(value, str):
        return value[: limits.NAME_CHARACTERS]
    is_short_integer = isinstance(value, int) and value.bit_length() <= _LONGEST_KEY_BITS
    if value is None or isinstance(value, float) or is_short_integer:
        return str(value)
    return "?"


def _torch_function(call: Call) -> str:
    """The name of PyTorch's own function that the call would run; empty for any other call."""
    match call.function:
        case Name("torch._utils" | "torch._tensor" | "torch.tensor", name):
            return name
    return ""


def _as_tensor(value: object) -> _Found | None:
    """The tensor, array or bare storage that a value is, or that it is a Parameter, DTensor or subclass around."""
    if storage := as_storage(value):
        return _Found(Call(Name("torch._utils", "_rebuild_tensor"), (value, 0, (storage.count,), (1,))))
    whole_shape = None
    for _ in range(_MOST_WRAPPERS):
        if not isinstance(value, Call):
            return None
        if array := as_array(value):
            return _Found(array)
        function = _torch_function(value)
        if function in _PLAIN_TENSORS or function in _REASONS_NOT_TO_READ:
            return _Found(value, whole_shape)
        match value.arguments:
            case [inner, *_] if function in _WRAPPERS:
                value = inner
            case [_, Name(name="DTensor"), [_subclass, _dtype, shape, *_], state] if function in _SUBCLASSES:
                whole_shape = shape
                value = attributes_of(Call(state=state)).get("_local_tensor")
            case [rebuild, _subclass, tuple(arguments), _state] if function in _SUBCLASSES:
                value = Call(rebuild, arguments)
            case _:
                return None
    return None


def _entry(call: Call | PickledArray, extent_of: Callable[[str], Extent | Refused], big_endian: bool) -> Entry:
    if isinstance(call, PickledArray):
        return entry_of_array(call)
    function = _torch_function(call)
    if function in _REASONS_NOT_TO_READ:
        return Unsupported(_REASONS_NOT_TO_READ[function])
    storage = as_storage(call.arguments[0]) if len(call.arguments) >= _VIEW_ARGUMENTS else None
    if storage is None:
        return Refused("the pickle does not say which storage holds it")
    _, offset, shape, strides, *further = call.arguments[:_MOST_ARGUMENTS]
    dtype = _stated_dtype(function, further, default=storage.dtype)
    if _is_negated(further):
        reason = "a view whose sign is yet to be flipped is not read"
        return Unsupported(reason, dtype[: limits.DTYPE_CHARACTERS], as_shape(shape))
    extent = extent_of(storage.key)
    if isinstance(extent, Refused):
        return extent
    byte_offset = -1  # which `checked_tensor` refuses
    if is_size(offset):
        byte_offset = (storage.offset + offset) * ITEMSIZES.get(dtype, 1)
    return checked_tensor(dtype, shape, extent, strides=strides or (), offset=byte_offset, big_endian=big_endian)


def _stated_dtype(function: str, further_arguments: list[Any], default: str) -> str:
    """The dtype among the arguments. Newer types, such as FP8, are stated there, and their storage is untyped."""
    match further_arguments:
        case [_requires_grad, _hooks, Name(name=dtype), *_] if function == "_rebuild_tensor_v3":
            return dtype
    return default


def _is_negated(further_arguments: list[Any]) -> bool:
    """Whether the tensor's metadata, a dict in the last argument, has "neg" set."""
    match further_arguments:
        case [_requires_grad, _hooks, *_, Call(pairs=["neg", True, *_] | [_, _, "neg", True])]:
            return True
    return False
