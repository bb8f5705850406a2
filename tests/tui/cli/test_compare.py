import numpy as np
import pytest

from tests.logs import gemm_log, nccl_log, scale_log

BIG = "4096x4096x4096"


@pytest.fixture
def compare(gpulens, write):
    def run(before, after, *flags):
        return gpulens("compare", write(before, "before.log"), write(after, "after.log"), "--as", "json", *flags)

    return run


def test_rows_join_on_the_key_and_one_sided_rows_are_never_zero(compare):
    before = gemm_log([(BIG, 200), ("8192x1x1", 50), ("2048x2048x4096", 100)])
    after = gemm_log([("2048x2048x4096", 125), ("16384x1x1", 70), (BIG, 150)])
    rows = compare(before, after, "--view", "throughput.gemm", "--where", "column=tflops").json
    assert [[row[name] for name in ("m", "before", "after", "change", "percent", "status")] for row in rows] == [
        [4096, 200, 150, -50, -25, "worse"],
        [16384, None, 70, None, None, "added"],
        [8192, 50, None, None, None, "removed"],
        [2048, 100, 125, 25, 25, "better"],
    ]


def test_repeated_measurements_pair_in_order(compare):
    rows = compare(gemm_log([(BIG, 100), (BIG, 200)]), gemm_log([(BIG, 100), (BIG, 200)])).json
    assert [row["status"] for row in rows] == ["same", "same"]


@pytest.mark.parametrize(
    ("shape", "before", "after", "code"),
    [(BIG, 200, 179, 1), (BIG, 200, 181, 0), (BIG, 200, 300, 0), (BIG, 2, 1.5, 0), ("64x64x64", 20, 10, 0)],
    ids=["over", "under", "better", "within noise", "too small to matter"],
)
def test_the_gate(compare, shape, before, after, code):
    assert compare(gemm_log([(shape, before)]), gemm_log([(shape, after)]), "--fail-over", 10).code == code


def test_top_does_not_hide_a_regression_from_the_gate(compare):
    assert compare(gemm_log([(BIG, 200)]), gemm_log([(BIG, 100)]), "--fail-over", 10, "--top", 0).code == 1


def test_a_different_setup_is_warned_of(compare):
    err = compare(nccl_log(), nccl_log(hosts=("a1", "b2", "c3")).replace("H100", "H200")).err
    assert "world size differs: 2 before, 3 after" in err
    assert "GPU model differs" in err


@pytest.mark.parametrize(
    ("after", "flags", "message"),
    [
        (scale_log(), ["--where", "key=typo", "--fail-over", "1"], "nothing to judge"),
        (nccl_log(), [], "nothing to compare"),
        (scale_log(), ["--view", "scales.records"], "has no key"),
        (scale_log(), ["--view", "scales.types", "--fail-over", "1"], "These have: scales.layers"),
    ],
)
def test_what_cannot_be_compared_exits_2(compare, after, flags, message):
    ran = compare(scale_log(), after, *flags)
    assert ran.code == 2
    assert message in ran.err


def test_an_error_that_the_baseline_lacks_is_warned_of(compare):
    assert "has an error that the baseline lacks: all_reduce" in compare(nccl_log(), nccl_log(wrong=1)).err


def test_a_run_that_stopped_early_is_not_the_faster_one(gpulens, demo):
    rows = gpulens("compare", demo / "train_baseline.log", demo / "train_nan.log", "--as", "json").json
    (duration,) = (row for row in rows if row["column"] == "duration_s")
    assert duration["percent"] < -50
    assert duration["status"] == "changed"


def test_large_checkpoints_in_folders_are_read_for_the_gate(gpulens, tmp_path):
    for folder, first in (("old", 0), ("new", np.nan)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "w.npy", np.append(np.float32(first), np.ones(5_000_000, np.float32)))
    assert gpulens("compare", "old", "new", "--fail-over", 5).code == 1


def test_folders_pair_their_runs_by_name(gpulens, write):
    for folder, speeds in {"old": {"a": 10, "b": 20, "c": 5}, "new": {"a": 10, "b": 10}}.items():
        for name, speed in speeds.items():
            write(nccl_log(speed), f"{folder}/{name}.log")
    ran = gpulens("compare", "old", "new", "--view", "throughput.tests", "--where", "column~peak", "--as", "json")
    assert [(row["run"], row["percent"]) for row in ran.json] == [("new/b.log", -50), ("new/a.log", 0)]
    assert "not compared: c.log" in ran.err


@pytest.mark.parametrize(
    ("newer", "code", "message"),
    [
        (["slurm-101.out"], 1, "comparing slurm-100.out with slurm-101.out"),
        (["slurm-101.out", "slurm-102.out"], 0, "not compared: slurm-100.out, slurm-101.out and slurm-102.out"),
    ],
)
def test_runs_pair_up_across_job_ids_where_there_is_no_choice(gpulens, write, newer, code, message):
    for name in ("old/same.log", "new/same.log", "old/slurm-100.out"):
        write(nccl_log(20), name)
    for name in newer:
        write(nccl_log(10), f"new/{name}")
    ran = gpulens("compare", "old", "new", "--fail-over", 5)
    assert ran.code == code
    assert message in ran.err
    assert ran.err.count("not compared") == message.count("not compared")


def test_a_folder_does_not_differ_from_itself(gpulens, demo):
    ran = gpulens("compare", demo, demo, "--fail-over", 0, "--as", "json")
    assert (ran.code, {row["status"] for row in ran.json}) == (0, {"same"})
    assert len({row["view"].partition(".")[0] for row in ran.json}) == 5


@pytest.mark.parametrize(
    ("before", "after", "view"),
    [
        ("kernels/nsys_before", "kernels/nsys_after", "kernels.compute"),
        ("throughput/mamf/h100_gpu0_bf16.txt", "throughput/mamf/h100_gpu3_bf16.txt", "throughput.gemm"),
        ("training/torchtitan/llama3_bf16.txt", "training/torchtitan/llama3_nvfp4.txt", "training.metrics"),
    ],
)
def test_real_pairs(gpulens, samples, before, after, view):
    rows = gpulens("compare", samples / before, samples / after, "--as", "json").json
    joined = [row for row in rows if row["view"] == view and row["change"]]
    assert joined
    assert [row["percent"] for row in joined] == pytest.approx([100 * (r["after"] / r["before"] - 1) for r in joined])
