"""What the readers produce."""

import pyarrow as pa

from parsers.core.readers.records import NAME, RecordType

_DUMP = {"layer": NAME, "aw": NAME, "fb": NAME}  # unknown outside a quantisation dump

TENSORS = RecordType(
    "tensors",
    name=pa.string(),
    **_DUMP,
    dtype=NAME,
    shape=NAME,
    **dict.fromkeys(("count", "nan", "inf"), pa.int64()),
    **dict.fromkeys(("min", "max", "mean", "std", "absmax", "kurtosis", "zero_frac"), pa.float64()),
    note=NAME,
    layout=pa.binary(),  # a layout.Tensor in MessagePack, for the views that read the values again
    histograms=pa.binary(),  # a packed values.histograms.Histograms
)

ERRORS = RecordType(
    "errors",
    **_DUMP,
    **dict.fromkeys(("mse", "max_abs_error", "sqnr_db", "underflow_frac"), pa.float64()),
    # Only for a dump that lost too much, so that its finding need not read it again.
    outlier_channel=pa.int64(),
    outlier_ratio=pa.float64(),
    better_format=NAME,
    better_block=NAME,
    better_sqnr_db=pa.float64(),
    better_underflow_frac=pa.float64(),
    better_bits=pa.float64(),
)
