"""What the readers produce. A `*_line` field names another record of the same file by its line."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType, required

TFLOP_PER_MULTIPLY_ADD = 2e-12  # a product has b·m·n·k of those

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


@dataclass(frozen=True)
class LayerFigure:
    """One of the totals that the transformer benchmark prints. Its name is the `name` in LAYER_FIGURES."""

    section: str  # "estimated", summed from the operators, or "actual", timed whole
    part: str  # "attention", "mlp", or "transformer" for the whole layer
    is_duration: bool  # or else a throughput

    @property
    def name(self) -> str:
        part = "" if self.part == "transformer" else f"{self.part}_"
        unit = "duration_s" if self.is_duration else "tflops"
        return f"{self.section}_{part}{unit}"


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


class Failure(StrEnum):
    ERROR = "error"
    WRONG_VALUES = "wrong values"
    TOO_SLOW = "too slow"


COLLECTIVE_TESTS = RecordType(
    "collective_tests",
    line=LINE_NUMBER,
    test=NAME,
    ranks=pa.int32(),  # in each group
    groups=pa.int32(),
    nodes=pa.int32(),
    nodes_in_a_group=pa.int32(),
    hosts=pa.string(),
    gpu=NAME,
    avg_busbw_gb_s=pa.float64(),
    status=NAME,
    detail=pa.string(),
    failure_line=pa.int32(),
    failure=NAME,  # the first: one of Failure
    warning=pa.string(),  # the NCCL WARN that is likeliest to explain a failure
    last_line=pa.int32(),
    rows_are_guessed=required(pa.bool_()),  # several copies printed them, and nothing says which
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


# A serving benchmark's result. A rate is infinite where all requests were sent at once.
RESULTS = RecordType(
    "results",
    line=LINE_NUMBER,
    model=NAME,
    dataset=NAME,
    label=NAME,  # the user's own name for the set-up
    concurrency=pa.int64(),
    request_rate=pa.float64(),
    completed=pa.int64(),
    failed=pa.int64(),
    duration_s=pa.float64(),
    input_tokens=pa.int64(),
    output_tokens=pa.int64(),
    output_tokens_s=pa.float64(),
    total_tokens_s=pa.float64(),
    ttft_p50_ms=pa.float64(),
    ttft_p99_ms=pa.float64(),
    tpot_p50_ms=pa.float64(),
    tpot_p99_ms=pa.float64(),
    e2e_p50_ms=pa.float64(),
)
SAVED_RESULTS = "serving results"  # the format of which a folder is one run

SERVER_LINES = RecordType(
    "server_lines",
    line=LINE_NUMBER,
    wall_s=pa.float64(),
    engine=pa.int64(),
    phase=NAME,  # SGLang's
    prompt_tokens_s=pa.float64(),
    output_tokens_s=pa.float64(),
    running=pa.int64(),
    waiting=pa.int64(),
    cache_frac=pa.float64(),
)

PREEMPTIONS = RecordType("preemptions", line=LINE_NUMBER, engine=pa.int64(), count=pa.int64())
