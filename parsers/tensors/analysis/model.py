"""What a whole model would weigh and lose in each format."""

import pandas as pd

from parsers.tensors.analysis.roles import is_optimizer_state, is_scale
from parsers.tensors.records.dtypes import READABLE

_BYTES_PER_GB = 1e9
_MATRIX = r"^\(\d+, "  # a shape of two axes or more


def is_worth_quantising(tensors: pd.DataFrame) -> "pd.Series[bool]":
    """Quantisers leave biases and norms as they are, and so does this."""
    is_matrix = tensors["shape"].astype("str").str.contains(_MATRIX)
    return is_matrix & ~is_scale(tensors) & ~is_optimizer_state(tensors)


def totals_by_format(tensors: pd.DataFrame, tried: pd.DataFrame, target_db: float) -> pd.DataFrame:
    """A row for each checkpoint and format. `tried` has the formats of those `tensors` that are to be quantised."""
    tensors = tensors[~is_optimizer_state(tensors)].astype({"checkpoint": "str", "file": "str"})
    itemsizes = tensors["dtype"].map({name: dtype.itemsize for name, dtype in READABLE.items()}).astype(float)
    tensors["stored"] = tensors["count"].astype(float) * itemsizes / _BYTES_PER_GB

    rows = tried.merge(tensors[["file", "name", "count", "stored"]], on=["file", "name"])
    rows["sqnr_db"] = rows["sqnr_db"].astype(float)
    rows["label"] = rows["layer"].fillna(rows["name"])
    rows["saved"] = rows["stored"] - rows["count"] * rows["bits_per_value"] / 8 / _BYTES_PER_GB
    rows["misses"] = rows["sqnr_db"] < target_db
    rows["saved_safely"] = rows["saved"].mask(rows["misses"], 0)

    totals = (
        rows.sort_values("sqnr_db")
        .groupby(["checkpoint", "format"], as_index=False)
        .agg(
            worst_sqnr_db=("sqnr_db", "min"),
            median_sqnr_db=("sqnr_db", "median"),
            worst_tensor=("label", "first"),
            tensors=("name", "size"),
            misses=("misses", "sum"),
            saved=("saved", "sum"),
            saved_safely=("saved_safely", "sum"),
        )
    )
    stored_gb = totals["checkpoint"].map(tensors.groupby("checkpoint")["stored"].sum())
    totals = totals.assign(
        stored_gb=stored_gb,
        size_gb=stored_gb - totals["saved"],
        mixed_size_gb=stored_gb - totals["saved_safely"],
    )
    return totals.sort_values(["checkpoint", "size_gb"])
