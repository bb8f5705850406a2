"""What a job prints when something fails or stops it."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required

SIGHUP, SIGINT, SIGABRT, SIGBUS, SIGKILL, SIGSEGV, SIGTERM = 1, 2, 6, 7, 9, 11, 15  # as Linux numbers them
SIGNAL_NAMES = {
    SIGHUP: "SIGHUP",
    SIGINT: "SIGINT",
    4: "SIGILL",
    SIGABRT: "SIGABRT",
    SIGBUS: "SIGBUS",
    8: "SIGFPE",
    SIGKILL: "SIGKILL",
    SIGSEGV: "SIGSEGV",
    SIGTERM: "SIGTERM",
}


class Cause(StrEnum):
    """What one fault says. Which of a job's faults ended it is decided in `analysis.root_cause`."""

    # The process's own errors.
    OUT_OF_MEMORY = "out of memory"
    HOST_OUT_OF_MEMORY = "host out of memory"
    DEVICE_ASSERTION = "device-side assertion"
    CUDA = "CUDA error"
    NCCL_CALL = "failed NCCL call"  # on this rank's own GPU, or by its own arguments
    EXCEPTION = "exception"
    BAD_COMMAND = "bad command"
    SIGNAL = "fatal signal"
    KILLED = "killed"

    # What a process sees when another has failed.
    NCCL_TIMEOUT = "NCCL timeout"
    TIMEOUT = "timeout"  # of Gloo, or of the store at which ranks meet
    NCCL = "NCCL error"
    LOST_PEER = "lost peer"
    LOST_WORKER = "lost worker"

    # Signs of a failure that do not give its reason.
    ERROR_MESSAGE = "error message"  # the last one before a launcher reports an exit
    ABORT = "abort"
    TRACEBACK = "traceback"  # whose exception is missing
    EXIT = "failed process"

    # Stops.
    PLANNED_STOP = "planned stop"
    NODE_FAILURE = "node failure"
    TIME_LIMIT = "time limit"
    PREEMPTED = "preempted"
    INTERRUPT = "interrupt"
    CANCELLED = "cancelled"
    TERMINATED = "terminated"


GPU_CAUSES = (Cause.OUT_OF_MEMORY, Cause.DEVICE_ASSERTION, Cause.CUDA, Cause.NCCL_CALL, Cause.NCCL_TIMEOUT, Cause.NCCL)
TIMEOUTS = (Cause.NCCL_TIMEOUT, Cause.TIMEOUT)
# From the most telling to the least: a time limit is announced, and then carried out with a signal.
STOPS = (
    Cause.PLANNED_STOP,
    Cause.NODE_FAILURE,
    Cause.TIME_LIMIT,
    Cause.PREEMPTED,
    Cause.INTERRUPT,
    Cause.CANCELLED,
    Cause.TERMINATED,
)


@dataclass(frozen=True)
class Fault:
    """One error, notice or signal. A chain of exceptions is one fault."""

    line: int
    cause: Cause
    text: str
    output_before: int  # lines of ordinary output since the file's first fault: the job lived while it wrote them
    rank: int | None = None
    local_rank: int | None = None
    host: str | None = None
    time_s: float | None = None
    wall_s: float | None = None  # by any clock on the line, to set it against other files
    signal: int | None = None
    may_be_handled: bool = False  # the program printed it itself, and may have gone on
    flushes_late: bool = False  # under `python -m`, stdout's buffer is written only after the traceback
    from_launcher: bool = False  # a parent process reports on its children
    is_launchers_root: bool = False  # torchrun names it as the first failure


FAULTS = RecordType(
    "faults",
    line=LINE_NUMBER,
    cause=NAME,
    text=pa.string(),
    output_before=required(pa.int64()),
    rank=pa.int32(),
    local_rank=pa.int32(),
    host=NAME,
    time_s=pa.float64(),
    wall_s=pa.float64(),
    signal=pa.int32(),
    may_be_handled=required(pa.bool_()),
    flushes_late=required(pa.bool_()),
    from_launcher=required(pa.bool_()),
    is_launchers_root=required(pa.bool_()),
)

# One row: the lines of ordinary output from the file's first fault to its end.
OUTPUT = RecordType("output", lines=required(pa.int64()))
