"""What the readers produce. The modules of this package help every reader to build it.

A track is the GPU work of one rank, or of one device, in one file.
"""

from enum import IntEnum

import pyarrow as pa

from parsers.core.readers.records import NAME, RecordType, compact, required

CLASSES = ("compute", "comm", "copy")
COMPUTE, COMM, COPY = range(3)
GRAPH = "CUDA graph"  # begins the name of an event that stands for all the kernels of a graph


class Role(IntEnum):
    """What an event of the host is."""

    STEP = 0
    RANGE = 1  # an annotation: `record_function` or NVTX
    OPERATOR = 2
    CALL = 3  # of the CUDA runtime or driver
    FRAME = 4  # a Python function
    OVERHEAD = 5  # what the profiler says of its own work and the driver's


TRACKS = RecordType(
    "tracks",
    rank=pa.int32(),
    device=pa.int32(),
    world_size=pa.int32(),
    host=pa.string(),
    gpu=pa.string(),
    is_merged=required(pa.bool_()),  # it is one process of a trace that was merged from several
    origin_ns=pa.int64(),  # when its first event starts, by its host's clock
    steps=pa.list_(pa.int64()),  # the numbers of all marked steps, with or without GPU work
    intact=required(pa.bool_()),  # no event is lost, whatever else was wrong with the file
    events=required(pa.int64()),  # how many rows of EVENTS are its own
    # Its process's rows of HOST, within its file, and where its origin lies on their clock.
    host_first=required(pa.int64()),
    host_events=required(pa.int64()),
    host_origin_ns=required(pa.int64()),
)

# Track after track, each in order of start. Times are whole numbers, held as floats so that NaN can mean unknown.
EVENTS = RecordType(
    "events",
    name=NAME,
    class_code=required(pa.int8()),  # an index into CLASSES
    stream=compact(pa.int64()),
    start_ns=pa.float64(),  # since the track's origin
    dur_ns=pa.float64(),
    step=compact(pa.int64()),
    launch=compact(pa.int32()),  # which of its process's rows of HOST
    operator=NAME,
    issuer=NAME,  # the operator, or an annotation within it such as `nccl:all_reduce`
    # What the trace says of a communication kernel's collective.
    op=NAME,
    group=NAME,
    members=NAME,  # the group's ranks, as text
    group_size=compact(pa.int64()),
    bytes=compact(pa.int64()),
    sequence=compact(pa.int64()),
)

# Process after process, each in no order.
HOST = RecordType(
    "host",
    name=NAME,
    role=required(pa.int8()),
    thread=required(pa.int32()),
    start_ns=required(pa.int64()),
    dur_ns=pa.float64(),
)
