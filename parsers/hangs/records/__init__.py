"""What the readers produce. A `rank` is global, and a `wall_s` is as `core.readers.wall_clock` gives it."""

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required

DEFAULT_GROUP = "0"
_FLAG = required(pa.bool_())

# One row for each flight-recorder dump.
DUMPS = RecordType(
    "dumps",
    rank=required(pa.int32()),
    is_gloo=_FLAG,
    has_frames=_FLAG,
    is_whole=_FLAG,  # it has every call since the process began
    finished_calls=required(pa.int64()),
    first_s=pa.float64(),
    last_s=pa.float64(),
    timeout_s=pa.float64(),
    usual_pause_s=pa.float64(),  # the longest between two calls that recurs
    # Of the groups in which it has no entry. A dump does not say which those are.
    other_issued=pa.list_(pa.int64()),
    other_finished=pa.list_(pa.int64()),
)

GROUPS = RecordType("groups", group=NAME, description=NAME, members=NAME)  # as text, which all members repeat

# Dump after dump, each oldest first.
CALLS = RecordType(
    "calls",
    rank=required(pa.int32()),
    group=NAME,
    description=NAME,
    sequence=pa.int64(),  # for a send or receive, that of the group's last collective
    op=NAME,
    is_p2p=_FLAG,
    peer=pa.int32(),  # within the group
    is_in_batch=_FLAG,  # a later entry stands for it
    sizes=NAME,
    elements=pa.int64(),
    dtype=NAME,
    state=NAME,
    is_open=_FLAG,
    time_s=pa.float64(),
    location=NAME,
)

# Where each process ran, by NCCL's own lines.
PROCESSES = RecordType(
    "processes",
    line=LINE_NUMBER,
    host=NAME,
    pid=required(pa.int64()),
    # In the largest communicator that it joined.
    rank=pa.int32(),
    ranks=pa.int32(),
    nodes=pa.int32(),
    bus_id=NAME,
    address=NAME,
    network=NAME,
    network_line=pa.int32(),
    lacks_infiniband=_FLAG,
)

# An InfiniBand peer did not answer.
LINK_ERRORS = RecordType("link_errors", line=LINE_NUMBER, host=NAME, peer=NAME, wall_s=pa.float64())

# The ranks that a report of NCCL's RAS names.
RAS_RANKS = RecordType(
    "ras_ranks",
    line=pa.int32(),
    report=required(pa.int32()),  # within its file
    communicator=NAME,
    size=pa.int32(),
    is_world=_FLAG,
    rank=required(pa.int32()),  # within the communicator
    world_rank=pa.int32(),  # where the report itself tells
    state=NAME,
    op=NAME,
    launched=pa.int64(),
    usual=pa.int64(),  # how many most ranks have launched
    address=NAME,
    pid=pa.int64(),
)
RAS_REPORTS = RecordType("ras_reports", line=pa.int32(), ranks=pa.int32())
DEAD, UNREACHABLE, BEHIND, AHEAD = "dead", "unreachable", "behind", "ahead"
