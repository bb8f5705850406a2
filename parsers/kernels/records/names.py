"""What the names of files, kernels and collectives tell."""

import re
from functools import lru_cache
from pathlib import PurePath

COMMUNICATION = "(?i)nccl|rccl|msccl|multimem_all_reduce|cross_device_reduce|quickreduce|deep_ep"

# A part of a name, in lower case and without underscores, and its collective. The first that fits counts.
_OPS = {
    "reducescatter": "reduce_scatter",
    "allreduce": "all_reduce",
    "crossdevicereduce": "all_reduce",
    "quickreduce": "all_reduce",
    "allgather": "all_gather",
    "alltoall": "all_to_all",
    "broadcast": "broadcast",
    "barrier": "barrier",
    "sendrecv": "send_recv",
    "send": "send",
    "recv": "recv",
    "reduce": "reduce",
    "gather": "gather",
    "scatter": "scatter",
    "dispatch": "dispatch",
    "combine": "combine",
}

_ELEMENT_BYTES = {
    **dict.fromkeys(("bool", "byte", "char"), 1),
    **dict.fromkeys(("half", "short"), 2),
    **dict.fromkeys(("float", "int", "complexhalf"), 4),
    **dict.fromkeys(("double", "long", "complexfloat"), 8),
    "complexdouble": 16,
}


@lru_cache(4096)
def op_of(name: str) -> str | None:
    """The collective that a kernel's name or PyTorch's name for it stands for, if it says."""
    function = re.split(r"[<(]", name.replace("(anonymous namespace)", ""), maxsplit=1)[0]
    plain = function.lower().replace("_", "")
    return next((op for part, op in _OPS.items() if part in plain), None)


@lru_cache(256)
def element_bytes(dtype: str) -> int | None:
    plain = dtype.lower().removeprefix("torch.")
    bits = re.match(r"(?:b?float|u?int|complex)(\d{1,3})", plain)
    if not bits:
        return _ELEMENT_BYTES.get(plain)
    # Packed types such as Float4_e2m1fn_x2 count their pairs, which take a byte.
    return max(1, int(bits[1]) // 8)


def rank_in_file_name(file: str) -> int | None:
    """The number after `rank` or else `worker` in a file's name, as in `rank-3` or `worker3`."""
    name = PurePath(file).name
    for word in ("rank", "worker"):
        if match := re.search(rf"(?i)(?<![a-z]){word}[-_=]?(\d{{1,6}})(?!\d)", name):
            return int(match[1])
    return None
