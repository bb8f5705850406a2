"""Reads a pickle that holds only numbers, texts, lists and dicts, at the speed of the standard unpickler.

That unpickler never sees the pickle as it came. Every opcode is checked first, and any that could import, call or
allocate much is refused. Each tuple becomes a list, so that none can be a key: hashing one that shares its parts could
take for ever.
"""

import io
import pickle
import pickletools
import re
from typing import Any

from parsers.core.errors import UnreadableError

_HARMLESS = (
    rb"h.h.h.h.",  # only for speed: most of a pickle is keys and values from the memo
    rb"[hKq\x80].",  # a byte from or for the memo, a small integer, the protocol
    rb"[(\]e}uN\x88\x89as\x94]++",  # marks, lists, dicts and constants
    rb"M..",
    rb"[Jj]....",
    rb"r..[\x00-\x1f]\x00",  # into the memo, which is allocated up to that place
    rb"\x8a(?:" + b"|".join(rb"\x%02x.{%d}" % (size, size) for size in range(9, -1, -1)) + rb")",  # a long integer
    rb"G.{8}",  # a float
)
_HARMLESS_RUN = re.compile(rb"(?:" + b"|".join(_HARMLESS) + rb")*+", re.DOTALL)
_TUPLES = (pickle.TUPLE, pickle.EMPTY_TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)
_BYTES_OF_LENGTH = {pickle.BINUNICODE: 4, pickle.SHORT_BINUNICODE: 1}
_FRAME_BYTES = 9
_BUFFER_BYTES = 1 << 17
_LONGEST_OPCODE = 11  # with its argument, among the harmless ones
_OPCODE_NAMES = {opcode.code.encode("latin-1"): opcode.name for opcode in pickletools.opcodes}
_IMPORTING = (pickle.GLOBAL, pickle.STACK_GLOBAL, pickle.INST, pickle.EXT1, pickle.EXT2, pickle.EXT4)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any, /) -> list[Any]:
        """Is called with each tuple."""
        return list(pid)

    def find_class(self, module: str, name: str, /) -> Any:
        raise pickle.UnpicklingError("an import")


def plain_data(data: bytes) -> Any:
    """Raises UnreadableError. Lists and dicts may be shared, or hold themselves."""
    # Without `peek`, the unpickler would call `read` for every opcode.
    file = io.BufferedReader(io.BytesIO(_checked(data)), _BUFFER_BYTES)
    try:
        return _Unpickler(file).load()
    except (pickle.UnpicklingError, ValueError, TypeError, AttributeError, LookupError, EOFError):
        raise UnreadableError("its pickle is damaged. Copy it again") from None


def _checked(data: bytes) -> bytes:
    """The pickle with a conversion after each tuple, and without its frames, whose lengths that would change."""
    pieces = []
    copied = position = 0
    while run := _HARMLESS_RUN.match(data, position):
        position = run.end()
        opcode = data[position : position + 1]
        if opcode in _TUPLES:
            position += 1
            pieces += [data[copied:position], pickle.BINPERSID]
            copied = position
        elif size := _BYTES_OF_LENGTH.get(opcode):
            position += 1 + size + int.from_bytes(data[position + 1 : position + 1 + size], "little")
        elif opcode == pickle.FRAME:
            pieces.append(data[copied:position])
            copied = position = position + _FRAME_BYTES
        elif opcode == pickle.STOP:
            break
        else:
            raise _refusal(data, position)
    return b"".join([*pieces, data[copied : position + 1]])


def _refusal(data: bytes, position: int) -> UnreadableError:
    opcode = data[position : position + 1]
    if opcode in _IMPORTING:
        return UnreadableError(f"its pickle would import code at byte {position:,}, and was refused. Nothing was run")
    if position + _LONGEST_OPCODE > len(data):
        return UnreadableError(f"ends at byte {len(data):,}, within its pickle. Was its process killed as it wrote?")
    what = f"{_OPCODE_NAMES[opcode]}, which is not plain data," if opcode in _OPCODE_NAMES else "damage"
    return UnreadableError(f"its pickle has {what} at byte {position:,}")
