"""The few fields of a trace event that matter. Decoding only these is what makes reading fast."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field

from parsers.core.model.figures import Array
from parsers.kernels.records import Role
from parsers.kernels.records.names import element_bytes, op_of

UNKNOWN = -1  # for ids, none of which is negative
_NUMBER_LIMIT = 2**58  # so that a count of elements still fits 64 bits as a count of bytes
_MOST_DIGITS = 17  # all such numbers lie below that limit

# The categories that are read, in lower case.
GPU_WORK = frozenset({"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"})
LAUNCHES = frozenset({"cuda_runtime", "cuda_driver", "runtime", "xpu_runtime", "privateuse1_runtime"})
ROLES = {
    "cpu_op": Role.OPERATOR,
    "operator": Role.OPERATOR,
    "user_annotation": Role.RANGE,
    "python_function": Role.FRAME,
    "overhead": Role.OVERHEAD,
}


class EventArgs(Struct, gc=False, frozen=True):
    """An event's `args`. Users and other tools put anything there, so no type is insisted on."""

    external_id: Any = field(name="External id", default=UNKNOWN)
    old_external_id: Any = field(name="external id", default=UNKNOWN)
    correlation: Any = UNKNOWN
    device: Any = None
    stream: Any = None
    collective: Any = field(name="Collective name", default=None)
    elements_in: Any = field(name="In msg nelems", default=None)
    elements_out: Any = field(name="Out msg nelems", default=None)
    dtype: Any = None
    group: Any = field(name="Process Group Name", default=None)
    members: Any = field(name="Process Group Ranks", default=None)
    group_size: Any = field(name="Group size", default=None)
    sequence: Any = field(name="Seq", default=None)
    comms_id: Any = field(name="Comms Id", default=None)


class TraceEvent(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    ts: float | None = math.nan
    dur: float | None = math.nan
    args: EventArgs = EventArgs()


def collective_of(args: EventArgs) -> dict[str, object]:
    """What an event says of its collective, as fields of EVENTS."""
    members = None if args.members is None else str(args.members)
    group_size = _whole_number(args.group_size)
    return {
        "op": op_of(str(args.collective)),
        "group": members if args.group in (None, "") else str(args.group),
        "members": members,
        "group_size": group_size if group_size > 0 else None,
        "bytes": _message_bytes(args),
        "sequence": _sequence(args),
    }


def _message_bytes(args: EventArgs) -> int | None:
    elements = max(_whole_number(args.elements_in), _whole_number(args.elements_out))
    size = element_bytes(str(args.dtype))
    if not size or elements == UNKNOWN:
        return None
    return elements * size


def _sequence(args: EventArgs) -> int | None:
    """A number that every rank gives to the same collective."""
    sequence = _whole_number(args.sequence)
    if sequence != UNKNOWN:
        return sequence
    if isinstance(args.comms_id, int) and args.comms_id:
        return args.comms_id % 2**53  # a hash; this much of it survives a float
    return None


def packed(values: Sequence[Any], type_code: str) -> Array:
    """Makes an array three times as fast as `np.array` does. Raises struct.error for a value of another type."""
    return np.frombuffer(struct.pack(f"{len(values)}{type_code}", *values), type_code)


def time_array(values: Sequence[float | None]) -> Array:
    """An array of floats, with NaN for None."""
    try:
        return packed(values, "d")
    except struct.error:
        return np.array(values, float)


def id_array(values: Sequence[Any]) -> Array:
    """An array of integers, which are negative where a value is no id."""
    try:
        return packed(values, "q")
    except struct.error:
        return packed(list(map(_whole_number, values)), "q")


def _whole_number(value: object) -> int:
    """The value as an id or a count, or UNKNOWN. Of a text such as `stream 7`, the last word counts."""
    if isinstance(value, str):
        digits = value.rpartition(" ")[2]
        return int(digits) if digits.isdecimal() and len(digits) <= _MOST_DIGITS else UNKNOWN
    if isinstance(value, int | float) and 0 <= value < _NUMBER_LIMIT:
        return int(value)
    return UNKNOWN
