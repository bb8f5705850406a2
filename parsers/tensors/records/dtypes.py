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
    from_bits: Callable[[Array], Array]  # from bit patterns to any type of NumPy's that holds the values

    def decoded(self, bits: Array) -> Array:
        """The float64 values of bit patterns, which are given as unsigned integers of this size."""
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return self.from_bits(bits).astype(np.float64)


def _native(name: str) -> Dtype:
    return Dtype(np.dtype(name).itemsize, lambda bits: bits.view(name))


def _bfloat16_from_bits(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _float8(mantissa_bits: int, bias: int, nan: tuple[int, ...], inf: tuple[int, ...] = ()) -> Dtype:
    """A signed 8-bit type, as a table of its 256 values. `nan` and `inf` are the bit patterns that stand for those."""
    mantissa_count = 1 << mantissa_bits
    exponent, mantissa = np.divmod(np.arange(128), mantissa_count)
    leading_bit = exponent > 0  # subnormals have none, and share the exponent of the smallest normal numbers
    magnitudes = np.ldexp(mantissa / mantissa_count + leading_bit, np.maximum(exponent, 1) - bias)
    values = np.concatenate([magnitudes, -magnitudes])
    values[list(inf)] *= np.inf
    values[list(nan)] = np.nan
    return Dtype(1, values.take)


def _float8_e8m0() -> Dtype:
    """The type of MX scales: only powers of two, and NaN."""
    powers = np.exp2(np.arange(-127.0, 128))
    return Dtype(1, np.append(powers, np.nan).take)


FLOATS = {
    "float64": _native("float64"),
    "float32": _native("float32"),
    "float16": _native("float16"),
    "bfloat16": Dtype(2, _bfloat16_from_bits),
    "float8_e4m3fn": _float8(mantissa_bits=3, bias=7, nan=(0x7F, 0xFF)),
    "float8_e4m3fnuz": _float8(mantissa_bits=3, bias=8, nan=(0x80,)),
    "float8_e5m2": _float8(mantissa_bits=2, bias=15, nan=(0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), inf=(0x7C, 0xFC)),
    "float8_e5m2fnuz": _float8(mantissa_bits=2, bias=16, nan=(0x80,)),
    "float8_e8m0fnu": _float8_e8m0(),
}
READABLE = {
    **FLOATS,
    **{name: _native(name) for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")},
    **{f"q{name}": _native(name) for name in ("int8", "uint8", "int32")},  # the codes, without their scale
    "bool": Dtype(1, lambda bits: bits != 0),
}

# By NumPy's letter for a kind of dtype.
_NUMPY_NUMBERS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_NUMPY_OTHERS = {"b": "bool", "O": "object", "V": "void", "S": "text", "U": "text", "M": "time", "m": "time"}


def name_of_numpy_dtype(kind: str, itemsize: int) -> str:
    if kind in _NUMPY_NUMBERS:
        return f"{_NUMPY_NUMBERS[kind]}{8 * itemsize}"
    return _NUMPY_OTHERS.get(kind, kind)


# Types that are known, and so no sign of damage, but get no statistics.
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
