"""The candidate formats: the values that each can hold, and how it chooses its scales. All in float32."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from parsers.core.model.figures import Array
from parsers.tensors.analysis.matrix import divide_rounding_up
from parsers.tensors.options import Block

_FLOAT32 = np.finfo(np.float32)
_EXPONENT_MASK = np.uint32(0x7F80_0000)
_LARGEST_E8M0_EXPONENT = 127


@dataclass(frozen=True)
class ElementType:
    """A small floating-point type. An integer type is one that has only subnormals."""

    bits: int
    largest: float
    mantissa_bits: int
    least_exponent: int  # of its normal numbers

    @property
    def smallest(self) -> float:
        return 2.0 ** (self.least_exponent - self.mantissa_bits)

    def rounded(self, values: Array) -> Array:
        """The nearest values of this type, with ties to even. Those beyond its range saturate."""
        clipped = values.clip(-self.largest, self.largest)
        power_of_two = (clipped.view(np.uint32) & _EXPONENT_MASK).view(np.float32)  # 2 ** floor(log2 |x|)
        # The distance between neighbouring values of this type, around each value.
        step = np.maximum(power_of_two, 2.0**self.least_exponent, out=power_of_two)
        step *= 2.0**-self.mantissa_bits
        clipped /= step
        result: Array = np.rint(clipped, out=clipped)
        result *= step
        return result


E4M3 = ElementType(bits=8, largest=448, mantissa_bits=3, least_exponent=-6)
E5M2 = ElementType(bits=8, largest=57344, mantissa_bits=2, least_exponent=-14)
E2M1 = ElementType(bits=4, largest=6, mantissa_bits=1, least_exponent=0)
INT8 = ElementType(bits=8, largest=127, mantissa_bits=7, least_exponent=7)
INT4 = ElementType(bits=4, largest=7, mantissa_bits=3, least_exponent=3)


@dataclass(frozen=True)
class QuantisationFormat:
    """Elements under a float32 scale for each block, which maps the block's largest magnitude to the element's."""

    name: str
    element: ElementType

    fixed_block: ClassVar[Block | None] = None  # None leaves the block's shape to the user
    scale_bits: ClassVar[int] = 32
    tensor_scales: ClassVar[int] = 0  # float32 scales above the blocks' own

    def scales(self, block_absmax: Array, tensor_absmax: np.float32) -> Array:
        return block_absmax / np.float32(self.element.largest)

    def scale_of_largest(self, tensor_absmax: float) -> Array:
        """The scale of the block that holds the tensor's largest value, as an array of one."""
        block_absmax = as_float32(np.array([tensor_absmax]))
        return self.scales(block_absmax, block_absmax[0])

    def restored(self, values: Array, scales: Array) -> Array:
        """What comes back for each value. A scale of 0 gives 0."""
        with np.errstate(over="ignore"):
            result = self.element.rounded(values / np.maximum(scales, _FLOAT32.smallest_subnormal))
            result *= scales
        return result.clip(_FLOAT32.min, _FLOAT32.max, out=result)

    def scale_count(self, shape: tuple[int, int], block: Block) -> int:
        return self._block_count(shape, block) + self.tensor_scales

    def bits_per_value(self, shape: tuple[int, int], block: Block) -> float:
        rows, columns = shape
        bits_of_scales = self._block_count(shape, block) * self.scale_bits + self.tensor_scales * _FLOAT32.bits
        return self.element.bits + bits_of_scales / (rows * columns)

    def _block_count(self, shape: tuple[int, int], block: Block) -> int:
        rows, columns = shape
        height, width = block_within(shape, self.fixed_block or block)
        return divide_rounding_up(rows, height) * divide_rounding_up(columns, width)


class Microscaling(QuantisationFormat):
    """OCP MX 1.0: a power of two for every 32 values."""

    fixed_block = (1, 32)
    scale_bits = 8

    def scales(self, block_absmax: Array, tensor_absmax: np.float32) -> Array:
        _, block_exponents = np.frexp(block_absmax)
        _, element_exponent = np.frexp(self.element.largest)
        return _power_of_two(block_exponents - element_exponent)


class MicroscalingRoundedUp(Microscaling):
    """As Transformer Engine, ModelOpt and torchao do it: the next power of two under which no value saturates."""

    def scales(self, block_absmax: Array, tensor_absmax: np.float32) -> Array:
        fractions, exponents = np.frexp(block_absmax / np.float32(self.element.largest))
        is_power_of_two = fractions == 0.5
        return _power_of_two(np.where(fractions == 0, -_LARGEST_E8M0_EXPONENT, exponents - is_power_of_two))


def _power_of_two(exponents: Array) -> Array:
    powers: Array = np.ldexp(np.float32(1), exponents.clip(-_LARGEST_E8M0_EXPONENT, _LARGEST_E8M0_EXPONENT))
    return powers


class Nvfp4(QuantisationFormat):
    """An e4m3 scale for every 16 values, under one float32 scale."""

    fixed_block = (1, 16)
    scale_bits = 8
    tensor_scales = 1

    def scales(self, block_absmax: Array, tensor_absmax: np.float32) -> Array:
        largest_product = np.float32(self.element.largest * E4M3.largest)
        tensor_scale = max(tensor_absmax / largest_product, _FLOAT32.smallest_subnormal)
        exact_scales = super().scales(block_absmax, tensor_absmax)
        return E4M3.rounded(exact_scales / tensor_scale) * tensor_scale


FORMATS = {
    format.name: format
    for format in (
        QuantisationFormat("fp8_e4m3", E4M3),
        QuantisationFormat("fp8_e5m2", E5M2),
        QuantisationFormat("int8", INT8),
        QuantisationFormat("int4", INT4),
        Microscaling("mxfp8", E4M3),
        MicroscalingRoundedUp("mxfp8_rceil", E4M3),
        Microscaling("mxfp4", E2M1),
        Nvfp4("nvfp4", E2M1),
    )
}


def block_within(shape: tuple[int, int], block: Block) -> Block:
    """A block's actual size in a matrix: no larger than the matrix, and with a whole axis for -1."""
    rows, columns = shape
    height, width = block
    height = rows if height < 0 else min(height, rows)
    width = columns if width < 0 else min(width, columns)
    return height, width


def as_float32(values: Array) -> Array:
    """The values as float32. Those beyond its range saturate."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow.clip(_FLOAT32.min, _FLOAT32.max, out=narrow)
