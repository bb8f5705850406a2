"""The columns that several views have."""

from parsers.core.model.columns import (
    AT_MILLISECOND,
    BYTES,
    FRACTION,
    GB_PER_SECOND,
    INTEGER,
    MILLISECONDS,
    TEXT,
    Column,
    Pooling,
)

RANK = Column("rank", INTEGER, "From the trace, else from the file's name.", key=True)
DEVICE = Column("device", INTEGER, "The GPU's number on its host.", key=True)
MEMBER = Column(
    "member",
    INTEGER,
    "The rank, or else the device. Where that repeats, it counts the GPUs in order of host, file and device.",
    key=True,
    hidden=True,
    shown_after="device",
)
WINDOW = Column("window", INTEGER, "Counts a rank's traces in order of time, from 0.", key=True)
STEP = Column("step", INTEGER, "The profiler step that launched the work; empty if that is not recorded.")
MESSAGE = Column("bytes", BYTES, "The larger of the message's input and output.", pooled="sum")
ALGBW = Column("algbw_gb_s", GB_PER_SECOND, "Algorithm bandwidth: bytes ÷ time.", worse="lower")
BUSBW = Column("busbw_gb_s", GB_PER_SECOND, "Bus bandwidth, as nccl-tests defines it.", worse="lower")
OR_MEMBER = "; its `member` where ranks are unknown."
START = Column(
    "start_ms",
    AT_MILLISECOND,
    "Since the window's first GPU event. Clocks of different hosts may disagree.",
    pooled="min",
)
OP = Column("op", TEXT, "Such as all_reduce. send_recv on more than two ranks is an all-to-all.")
GROUP_SIZE = Column("group_size", INTEGER, "Ranks in the process group.", label="ranks")

OF_A_TRACK = ("run", "rank", "device", "member", "window")


def duration(name: str, help: str, pooled: Pooling = "sum", label: str = "", shown_after: str | None = None) -> Column:
    return Column(name, MILLISECONDS, help, worse="higher", pooled=pooled, label=label, shown_after=shown_after)


def share(help: str, shown_after: str) -> Column:
    return Column("time_frac", FRACTION, help, pooled="sum", label="share", shown_after=shown_after)
