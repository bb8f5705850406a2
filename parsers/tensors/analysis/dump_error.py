"""What quantising lost in a dump and, where that is too much, why and what would do better."""

from dataclasses import replace
from typing import Any

import numpy as np

from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.channels import channels_of
from parsers.tensors.analysis.formats import FORMATS
from parsers.tensors.analysis.loss import Loss
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.tensor import Tensor, c_strides
from parsers.tensors.analysis.what_if import losses
from parsers.tensors.options import PER_TENSOR, Block, block_text

# On normally distributed values, 4-bit formats with blocks reach 18.5 to 20.5 dB and flush 7% to 16%.
LOW_SQNR_DB = 18
MUCH_UNDERFLOW = 0.2

_ONE_BIT_DB = 6
# Cheapest first.
_REMEDIES: tuple[tuple[str, Block], ...] = (
    ("nvfp4", PER_TENSOR),
    ("fp8_e4m3", PER_TENSOR),
    ("int8", (-1, 1)),
    ("int8", (1, 32)),
)


def loses_too_much(sqnr_db: float | None, underflow_frac: float | None) -> bool:
    return (sqnr_db is not None and sqnr_db < LOW_SQNR_DB) or (underflow_frac or 0) > MUCH_UNDERFLOW


def error_of(file: RandomAccessFile, original: Tensor, restored: Tensor, absmax: float | None) -> dict[str, Any] | None:
    """None if the two cannot be paired value by value."""
    if restored.shape != original.shape:
        if restored.count != original.count or restored.strides != c_strides(restored.shape):
            return None
        restored = replace(restored, shape=original.shape, strides=c_strides(original.shape))
    before, after, loss = Matrix(file, original), Matrix(file, restored), Loss()
    for area in before.areas():
        x, r = before.values(area), after.values(area)
        finite = np.isfinite(x) & np.isfinite(r)
        loss.add(*((x, r) if finite.all() else (x[finite], r[finite])))
    row = {name: getattr(loss, name) for name in ("mse", "max_abs_error", "sqnr_db", "underflow_frac")}
    if absmax and loss.sqnr_db is not None and loses_too_much(loss.sqnr_db, loss.underflow_frac):
        row |= _outlier(before) | _remedy(before, absmax, loss.sqnr_db)
    return row


def _outlier(matrix: Matrix) -> dict[str, Any]:
    channels = channels_of(matrix)
    if channels is None or matrix.rows == 1 or np.isnan(channels["vs_median"]).all():
        return {}
    worst = int(np.nanargmax(channels["vs_median"]))
    return {"outlier_channel": worst, "outlier_ratio": float(channels["vs_median"][worst])}


def _remedy(matrix: Matrix, absmax: float, sqnr_db: float) -> dict[str, Any]:
    """Of the formats that would cure the loss, the cheapest that also gains a bit's worth, or else the best."""
    cures: list[dict[str, Any]] = []
    for name, block in _REMEDIES:
        format = FORMATS[name]
        bits = format.bits_per_value(matrix.shape, block)
        (loss,) = losses(matrix, [format], format.block or block, absmax)
        if bits < 16 and loss.sqnr_db is not None and not loses_too_much(loss.sqnr_db, loss.underflow_frac):
            cures.append(
                {
                    "better_format": name,
                    "better_block": None if block == PER_TENSOR else block_text(block),
                    "better_sqnr_db": loss.sqnr_db,
                    "better_underflow_frac": loss.underflow_frac,
                    "better_bits": bits,
                }
            )
            if loss.sqnr_db >= sqnr_db + _ONE_BIT_DB:
                break
    return max(cures, key=lambda cure: cure["better_sqnr_db"], default={})
