"""What the readers produce. The modules of this package help every reader to build it.

A track is the GPU work of one rank, or of one device, in one file.
"""

import pyarrow as pa

from parsers.core.readers.records import NAME, RecordType, required

CLASSES = ("compute", "comm", "copy")
COMPUTE, COMM, COPY = range(3)
GRAPH = "CUDA graph"  # begins the name of an event that stands for all the kernels of a graph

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
)

# Track after track, each in order of start. Times are whole numbers, held as floats so that NaN can mean unknown.
EVENTS = RecordType(
    "events",
    name=NAME,
    category=required(pa.int8()),  # an index into CLASSES
    stream=pa.int64(),
    start_ns=pa.float64(),  # since the track's origin
    dur_ns=pa.float64(),
    step=pa.int64(),
    operator=NAME,
    # What the trace says of a communication kernel's collective.
    op=NAME,
    group=NAME,
    members=NAME,  # the group's ranks, as text
    group_size=pa.int64(),
    bytes=pa.int64(),
    sequence=pa.int64(),
)
