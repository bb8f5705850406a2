"""What the readers produce."""

import pyarrow as pa

from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType

SCALES = RecordType(
    "scales",
    line=LINE_NUMBER,
    format=NAME,
    mode=NAME,
    layer=NAME,
    scale=pa.float64(),
    amax=pa.float64(),
    shape=NAME,
)

# Transformer Engine's.
STATISTICS = RecordType(
    "statistics", line=LINE_NUMBER, layer=NAME, tensor=NAME, statistic=NAME, iteration=pa.int64(), value=pa.float64()
)

FP8, FP8_E5M2, NVFP4, INT8 = "fp8_e4m3", "fp8_e5m2", "nvfp4", "int8"
INPUT = "input"

# A checkpoint's have no line.
QUANTISERS = RecordType(
    "quantisers",
    line=pa.int64(),
    layer=NAME,
    role=NAME,
    format=NAME,
    enabled=pa.bool_(),
    amax=pa.float64(),
    has_amax=pa.bool_(),  # tells an amax that is NaN from none
    scale=pa.float64(),  # amax ÷ the format's divisor, even where the format is unknown
)

# amax / scale, by a part of the format's name. The first that fits counts.
DIVISORS = {"nvfp4": 6 * 448, "e4m3fnuz": 240, "e4m3": 448, "e5m2": 57344, "int8": 127}


def divisor_of(format: str) -> int | None:
    return next((divisor for name, divisor in DIVISORS.items() if name in format), None)
