"""What torchrun and torch.distributed print when a job fails. The patterns suit both RE2 and Python's `re`."""

import re
from dataclasses import dataclass

from parsers.core.readers.wall_clock import wall_seconds

# What a process reports that only waited for another, or lost it.
TIMED_OUT = (
    r"Timed out waiting \d+ms for (?:recv|send)|Timed out initializing process group|wait timeout after \d+ms|"
    r"Timed out after \d+ seconds waiting for clients|Socket Timeout|pass monitoredBarrier|reached monitoredBarrier|"
    r"Application timeout caused pair closure"
)
LOST_PEER = (
    r"Connection (?:closed|reset) by (?:remote )?peer|Failed to recv, got 0 bytes|ncclRemoteError|"
    r"remote process exit|DistNetworkError: (?:Broken pipe|Connection)|RendezvousConnectionError|"
    r"NCCL communicator was aborted"
)

SUMMARY_LINE = (
    r"(?P<root>Root Cause) \(first observed failure\)|"
    r"\s time {6}: (?P<time>\d\S+)|"
    r"\s host {6}: (?P<host>\S+)|"
    r"\s rank {6}: (?P<rank>\d{1,7}) \(local_rank: (?P<local_rank>\d{1,7})\)|"
    r"\s exitcode {2}: (?P<code>-?\d{1,3}) \(pid(?:: (?P<pid>\d{1,9}))?"
)
_SUMMARY_LINE = re.compile(SUMMARY_LINE, re.ASCII)


@dataclass
class FailedRank:
    """One block of the summary."""

    is_root: bool = False  # the first on its host to exit, which is not always the cause
    wall_s: float | None = None
    host: str | None = None
    rank: int | None = None
    local_rank: int | None = None
    code: int = 0
    pid: int | None = None


class Summary:
    """The summary with which torchrun ends: a block of fields for each failed rank, and the first failure last."""

    def __init__(self) -> None:
        self.ended: FailedRank | None = None  # the block that the last line completed
        self._block = FailedRank()

    def read(self, text: str) -> bool:
        """Takes the next line. True if it is one of the summary's."""
        self.ended = None
        found = _SUMMARY_LINE.search(text)
        if not found:
            return False
        block = self._block
        if found["root"]:
            block.is_root = True
        elif found["time"]:
            block.wall_s = wall_seconds(found["time"])
        elif found["host"]:
            block.host = found["host"]
        elif found["rank"]:
            block.rank, block.local_rank = int(found["rank"]), int(found["local_rank"])
        else:
            block.code = int(found["code"])
            block.pid = int(found["pid"]) if found["pid"] else None
            self.ended, self._block = block, FailedRank()
        return True
