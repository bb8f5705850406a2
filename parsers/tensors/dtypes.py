"""Element types, under the names that PyTorch gives them."""

from typing import Any

import ml_dtypes
import numpy as np

_FLOAT8 = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))

FLOATS: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in ("float64", "float32", "float16")},
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    **{f"float8_{name}": np.dtype(getattr(ml_dtypes, f"float8_{name}")) for name in _FLOAT8},
}
READABLE: dict[str, np.dtype[Any]] = {
    **FLOATS,
    **{name: np.dtype(name) for name in ("bool", *_INTEGERS)},
    **{f"q{name}": np.dtype(name) for name in ("int8", "uint8", "int32")},  # the codes, without their scale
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
