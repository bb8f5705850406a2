"""What quantising lost in a dump and, where that is too much, why and what would do better."""

from dataclasses import replace
from typing import Any

import numpy as np

from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.analysis.channels import channels_of
from parsers.tensors.analysis.formats import FORMATS
from parsers.tensors.analysis.loss import Loss
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.what_if import losses
from parsers.tensors.options import PER_TENSOR, Block, block_text
from parsers.tensors.records.tensor import Tensor, c_strides

# On normally distributed values, 4-bit formats with blocks reach 18.5 to 20.5 dB and flush 7% to 16%.
LOW_SQNR_DB = 18
MUCH_UNDERFLOW = 0.2

_ONE_BIT_DB = 6  # what each further bit adds to the SQNR
_BFLOAT16_BITS = 16  # a format that needs as many saves nothing
_PER_CHANNEL: Block = (-1, 1)
# Each is a format with a block shape, the cheapest first.
_REMEDIES: tuple[tuple[str, Block], ...] = (
    ("nvfp4", PER_TENSOR),  # it has blocks of its own
    ("fp8_e4m3", PER_TENSOR),
    ("int8", _PER_CHANNEL),
    ("int8", (1, 32)),
)


def loses_too_much(sqnr_db: float, underflow_frac: float | None) -> bool:
    is_noisy = sqnr_db < LOW_SQNR_DB
    flushes_much = underflow_frac is not None and underflow_frac > MUCH_UNDERFLOW
    return is_noisy or flushes_much


def error_of(file: RandomAccessFile, original: Tensor, restored: Tensor, absmax: float | None) -> dict[str, Any] | None:
    """The columns of a dump's error record; None if the two tensors cannot be paired value by value."""
    paired = _reshaped_like(original, restored)
    if paired is None:
        return None
    matrix = Matrix(file, original)
    loss = _loss_between(matrix, Matrix(file, paired))
    columns = {
        "mse": loss.mse,
        "max_abs_error": loss.max_abs_error,
        "sqnr_db": loss.sqnr_db,
        "underflow_frac": loss.underflow_frac,
    }
    if absmax and loss.sqnr_db is not None and loses_too_much(loss.sqnr_db, loss.underflow_frac):
        columns |= _largest_channel(matrix)
        columns |= _better_format(matrix, absmax, loss.sqnr_db)
    return columns


def _reshaped_like(original: Tensor, restored: Tensor) -> Tensor | None:
    """The restored tensor in the original's shape; None if it has another, and is not simply a reshaped copy."""
    if restored.shape == original.shape:
        return restored
    is_contiguous = restored.strides == c_strides(restored.shape)
    if restored.count == original.count and is_contiguous:
        return replace(restored, shape=original.shape, strides=c_strides(original.shape))
    return None


def _loss_between(original: Matrix, restored: Matrix) -> Loss:
    """The loss over the values that are finite in both."""
    loss = Loss()
    for tile in original.tiles():
        before, after = original.values(tile), restored.values(tile)
        finite = np.isfinite(before) & np.isfinite(after)
        if not finite.all():
            before, after = before[finite], after[finite]
        loss.add(before, after)
    return loss


def _largest_channel(matrix: Matrix) -> dict[str, Any]:
    channels = channels_of(matrix)
    if channels is None or matrix.rows == 1:
        return {}
    ratios = channels["vs_median"]
    if np.isnan(ratios).all():
        return {}
    largest = int(np.nanargmax(ratios))
    return {"outlier_channel": largest, "outlier_ratio": float(ratios[largest])}


def _better_format(matrix: Matrix, absmax: float, present_sqnr_db: float) -> dict[str, Any]:
    """Of the formats that would cure the loss, the cheapest that also gains a bit's worth, or else the best."""
    cures: list[dict[str, Any]] = []
    for name, block in _REMEDIES:
        format = FORMATS[name]
        bits = format.bits_per_value(matrix.shape, block)
        (loss,) = losses(matrix, [format], format.fixed_block or block, absmax)
        if bits >= _BFLOAT16_BITS or loss.sqnr_db is None or loses_too_much(loss.sqnr_db, loss.underflow_frac):
            continue
        cures.append(
            {
                "better_format": name,
                "better_block": None if block == PER_TENSOR else block_text(block),
                "better_sqnr_db": loss.sqnr_db,
                "better_underflow_frac": loss.underflow_frac,
                "better_bits": bits,
            }
        )
        if loss.sqnr_db >= present_sqnr_db + _ONE_BIT_DB:
            break
    return max(cures, key=lambda cure: cure["better_sqnr_db"], default={})
