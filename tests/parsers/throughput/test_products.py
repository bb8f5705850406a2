import numpy as np
import pytest

import parsers
from parsers.throughput.analysis.gpus import gpu_named
from tests.logs import gemm_log

MAMF_ROW = (
    "{:6} |  204.9(mean)  205.4(median)  210.4(max) @ {:<20} | best:  900.0(mean)  900.0(median)  900.0(max) TFLOPS"
)
MAMF_HEADER = (
    "** Dtype: torch.{}\n_CudaDeviceProperties(name='NVIDIA H100 80GB HBM3', multi_processor_count=132, x=1)\n"
)
LAYER = """\
num_attention_heads: 16, hidden_size: 4096, tensor_mp_size: 1, flash: True
Estimate
Elapsed time for qkv_transform (4x1000x500, b=250): 0.0000
Throughput (in TFLOP/s) for qkv_transform (4x1000x500, b=250): 1.000
Elapsed time for attention_softmax (4x16x2048x2048): 0.0030
Attention throughput (in TFLOP/s): 0.957
MLP duration (in seconds): 0.0094
MLP throughput (in TFLOP/s): 1.000
Transformer - MLP - Attention (in seconds): -0.0000
Actual
Attention throughput (in TFLOP/s): 0.000
Transformer throughput (in TFLOP/s):91.991
"""


def gemm(path, **options):
    return parsers.load(path, **options).table("throughput.gemm").sort_values("line")


@pytest.mark.parametrize(
    ("printed", "op", "b"),
    [
        ("100x20x3000", "mm", 1),
        ("5x100x20x3000", "bmm", 5),
        ("bmm (5x100x20x3000)", "bmm", 5),
        ("bmm 5x100x20x3000", "bmm", 5),
        ("100x20x3000, b=5", "linear", 5),
        ("logits (100x20x3000, b=5)", "logits", 5),
    ],
)
def test_the_cookbooks_middle_number_is_the_contraction(write, printed, op, b):
    row = gemm(write(gemm_log([(printed, 4.0)]))).iloc[0]
    assert row[["op", "b", "m", "n", "k", "align_m", "align_n", "align_k"]].tolist() == [op, b, 100, 3000, 20, 4, 8, 4]
    assert row["time_s"] == pytest.approx(b * 3e-6)


def test_mamf_on_a_console(write):
    rows = "\r".join(MAMF_ROW.format(n, shape) for n, shape in enumerate(["128x256x512", "128x256x1024"], 1))
    found = gemm(write(f"{MAMF_HEADER.format('bfloat16')}{rows}\r\x1b[K\nmean:   900.0 TFLOPS @ 1x2x3 (MxNxK)\n"))
    assert found[["n", "k", "tflops", "max_tflops"]].to_numpy().tolist() == [
        [256, 512, 205.4, 210.4],
        [256, 1024, 205.4, 210.4],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "  1 | [scout] 90.5(mean) 91.5(median) 92.5(max) @ 128x256x512 | best: 99.0(mean)\n",
        "  #  MxNxK  mean median  max  best  W  MHz\n  1  128x256x512  90.5  91.5  92.5  99.0  300  1500\n"
        "  #  MxNxK  peak  MHz\n  1  128x256x512  95.0  1500\n"
        "  128x256x512  94.0  300  1500  94.1 94.0 93.9 93.8\n",
    ],
    ids=["phase", "table"],
)
def test_mamfs_newer_rows(write, text):
    assert gemm(write(text))[["k", "tflops", "max_tflops"]].to_numpy().tolist() == [[512, 91.5, 92.5]]


@pytest.mark.parametrize(("dtype", "peak"), [("bfloat16", 989), ("float8_e4m3fn", 1979), ("float32", np.nan)])
def test_the_peak_follows_the_logs_dtype(write, dtype, peak):
    found = gemm(write(MAMF_HEADER.format(dtype) + MAMF_ROW.format(1, "128x256x512") + "\n"))
    assert found["peak_frac"].tolist() == pytest.approx([205.4 / peak], nan_ok=True)


def test_efficiencies_need_a_gpu(write):
    # 109 tiles on 108 SMs; the last tile has one row of its 128.
    path = write(gemm_log([(f"{108 * 128 + 1}x64x256", 156)]))
    columns = ["peak_frac", "tile_efficiency", "wave_efficiency"]
    assert gemm(path)[columns].isna().all(axis=None)
    assert gemm(path, gpu="a100")[columns].iloc[0].tolist() == pytest.approx([0.5, 13825 / (109 * 128), 109 / 216])


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("NVIDIA H100 PCIe", "H100-PCIe"),
        ("A100-SXM4-40GB", "A100"),
        ("NVIDIA GH200 480GB", "GH200"),
        ("NVIDIA GB200", "GB200"),
        ("AMD Instinct MI250X/MI250", "MI250X"),
        ("NVIDIA L40", None),
        ("NVIDIA H100 NVL", None),
    ],
)
def test_gpu_names(name, known):
    assert getattr(gpu_named(name), "name", None) == known


def test_faster_shapes_agree_with_a_search_of_all_pairs(write):
    random = np.random.default_rng(3)
    shapes = {tuple(random.integers(60, 76, 3)): round(random.uniform(50, 100), 3) for _ in range(600)}
    found = gemm(write(gemm_log([("x".join(map(str, shape)), tflops) for shape, tflops in shapes.items()])))
    for (shape, tflops), advice in zip(shapes.items(), found["faster_shape"].fillna(""), strict=True):
        near = [
            other
            for other, speed in shapes.items()
            if speed >= 1.15 * tflops
            and sum(a != b for a, b in zip(shape, other, strict=True)) == 1
            and all(abs(a - b) <= a / 8 for a, b in zip(shape, other, strict=True))
        ]
        preferred = [other for other in near if other > shape] or near
        assert advice in (["x".join(map(str, other)) for other in preferred] or [""])


def test_a_sweep_gives_one_finding_and_an_even_one_none(write):
    speeds = {n: 250 if n % 8 == 0 else 140 if n % 2 == 0 else 80 - (n == 4099) for n in range(4096, 4129)}
    found = parsers.load(write(gemm_log([(f"512x512x{n}", t) for n, t in speeds.items()]))).table("overview.findings")
    assert found[["severity", "rule", "subject"]].to_numpy().tolist() == [["warning", "slow_shape", "512x512x4099"]]
    assert found["message"][0].startswith("Use 512x512x4104 instead of 512x512x4099")
    growing = gemm_log([(f"512x512x{n}", n / 10) for n in range(64, 2048, 8)])
    assert parsers.load(write(growing, "even.out")).table("overview.findings").empty


def test_a_layer_block_that_never_closes(write):
    workspace = parsers.load(write(LAYER))
    row = workspace.table("throughput.transformer").iloc[0].dropna().drop("run").to_dict()
    assert row == {
        "hidden_size": 4096,
        "num_attention_heads": 16,
        "tensor_mp_size": 1,
        "flash": "True",
        "estimated_attention_tflops": 0.957,
        "estimated_mlp_duration_s": 0.0094,
        "actual_tflops": 91.991,
        "configuration_line": 1,
    }
    ops = workspace.table("throughput.ops")
    assert ops["time_s"].tolist() == pytest.approx([0.001, 0.003])
    assert ops["time_frac"].tolist() == pytest.approx([0.25, 0.75])
    assert ops["tflops"].isna().tolist() == [False, True]


def test_a_repeated_configuration_keeps_its_own_row(write):
    assert parsers.load(write(LAYER * 2)).table("throughput.transformer")["configuration_line"].tolist() == [1, 13]


def test_report_keeps_every_kind_of_result(gpulens, write):
    header, *rows = gpulens("throughput", write(gemm_log([("1x2x3", 4), ("5x6x7x8", 9)]) + LAYER)).out.splitlines()
    assert header.startswith("b,m,n,k,throughput,num_attention_heads,hidden_size,tensor_mp_size,flash,attention_key_v")
    assert [row.split(",")[:7] for row in rows] == [
        ["1", "1", "2", "3", "4", "", ""],
        ["5", "6", "7", "8", "9", "", ""],
        ["", "", "", "", "", "16", "4096"],
    ]
