"""What the readers produce. An epoch, step or time that is unknown is NaN."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required


class Level(IntEnum):
    """What a number describes. A name logged at several levels gets a suffix at all but the first of them."""

    STEP = 0
    VALIDATION = 1
    EPOCH = 2
    SUMMARY = 3
    SETTING = 4  # logged like a metric, but one only if it changes during the run


class Event(StrEnum):
    START = "start"  # of the timed block in `name`
    STOP = "stop"
    EPOCH = "epoch"  # an epoch begins whose end will not be logged
    PAUSE = "pause"  # evaluation, a checkpoint or a profiler's dump
    LAUNCH = "launch"  # training begins, afresh or from a checkpoint
    END = "end"  # `name` is an Outcome
    FAULT = "fault"  # `name` is a Cause
    TRAIT = "trait"  # `name` is a FileTrait


class Outcome(StrEnum):
    SUCCESS = "success"
    ABORTED = "aborted"
    CRASHED = "crashed"
    UNFINISHED = "unfinished"


class Cause(StrEnum):
    """Why a job may have died. One death brings on others, so the likelier root causes come first."""

    OUT_OF_MEMORY = "out of memory"
    HOST_OUT_OF_MEMORY = "host out of memory"
    CUDA = "CUDA error"
    EXCEPTION = "exception"
    SIGNAL = "fatal signal"
    NCCL_TIMEOUT = "NCCL timeout"
    NCCL = "NCCL error"
    TRACEBACK = "traceback"
    EXIT = "failed process"
    CANCELLED = "cancelled"


GPU_CAUSES = (Cause.OUT_OF_MEMORY, Cause.CUDA, Cause.NCCL_TIMEOUT, Cause.NCCL)


class FileTrait(StrEnum):
    """What a reader found out about a file as a whole."""

    OWN_WORKERS = "own workers"  # the records number their workers themselves, and not through a launcher
    OUT_OF_ORDER = "out of order"  # stdout and stderr were buffered apart, so a line's neighbours prove nothing


@dataclass(frozen=True)
class FormatTraits:
    """What holds for every log of a format. Each reader declares its own."""

    has_end_marker: bool = True  # so that a log without one is unfinished
    logs_nan_as_zero: bool = False
    is_mlperf: bool = False  # a benchmark, whose runs end when they reach a target


_WORKER = required(pa.int32())

POINTS = RecordType(
    "points",
    line=LINE_NUMBER,
    worker=_WORKER,
    epoch=pa.float64(),
    step=pa.float64(),
    time_s=pa.float64(),
    level=required(pa.int8()),
    metric=NAME,
    value=pa.float64(),
)

EVENTS = RecordType(
    "events",
    line=LINE_NUMBER,
    worker=_WORKER,
    epoch=pa.float64(),
    time_s=pa.float64(),
    event=NAME,
    name=NAME,
    block=pa.int32(),  # tells apart blocks of one name that overlap
    rank=pa.int32(),  # of a fault
    text=NAME,  # of a fault
)

SETTINGS = RecordType("settings", line=LINE_NUMBER, key=NAME, value=pa.string())

# The FormatTraits of each format in a file.
FORMATS = RecordType("formats", has_end_marker=pa.bool_(), logs_nan_as_zero=pa.bool_(), is_mlperf=pa.bool_())

# In the NVLOG syntax, each worker's last record of each tag outside any epoch, with its value as JSON.
RUN_TAGS = RecordType("run_tags", line=LINE_NUMBER, worker=_WORKER, time_s=pa.float64(), tag=NAME, json=pa.string())
