"""Why a GPU ran out of memory, from the figures in PyTorch's message. Each clause is matched by itself."""

import re
from dataclasses import dataclass
from enum import StrEnum

_SIZE = r"(\d{1,15}(?:\.\d{1,3})? (?:bytes|[KMGT]iB))"
_BYTES_IN = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}

_HUGE_SHARE = 0.5  # of the GPU, for one tensor
# A part of the GPU's memory that is smaller than this share of it is not worth going after.
_NOTABLE_SHARE = 0.1
_NOTABLE_SHARE_OUTSIDE_PYTORCH = 0.2  # the CUDA context and NCCL always take some


class Shortage(StrEnum):
    HUGE_REQUEST = "one huge request"
    LIMIT = "a limit"
    OTHER_PROCESS = "another process"
    FRAGMENTED = "fragmented"
    OUTSIDE_PYTORCH = "memory outside PyTorch"
    FULL = "full"


@dataclass(frozen=True)
class MemoryFigures:
    """In bytes; None where the message does not say."""

    requested: float | None
    total: float | None
    free: float | None
    allocated: float | None  # by PyTorch, to tensors
    unused: float | None  # reserved by PyTorch, and in no tensor
    allowed: float | None
    own_process: float | None  # PyTorch's and all else
    other_processes: float | None

    @classmethod
    def of(cls, message: str) -> "MemoryFigures":
        allocated = _size(message, f"{_SIZE} (?:is allocated by PyTorch|already allocated)")
        unused = _size(message, f"{_SIZE} (?:is reserved by PyTorch but unallocated|cached)")
        reserved = _size(message, f"{_SIZE} reserved in total by PyTorch")
        if reserved is not None and allocated is not None:
            unused = reserved - allocated
        own_process, other_processes = _processes(message, (allocated or 0) + (unused or 0))
        return cls(
            requested=_size(message, f"Tried to allocate {_SIZE}"),
            total=_size(message, f"total capaci?ty of {_SIZE}") or _size(message, f"{_SIZE} total capacity"),
            free=_size(message, f"{_SIZE} (?:is )?free"),
            allocated=allocated,
            unused=unused,
            allowed=_size(message, f"{_SIZE} allowed"),
            own_process=own_process,
            other_processes=other_processes,
        )

    @property
    def unaccounted(self) -> float | None:
        """What is neither free nor PyTorch's: other processes' memory, or this one's outside PyTorch."""
        if self.total is None or self.free is None or self.allocated is None:
            return None
        return self.total - self.free - self.allocated - (self.unused or 0)

    @property
    def outside_pytorch(self) -> float | None:
        if self.own_process is None or self.allocated is None:
            return None
        return self.own_process - self.allocated - (self.unused or 0)

    @property
    def shortage(self) -> Shortage | None:
        """None if the message is too short to tell."""
        if self.requested is None or self.total is None:
            return None
        if self.requested > _HUGE_SHARE * self.total:
            return Shortage.HUGE_REQUEST
        if self.allowed is not None and self.allowed < self.total:
            return Shortage.LIMIT
        if self.allocated is None:
            return None
        if self.allocated > self.total:  # the figures count memory that is not on the GPU, so they prove nothing more
            return Shortage.FULL
        return self._largest_waste(self.requested, self.total) or Shortage.FULL

    def _largest_waste(self, requested: float, total: float) -> Shortage | None:
        """The largest part of the memory that holds no tensor, if it is notable."""
        wastes = {}
        unused = self.unused or 0
        if unused >= requested and unused > _NOTABLE_SHARE * total:
            wastes[Shortage.FRAGMENTED] = unused
        others = self.other_processes or 0
        # Even a small neighbour is to blame, if the request would have fitted without it.
        missing = requested - (self.free or 0)
        would_have_fitted = 0 < missing <= others
        if others > _NOTABLE_SHARE * total or would_have_fitted:
            wastes[Shortage.OTHER_PROCESS] = others
        outside = self.outside_pytorch or 0
        if outside > _NOTABLE_SHARE_OUTSIDE_PYTORCH * total:
            wastes[Shortage.OUTSIDE_PYTORCH] = outside
        # Messages before PyTorch 2.1 list no processes, but their figures leave a gap.
        gap = (self.unaccounted or 0) - others - outside
        if gap > _NOTABLE_SHARE_OUTSIDE_PYTORCH * total:
            wastes[Shortage.OTHER_PROCESS] = others + gap
        return max(wastes, key=wastes.__getitem__, default=None)


def _processes(message: str, reserved: float) -> tuple[float | None, float | None]:
    """The memory of this process, and that of all others."""
    own = _size(message, f"this process has {_SIZE} memory in use")
    listed = sorted(map(_bytes_of, re.findall(rf"Process \d+ has {_SIZE} memory in use", message)))
    if own is None:
        # In a container a process lists itself under its pid on the host. It is the one just above what it reserved.
        own = next((size for size in listed if size >= reserved), None)
        if own is None:
            return None, None
        listed.remove(own)
    return own, sum(listed)


def _size(message: str, pattern: str) -> float | None:
    found = re.search(pattern, message, re.ASCII)
    return _bytes_of(found[1]) if found else None


def _bytes_of(size: str) -> float:
    number, unit = size.split()
    return float(number) * _BYTES_IN[unit]
