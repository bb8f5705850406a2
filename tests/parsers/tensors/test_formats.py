"""The what-if, against references that search a list of representable values, block by block."""

import math

import ml_dtypes
import numpy as np
import pytest

from parsers.tensors.analysis.formats import FORMATS
from parsers.tensors.options import FORMAT_NAMES
from tests.parsers.tensors import writers

F32 = np.float32


def finite_magnitudes(dtype, codes):
    values = np.arange(codes, dtype=np.uint8).view(dtype).astype(F32)
    return values[np.isfinite(values)]


# Each list is in the order of its codes, so an even place is an even mantissa.
E4M3 = finite_magnitudes(ml_dtypes.float8_e4m3fn, 128)
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], F32)
GRIDS = {
    "fp8_e4m3": E4M3,
    "fp8_e5m2": finite_magnitudes(ml_dtypes.float8_e5m2, 128),
    "int8": np.arange(128, dtype=F32),
    "int4": np.arange(8, dtype=F32),
    "mxfp8": E4M3,
    "mxfp8_rceil": E4M3,
    "mxfp4": E2M1,
    "nvfp4": E2M1,
}
OWN_BLOCKS = {"mxfp8": (1, 32), "mxfp8_rceil": (1, 32), "mxfp4": (1, 32), "nvfp4": (1, 16)}


def nearest(values, grid):
    distances = np.abs(np.abs(np.asarray(values, np.float64))[..., None] - grid)
    tied = distances == distances.min(axis=-1, keepdims=True)
    return np.copysign(grid[np.argmax(tied * (2 - np.arange(len(grid)) % 2), axis=-1)], values)


def scale_of(name, block_absmax, absmax):
    if name == "mxfp8_rceil":
        return F32(2.0 ** math.ceil(math.log2(block_absmax / F32(448))))
    if name.startswith("mx"):
        return F32(2.0 ** (math.floor(math.log2(block_absmax)) - {"mxfp8": 8, "mxfp4": 2}[name]))
    if name == "nvfp4":
        return nearest(block_absmax / F32(6) / (absmax / F32(2688)), E4M3) * (absmax / F32(2688))
    return block_absmax / GRIDS[name][-1]


def reference(array, name, block):
    x = array.astype(F32).reshape(-1, array.shape[-1])
    height, width = (
        size if side < 0 else side for side, size in zip(OWN_BLOCKS.get(name, block), x.shape, strict=True)
    )
    restored, blocks = np.zeros(x.shape), 0
    for top in range(0, x.shape[0], height):
        for left in range(0, x.shape[1], width):
            blocks += 1
            part = x[top : top + height, left : left + width]
            if part.any() and (scale := scale_of(name, np.abs(part).max(), np.abs(x).max())):
                restored[top : top + height, left : left + width] = nearest(part / scale, GRIDS[name]) * scale
    tensor_scales = 1 if name == "nvfp4" else 0
    scale_bits = blocks * (8 if name in OWN_BLOCKS else 32) + 32 * tensor_scales
    return {
        "sqnr_db": 10 * np.log10(np.sum(x.astype(np.float64) ** 2) / np.sum((x - restored) ** 2)),
        "underflow_frac": np.mean(restored[x != 0] == 0),
        "scales": blocks + tensor_scales,
        "bits_per_value": (4 if name.endswith("4") else 8) + scale_bits / x.size,
    }


def test_the_option_offers_every_format():
    assert list(FORMAT_NAMES) == list(FORMATS) == list(GRIDS)


@pytest.mark.parametrize("name", GRIDS)
def test_rounding_of_every_value_and_midpoint(name):
    grid = GRIDS[name]
    midpoints = (grid[:-1] + grid[1:]) / 2
    beside = [np.nextafter(midpoints, F32(towards)) for towards in (0, np.inf)]
    values = np.concatenate([grid, midpoints, *beside, grid[-1] * np.array([1.01, 1.2, 1000], F32)])
    values = np.concatenate([values, -values])
    element = FORMATS[name].element
    np.testing.assert_array_equal(element.rounded(values), nearest(values, grid))
    assert (element.smallest, element.largest) == (grid[1], grid[-1])


@pytest.mark.parametrize(
    ("name", "dtype"), [("fp8_e4m3", "float8_e4m3fn"), ("fp8_e5m2", "float8_e5m2"), ("mxfp4", "float4_e2m1fn")]
)
def test_rounding_of_every_bfloat16_in_range_as_in_ml_dtypes(name, dtype):
    values = np.arange(0x7F80, dtype=np.uint16).view(writers.BF16).astype(F32)
    values = values[values <= GRIDS[name][-1]]
    np.testing.assert_array_equal(FORMATS[name].element.rounded(values), values.astype(dtype).astype(F32))


@pytest.mark.parametrize("block", [(-1, -1), (1, -1), (-1, 1), (1, 8), (4, 5), (1, 1000), (7, 64)])
@pytest.mark.usefixtures("tiny_tiles")
def test_figures_for_any_block_shape(load, random, block):
    values = random.standard_t(3, (3, 4, 70)) * random.lognormal(0, 2, 70)
    values[0, 1], values[2, 2] = 0, values[2, 2] * 1e-9
    arrays = {
        "plain": values.astype(F32),
        "counted": values.astype(writers.BF16),
        "transposed": values.reshape(12, 70).astype(F32).T,
        "permuted": values.astype(F32).transpose(1, 0, 2)[:, :, 3::2],
    }
    rows = load(writers.torch_zip(arrays), block=f"{block[0]}x{block[1]}").rows("tensors.formats")
    assert len(rows) == 8 * len(arrays)
    for row in rows:
        expected = reference(arrays[row["name"]], row["format"], block)
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-9), row


def test_values_that_are_not_finite_are_left_out(load, random):
    clean = random.normal(size=(4, 64)).astype(F32)
    clean[0, :2] = 0
    dirty = clean.copy()
    dirty[0, :2] = np.nan, np.inf
    rows = load(writers.npy(dirty), "x.npy").rows("tensors.formats")
    assert len(rows) == 8
    for row in rows:
        assert row["sqnr_db"] == pytest.approx(reference(clean, row["format"], (-1, -1))["sqnr_db"])


def test_the_ends_of_float32(load):
    arrays = {"huge": np.array([3.4028235e38, -1e38], F32), "tiny": np.array([1e-45, -4e-44], F32)}
    least = (
        load(writers.torch_zip(arrays)).workspace.table("tensors.formats").groupby("name")["sqnr_db"].min(skipna=False)
    )
    assert least["huge"] > 10
    assert least["tiny"] == 0  # below the smallest scale of the MX formats


@pytest.mark.parametrize(("target", "cheapest"), [(5, ["int4"]), (19.7, ["nvfp4"]), (30, ["int8"]), (90, [])])
def test_the_cheapest_format_that_reaches_the_target(load, random, target, cheapest):
    rows = load(writers.npy(random.normal(size=(64, 256))), "x.npy", target_sqnr=target).rows("tensors.formats")
    assert [row["format"] for row in rows if row["cheapest"]] == cheapest


def test_only_unquantised_floats_are_tried(load):
    ones = np.ones(4, F32)
    assert {row["name"] for row in load(writers.dump(ones, ones, ones)).rows("tensors.formats")} == {"tensor"}
    rows = load(writers.torch_zip({"codes": np.ones(4, np.int8), "zeros": 0 * ones})).rows("tensors.formats")
    assert {(row["name"], row["sqnr_db"], row["cheapest"]) for row in rows} == {("zeros", None, False)}


@pytest.mark.parametrize("block", ["16", "0x4", "1x-2", "axb"])
def test_a_wrong_block_shape_is_a_wrong_call(gpulens, block):
    ran = gpulens("export", "tensors.formats", "--block", block)
    assert ran.code == 2
    assert "ROWSxCOLS" in ran.err
