"""Reads a pickle as plain data. It has no way to import or call anything: a call is only written down.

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
from parsers.tensors import limits
from parsers.tensors.layout import Extent
from parsers.tensors.storage import TensorFile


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
    items: list[Any] | None = None
    state: object = None


@dataclass(eq=False, slots=True)
class Reference:
    """A persistent id: something kept outside the pickle."""

    id: object


@dataclass(frozen=True, eq=False)
class Pickled:
    value: object
    references: list[Reference]
    size: int


def unpickle(file: TensorFile, extent: Extent) -> Pickled:
    """The pickle at an extent's start."""
    # A pickle does not state its length, and gigabytes of values may follow it.
    for size in (MB // 4, limits.PICKLE_BYTES // 8, limits.PICKLE_BYTES):
        data = file.head(extent, size)
        if pickled := _Machine(extent.start, file.monitor).run(data):
            return pickled
        if len(data) < size:
            if extent.start + (extent.deflated_size or extent.size) >= file.size:
                raise UnreadableError(f"ends at byte {file.size:,}, within its pickle. Is it still being written?")
            raise UnreadableError(f"its pickle at byte {extent.start:,} is not complete. Copy it again")
    most = limits.PICKLE_BYTES // MB
    raise UnreadableError(f"its pickle at byte {extent.start:,} is larger than the limit of {most} MB")


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERAL_ENDINGS = ("INT", "INT1", "INT2", "LONG", "LONG1", "LONG4", "FLOAT", "ARRAY8")
_LITERALS = frozenset(
    opcode.name
    for opcode in pickletools.opcodes
    if opcode.name.endswith(_LITERAL_ENDINGS) or any(text in opcode.name for text in ("STRING", "UNICODE", "BYTES"))
)


class _Machine:
    def __init__(self, place: int, monitor: Monitor) -> None:
        self._place, self._monitor = place, monitor
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._references: list[Reference] = []

    def run(self, data: bytes) -> Pickled | None:
        """None if the data ends before the pickle does."""
        stream = io.BytesIO(data)
        try:
            for steps, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
                if steps % 0x4000 == 0:
                    self._monitor.advance()
                if steps == limits.PICKLE_STEPS:
                    raise UnreadableError(f"its pickle has more than the limit of {limits.PICKLE_STEPS:,} steps")
                self._step(opcode.name, argument)
            return Pickled(self._stack.pop(), self._references, stream.tell())
        except (ValueError, LookupError, TypeError, OverflowError):
            if stream.tell() == len(data):
                return None
            place = self._place + stream.tell()
            raise UnreadableError(f"its pickle is damaged before byte {place:,}. Copy it again") from None

    def _step(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else _memo_key(argument)] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[argument])
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case "MARK":
                self._marks.append(len(stack))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                self._append(self._take(1) if opcode == "APPEND" else self._since_mark())
            case "SETITEM" | "SETITEMS":
                self._set(self._take(2) if opcode == "SETITEM" else self._since_mark())
            case "BUILD":
                state = stack.pop()
                _call(stack[-1]).state = state
            case "POP" if not self._marks or self._marks[-1] < len(stack):
                stack.pop()
            case "POP" | "POP_MARK":
                self._since_mark()
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                stack.append(self._made(opcode, argument))

    def _made(self, opcode: str, argument: Any) -> object:
        match opcode:
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._take(int(opcode[-1])))
            case "TUPLE" | "FROZENSET":
                return tuple(self._since_mark())
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                function, arguments, *_ = self._take(3 if opcode == "NEWOBJ_EX" else 2)
                return Call(function, arguments if isinstance(arguments, tuple) else ())
            case "BINPERSID" | "PERSID":
                self._references.append(Reference(argument if opcode == "PERSID" else self._stack.pop()))
                return self._references[-1]
            case "EMPTY_LIST" | "EMPTY_SET" | "LIST":
                return self._since_mark() if opcode == "LIST" else []
            case "EMPTY_DICT" | "DICT":
                return Call(pairs=self._since_mark() if opcode == "DICT" else None)
            case "GLOBAL" | "STACK_GLOBAL":
                module, name = argument.split(" ", 1) if opcode == "GLOBAL" else self._take(2)
                return Name(module, name) if isinstance(module, str) and isinstance(name, str) else None
            case "INST" | "OBJ":
                return Call(None, tuple(self._since_mark()))
            case "DUP":
                return self._stack[-1]
        return None  # an extension code or an outside buffer

    def _take(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        mark = self._marks.pop()
        taken, self._stack[mark:] = self._stack[mark:], []
        return taken

    def _append(self, items: list[Any]) -> None:
        target = self._stack[-1]
        if not isinstance(target, list):
            call = _call(target)
            target = call.items = call.items or []
        target.extend(items)

    def _set(self, pairs: list[Any]) -> None:
        call = _call(self._stack[-1])
        call.pairs = call.pairs or []
        call.pairs.extend(pairs)


def _call(target: object) -> Call:
    if not isinstance(target, Call):
        raise TypeError("only an object can be filled")
    return target


def _memo_key(key: int) -> int:
    """Larger integers could be chosen to collide."""
    if not 0 <= key < 1 << 32:
        raise ValueError("no pickler makes such a key")
    return key
