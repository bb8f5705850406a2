"""What counts as communication, as compute, and as no time at all. The names are from the libraries' sources."""

import sqlite3
from contextlib import closing

import pytest

from tests.parsers.kernels.test_other_formats import GPU_COLUMNS, PROCESS, export
from tests.parsers.kernels.traces import described, event, findings, kernel, launch, load, table, write, write_job

OPS = {
    "void flashinfer::trtllm_allreduce_fusion::allreduce_fusion_kernel_oneshot_lamport<1, 4>()": "all_reduce",
    "void tensorrt_llm::kernels::twoShotAllReduceKernel<half, 8>(AllReduceParams)": "all_reduce",
    "void tensorrt_llm::kernels::moe_alltoall::moeA2ADispatchKernel<8>()": "all_to_all",
    "void sglang::cross_device_reduce_2stage<half, 8>()": "all_reduce",
    "void userbuffers_fp16_sum_inplace_gpu_mc_rs_oop<4>(int, int)": "reduce_scatter",
    "void userbuffers_fp16_sum_inplace_gpu_rw_ag<8>(int)": "all_gather",
    "void userbuffers_fp16_sum_inplace_gpu_mc<8>(int)": "all_reduce",
    "void (anonymous namespace)::two_shot_all_reduce_kernel_inplace<c10::BFloat16, 16, 4>()": "all_reduce",
    "void (anonymous namespace)::multimem_all_gather_kernel<16>()": "all_gather",
    "c10d::symmetric_memory::barrier_kernel(unsigned int**, int)": "barrier",
    "void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int, int)": "barrier",
    "oneccl_allreduce_large<sycl::half, 4>": "all_reduce",
    "void deep_ep::legacy::intranode::notify_dispatch<8>()": "dispatch",
    "void dpsk::ep::internode::dispatch_ll<true, 3>()": "dispatch",
}
LOCAL = [
    "void deep_ep::legacy::layout::get_dispatch_layout<256, 4, 8>()",
    "void deep_ep::elastic::combine_reduce_epilogue_impl<true>()",
    "void flashinfer::trtllm_allreduce::reduce_fusion::rms_norm_kernel<half>(AllReduceParams)",
    "void flashinfer::trtllm_alltoall::moeLocalGatherDevice()",
    "triton_poi_fused_all_reduce_add_3",
    "void at::native::vectorized_gather_kernel<16, long>()",
    "small_gather_kernel",
    "void dpsk::grouped_gemm::utils::count_kernel()",
    "block_all_reduce_sum_f32_kernel",
]


@pytest.mark.parametrize("name", OPS)
def test_communication_is_known_by_name(tmp_path, name):
    job = write_job(tmp_path, [[kernel(name, 10, 90)], [kernel(name, 70, 30)]])
    assert table(job, "collectives")[["op", "last_rank", "wait_ms"]].to_numpy().tolist() == [[OPS[name], 1, 0.06]]


@pytest.mark.parametrize("name", LOCAL)
def test_local_kernels_are_compute(tmp_path, name):
    assert table(write(tmp_path / "a.json", [kernel(name, 10, 90)]), "calls")["class"].item() == "compute"


@pytest.mark.parametrize(
    ("operator", "name", "args", "expected"),
    [
        ("record_param_comms", "Rt64_PCIE<half>", {}, "comm"),
        ("aten::mm", "Rt64_PCIE<half>", described(), "comm"),
        ("vllm::all_reduce", "new_kernel", {}, "comm"),
        ("symm_mem::one_shot_all_reduce", "void at::native::elementwise_kernel<128>()", {}, "compute"),
        ("symm_mem::fused_all_gather_matmul", "nvjet_128x128", {}, "compute"),
        ("my all_reduce phase", "nvjet_128x128", {}, "compute"),
    ],
)
def test_the_operator_and_the_description_tell_too(tmp_path, operator, name, args, expected):
    events = [event("cpu_op", operator, 1, 8), launch(2, 5), kernel(name, 10, 90, args, correlation=5)]
    assert table(write(tmp_path / "a.json", events), "calls")["class"].item() == expected


def in_a_row(count=20, **args):
    return [kernel("attention", 1000 + 500 * place, 500, correlation=place, **args) for place in range(count)]


@pytest.mark.parametrize("wrong", [[3], [3, 12], [18]])
def test_a_duration_that_overruns_its_stream_is_a_problem(tmp_path, wrong):
    events = in_a_row()
    for place in wrong:
        events[place]["dur"] = 900_000
    workspace = load(write(tmp_path / "a.json", events))
    assert workspace.table("kernels.compute")[["total_ms", "max_ms"]].to_numpy().tolist() == [
        [10 - 0.5 * len(wrong), 0.5]
    ]
    assert "runs over later work" in workspace.results[0].problems[0].problem


@pytest.mark.parametrize(
    "events",
    [
        [each | {"dur": 504} for each in in_a_row()],
        [*in_a_row(), kernel("long", 900, 9000, stream=8)],
        [*in_a_row(), kernel("long", 900, 9000, device=1)],
        [
            kernel("node", each["ts"], 9000 if place == 0 else 500, correlation=1)
            for place, each in enumerate(in_a_row())
        ],
    ],
    ids=["dependent launches", "another stream", "another device", "branches of a graph"],
)
def test_real_overlaps_stay(tmp_path, events):
    (result,) = load(write(tmp_path / "a.json", events)).results
    assert (result.status, result.records) == ("ok", len(events))


@pytest.mark.parametrize("with_kernels", [True, False])
def test_a_graph_is_busy_time(tmp_path, with_kernels):
    path = export(tmp_path / "a.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE deviceId = 1 OR ?", [not with_kernels])
        database.execute(f"CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE({GPU_COLUMNS}, graphId)")
        database.execute(
            "INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (5000000, 11000000, 0, 7, 1, ?, 3)", PROCESS[:1]
        )
    (step,) = table(path, "steps").to_dict("records")
    assert step["busy_compute_ms"] == (7 if with_kernels else 6)
    assert table(path, "compute")["name"][0] == "CUDA graph 3"
    (finding,) = findings(path, "hidden_kernels")
    assert finding.message.startswith("60%" if with_kernels else "100%")
    assert "--cuda-graph-trace=node" in finding.message
