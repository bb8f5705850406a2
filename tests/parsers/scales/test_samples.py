import csv
import json

import pytest

import parsers


def test_layers_equal_the_original_scripts(samples, expected):
    layers = parsers.load(samples / "scales/distilgpt2_scales.txt.gz").table("scales.layers")
    assert len(layers) == 72
    ours = layers.query("format == 'nvfp4' and mode == 'dynamic'").set_index("layer")
    theirs = json.loads((expected / "scales_distilgpt2.json").read_text())["layers"]
    assert len(theirs) == len(ours) == 24
    for row in theirs:
        assert ours.loc[row.pop("layer"), list(row)].to_dict() == pytest.approx(row, rel=1e-9, abs=0)


def test_legacy_log(samples):
    records = parsers.load(samples / "scales/distilgpt2_legacy.txt").table("scales.records")
    assert (len(records), records["layer"].nunique(), set(records["format"])) == (480, 24, {"nvfp4"})


def test_report_writes_the_original_scripts_files(gpulens, samples, expected, tmp_path):
    ran = gpulens(
        "scales", "--input", samples / "scales/distilgpt2_scales.txt.gz", "--json", "a.json", "--csv", "a.csv"
    )
    assert ran.code == 0
    ours, theirs = (json.loads(p.read_text()) for p in (tmp_path / "a.json", expected / "scales_distilgpt2.json"))
    for our_row, their_row in zip(ours.pop("layers"), theirs.pop("layers"), strict=True):
        assert list(our_row)[: len(their_row)] == list(their_row)
        assert our_row["layer"] == their_row.pop("layer")
        assert {key: our_row[key] for key in their_row} == pytest.approx(their_row, rel=1e-9, abs=0)
    assert ours == theirs
    our_header, their_header = (
        next(csv.reader(p.read_text().splitlines())) for p in (tmp_path / "a.csv", expected / "scales_distilgpt2.csv")
    )
    assert our_header[: len(their_header)] == their_header
    assert sorted(p.name for p in (tmp_path / "plots").iterdir()) == [
        "kurtosis_hist_24.png",
        "outlier_frac_3std_hist_24.png",
        "scale_cv_hist_24.png",
    ]
