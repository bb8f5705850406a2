"""What the readers produce. An epoch, step or time that is unknown is NaN."""

from dataclasses import dataclass, fields
from enum import IntEnum, StrEnum

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required


class Level(IntEnum):
    """What a number describes. A name logged at several levels gets a suffix at all but the first of them."""

    STEP = 0
    BAR = 1  # a step, as a progress bar shows it
    VALIDATION = 2
    EPOCH = 3
    UNPLACED = 4  # its line names neither a step nor an epoch
    OTHER_LOOP = 5  # a step of a shorter loop than the training's
    SUMMARY = 6
    SETTING = 7  # logged like a metric, but one only if it changes during the run


class Event(StrEnum):
    START = "start"  # of the timed block in `name`
    STOP = "stop"
    EPOCH = "epoch"  # an epoch begins whose end will not be logged
    PAUSE = "pause"  # evaluation, a checkpoint or a profiler's dump
    LAUNCH = "launch"  # training begins, afresh or from a checkpoint
    BANNER = "banner"  # a launcher starts, which need not be for training
    END = "end"  # `name` is an Outcome
    LIKELY_END = "likely end"  # a script's own words, or its last step; an error after it is still a crash
    TRAIT = "trait"  # `name` is a FileTrait


class Outcome(StrEnum):
    SUCCESS = "success"
    ABORTED = "aborted"
    CRASHED = "crashed"
    UNFINISHED = "unfinished"


class FileTrait(StrEnum):
    """What a reader found out about a file as a whole."""

    OWN_WORKERS = "own workers"  # the records number their workers themselves, and not through a launcher
    OUT_OF_ORDER = "out of order"  # stdout and stderr were buffered apart, so a line's neighbours prove nothing


@dataclass(frozen=True)
class FormatTraits:
    """What holds for every log of a format. Each reader declares its own."""

    has_end_marker: bool = True  # so that a log without one is unfinished
    logs_nan_as_zero: bool = False
    is_buffered: bool = False  # printed to stdout, so that a last step can follow the traceback that ended the job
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
)

SETTINGS = RecordType("settings", line=LINE_NUMBER, key=NAME, value=pa.string())

QUANTILES = {"min": 0, "p16": 0.16, "median": 0.5, "p84": 0.84, "max": 1}
HISTOGRAMS = RecordType(
    "histograms", line=LINE_NUMBER, step=pa.float64(), metric=NAME, **dict.fromkeys(QUANTILES, pa.float64())
)

# TensorBoard: the run's earlier points from this step on are withdrawn.
PURGES = RecordType("purges", line=LINE_NUMBER, step=pa.float64())

# The FormatTraits of each format in a file.
FORMATS = RecordType("formats", **{trait.name: pa.bool_() for trait in fields(FormatTraits)})

# In the NVLOG syntax, each worker's last record of each tag outside any epoch, with its value as JSON.
RUN_TAGS = RecordType("run_tags", line=LINE_NUMBER, worker=_WORKER, time_s=pa.float64(), tag=NAME, json=pa.string())
