"""What the readers produce. A `*_line` field names another record of the same file by its line."""

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required

_DIMENSION = required(pa.int32())

# b products of (m × k) · (k × n), whatever order the log prints them in.
PRODUCTS = RecordType(
    "products",
    line=LINE_NUMBER,
    op=NAME,
    shape=pa.large_string(),
    b=_DIMENSION,
    m=_DIMENSION,
    n=_DIMENSION,
    k=_DIMENSION,
    tflops=pa.float64(),
    mean_tflops=pa.float64(),
    max_tflops=pa.float64(),
)

# What a log's header says of its machine: `gpu`, `sms` or `dtype`. It holds until the next header.
MACHINE = RecordType("machine", line=LINE_NUMBER, key=NAME, value=pa.string())

CONFIGURATIONS = RecordType("configurations", line=LINE_NUMBER, key=NAME, value=pa.string())
LAYER_FIGURES = RecordType("layer_figures", configuration_line=required(pa.int32()), name=NAME, value=pa.float64())
OPERATORS = RecordType(
    "operators",
    line=LINE_NUMBER,
    configuration_line=pa.int32(),
    op=NAME,
    shape=pa.string(),
    time_s=pa.float64(),
    tflops=pa.float64(),
)

COLLECTIVE_TESTS = RecordType(
    "collective_tests",
    line=LINE_NUMBER,
    test=NAME,
    ranks=pa.int32(),
    nodes=pa.int32(),
    hosts=pa.string(),
    gpu=NAME,
    avg_busbw_gb_s=pa.float64(),
    status=NAME,
    detail=pa.string(),
    failure_line=pa.int32(),
)
TRANSFERS = RecordType(
    "transfers",
    line=LINE_NUMBER,
    test_line=required(pa.int32()),
    bytes=required(pa.int64()),
    dtype=NAME,
    redop=NAME,
    in_place=required(pa.bool_()),
    time_us=pa.float64(),
    algbw_gb_s=pa.float64(),
    busbw_gb_s=pa.float64(),
    wrong=pa.int64(),
)
