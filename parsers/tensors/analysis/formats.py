"""The candidate formats: the values that each can hold, and how it chooses its scales. All in float32."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.options import Block

_FLOAT32 = np.finfo(np.float32)
_EXPONENT_MASK = np.uint32(0x7F80_0000)


@dataclass(frozen=True)
class Element:
    """A small floating-point type. An integer type is one that has only subnormals."""

    bits: int
    largest: float
    mantissa_bits: int
    least_exponent: int  # of its normal numbers

    @property
    def smallest(self) -> float:
        return 2.0 ** (self.least_exponent - self.mantissa_bits)

    def rounded(self, values: Array) -> Array:
        """To nearest even, saturating."""
        clipped = values.clip(-self.largest, self.largest)
        octave = (clipped.view(np.uint32) & _EXPONENT_MASK).view(np.float32)  # 2 ** floor(log2 |x|)
        step = np.maximum(octave, 2.0**self.least_exponent, out=octave)
        step *= 2.0**-self.mantissa_bits
        clipped /= step
        result: Array = np.rint(clipped, out=clipped)
        result *= step
        return result


E4M3 = Element(8, 448, 3, -6)
E5M2 = Element(8, 57344, 2, -14)
E2M1 = Element(4, 6, 1, 0)
INT8 = Element(8, 127, 7, 7)
INT4 = Element(4, 7, 3, 3)


@dataclass(frozen=True)
class QuantisationFormat:
    """A float32 scale for each block maps its largest magnitude to the element's."""

    name: str
    element: Element

    block: ClassVar[Block | None] = None  # None leaves it to the user
    scale_bits: ClassVar[int] = 32
    tensor_scales: ClassVar[int] = 0  # float32 scales above the blocks' own

    def scales(self, block_absmax: Array, absmax: np.float32) -> Array:
        return block_absmax / np.float32(self.element.largest)

    def restored(self, values: Array, scales: Array) -> Array:
        """What comes back for each value. A scale of 0 gives 0."""
        with np.errstate(over="ignore"):
            codes = self.element.rounded(values / np.maximum(scales, _FLOAT32.smallest_subnormal))
            codes *= scales
        return codes.clip(_FLOAT32.min, _FLOAT32.max, out=codes)

    def scale_count(self, shape: tuple[int, int], block: Block) -> int:
        height, width = block_within(shape, self.block or block)
        return -(-shape[0] // height) * -(-shape[1] // width) + self.tensor_scales

    def bits_per_value(self, shape: tuple[int, int], block: Block) -> float:
        blocks = self.scale_count(shape, block) - self.tensor_scales
        return self.element.bits + (blocks * self.scale_bits + self.tensor_scales * 32) / (shape[0] * shape[1])


class Microscaling(QuantisationFormat):
    """OCP MX 1.0: a power of two for every 32 values."""

    block = (1, 32)
    scale_bits = 8

    def scales(self, block_absmax: Array, absmax: np.float32) -> Array:
        exponents = np.frexp(block_absmax)[1] - np.frexp(self.element.largest)[1]
        return np.ldexp(np.float32(1), exponents.clip(-127, 127))  # type: ignore[no-any-return]


class Nvfp4(QuantisationFormat):
    """An e4m3 scale for every 16 values, under one float32 scale."""

    block = (1, 16)
    scale_bits = 8
    tensor_scales = 1

    def scales(self, block_absmax: Array, absmax: np.float32) -> Array:
        outer = max(absmax / np.float32(self.element.largest * E4M3.largest), _FLOAT32.smallest_subnormal)
        return E4M3.rounded(super().scales(block_absmax, absmax) / outer) * outer


FORMATS = {
    format.name: format
    for format in (
        QuantisationFormat("fp8_e4m3", E4M3),
        QuantisationFormat("fp8_e5m2", E5M2),
        QuantisationFormat("int8", INT8),
        QuantisationFormat("int4", INT4),
        Microscaling("mxfp8", E4M3),
        Microscaling("mxfp4", E2M1),
        Nvfp4("nvfp4", E2M1),
    )
}


def block_within(shape: tuple[int, int], block: Block) -> Block:
    """No larger than the matrix, and without -1."""
    height, width = (size if side < 0 else min(side, size) for side, size in zip(block, shape, strict=True))
    return height, width


def as_float32(values: Array) -> Array:
    """Saturating, for float64 values beyond its range."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow.clip(_FLOAT32.min, _FLOAT32.max, out=narrow)
