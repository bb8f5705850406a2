"""Kernel time by category, operator and range. Times are in µs."""

import pytest

from parsers.core.tables.query import Query
from parsers.kernels.analysis.categories import category_of
from parsers.kernels.views.totals import OPERATORS, RANGES
from tests.parsers.kernels.traces import event, kernel, launch, load, step, write


@pytest.mark.parametrize(
    ("name", "operator", "category"),
    [
        ("ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_stages_32x5_nn", "aten::mm", "gemm"),
        ("nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT", "", "gemm"),
        ("Cijk_Alik_Bljk_BBS_BH_MT256x256x64", "", "gemm"),
        ("void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_64x64>(Params)", "", "gemm"),
        ("ampere_sgemm_64x32_nn", "aten::cudnn_convolution", "convolution"),
        ("sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32", "", "convolution"),
        ("void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<128, 128, 64, 4>>(Flash_fwd_params)", "", "attention"),
        ("void at::native::vectorized_layer_norm_kernel<float, float>(int, float)", "", "normalisation"),
        ("void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float>>(ReduceOp<float>)", "", "reduction"),
        ("void at::native::multi_tensor_apply_kernel<TensorListMetadata<4>, FusedAdamMathFunctor>()", "", "optimizer"),
        ("triton_poi_fused_convolution_relu_3", "", "elementwise"),
        ("triton_per_fused_add_native_layer_norm_1", "", "normalisation"),
        ("void at::native::elementwise_kernel<128, 2>(int)", "aten::addmm", "elementwise"),
        ("_kernel", "aten::bmm", "gemm"),
        ("void fbgemm_gpu::permute_2D_lengths_kernel<int>(int)", "", "elementwise"),
        ("fast_hadamard_transform_kernel", "", "other"),
        ("my_own", "", "other"),
    ],
)
def test_categories(name, operator, category):
    assert category_of(name, operator) == category


@pytest.fixture
def workspace(tmp_path):
    events = [
        step(1, 100, 900),
        event("user_annotation", "train", 100, 800),
        event("user_annotation", "forward", 110, 190),
        event("cpu_op", "aten::linear", 120, 100),
        event("cpu_op", "aten::addmm", 130, 80),
        event("user_annotation", "inside", 135, 20),
        launch(140, 1),
        event("user_annotation", "backward", 400, 300),
        event("user_annotation", "backward", 450, 100),
        event("cpu_op", "aten::mm", 490, 50, tid=2),
        event("cpu_op", "of another thread", 495, 20),
        launch(500, 2, tid=2),
        launch(950, 3),
        *(kernel(f"k{number}", 1000 * number, 100 * 2**number, correlation=number) for number in (1, 2, 3)),
    ]
    return load(write(tmp_path / "t.json", events))


def kernels_under(workspace, view, row):
    target = view.drill(row)
    return workspace.query(target.view, Query(target.where)).frame["name"].tolist()


def test_an_operator_is_the_innermost_on_the_launching_thread(workspace):
    rows = workspace.query("kernels.operators", Query())
    found = [(row["operator"], kernels_under(workspace, OPERATORS, row)) for row in map(rows.row, range(len(rows)))]
    assert found == [(None, ["k3"]), ("aten::mm", ["k2"]), ("aten::addmm", ["k1"])]
    assert rows.frame["time_frac"].tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7])


def test_a_range_holds_the_launches_of_any_thread_once(workspace):
    rows = workspace.query("kernels.ranges", Query())
    found = {
        row["range"]: (row["calls"], row["total_ms"], row["host_ms"], kernels_under(workspace, RANGES, row))
        for row in map(rows.row, range(len(rows)))
    }
    assert found == {
        "train": (1, 0.6, 0.8, ["k1", "k2"]),
        "backward": (2, 0.4, 0.3, ["k2"]),
        "forward": (1, 0.2, 0.19, ["k1"]),
        "inside": (1, 0.2, 0.02, ["k1"]),
    }
