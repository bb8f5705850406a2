"""The rule `bad_scale`: a quantisation scale that is zero, negative or subnormal."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding, Severity
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.tensors.analysis.roles import is_scale
from parsers.tensors.findings.wording import first_of_each_checkpoint, row_of
from parsers.tensors.records.dtypes import FLOATS
from parsers.tensors.rows import stats

_SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)  # scales are applied in float32
_ADVICE = "Its reciprocal overflows. The layer may have seen no data: calibrate on more, or take its peers' scale."


def bad_scale(data: Data) -> Iterator[Finding]:
    tensors = data.derived(stats)
    scales = tensors[is_scale(tensors) & tensors["dtype"].isin(FLOATS) & tensors["layer"].isna()]
    # Among 8-bit block scales, a block of zeros or of padding rightly has 0.
    is_of_blocks = scales["dtype"].astype("str").str.startswith("float8")
    lowest = scales["min"].mask(is_of_blocks & (scales["min"] == 0), scales["max"])
    # Quantisers that use the whole signed range give each group's scale the sign of its largest value.
    is_signed = (scales["min"] < 0) & (scales["max"] > 0)
    for scale, and_others in first_of_each_checkpoint(scales[(lowest < _SMALLEST_NORMAL) & ~is_signed]):
        severity, state, sentence = _diagnosis(scale)
        name = scale["name"]
        message = f"{name} {sentence}{and_others}"
        yield Finding(severity, scale["run"], "bad_scale", name, message, row_of(scale), title=f"{name} is {state}")


def _diagnosis(scale: Row) -> tuple[Severity, str, str]:
    """The severity, the state in a word or two, and the rest of a sentence that begins with the tensor's name."""
    if scale["min"] < 0:
        return "error", "negative", f"is as low as {scale['min']:.3g}. It was never set, or the file is damaged."
    if scale["max"] == 0:
        return "error", "0", f"is 0. {_ADVICE}"
    if scale["min"] == 0:
        share = f"{100 * scale['zero_frac']:.3g}% of its {scale['count']:,} values"
        return "warning", "0 in part", f"is 0 in {share}. That is harmless only where the weights are 0 too."
    return "warning", "subnormal", f"is as low as {scale['min']:.3g}, which GPUs may flush to 0. {_ADVICE}"
