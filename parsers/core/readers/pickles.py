"""Reads a pickle as plain data. It has no way to import or call anything: a call is only written down.

Numbers, texts, bytes, lists and tuples come back as themselves. A set is a list, and a frozenset a tuple. A dict is a
`Call` without a function, whose `pairs` hold its keys and values in turn.

The standard unpickler will not do, even with `find_class` replaced: a few bytes can make it allocate
gigabytes for its memo, or hash a tuple that shares its parts 2^60 times. Nothing is hashed or compared here.
"""

import io
import pickletools
from dataclasses import dataclass
from typing import Any

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.monitor import Monitor
from parsers.core.sources.random_access import Extent, RandomAccessFile

# Bounds on what one pickle may cost. Both lie far above real use.
PICKLE_BYTES = 128 * MB
PICKLE_STEPS = 3_000_000  # opcodes

_STEPS_BETWEEN_CANCEL_CHECKS = 1 << 14
_MEMO_KEYS = 1 << 32  # larger integers could be chosen to collide

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
# The opcodes whose argument is the value itself.
_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "BINUNICODE8", "SHORT_BINUNICODE"}
    | {"BINBYTES", "BINBYTES8", "SHORT_BINBYTES", "BYTEARRAY8"}
)


@dataclass(frozen=True, slots=True)
class Name:
    """A class or function that the pickle would import."""

    module: str
    name: str


@dataclass(eq=False, slots=True)
class Call:
    """An object that the pickle would make, with what it would then put into it. A dict has no function."""

    function: object = None
    arguments: tuple[Any, ...] = ()
    pairs: list[Any] | None = None  # key, value, key, value
    items: list[Any] | None = None  # appended, as to a list
    state: object = None  # for `__setstate__`, or the object's attributes


@dataclass(eq=False, slots=True)
class Reference:
    """A persistent id: something kept outside the pickle."""

    id: object


@dataclass(frozen=True, eq=False)
class Pickled:
    """What a pickle holds. The value may have cycles, and may nest to any depth."""

    value: object
    references: list[Reference]  # all that occur in it
    size: int  # of the pickle, in bytes


def unpickle(data: bytes, monitor: Monitor) -> Pickled:
    """The pickle at the start of some bytes. Raises UnreadableError if it is cut, damaged or past a limit."""
    if pickled := _Unpickler(monitor).run(data[:PICKLE_BYTES], start=0):
        return pickled
    if len(data) < PICKLE_BYTES:
        raise _cut_short(len(data))
    raise _too_large(start=0)


def unpickle_extent(file: RandomAccessFile, extent: Extent) -> Pickled:
    """The pickle at an extent's start. Raises as `unpickle` does."""
    # A pickle does not state its length, and gigabytes of other data may follow it. So try ever longer heads.
    for size in (MB // 4, PICKLE_BYTES // 8, PICKLE_BYTES):
        data = file.head(extent, size)
        if pickled := _Unpickler(file.monitor).run(data, extent.start):
            return pickled
        if len(data) < size:
            extent_end = extent.start + (extent.deflated_size or extent.size)
            if extent_end >= file.size:
                raise _cut_short(file.size)
            raise UnreadableError(f"its pickle at byte {extent.start:,} is not complete. Copy it again")
    raise _too_large(extent.start)


def _cut_short(file_size: int) -> UnreadableError:
    return UnreadableError(f"ends at byte {file_size:,}, within its pickle. Is it still being written?")


def _too_large(start: int) -> UnreadableError:
    return UnreadableError(f"its pickle at byte {start:,} is larger than the limit of {PICKLE_BYTES // MB} MB")


def items_of(value: object) -> list[tuple[Any, Any]]:
    """The keys and values of a pickled dict; none for anything else."""
    pairs = (value.pairs or []) if isinstance(value, Call) else []
    return list(zip(pairs[::2], pairs[1::2], strict=False))


def attributes_of(value: object) -> dict[str, Any]:
    """A pickled object's attributes, slots included."""
    state = value.state if isinstance(value, Call) else None
    dicts = state[:2] if isinstance(state, tuple) else [state]
    return {key: item for each in dicts for key, item in items_of(each) if isinstance(key, str)}


class _Unpickler:
    """The pickle's stack machine, for one use. `pickletools` documents each opcode."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._stack: list[Any] = []
        self._marks: list[int] = []  # positions in the stack
        self._memo: dict[int, Any] = {}
        self._references: list[Reference] = []

    def run(self, data: bytes, start: int) -> Pickled | None:
        """The pickle in the data, or None if the data ends before it does. `start` is the data's place in its file."""
        stream = io.BytesIO(data)
        try:
            for steps, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
                if steps % _STEPS_BETWEEN_CANCEL_CHECKS == 0:
                    self._monitor.advance()
                if steps == PICKLE_STEPS:
                    raise UnreadableError(f"its pickle has more than the limit of {PICKLE_STEPS:,} steps")
                self._step(opcode.name, argument)
            return Pickled(self._stack.pop(), self._references, stream.tell())
        except (ValueError, LookupError, TypeError, OverflowError):
            if stream.tell() == len(data):
                return None
            position = start + stream.tell()
            raise UnreadableError(f"its pickle is damaged before byte {position:,}. Copy it again") from None

    def _step(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                key = len(self._memo) if opcode == "MEMOIZE" else _memo_key(argument)
                self._memo[key] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[argument])
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case "MARK":
                self._marks.append(len(stack))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop(1) if opcode == "APPEND" else self._pop_to_mark()
                _add_items(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                pairs = self._pop(2) if opcode == "SETITEM" else self._pop_to_mark()
                _add_pairs(stack[-1], pairs)
            case "BUILD":
                state = stack.pop()
                _as_call(stack[-1]).state = state
            case "POP" if not self._mark_is_on_top():
                stack.pop()
            case "POP" | "POP_MARK":
                self._pop_to_mark()
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                stack.append(self._new_value(opcode, argument))

    def _new_value(self, opcode: str, argument: Any) -> object:
        """What an opcode pushes, made of what it takes from the stack."""
        match opcode:
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._pop(int(opcode[-1])))
            case "TUPLE" | "FROZENSET":
                return tuple(self._pop_to_mark())
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                function, arguments, *_keywords = self._pop(3 if opcode == "NEWOBJ_EX" else 2)
                return Call(function, arguments if isinstance(arguments, tuple) else ())
            case "BINPERSID" | "PERSID":
                reference = Reference(argument if opcode == "PERSID" else self._stack.pop())
                self._references.append(reference)
                return reference
            case "EMPTY_LIST" | "EMPTY_SET" | "LIST":
                return self._pop_to_mark() if opcode == "LIST" else []
            case "EMPTY_DICT" | "DICT":
                return Call(pairs=self._pop_to_mark() if opcode == "DICT" else None)
            case "GLOBAL" | "STACK_GLOBAL":
                module, name = argument.split(" ", 1) if opcode == "GLOBAL" else self._pop(2)
                both_are_text = isinstance(module, str) and isinstance(name, str)
                return Name(module, name) if both_are_text else None
            case "INST" | "OBJ":
                return Call(arguments=tuple(self._pop_to_mark()))
            case "DUP":
                return self._stack[-1]
        return None  # an extension code or an outside buffer

    def _mark_is_on_top(self) -> bool:
        return bool(self._marks) and self._marks[-1] >= len(self._stack)

    def _pop(self, count: int) -> list[Any]:
        """The top values, in the order in which they were pushed."""
        values = [self._stack.pop() for _ in range(count)]
        values.reverse()
        return values

    def _pop_to_mark(self) -> list[Any]:
        mark = self._marks.pop()
        values = self._stack[mark:]
        del self._stack[mark:]
        return values


def _add_items(target: object, items: list[Any]) -> None:
    if isinstance(target, list):
        target.extend(items)
        return
    call = _as_call(target)
    call.items = call.items or []
    call.items.extend(items)


def _add_pairs(target: object, pairs: list[Any]) -> None:
    call = _as_call(target)
    call.pairs = call.pairs or []
    call.pairs.extend(pairs)


def _as_call(target: object) -> Call:
    if not isinstance(target, Call):
        raise TypeError("only an object can be filled")
    return target


def _memo_key(key: int) -> int:
    if not 0 <= key < _MEMO_KEYS:
        raise ValueError("no pickler makes such a key")
    return key
