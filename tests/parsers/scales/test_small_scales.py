"""Scales that six decimals cannot hold, and those that must not be shipped."""

import numpy as np
import pytest

import parsers
from tests.logs import scale_line

AMAX = np.linspace(0.0012, 0.0015, 40)


def provided(layer, scale):
    return f"nvfp4\tprovided\t{layer}\t{scale:.6f}\t-\t(48, 768)\n"


def rules(workspace):
    return [(finding.rule, finding.subject) for finding in workspace.findings("scales")]


@pytest.mark.parametrize(
    ("format", "divisor"), [("nvfp4", 2688), ("float8_e4m3fn", 448), ("float8_e4m3fn", 2688), ("own", 1000)]
)
def test_a_rounded_scale_comes_from_amax_and_the_writers_divisor(write, format, divisor):
    lines = [scale_line("small", amax, format, divisor) for amax in AMAX] + [scale_line("large", 900, format, divisor)]
    workspace = parsers.load(write("".join(lines)), percentile=100, margin=1)
    small = workspace.table("scales.calibration").set_index("layer").loc["small"]
    assert small["input_scale"] == pytest.approx(0.0015 / divisor, rel=1e-3)
    assert small["scale_cv"] == pytest.approx(AMAX.std() / AMAX.mean(), rel=1e-2)
    assert workspace.table("scales.records")["scale"][0] == round(0.0012 / divisor, 6)


@pytest.mark.parametrize("printed", ["0.000010", "4.4643e-07"])
def test_a_clamped_or_a_precise_scale_stays(write, printed):
    log = scale_line("large", 20) + f"nvfp4\tdynamic\ta\t{printed}\t0.001200\t(1, 2)\n"
    assert parsers.load(write(log)).table("scales.layers").set_index("layer")["scale_max"]["a"] == float(printed)


def test_a_layer_that_saw_only_zeros_has_no_scale_to_ship(write):
    workspace = parsers.load(write((scale_line("dead", 0) + scale_line("tiny", 0.0009)) * 5))
    rows = workspace.table("scales.calibration").set_index("layer")
    assert rows["input_scale"].isna().to_dict() == rows["unsafe"].to_dict() == {"dead": True, "tiny": False}
    assert rules(workspace) == [("bad_scale", "dead")]


@pytest.mark.parametrize(
    ("scale", "amax", "expected"),
    [(-1, 20, {"bad_scale", "scale_overflow"}), (0, 20, {"bad_scale", "scale_overflow"}), (4e-7, 0.001, set())],
)
def test_a_provided_scale_that_is_not_positive(write, scale, amax, expected):
    workspace = parsers.load(write(provided("a", scale) + scale_line("a", amax) * 5))
    assert {rule for rule, _ in rules(workspace)} == expected


def test_calibration_shows_what_the_provided_scale_clips(write, gpulens):
    calls = [scale_line(layer, amax) for layer in "abc" for amax in (20, 22, 24, 30)]
    log = write(provided("a", 23 / 2688) + provided("b", 31 / 2688) + "".join(calls))
    rows = parsers.load(log).table("scales.calibration")
    assert rows["provided_clip_frac"].tolist() == pytest.approx([0.5, 0, np.nan], nan_ok=True)
    assert rows["unsafe"].tolist() == [True, False, False]
    assert gpulens("show", "scales.calibration", log).out.split()[2:7] == [
        "input",
        "scale",
        "clips",
        "provided",
        "scale",
    ]
