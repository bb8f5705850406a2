"""What the readers produce. The modules of this package turn any format's contents into these records."""

import pyarrow as pa

from parsers.core.readers.records import NAME, RecordType

_DUMP_LABELS = {"layer": NAME, "aw": NAME, "fb": NAME}  # unknown outside a quantisation dump

TENSORS = RecordType(
    "tensors",
    name=pa.string(),
    **_DUMP_LABELS,
    dtype=NAME,
    shape=NAME,
    count=pa.int64(),
    # The statistics are unknown until the values have been read.
    nan=pa.int64(),
    inf=pa.int64(),
    min=pa.float64(),
    max=pa.float64(),
    mean=pa.float64(),
    std=pa.float64(),
    absmax=pa.float64(),
    kurtosis=pa.float64(),
    zero_frac=pa.float64(),
    note=NAME,
    whole_shape=NAME,  # of the tensor that it is a shard of
    item=pa.int64(),  # in a distributed checkpoint, the byte at which its item starts
    layout=pa.binary(),  # a Tensor in MessagePack, for the views that read the values again
    histograms=pa.binary(),  # a packed StoredHistograms
)

# What a sharded checkpoint's index says is in each of its files.
INDEX = RecordType(
    "index",
    name=pa.string(),
    shard=NAME,  # the file's name
    # Only for a distributed checkpoint.
    item=pa.int64(),
    whole_shape=NAME,
)

ERRORS = RecordType(
    "errors",
    **_DUMP_LABELS,
    mse=pa.float64(),
    max_abs_error=pa.float64(),
    sqnr_db=pa.float64(),
    underflow_frac=pa.float64(),
    # Only for a dump that lost too much, so that its finding need not read it again.
    outlier_channel=pa.int64(),
    outlier_ratio=pa.float64(),
    better_format=NAME,
    better_block=NAME,
    better_sqnr_db=pa.float64(),
    better_underflow_frac=pa.float64(),
    better_bits=pa.float64(),
)
