import pandas as pd
import pytest

import parsers


@pytest.fixture
def load(samples):
    return lambda name: parsers.load(samples / "throughput" / name)


@pytest.mark.parametrize(
    ("name", "products", "configurations", "best", "shape"),
    [
        ("sample_mm", 4, 0, 68.985, "1024x1280x1024"),
        ("sample_bmm", 2, 0, 243.258, "128x1024x2048x1024"),
        ("sample_transformer", 7, 1, 255.380, "4x51200x4096, b=2048"),
        ("mm_ksweep_low_a100", 224, 0, 242.567, "27648x4096x384"),
        ("mm_ksweep_low_v100", 224, 0, 79.545, "27648x4096x504"),
        ("bmm_msweep_a100", 63, 0, 263.014, "1x8192x4096x8192"),
        ("vocab_v_sweep", 129, 0, 255.768, "8192x51264x14336, b=1"),
        ("h_sweep", 4986, 831, 262.720, "4x15104x45312, b=2048"),
    ],
)
def test_cookbook(load, name, products, configurations, best, shape):
    workspace = load(f"cookbook/{name}.out")
    rows = workspace.table("throughput.ops" if configurations else "throughput.gemm").dropna(subset="tflops")
    assert (len(rows), len(workspace.table("throughput.transformer"))) == (products, configurations)
    assert rows.nlargest(1, "tflops")[["tflops", "shape"]].to_numpy().tolist() == [[best, shape]]
    assert (rows["time_s"] > 0).all()
    assert workspace.table("overview.problems").empty


def test_layers(load):
    sweep = load("cookbook/h_sweep.out").table("throughput.transformer")
    assert sweep[["estimated_tflops", "estimated_mlp_tflops"]].isna().sum().sum() == 1662
    parallel = load("cookbook/tensor_parallel_h_sweep.out").table("throughput.transformer")
    best = parallel.nlargest(1, "actual_tflops")[["actual_tflops", "hidden_size", "tensor_mp_size"]]
    assert (len(parallel), best.to_numpy().tolist()) == (718, [[228.612, 20480, 1]])
    one = load("cookbook/sample_transformer.out")
    assert one.table("throughput.ops")["tflops"].isna().sum() == 5
    assert one.table("throughput.transformer")["estimated_tflops"].tolist() == [91.991]


@pytest.mark.parametrize(
    ("gpu", "bests"),
    [
        (0, [(761.0, "2048x2048x15360"), (765.5, "4096x3072x13312"), (785.5, "4096x3072x13312")]),
        (3, [(750.4, "2048x2048x15360"), (752.8, "2048x2048x15360"), (758.6, "2048x2048x15360")]),
    ],
)
def test_mamf(load, gpu, bests):
    rows = load(f"mamf/h100_gpu{gpu}_bf16.txt").table("throughput.gemm")
    found = [tuple(rows.nlargest(1, name)[[name, "shape"]].iloc[0]) for name in ("mean_tflops", "tflops", "max_tflops")]
    assert (len(rows), found) == (3375, bests)


@pytest.mark.parametrize(
    ("name", "tests", "rows", "ranks", "peak", "size", "average"),
    [
        ("nccl/cluster_N10_G1", 5, 50, 10, 48.89, 17179869184, 47.8165),
        ("nccl/cluster_N1_G4", 5, 50, 4, 367.46, 17179869184, 343.554),
        ("nccl/superbench_allgather", 1, 34, 8, 223.39, 8589934592, 58.2651),
        ("nccl/superbench_allreduce", 1, 34, 8, 235.26, 8589934592, 68.4048),
        ("nccl/superbench_broadcast", 1, 34, 8, 232.81, 8589934592, 64.8653),
        ("written/nccl_mpirun_prefixed", 1, 11, 4, 92.59, 1073741824, 45.1067),
        ("written/nccl_rocm_extra_columns", 1, 10, 8, 310.64, 1073741824, 132.178),
    ],
)
def test_nccl(load, name, tests, rows, ranks, peak, size, average):
    workspace = load(f"{name}.log")
    runs, transfers = workspace.table("throughput.tests"), workspace.table("throughput.nccl")
    assert runs["status"].tolist() == ["ok"] * tests
    assert runs.loc[0, ["ranks", "peak_busbw_gb_s", "avg_busbw_gb_s"]].tolist() == [ranks, peak, average]
    assert len(transfers) == 2 * rows
    assert transfers.query("not in_place").nlargest(1, "busbw_gb_s")["bytes"].tolist() == [size]


def test_the_failed_pair(load):
    workspace = load("nccl/cluster_pair_failed.log")
    assert workspace.table("throughput.tests")[["status", "ranks"]].to_numpy().tolist() == [["failed", 2]]
    assert workspace.table("overview.findings")[["severity", "rule"]].to_numpy().tolist() == [["error", "failed_test"]]


def test_the_vocabulary_advice_is_a_measured_better_aligned_size(load):
    (message,) = load("cookbook/vocab_v_sweep.out").table("overview.findings")["message"]
    assert message.startswith("Use 8192x51200x14336, b=1 instead of")


@pytest.mark.parametrize(("name", "added"), [("mm", []), ("bmm", []), ("transformer", ["attention_dropout"])])
def test_report_equals_the_original_scripts(gpulens, samples, expected, name, added):
    gpulens("throughput", "--file_name", samples / f"throughput/cookbook/sample_{name}.out", "--output_file", "o.csv")
    ours, theirs = pd.read_csv("o.csv"), pd.read_csv(expected / f"throughput_sample_{name}.csv")
    assert list(ours) == [*theirs, *added]
    pd.testing.assert_frame_equal(ours[list(theirs)], theirs)


def test_report_converts_every_cookbook_sample(gpulens, samples):
    rows = [
        len(gpulens("throughput", log).out.splitlines()) - 1 for log in sorted(samples.glob("throughput/cookbook/*"))
    ]
    assert rows == [63, 831, 224, 224, 2, 4, 1, 718, 129]
