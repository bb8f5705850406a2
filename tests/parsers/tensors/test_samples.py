import json

import pytest

import parsers
from parsers.core.tables.table import rows_in
from parsers.tensors.analysis.matrix import Area, Matrix
from parsers.tensors.analysis.rereading import reopened, tensor_of
from parsers.tensors.rows import record_of

FIGURES = ("count", "nan", "inf", "min", "max", "mean", "std", "absmax")


def first_values(data, file, name):
    with reopened(data, file) as opened:
        matrix = Matrix(opened, tensor_of(record_of(data, file, name)))
        return list(matrix.values(Area(range(1), range(min(4, matrix.columns))))[0]) if matrix.rows else []


def test_every_figure_equals_pytorchs(samples, expected):
    workspace = parsers.load(samples / "tensors")
    stats = {(row["file"], row["name"]): row for row in rows_in(workspace.table("tensors.stats"))}
    errors = {row["file"]: row for row in rows_in(workspace.table("tensors.error"))}
    for path, tensors in json.loads((expected / "tensors.json").read_text()).items():
        file = str(samples / "tensors" / path)
        if error := tensors.pop("error", None):
            ours = errors.pop(file)
            assert {name: ours[name] for name in error} == pytest.approx(error, rel=1e-6, abs=0)
        for name, theirs in tensors.items():
            ours = stats.pop((file, name))
            assert ours["dtype"] == theirs["dtype"]
            assert json.loads(f"[{ours['shape'][1:-1]}]") == theirs["shape"]
            known = {figure: ours[figure] for figure in FIGURES if ours[figure] is not None}
            assert known == pytest.approx({f: theirs[f] for f in FIGURES if f in theirs}, rel=1e-6, abs=0)
            assert first_values(workspace.data("tensors"), file, name) == list(map(float, theirs["first"]))
    assert (stats, errors) == ({}, {})


def test_findings(samples):
    findings = parsers.load(samples / "tensors").table("overview.findings")
    assert findings[["rule", "subject"]].to_numpy().tolist() == [
        ["non_finite", "state.overflow"],
        ["quantisation_loss", "h.0.attn.c_proj"],
    ]
