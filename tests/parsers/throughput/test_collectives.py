import pytest

import parsers
from tests.logs import NCCL_HEADER, nccl_log

FIGURES = ["bytes", "in_place", "time_us", "algbw_gb_s", "busbw_gb_s"]
BOTH = [[1000000, False, 100.0, 10.0, 15.0], [1000000, True, 50.0, 20.0, 30.0]]
RANK = "#  Rank  0 Pid 7 on 9c98 device  0 [0x00] A100\n"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (NCCL_HEADER + "1000000 250000 float sum -1 100 10.00 15.00 0 50 20.00 30.00 N/A\n", BOTH),
        (NCCL_HEADER + "1000000 250000 float sum    100 10.00 15.00 0 50 20.00 30.00 0\n", BOTH),
        (NCCL_HEADER + "1000000 250000 float       1.0e+02 10.00 15.00 0 50 20.00 30.00 0\n", BOTH),
        (
            "# size count type root time algbw busbw error time algbw busbw error\n"
            "1000000 250000 float 0 100 10.00 15.00 2e-07* 50 20.00 30.00 0e+00\n",
            BOTH,
        ),
        (
            "# size count type redop root cputime algbw busbw #wrong i_min i_cv%"
            " cputime algbw busbw #wrong i_min i_cv% timestamp\n"
            "1000000 250000 float sum -1 100 10.00 15.00 0 98.0 1.2 50 20.00 30.00 0 49.0 0.3 2026-01-01 10:00:00\n",
            BOTH,
        ),
        (
            "#      in-place\n# size count type redop root time algbw busbw #wrong algo proto nchannels\n"
            "1000000 250000 float sum -1 50 20.00 30.00 0 RING SIMPLE 56\n",
            BOTH[1:],
        ),
        (
            RANK + NCCL_HEADER + "1000000 250000 float sum -19c98:7:7 [0] NCCL INFO Launch mode Parallel\n"
            "9c98:7:9 [0] NCCL INFO 2 rings\n  100 10.00 15.00 09c98:7:7 [0] NCCL INFO x\n 50 20.00 30.00 0\n",
            BOTH,
        ),
    ],
    ids=["usual", "blank root", "two blanks", "old", "newest", "in place only", "split by debug output"],
)
def test_the_layout_comes_from_the_header(write, text, rows):
    workspace = parsers.load(write(text))
    assert workspace.table("throughput.nccl")[FIGURES].to_numpy().tolist() == rows
    assert workspace.table("throughput.nccl")["wrong"].fillna(0).sum() == 0
    assert workspace.table("overview.problems").empty


def test_each_test_of_a_file_has_its_own_status(write):
    failure = (
        "b2: Test NCCL failure common.cu:1005 'unhandled system error'\n .. b2 pid 1: Test failure common.cu:891\n"
    )
    killed = nccl_log(name="broadcast").partition("# Out of")[0]
    workspace = parsers.load(write(nccl_log() + failure + nccl_log(name="reduce", wrong=3) + killed))
    tests = workspace.table("throughput.tests").fillna({"test": ""})
    assert tests[["test", "status"]].to_numpy().tolist() == [
        ["all_reduce", "ok"],
        ["", "failed"],
        ["reduce", "failed"],
        ["broadcast", "cut short"],
    ]
    assert tests["peak_busbw_gb_s"].isna().tolist() == [False, True, False, False]
    assert workspace.table("overview.findings")["severity"].tolist() == ["error", "error", "info"]
    error, wrong_values, _ = workspace.table("overview.findings")["message"]
    assert "NCCL_DEBUG=WARN" in error
    assert "Suspect a GPU or a link" in wrong_values


@pytest.mark.parametrize("death", ["[a1:7] Signal: Bus error (7)", "srun: error: a1: task 0: Exited with exit code 3"])
def test_a_process_that_dies_fails_only_an_open_test(write, death):
    text = f"{nccl_log()}{death}\n{nccl_log().partition('# Out of')[0]}{death}\n"
    assert parsers.load(write(text)).table("throughput.tests")["status"].tolist() == ["ok", "failed"]


@pytest.mark.parametrize(
    ("file", "test"), [("ReduceScatter_8.log", "reduce_scatter"), ("allreduce_vs_alltoall.log", ""), ("a.log", "")]
)
def test_an_old_log_is_named_by_its_file_or_not_at_all(write, file, test):
    assert parsers.load(write(nccl_log(name=""), file)).table("throughput.tests")["test"].fillna("").tolist() == [test]


@pytest.mark.parametrize("name", ["all_reduce", ""])
def test_slow_links_name_the_host_they_share(write, name):
    pairs = {
        ("a1", "b2"): 24,
        ("a1", "c3"): 23,
        ("b2", "c3"): 24.5,
        ("a1", "d4"): 12,
        ("b2", "d4"): 11,
        ("c3", "e5"): 22,
    }
    paths = {hosts: write(nccl_log(speed, hosts, name), "{}_{}.log".format(*hosts)) for hosts, speed in pairs.items()}
    found = parsers.load(paths.values()).table("overview.findings")
    assert found["subject"].tolist() == ["d4", str(paths["a1", "d4"]), str(paths["b2", "d4"])]


@pytest.mark.parametrize(
    "other",
    [
        nccl_log(5, name="alltoall"),
        nccl_log(5, hosts=("a1", "b2", "c3")),
        nccl_log(5, hosts=("a1", "a1")),
        nccl_log(5, sizes=(1 << 21,)),
    ],
    ids=["collective", "ranks", "nodes", "sizes"],
)
def test_unlike_runs_are_not_compared(write, other):
    assert parsers.load([write(nccl_log(50), "a.log"), write(other, "b.log")]).table("overview.findings").empty
