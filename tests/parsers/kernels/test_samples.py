"""Real traces. The figures were worked out apart from gpulens."""

import pytest

from tests.parsers.kernels.traces import findings, load, table

FACTS = {  # rank, device, kernels, their µs, communication kernels, their µs, steps
    "a100_metadata": [(0, 0, 2700, 162532.340, 21, 46876.493, 3)],
    "b200_vllm": [(0, 0, 768, 10862.916, 74, 2141.501, 0)],
    "bare_array_2021": [(0, 0, 9538, 635237, 0, 0, 6)],
    "graph_replay": [(0, 2, 425, 10674.517, 0, 0, 0)],
    "mi250_no_rank": [(-1, 2, 14, 110.881, 0, 0, 2)],
    "mi300_rccl": [(0, 2, 2995, 97255.826, 17, 71516.523, 3)],
    "sampled_2_of_128": [(0, 0, 1154, 606519, 10, 396199, 2), (1, 1, 1104, 651026, 10, 379053, 2)],
    "nsys_before": [(-1, 0, 1993, 270875.926, 33, 17172.652, 0), (-1, 1, 2017, 264324.724, 33, 8229.100, 0)],
    "nsys_after": [(-1, 0, 1793, 237473.368, 31, 9989.016, 0), (-1, 1, 1794, 251362.038, 31, 23753.085, 0)],
}
MENDED = ["invalid_utf8", "control_character", "unescaped_quotes", "raw_newline", "windows_backslashes", "empty_value"]
DAMAGED = [f"{name}.json" for name in (*MENDED, "concatenated", "truncated", "zero_timestamps")] + ["truncated.json.gz"]


@pytest.fixture
def kernels(samples):
    return samples / "kernels"


@pytest.mark.parametrize("sample", FACTS)
def test_facts(kernels, sample):
    workspace = load(kernels / sample)
    ranks = workspace.table("kernels.ranks").fillna({"rank": -1}).sort_values("device")
    steps = workspace.table("kernels.steps").groupby("device")["step"].nunique()
    ranks = ranks.assign(us=(ranks.comm_ms + ranks.compute_ms) * 1e3, comm_us=ranks.comm_ms * 1e3)
    found = ranks.join(steps, on="device")[["rank", "device", "kernels", "us", "comm_calls", "comm_us", "step"]]
    assert found.to_numpy().tolist() == [pytest.approx(row, abs=0.01) for row in FACTS[sample]]
    assert set(workspace.table("overview.files")["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("a100_metadata", ["The GPU is idle 76% of the time: many tiny launches"]),
        ("b200_vllm", ["The GPU is idle 86% of the time: many tiny launches"]),
        ("mi300_rccl", ["62% of the time is exposed communication: slow for its size, or waiting"]),
        ("graph_replay", []),
    ],
)
def test_warnings(kernels, sample, expected):
    found = load(kernels / sample).findings("kernels")
    assert [finding.title for finding in found if finding.severity != "info"] == expected


OPERATORS = {
    "a100_metadata": {
        "record_param_comms": 46.876,
        "aten::convolution_backward": 39.138,
        "aten::cudnn_batch_norm_backward": 20.478,
    },
    "b200_vllm": {"vllm::moe_forward": 6.078, "symm_mem::multimem_all_reduce_": 2.120},
    "mi300_rccl": {"record_param_comms": 47.200, "": 30.821},
    "graph_replay": {"": 10.388},
}
RANGES = {
    "a100_metadata": {"## backward ##": 122.418, "## forward ##": 38.036, "Optimizer.step#SGD.step": 2.078},
    "mi300_rccl": {"DistributedDataParallel.forward": 5.598},
}
GAPS = {
    "a100_metadata": {"all": 503.051, "host": 501.051, "queued": 2.000, "longest": 15.719},
    "b200_vllm": {"all": 72.891, "host": 72.470, "longest": 2.638},
    "mi300_rccl": {"all": 2.566, "unknown": 2.282, "queued": 0.284},
    "graph_replay": {"all": 0.025},
}


@pytest.mark.parametrize("sample", OPERATORS)
def test_the_largest_operators(kernels, sample):
    rows = table(kernels / sample, "operators").head(len(OPERATORS[sample]))
    found = dict(zip(rows["operator"].astype("str").fillna(""), rows["total_ms"], strict=True))
    assert found == pytest.approx(OPERATORS[sample], abs=1e-3)


@pytest.mark.parametrize("sample", RANGES)
def test_ranges(kernels, sample):
    totals = table(kernels / sample, "ranges").set_index("range")["total_ms"]
    assert totals[list(RANGES[sample])].to_dict() == pytest.approx(RANGES[sample], abs=1e-3)


@pytest.mark.parametrize("sample", GAPS)
def test_gaps(kernels, sample):
    gaps = table(kernels / sample, "gaps")
    found = gaps.groupby("cause")["dur_ms"].sum().to_dict() | {"all": gaps.dur_ms.sum(), "longest": gaps.dur_ms.max()}
    assert {name: found[name] for name in GAPS[sample]} == pytest.approx(GAPS[sample], abs=1e-3)


@pytest.mark.parametrize("sample", [*FACTS, "dlrm_8_ranks"])
def test_the_views_agree_on_idle_time_and_most_kernels_have_a_category(kernels, sample):
    workspace = load(kernels / sample)
    in_gaps = workspace.table("kernels.gaps")["dur_ms"].sum()
    for view in ("steps", "ranks"):
        assert workspace.table(f"kernels.{view}")["idle_ms"].sum() == pytest.approx(in_gaps)
    assert workspace.table("kernels.categories").query("category == 'other'")["time_frac"].sum() < 0.2


def test_dlrm(kernels):
    workspace = load(kernels / "dlrm_8_ranks")
    ranks = workspace.table("kernels.ranks").sort_values("rank")
    assert list(ranks.kernels) == [245, 310, 246, 315, 251, 245, 246, 246]
    assert list(ranks.comm_ms) == pytest.approx([5.798, 11.336, 3.492, 9.774, 6.587, 6.251, 3.558, 1.746])
    assert list(ranks.lateness_ms) == pytest.approx([1.267, 0.0045, 3.431, 0.020, 1.873, 1.9595, 3.402, 5.159])
    assert list(ranks.wait_ms) == pytest.approx([5.581, 11.119, 3.275, 9.557, 6.370, 6.034, 3.341, 1.529])
    assert list(ranks.last_arrivals) == [0, 0, 0, 0, 1, 2, 0, 5]
    assert workspace.table("kernels.collectives")["op"].value_counts().to_dict() == {"send_recv": 5, "all_reduce": 3}
    first = workspace.table("kernels.steps").iloc[0]
    assert [first["rank"], first.span_ms, first.busy_compute_ms, first.exposed_comm_ms] == pytest.approx(
        [0, 13.009, 1.034, 5.537]
    )
    (verdict,) = (finding for finding in workspace.findings("kernels") if finding.rule == "straggler")
    assert (verdict.severity, verdict.rule, verdict.subject) == ("info", "straggler", "7")
    assert "first collective" in verdict.message
    assert "One step is too little evidence" in verdict.message


def test_operators_are_found_where_the_external_id_repeats_the_correlation(kernels):
    calls = table(kernels / "dlrm_8_ranks", "calls").query("rank == 0")
    assert set(calls[calls["class"] == "comm"].operator) == {"record_param_comms"}
    assert set(calls[calls.name.str.contains("(?<!fb)gemm")].operator) == {"aten::addmm", "aten::mm", "aten::bmm"}


def test_sampled_events_give_no_straggler_and_the_reason(kernels):
    workspace = load(kernels / "sampled_2_of_128")
    rules = {finding.rule for finding in workspace.findings("kernels")}
    assert rules & {"straggler", "unmatched_ranks", "missing_ranks"} == {"unmatched_ranks", "missing_ranks"}
    assert workspace.table("kernels.ranks")[["wait_ms", "lateness_ms", "last_arrivals"]].isna().all(axis=None)


def test_bandwidth_and_missing_launches(kernels):
    workspace = load(kernels / "mi300_rccl")
    first = workspace.table("kernels.collectives").query("op == 'all_reduce'").sort_values("collective").iloc[0]
    assert [first.bytes, first.algbw_gb_s, first.busbw_gb_s] == pytest.approx([2 * 2873320, 0.831, 1.455], abs=1e-3)
    assert workspace.table("kernels.steps")["step"].fillna(-1).tolist() == [-1, 15, 16, 17]
    assert findings(kernels / "mi300_rccl", "missing_ranks")[0].message.startswith("1 of 8 ranks")


def test_nsight_runs_compare_per_device(gpulens, kernels):
    ran = gpulens("compare", kernels / "nsys_before", kernels / "nsys_after", "--view", "kernels.nccl", "--as", "json")
    (total,) = (row for row in ran.json if row["column"] == "total_ms")
    after_with_as_many_calls = (9.989016 + 23.753085) / 2 * 33 / 31
    assert [total["before"], total["after"]] == pytest.approx([(17.172652 + 8.2291) / 2, after_with_as_many_calls])


def test_fewer_calls_in_the_same_time_are_no_gain(gpulens, kernels):
    runs = kernels / "nsys_before", kernels / "nsys_after"
    assert gpulens("compare", *runs).out.startswith("nsys_after takes 12% more time than nsys_before for the same work")
    assert "better" not in {row["status"] for row in gpulens("compare", *runs, "--as", "json").json}


@pytest.mark.parametrize(("sample", "reason"), [("cpu_only", "only the CPU"), ("not_a_trace", "execution graph")])
def test_files_without_kernels_say_why(gpulens, kernels, sample, reason):
    assert reason in gpulens("export", "kernels.nccl", kernels / sample).err


@pytest.mark.parametrize("name", ["clean.json", *DAMAGED])
def test_damaged_traces_yield_all_six_kernels(kernels, name):
    workspace = load(kernels / "damaged" / name)
    ranks = workspace.table("kernels.ranks")[["rank", "kernels", "comm_calls", "comm_ms", "compute_ms"]]
    assert ranks.to_numpy().tolist() == [[0, 6, 2, 0.3, 1.0]]
    assert workspace.table("kernels.steps")["span_ms"].tolist() == [1.5]
    assert all(map(str.isprintable, workspace.table("kernels.calls")["name"]))
    assert workspace.table("overview.problems")["path"].str.endswith(name).any() == (name in DAMAGED)


def test_an_empty_gzip_is_a_problem(kernels):
    assert load(kernels / "damaged/empty.json.gz").table("overview.problems")["problem"].tolist() == [
        "the file is empty"
    ]
