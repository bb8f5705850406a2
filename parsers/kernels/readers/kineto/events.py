"""The few fields of a trace event that matter. Decoding only these is what makes reading fast."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field

from parsers.core.model.figures import Array
from parsers.kernels.records.names import element_bytes, op_of

UNKNOWN = -1  # for ids, none of which is negative

GPU_WORK = frozenset({"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"})
LAUNCHES = frozenset({"cuda_runtime", "cuda_driver", "runtime", "xpu_runtime", "privateuse1_runtime"})
OPERATORS = frozenset({"cpu_op", "user_annotation", "operator"})


class Args(Struct, gc=False, frozen=True):
    """Users and other tools put anything here, so no type is insisted on."""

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


class Event(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    ts: float | None = math.nan
    dur: float | None = math.nan
    args: Args = Args()


def collective_of(args: Args) -> dict[str, object]:
    """What an event says of its collective, as fields of EVENTS."""
    elements = max(_whole(args.elements_in), _whole(args.elements_out))
    size = element_bytes(str(args.dtype))
    members = None if args.members is None else str(args.members)
    sequence = _whole(args.sequence)
    if sequence == UNKNOWN and isinstance(args.comms_id, int) and args.comms_id:
        sequence = args.comms_id % 2**53  # a hash; this much of it survives a float
    return {
        "op": op_of(str(args.collective)),
        "group": members if args.group in (None, "") else str(args.group),
        "members": members,
        "group_size": _whole(args.group_size) if _whole(args.group_size) > 0 else None,
        "bytes": elements * size if size and elements != UNKNOWN else None,
        "sequence": None if sequence == UNKNOWN else sequence,
    }


def packed(values: Sequence[Any], type_code: str) -> Array:
    """Three times as fast as `np.array`. Raises struct.error for a value of another type."""
    return np.frombuffer(struct.pack(f"{len(values)}{type_code}", *values), type_code)


def times(values: Sequence[float | None]) -> Array:
    try:
        return packed(values, "d")
    except struct.error:
        return np.array(values, float)


def ids(values: Sequence[Any]) -> Array:
    try:
        return packed(values, "q")
    except struct.error:
        return packed(list(map(_whole, values)), "q")


def _whole(value: object) -> int:
    """Also from `"stream 7"`."""
    if isinstance(value, str):
        digits = value.rpartition(" ")[2]
        value = int(digits) if digits.isdecimal() and len(digits) < 18 else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**58 else UNKNOWN
