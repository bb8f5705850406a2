"""What a job's output shows of its ranks' last moments."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required

KILLED = -9  # as an exit code


class Seen(StrEnum):
    TIMEOUT = "timed out"
    PROGRESS = "progress"  # the watchdog's counts for the group in which it timed out
    DUMP_SIGNAL = "dump signal"  # with its counts for the default group
    NAMED_IN_SIGNAL = "named in a signal"  # as the rank that timed out
    DESYNC = "desync"  # TORCH_NCCL_DESYNC_DEBUG's report names it as lagging
    BLOCKED = "blocked"  # its watchdog cannot run
    OTHER_SIZE = "other size"  # Gloo got a message of a size that it did not expect
    LOST_PEER = "lost a peer"
    ERROR = "error"  # of its own
    EXIT = "exit"  # as torchrun's summary has it
    LAUNCH_FAILED = "launch failed"


@dataclass(frozen=True)
class Sign:
    line: int
    seen: Seen
    rank: int | None = None
    group_rank: int | None = None
    group: str | None = None  # its name or, in older versions, `id` and a number that is private to the process
    description: str | None = None
    sequence: int | None = None
    op: str | None = None
    elements: int | None = None
    issued: int | None = None
    finished: int | None = None
    timeout_s: float | None = None
    wall_s: float | None = None
    host: str | None = None
    pid: int | None = None
    exit_code: int | None = None
    is_first_exit: bool = False
    text: str | None = None
    location: str | None = None
    file: str = ""  # not stored


SIGNS = RecordType(
    "signs",
    line=LINE_NUMBER,
    seen=NAME,
    rank=pa.int32(),
    group_rank=pa.int32(),
    group=NAME,
    description=NAME,
    sequence=pa.int64(),
    op=NAME,
    elements=pa.int64(),
    issued=pa.int64(),
    finished=pa.int64(),
    timeout_s=pa.float64(),
    wall_s=pa.float64(),
    host=NAME,
    pid=pa.int64(),
    exit_code=pa.int32(),
    is_first_exit=required(pa.bool_()),
    text=pa.string(),
    location=pa.string(),
)


def row_of(sign: Sign) -> dict[str, object]:
    return {name: getattr(sign, name) for name in SIGNS.schema.names}
