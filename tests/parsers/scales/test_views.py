import json
import statistics
import struct

import numpy as np
import pytest
from scipy import stats

import parsers
from tests.logs import scale_line


def log_of(scales_by_layer, format="nvfp4"):
    calls = max(map(len, scales_by_layer.values()))
    return "".join(
        f"{format}\tdynamic\t{layer}\t{scales[call]!r}\t{scales[call] * 2688!r}\t(1, 2)\n"
        for call in range(calls)
        for layer, scales in scales_by_layer.items()
        if call < len(scales)
    )


def findings(path, **options):
    return parsers.load(path, **options).table("overview.findings")


def test_statistics_equal_scipys(write):
    random = np.random.default_rng(1)
    # Sizes on both sides of the block that groups are worked in.
    scales = {f"l.{n}": random.lognormal(-4, 0.5, n).tolist() for n in (2, 7, 1000, 70_000)}
    layers = parsers.load(write(log_of(scales)), percentiles=[0, 12.5, 99.99]).table("scales.layers").set_index("layer")
    for layer, values in scales.items():
        mean, std = statistics.fmean(values), statistics.pstdev(values)
        expected = {
            "count": len(values),
            "scale_mean": mean,
            "scale_std": std,
            "scale_cv": std / mean,
            "scale_kurtosis": stats.kurtosis(values),
            "scale_outlier_frac_3std": sum(abs(value - mean) > 3 * std for value in values) / len(values),
            "scale_p0": min(values),
            "scale_p12_5": np.percentile(values, 12.5),
            "scale_p99_99": np.percentile(values, 99.99),
            "amax_max": max(values) * 2688,
        }
        assert layers.loc[layer, list(expected)].to_dict() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("values", [[0.1], [0.1] * 7])
def test_equal_values_have_no_spread_and_no_kurtosis(write, values):
    row = parsers.load(write(log_of({"a": values}))).table("scales.layers").iloc[0]
    assert (row["scale_mean"], row["scale_std"], row["scale_cv"]) == (0.1, 0, 0)
    assert row[["scale_kurtosis", "scale_outlier_frac_3std"]].isna().all()


def test_runs_are_not_pooled(write):
    paths = [write(log_of({"a": [scale]}), name) for name, scale in (("one.txt", 0.1), ("two.txt", 0.3))]
    layers = parsers.load(paths).table("scales.layers")
    assert dict(zip(layers["run"], layers["scale_mean"], strict=True)) == {str(paths[0]): 0.1, str(paths[1]): 0.3}


def test_steps_wrap_image_after_image(write):
    workspace = parsers.load(
        write(log_of({"a": [float(n) for n in range(1, 13)]})), steps=3, cfg_passes=2, step_percentile=50
    )
    # Step 0 has calls 1, 2, 7 and 8.
    assert workspace.table("scales.steps")[["step", "count", "scale"]].to_numpy().tolist() == [
        [0, 4, 4.5],
        [1, 4, 6.5],
        [2, 4, 8.5],
    ]
    row = workspace.table("scales.layers").iloc[0]
    assert [row[f"scale_step_p50_{what}"] for what in ("mean", "min", "max", "steps")] == [6.5, 4.5, 8.5, 3]
    assert "step_mismatch" not in workspace.table("overview.findings")["rule"].tolist()


def test_a_count_that_does_not_fit_the_steps_is_said(write):
    (message,) = findings(write(log_of({"a": [0.1] * 10})), steps=4).query("rule == 'step_mismatch'")["message"]
    assert "a has 10, which is no multiple of 4" in message


def test_calibration(write):
    path = write(log_of({"a": [float(n) for n in range(1, 12)], "b": [1.0] * 11}))
    rows = parsers.load(path, percentile=50, margin=1.25).table("scales.calibration")
    assert rows[["layer", "input_scale", "clip_frac", "unstable"]].to_numpy().tolist() == [
        ["a", 7.5, 4 / 11, True],
        ["b", 1.25, 0, False],
    ]


@pytest.mark.parametrize("view", ["calibration", "steps", "types", "blocks"])
def test_provided_scales_alone_give_no_rows_in_the_dynamic_views(write, view):
    assert parsers.load(write("nvfp4\tprovided\ta\t0.004\t-\t(1, 2)\n"), steps=2).table(f"scales.{view}").empty


def test_calibration_as_safetensors_and_as_a_list(gpulens, write, tmp_path):
    path = write(log_of({"a": [1.0, 9.0], "b": [2.0, 2.0]}) + log_of({"a": [1.0, 9.0]}, "mxfp4"))
    refused = gpulens("export", "scales.calibration", path, "-o", "s.safetensors")
    assert refused.code == 2
    assert not (tmp_path / "s.safetensors").exists()
    assert "holds one format" in refused.err
    gpulens("export", "scales.calibration", path, "-o", "s.safetensors", "--where", "format=nvfp4", "--percentile", 100)
    data = (tmp_path / "s.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + length])
    assert header["b.input_scale"] == {"dtype": "F32", "shape": [], "data_offsets": [4, 8]}
    assert struct.unpack("<2f", data[8 + length :]) == pytest.approx((9.72, 2.16))
    assert gpulens("export", "scales.calibration", path, "--as", "unstable").out == "a\n"


def test_layers_group_by_type_and_by_block(write):
    layers = {"m.blocks.2.ffn.0": [1.0, 3.0], "m.blocks.10.ffn.0": [1.0, 1.0], "m.blocks.2.ffn.2": [1.0, 1.0]}
    workspace = parsers.load(write(log_of(layers)))
    types = workspace.table("scales.types")[["layer_type", "layers", "unstable_layers", "mean_scale_cv"]]
    assert types.to_numpy().tolist() == [["m.blocks.*.ffn.0", 2, 1, 0.25], ["m.blocks.*.ffn.2", 1, 0, 0]]
    assert workspace.table("scales.blocks")["block"].tolist() == ["m.blocks.2", "m.blocks.10"]


def test_unstable_from_a_cv_of_four_tenths(write):
    found = findings(write(log_of({"at": [3.0, 7.0], "below": [3.1, 7.0]})))
    assert found[["severity", "rule", "subject"]].to_numpy().tolist() == [["warning", "unstable_layer", "at"]]


def test_the_first_non_finite_layer_is_named_and_left_out_of_the_statistics(write):
    path = write(log_of({"early": [0.1, 0.1, float("inf")], "late": [0.2, float("nan"), 0.2]}))
    assert findings(path)[["severity", "rule", "subject"]].to_numpy().tolist() == [["error", "non_finite", "late"]]
    layers = parsers.load(path).table("scales.layers")
    assert layers[["count", "non_finite", "scale_max"]].to_numpy().tolist() == [[3, 1, 0.1], [3, 1, 0.2]]


@pytest.mark.parametrize(("provided", "rules"), [(0.005, ["scale_overflow"]), (0.0101, [])])
def test_a_provided_scale_that_would_overflow(write, provided, rules):
    path = write(log_of({"a": [0.01] * 5}) + f"nvfp4\tprovided\ta\t{provided}\t-\t(1, 2)\n")
    assert findings(path)["rule"].tolist() == rules


@pytest.mark.parametrize(("divisor", "rules"), [(2688, ["scale_ratio"]), (448, [])])
def test_a_ratio_that_does_not_fit_the_format(write, divisor, rules):
    assert findings(write(scale_line("a", 20, "float8_e4m3fn", divisor)))["rule"].tolist() == rules


def test_report_pools_on_request_sorts_naturally_and_writes_strict_json(gpulens, write, tmp_path):
    path = write(log_of({"b.10.x": [0.1], "b.2.x": [0.1]}) + "nvfp4\tprovided\tb.2.x\t0.3\t-\t(1, 2)\n")
    ran = gpulens("scales", path, "--mode", "all", "--json", "s.json", "--plots-dir", "p")
    assert "pools all modes" in ran.err
    rows = json.loads((tmp_path / "s.json").read_text(), parse_constant=pytest.fail)["layers"]
    assert [(row["layer"], row["count"], row["scale_max"]) for row in rows] == [("b.2.x", 2, 0.3), ("b.10.x", 1, 0.1)]
    assert rows[1]["scale_kurtosis"] is None
    assert (tmp_path / "p/scale_cv_hist_2.png").read_bytes().startswith(b"\x89PNG")


def test_report_without_matplotlib_warns_once_and_writes_the_rest(gpulens, write, tmp_path, monkeypatch):
    monkeypatch.setattr("tui.cli.png.find_spec", lambda name: None)
    ran = gpulens("scales", write(log_of({"a": [0.1]})), "--csv", "s.csv")
    assert ran.code == 0
    assert ran.err.count("png extra") == 1
    assert not (tmp_path / "plots").exists()
    assert (tmp_path / "s.csv").read_text().startswith("layer,count,scale_min,")
