"""What the names of files, kernels and collectives tell."""

import re
from functools import lru_cache
from pathlib import PurePath

# A part of a name, in lower case and without underscores, and its collective. The first that fits counts.
_OPS = {
    "reducescatter": "reduce_scatter",
    "allreduce": "all_reduce",
    "crossdevicereduce": "all_reduce",
    "quickreduce": "all_reduce",
    "allgather": "all_gather",
    "alltoall": "all_to_all",
    "lamport": "all_reduce",
    "broadcast": "broadcast",
    "barrier": "barrier",
    "sendrecv": "send_recv",
    "send": "send",
    "recv": "recv",
    "putsignal": "send",
    "waitsignal": "recv",
    "waituntil": "recv",
    "reduce": "reduce",
    "gather": "gather",
    "scatter": "scatter",
    "dispatch": "dispatch",
    "combine": "combine",
    "a2a": "all_to_all",
}
_USERBUFFERS = re.compile(r"userbuffers_fp16_sum_inplace_gpu_[a-z]+(?:_(rs|ag))?")
_USERBUFFERS_OPS = {"rs": "reduce_scatter", "ag": "all_gather", None: "all_reduce"}

_ELEMENT_BYTES = {
    **dict.fromkeys(("bool", "byte", "char"), 1),
    **dict.fromkeys(("half", "short"), 2),
    **dict.fromkeys(("float", "int", "complexhalf"), 4),
    **dict.fromkeys(("double", "long", "complexfloat"), 8),
    "complexdouble": 16,
}


def function_of(name: str) -> str:
    """A kernel's name with its namespaces, and without its template and call arguments."""
    return re.split(r"[<(]", name.replace("(anonymous namespace)", ""), maxsplit=1)[0]


@lru_cache(4096)
def op_of(name: str) -> str | None:
    """The collective that a kernel's name or PyTorch's name for it stands for, if it says."""
    function = function_of(name)
    if found := _USERBUFFERS.search(function):
        return _USERBUFFERS_OPS[found[1]]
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
    """The number after `rank` or else `worker` in a file's name, as in `rank-3`, `rank[3]` or `worker3`."""
    name = PurePath(file).name
    for word in ("rank", "worker"):
        if match := re.search(rf"(?i)(?<![a-z]){word}[-_=\[]?(\d{{1,6}})(?!\d)", name):
            return int(match[1])
    return None
