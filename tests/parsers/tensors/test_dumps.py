"""The error of dumps, the findings, and the report."""

import re
import shutil

import numpy as np
import pytest
from matplotlib.image import imread

import parsers
from parsers.core.tables.query import Query
from parsers.tensors.legacy import pictures
from parsers.tensors.records.dumps import run_of
from tests.parsers.tensors import writers
from tui.cli import png
from tui.demo.tensors import OUTLIER_CHANNEL, OUTLIER_LAYER


def int8_dump(values, **labels):
    scale = np.abs(values).max() / 127
    codes = np.rint(values / scale)
    return writers.dump(values, codes * scale, codes, **labels)


def test_error_is_between_original_and_restored(load):
    original, restored = np.array([3, 4, 0, 0.5, np.nan]), np.array([3, 5, 0, 0, 1.0])
    (row,) = load(writers.dump(original, restored, original * 9, layer="fc", fb="backward")).rows("tensors.error")
    assert (row["layer"], row["aw"], row["fb"]) == ("fc", "Activation", "backward")
    assert (row["mse"], row["max_abs_error"], row["underflow_frac"]) == (1.25 / 4, 1, 1 / 3)
    assert row["sqnr_db"] == pytest.approx(10 * np.log10(25.25 / 1.25))


@pytest.mark.usefixtures("tiny_tiles")
def test_values_are_paired_whatever_their_layout(load, random):
    original = random.normal(size=(6, 5, 8))
    for restored in (np.asfortranarray(original), original.reshape(60, 4).copy()):
        (row,) = load(writers.dump(original, restored)).rows("tensors.error")
        assert (row["mse"], row["sqnr_db"]) == (0, np.inf)


def test_no_error_without_a_matching_restored_tensor(load):
    assert load(writers.dump(np.ones(4))).rows("tensors.error") == []
    loaded = load(writers.dump(np.ones(4), np.ones(5)))
    assert loaded.rows("tensors.error")[0]["mse"] is None
    assert "shape" in loaded.stats["RQtensor"]["note"]


@pytest.mark.parametrize(
    ("file", "run"),
    [
        ("job/visualize/Gradient/both/fc.pt", "job/visualize"),
        ("step_100/Weight/forward/fc.pt", "step_100"),
        ("Activation/backward/fc.pt", "."),
        ("job/forward/model.pt", "job/forward/model.pt"),
    ],
)
def test_a_folder_of_dumps_is_one_run(file, run):
    assert run_of(file) == run


def test_the_demos_outlier_is_its_only_finding_and_its_advice_holds(demo):
    workspace = parsers.load(demo / "visualize")
    (finding,) = workspace.findings("tensors")
    assert (finding.severity, finding.rule, finding.subject) == ("warning", "quantisation_loss", OUTLIER_LAYER)
    assert f"Channel {OUTLIER_CHANNEL} " in finding.message
    worst = workspace.query(finding.evidence.view, Query(finding.evidence.where)).row(0)
    assert finding.evidence.cursor[0].value == worst["file"]
    format, block, promised = re.search(r"(\w+) with --block (\S+) would keep (\S+) dB", finding.message).groups()
    tried = parsers.load(worst["file"], block=block).table("tensors.formats").set_index("format")["sqnr_db"]
    assert f"{tried[format]:.1f}" == promised
    assert tried[format] > worst["sqnr_db"] + 6


def test_low_sqnr_alone_is_a_finding(load, random):
    values = random.normal(size=(32, 64))
    (finding,) = load(writers.dump(values, np.sign(values))).workspace.findings("tensors")
    assert "0% of its non-zero values are flushed to zero. nvfp4 would keep 20." in finding.message


def test_a_loss_that_no_format_cures(load, random):
    (finding,) = load(int8_dump(10 ** random.uniform(-30, 0, (32, 64)))).workspace.findings("tensors")
    assert "keep it in bfloat16" in finding.message


def test_sound_four_bit_quantisation_is_no_finding(load, random):
    values = random.normal(size=(64, 128))
    scales = np.abs(values).max(axis=1, keepdims=True) / 7
    assert load(writers.dump(values, np.rint(values / scales) * scales)).workspace.findings("tensors") == []


def test_non_finite_in_a_dump_names_the_layer_once(load):
    good, bad = np.ones(3), np.array([1, np.nan, np.inf])
    (finding,) = load(writers.dump(bad, bad, bad)).workspace.findings("tensors")
    assert (finding.severity, finding.rule, finding.subject) == ("error", "non_finite", "mlp")
    assert "tensor has 1 NaN and 1 infinite among 3 values" in finding.message
    (finding,) = load(writers.dump(good, bad, bad)).workspace.findings("tensors")
    assert "suspect the quantising" in finding.message


def test_non_finite_in_a_checkpoint(load):
    arrays = {f"w{i}": np.array([np.nan]) for i in range(25)} | {"mask": np.array([0, -np.inf])}
    *errors, mask = load(writers.safetensors(arrays)).workspace.findings("tensors")
    assert [finding.subject for finding in errors] == [f"w{i}" for i in range(10)]
    assert errors[-1].message.endswith("15 more tensors.")
    assert (mask.severity, mask.subject) == ("info", "mask")


def test_the_report_prints_and_writes_nothing(gpulens, demo):
    ran = gpulens("tensors", demo / "visualize")
    assert ran.code == 0
    for words in ("absmax", "sqnr dB", "warning quantisation_loss"):
        assert words in ran.out
    assert not list(demo.rglob("*.png"))


def test_a_picture_beside_every_dump(gpulens, load, random, tmp_path):
    load(int8_dump(random.normal(size=99)), "dumps/h.0.$\\x$.pt")
    load(writers.dump(np.zeros(3)), "dumps/h.1.pt")
    load(writers.safetensors({"a": np.ones(1), "b": np.ones(1)}), "dumps/model.safetensors")
    ran = gpulens("tensors", "dumps", "--png", "--bins", 50)
    assert ran.code == 0
    shapes = {path.name: imread(path).shape[:2] for path in (tmp_path / "dumps").glob("*.png")}
    assert shapes == {"h.0.$\\x$.png": (800, 1200), "h.1.png": (800, 1200)}
    assert "no picture of 1 file" in ran.err


def test_no_picture_for_a_dump_in_an_archive(gpulens, load, tmp_path):
    shutil.make_archive(tmp_path / "job", "tar", load(writers.dump(np.ones(3)), "dumps/x.pt").path.parent)
    ran = gpulens("tensors", "job.tar", "--png")
    assert (ran.code, list(tmp_path.rglob("*.png"))) == (0, [])
    assert "in an archive" in ran.err


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_pictures_bins_are_exact_with_margins(load, random, dtype):
    values = random.normal(size=5000).astype(dtype)
    ((_, histograms),) = pictures(load(writers.dump(values)).workspace.data("tensors"), 37)
    wide = values.astype(np.float64)
    margin = 0.05 * np.ptp(wide)
    counts, edges = np.histogram(wide, 37, (wide.min() - margin, wide.max() + margin))
    np.testing.assert_array_equal(histograms["tensor"].counts, counts)
    np.testing.assert_allclose(histograms["tensor"].edges, edges)
    assert histograms["RQtensor"] is histograms["Qtensor"] is None


def test_png_without_matplotlib_names_the_extra(gpulens, demo, monkeypatch):
    monkeypatch.setattr(png, "can_draw", lambda: False)
    ran = gpulens("tensors", demo, "--png")
    assert ran.code == 2
    assert "png extra" in ran.err


def test_compare_fails_when_a_layer_loses_more(gpulens, load, random):
    values = random.normal(size=(16, 64))
    load(int8_dump(values), "before/visualize/Activation/forward/mlp.pt")
    load(writers.dump(values, np.rint(values * 4) / 4), "after/visualize/Activation/forward/mlp.pt")
    assert gpulens("compare", "before", "after", "--fail-over", 5).code == 1
    assert gpulens("compare", "after", "before", "--fail-over", 5).code == 0
