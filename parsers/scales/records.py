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
