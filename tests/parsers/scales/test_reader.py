import math

import pytest

import parsers

CLEAN = "nvfp4\tdynamic\tblocks.0.q\t0.459000\t1234.500000\t(33440, 3072)\n"
RECORD = {"format": "nvfp4", "mode": "dynamic", "layer": "blocks.0.q", "scale": 0.459, "amax": 1234.5}


def records(path):
    return parsers.load(path).table("scales.records")


@pytest.mark.parametrize(
    "line",
    [
        CLEAN,
        "dynamic\tblocks.0.q\t0.459000\t1234.500000\t(33440, 3072)\n",
        "[nvfp4] layer=blocks.0.q dynamic input_scale=0.459000 amax=1234.500000 shape=(33440, 3072)\n",
        " 50%|##  | 3/6 [nvfp4] layer=blocks.0.q dynamic input_scale=0.459 amax=1234.5 shape=(33440, 3072)\n",
        "NVFP4\tDynamic\tblocks.0.q\t4.59E-01\t1.2345e+03\t(33440, 3072)\n",
        "  nvfp4 \t dynamic\t blocks.0.q \t0.459 \t1234.5\t(33440, 3072)  \t\n",
        "nvfp4   dynamic blocks.0.q      0.459000        1234.500000     (33440, 3072)\n",
        'nvfp4,dynamic,blocks.0.q,0.459,1234.5,"(33440, 3072)"\n',
        'nvfp4,dynamic,blocks.0.q,0.459,"1,234.5","(33440, 3072)"\n',
        'nvfp4,dynamic,blocks.0.q,"0,459","1234,5","(33440, 3072)"\n',
        '"nvfp4","dynamic","blocks.0.q","0.459","1234.5","(33440, 3072)",,\n',
        "nvfp4;dynamic;blocks.0.q;0,459;1234,5;(33440, 3072)\n",
        "nvfp4;dynamic;blocks.0.q;0,459;1.234,5;(33440, 3072)\n",
        "2026-01-05 10:00:00 INFO " + CLEAN,
    ],
)
def test_every_spelling_gives_the_same_record(write, line):
    found = records(write(line))
    assert found[[*RECORD, "shape"]].to_dict("records") == [RECORD | {"shape": "(33440, 3072)"}]


@pytest.mark.parametrize("other", ["", "Loading model\n"])
def test_provided_and_non_finite_lines_are_records(write, other):
    found = records(write(other + "nvfp4\tprovided\ta\t0.004\t-\t(1, 2)\nnvfp4\tdynamic\ta\tinf\tnan\t(1, 2)\n"))
    assert found["scale"].tolist() == [0.004, math.inf]
    assert found["amax"].isna().all()


def test_a_title_and_a_header_row_are_no_damage(write):
    path = write("Scales of run 7\n\nformat\tmode\tlayer\tscale\tamax\tshape\n" + CLEAN)
    assert parsers.load(path).table("overview.files")[["records", "status"]].to_numpy().tolist() == [[1, "ok"]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nvfp4\tdynamic\tb\tabc\t1.0\t(1, 2)\n", "not a scale record"),
        ("nvfp4\tdynamic\tb\t-\t1.0\t(1, 2)\n", "not a scale record"),
        ("nvfp4\tstatic\tb\t0.5\t1.0\t(1, 2)\n", "not a scale record"),
        ("nvfp4\tdynamic\tb\t0.5\t1.nvfp4\tdynamic\tc\t0.5\t1.0\t(1, 2)\n", "not a scale record"),
        ("nvfp4;dynamic;b;1;2,688;(1, 2)\n", "cannot tell a decimal comma"),
    ],
)
def test_a_bad_line_is_counted_and_shown(write, line, cause):
    workspace = parsers.load(write(CLEAN + line + CLEAN))
    assert workspace.table("scales.records")["line"].tolist() == [1, 3]
    (problem,) = workspace.table("overview.problems").to_dict("records")
    assert problem["line"] == 2
    assert cause in problem["problem"]
    assert workspace.table("overview.files")[["skipped", "status"]].to_numpy().tolist() == [[1, "partial"]]


def test_two_whole_records_on_one_line_are_both_kept(write):
    found = records(write(CLEAN.rstrip() + CLEAN.replace("blocks.0", "blocks.1") + "\n"))
    assert found[["line", "layer"]].to_numpy().tolist() == [[1, "blocks.0.q"], [1, "blocks.1.q"]]


def test_prose_about_dynamic_shapes_is_no_scale_log(write):
    text = "Using dynamic shapes, as provided by the user\ndynamic loss scale 65536\nmode: dynamic, window: 1000\n"
    assert parsers.load(write(text, "job/out.txt").parent).table("overview.files")["status"].tolist() == [
        "unrecognised"
    ]
