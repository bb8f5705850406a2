"""Why a GPU idles. Each trace is a loop with one planted fault; times are in µs."""

import itertools
import random

import pytest

from tests.parsers.kernels.traces import event, findings, kernel, launch, load, step, table, write

STEPS = 4
PAUSE = 30_000


def loop(path, pause=lambda start: [], name="gemm", lengths=(PAUSE,) * STEPS, work=10_000):
    """Each step is a pause, with the host's events that `pause` gives, and then one kernel."""
    events, now = [], 1e6
    for number, length in enumerate([10, *lengths], start=1):
        events += [step(number, now, length + work), launch(now + length - 5, number)]
        events += [kernel(name, now + length, work, correlation=number), *(pause(now) if number > 1 else [])]
        now += length + work
    return write(path / "t.json", events)


def spent_in(category, name, tid=1):
    return lambda start: [event(category, name, start + 10, PAUSE - 100, tid=tid)]


@pytest.mark.parametrize(
    ("category", "name", "reason"),
    [
        ("user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", "data loader"),
        ("python_function", "torch/utils/data/dataloader.py(701): __next__", "data loader"),
        ("user_annotation", "get_batch", "data loader"),
        ("cuda_runtime", "cudaMalloc", "allocation"),
        ("cuda_runtime", "hipFree", "allocation"),
        ("user_annotation", "_compile.compile_inner (dynamo_timed)", "compilation"),
        ("cuda_driver", "cuModuleLoadData", "compilation"),
        ("user_annotation", "save_checkpoint", "host code"),
        ("cpu_op", "aten::sort", "host code"),
    ],
)
def test_what_the_host_was_doing(tmp_path, category, name, reason):
    trace = loop(tmp_path, spent_in(category, name))
    gaps = table(trace, "gaps")[["dur_ms", "cause", "reason", "host_activity"]]
    assert gaps.to_numpy().tolist() == [[30, "host", reason, name]] * STEPS
    (finding,) = findings(trace, "gpu_idle")
    assert finding.severity == "warning"
    assert finding.message.startswith("The GPU is idle for 71% of a step")
    assert name in finding.message
    assert "The profiler slows the host" in finding.message


def test_another_thread_that_always_waits_for_data_is_not_blamed(tmp_path):
    waiting = spent_in("python_function", "torch/utils/data/dataloader.py(701): __next__", tid=2)
    assert set(table(loop(tmp_path, waiting), "gaps")["reason"]) == {"host code"}


def test_a_synchronisation_is_named_by_its_operator(tmp_path):
    def item(start):
        return [
            event("cpu_op", "aten::item", start - 9000, 9020),
            event("cpu_op", "aten::_local_scalar_dense", start - 8995, 9010),
            event("cuda_runtime", "cudaStreamSynchronize", start - 8990, 9000),
        ]

    (finding,) = findings(loop(tmp_path, item, lengths=[5000] * STEPS), "gpu_idle")
    assert finding.title.endswith(": synchronisation")
    assert "above all aten::item" in finding.message


@pytest.mark.parametrize(("pause", "severities"), [(60, ["warning"]), (12, ["info"]), (3, [])])
def test_short_gaps_may_be_the_profilers_doing(tmp_path, pause, severities):
    events = []
    for number in range(1, 400):
        start = number * (40 + pause)
        events += [launch(start - 1, number), kernel("add", start, 40, correlation=number)]
    found = findings(write(tmp_path / "t.json", events), "gpu_idle")
    assert [finding.severity for finding in found] == severities
    assert all(finding.title.endswith("many tiny launches") for finding in found)


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [("vllm::paged_attention_v1_kernel", "info", "probably no requests"), ("gemm", "warning", "work on the host")],
)
def test_only_a_server_may_have_had_nothing_to_do(tmp_path, name, severity, words):
    (finding,) = findings(loop(tmp_path, name=name, lengths=[400_000] * STEPS), "gpu_idle")
    assert finding.severity == severity
    assert finding.title.endswith(words)


def test_one_stall_is_not_passed_off_as_every_steps(tmp_path):
    (finding,) = findings(loop(tmp_path, lengths=[10, 10, 90_000, 10]), "gpu_idle")
    assert "one pause of 90" in finding.message
    assert "in step 4, which may be rare" in finding.message


def test_a_wait_for_work_that_the_trace_lacks_is_no_warning(tmp_path):
    (finding,) = findings(loop(tmp_path, spent_in("cuda_runtime", "cudaDeviceSynchronize")), "gpu_idle")
    assert finding.severity == "info"
    assert "may not be idle at all" in finding.message


def test_causes(tmp_path):
    events = [kernel("first", 100, 100), launch(150, 1), kernel("queued", 210, 90, correlation=1)]
    events += [launch(310, 2), kernel("host", 320, 80, correlation=2), kernel("unknown", 430, 70)]
    gaps = table(write(tmp_path / "t.json", events), "gaps")
    assert gaps[["cause", "next_kernel", "dur_ms"]].to_numpy().tolist() == [
        ["unknown", "unknown", 0.03],
        ["host", "host", 0.02],
        ["queued", "queued", 0.01],
    ]


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_steps_tile_the_trace_and_idle_as_long_as_its_gaps(tmp_path, seed):
    dice = random.Random(seed)
    events = [step(number, 500 * number, 500) for number in range(1, 6)]
    busy = set()
    for number in range(1, 60):
        launched = dice.randrange(300, 3000)
        start, length = launched + dice.randrange(3, 1500), dice.randrange(1, 70)
        category = dice.choice(["kernel", "gpu_memcpy"])
        events += [launch(launched, number), event(category, "x", start, length, {"correlation": number})]
        busy.update(range(start, start + length))
    moments = range(min(busy), max(busy) + 1)
    gaps = [len(list(run)) for is_busy, run in itertools.groupby(moments, busy.__contains__) if not is_busy]

    workspace = load(write(tmp_path / "t.json", events))
    steps = workspace.table("kernels.steps")
    assert (steps[["span_ms", "idle_ms"]].sum() * 1000).tolist() == pytest.approx([len(moments), sum(gaps)])
    assert sorted(workspace.table("kernels.gaps")["dur_ms"] * 1000) == pytest.approx(sorted(gaps))


def test_a_gap_is_shared_among_its_reasons(tmp_path):
    def two_things(start):
        return [
            event("user_annotation", "get_batch", start, 18_000),
            event("cuda_runtime", "cudaMalloc", start + 18_000, 11_900),
        ]

    (finding,) = findings(loop(tmp_path, two_things), "gpu_idle")
    assert "60% of that is waiting for the data loader" in finding.message
    assert "Another 40% is allocating" in finding.message


def test_one_early_wait_does_not_explain_the_whole_trace(tmp_path):
    events = [launch(0, 1), kernel("gemm", 10, 300_000, correlation=1)]
    events.append(event("cuda_runtime", "cudaDeviceSynchronize", 20, 300_000))
    for number in range(2, 4000):
        events += [launch(300_000 + 50 * number, number), kernel("add", 300_008 + 50 * number, 5, correlation=number)]
    (finding,) = findings(write(tmp_path / "t.json", events), "gpu_idle")
    assert finding.title.endswith("many tiny launches")


def test_a_launch_that_blocks_through_a_gap_is_the_hosts(tmp_path):
    blocking = event("cuda_runtime", "cudaLaunchKernel", 150, 80_000, {"correlation": 1})
    events = [kernel("first", 100, 100), blocking, kernel("new", 80_160, 100, correlation=1)]
    gaps = table(write(tmp_path / "t.json", events), "gaps")
    assert gaps[["cause", "reason"]].to_numpy().tolist() == [["host", "compilation"]]


def test_a_gpu_that_is_only_touched_is_not_called_idle(tmp_path):
    events = [kernel("gemm", 1000 * number, 1000, device=1) for number in range(50)]
    events += [kernel("fill", 10_000 * number, 3, device=0) for number in range(5)]
    assert not findings(write(tmp_path / "t.json", events), "gpu_idle")


def test_the_wait_before_the_only_step_is_told(tmp_path):
    events = [step(1, 1e6, 250_000), launch(1.2e6 - 5, 1), kernel("gemm", 1.2e6, 50_000, correlation=1)]
    (finding,) = findings(write(tmp_path / "t.json", events), "gpu_idle")
    assert finding.message.startswith("The first step waits 200 ms")


def test_a_kernel_has_the_range_of_its_own_thread(tmp_path):
    ranges = [event("user_annotation", "forward", 0, 900), event("user_annotation", "prefetch", 50, 100, tid=2)]
    events = [*ranges, launch(100, 1), kernel("gemm", 110, 50, correlation=1)]
    assert table(write(tmp_path / "t.json", events), "calls")["range"].tolist() == ["forward"]
