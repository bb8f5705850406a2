"""One name for each operation, and the rank in a file's name."""

import re
from functools import lru_cache

from parsers.core.sources.file_names import rank_in_name, unpacked_name
from parsers.hangs import limits

# Their senders, or those that only send, may finish before the others have arrived.
ROOTED_OPS = frozenset({"broadcast", "reduce", "gather", "scatter"})
P2P_OPS = frozenset({"send", "recv", "recvanysource"})
BATCH = "coalesced"
# All ranks must give these the same number of elements, of one type.
EVEN_OPS = frozenset({"all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter"})

_OPS = {
    "allreduce": "all_reduce",
    "allreducebarrier": "barrier",
    "allgather": "all_gather",
    "allgatherbase": "all_gather",
    "allgatherintotensor": "all_gather",
    "reducescatter": "reduce_scatter",
    "reducescatterbase": "reduce_scatter",
    "reducescattertensor": "reduce_scatter",
    "alltoall": "all_to_all",
    "alltoallbase": "all_to_all",
}
_LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,7})(?:\.[a-z]+)*$")


@lru_cache(256)
def op_named(name: str) -> str:
    """`all_gather` for `_all_gather_base` and for `_ALLGATHER_BASE`."""
    return _OPS.get(name.lower().replace("_", ""), name.lower().strip("_"))


def plausible(rank: int | None) -> int | None:
    return rank if rank is not None and rank < limits.RANKS else None


def rank_of_dump(path: str) -> int | None:
    """PyTorch puts the rank after a prefix that the user chooses."""
    _, _, name = unpacked_name(path).rpartition("/")
    last_number = _LAST_NUMBER.search(name)
    candidates = (rank_in_name(name), int(last_number[1]) if last_number else None, rank_in_name(path))
    return plausible(next((rank for rank in candidates if rank is not None), None))


def rank_of_file(path: str) -> int | None:
    """Of a log or a stack, where a bare number may as well be a process's or a job's."""
    return plausible(rank_in_name(path))
