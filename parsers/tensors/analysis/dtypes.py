"""Element types, under the names that PyTorch gives them.

NumPy lacks bfloat16 and FP8. They are decoded here because importing ml_dtypes takes longer than reading most files.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array


@dataclass(frozen=True)
class Dtype:
    itemsize: int
    view: Callable[[Array], Array]  # from bit patterns to any type of NumPy's that holds the values

    def decoded(self, bits: Array) -> Array:
        """From unsigned integers of this size to float64."""
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return self.view(bits).astype(np.float64)


def _native(name: str) -> Dtype:
    return Dtype(np.dtype(name).itemsize, lambda bits: bits.view(name))


def _float8(mantissa_bits: int, bias: int, nan: tuple[int, ...], inf: tuple[int, ...] = ()) -> Dtype:
    """`nan` and `inf` are the bit patterns that stand for those."""
    exponent, mantissa = np.divmod(np.arange(128), 1 << mantissa_bits)
    magnitudes = np.ldexp(mantissa / (1 << mantissa_bits) + (exponent > 0), np.maximum(exponent, 1) - bias)
    values = np.concatenate([magnitudes, -magnitudes])
    values[list(inf)] *= np.inf
    values[list(nan)] = np.nan
    return Dtype(1, values.take)


FLOATS = {
    **{name: _native(name) for name in ("float64", "float32", "float16")},
    "bfloat16": Dtype(2, lambda bits: (bits.astype(np.uint32) << 16).view(np.float32)),
    "float8_e4m3fn": _float8(3, bias=7, nan=(0x7F, 0xFF)),
    "float8_e4m3fnuz": _float8(3, bias=8, nan=(0x80,)),
    "float8_e5m2": _float8(2, bias=15, nan=(0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), inf=(0x7C, 0xFC)),
    "float8_e5m2fnuz": _float8(2, bias=16, nan=(0x80,)),
    "float8_e8m0fnu": Dtype(1, np.append(np.exp2(np.arange(-127.0, 128)), np.nan).take),
}
READABLE = {
    **FLOATS,
    **{name: _native(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{f"q{name}": _native(name) for name in ("int8", "uint8", "int32")},  # the codes, without their scale
    "bool": Dtype(1, lambda bits: bits != 0),
}

# Sound data that has no real values to take statistics of.
REASONS_NOT_TO_READ = {
    **dict.fromkeys(("complex32", "complex64", "complex128"), "complex values are not read"),
    **dict.fromkeys(
        ("float4_e2m1fn_x2", "float6_e2m3fn", "float6_e3m2fn", "quint4x2", "quint2x4"),
        "values packed into parts of a byte are not read",
    ),
    "float128": "extended precision differs between machines, and is not read",
    "object": "an object array is a pickle, and is not read",
    "void": "raw bytes: NumPy saves bfloat16 and FP8 without their type",
    **dict.fromkeys(("structured", "text", "time"), "not an array of numbers"),
}
