"""What the readers produce. A `wall_s` is as `core.readers.wall_clock` gives it."""

from enum import IntFlag

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType


class Slowdown(IntFlag):
    """The driver's reasons for a lower clock. Its other bits, such as idling, are no slowdown."""

    POWER_CAP = 0x4
    HARDWARE = 0x8
    HEAT = 0x20  # by software
    HARDWARE_HEAT = 0x40
    POWER_BRAKE = 0x80


# One GPU in one poll.
SAMPLES = RecordType(
    "samples",
    line=LINE_NUMBER,
    wall_s=pa.float64(),  # under a day if there is a time and no date
    host=NAME,
    index=pa.int32(),
    bus_id=NAME,
    uuid=NAME,
    name=NAME,
    util_frac=pa.float64(),
    temp_c=pa.float64(),
    power_w=pa.float64(),
    sm_mhz=pa.float64(),
    max_sm_mhz=pa.float64(),
    memory_mib=pa.float64(),
    reasons=pa.int64(),
    uncorrected=pa.float64(),  # memory errors since the driver was loaded
    remap_pending=pa.bool_(),
    remap_failed=pa.bool_(),
    link_width=pa.float64(),
    max_link_width=pa.float64(),
    last_xid=pa.float64(),
    failure=NAME,  # what stood in place of a value, such as `ERR!`
)

XID, SXID, OOM_KILL, LOST = "Xid", "SXid", "OOM kill", "lost GPU"

EVENTS = RecordType(
    "events",
    line=LINE_NUMBER,
    time=pa.string(),  # as it is written
    wall_s=pa.float64(),
    uptime_s=pa.float64(),
    host=NAME,
    bus_id=NAME,
    event=NAME,
    code=pa.int32(),
    is_fatal=pa.bool_(),  # where the line says
    pid=pa.int64(),
    process=NAME,
    memory_kb=pa.int64(),  # that a killed process held
    is_of_a_cgroup=pa.bool_(),
    text=pa.string(),
)
