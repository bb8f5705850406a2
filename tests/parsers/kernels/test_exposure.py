"""Communication that no compute hides. Times are in µs."""

import pytest

from tests.parsers.kernels.traces import ALL_REDUCE, described, findings, kernel, load, step, table, write, write_job

MIB_OF_FLOATS = 1 << 18
GENERIC = "ncclDevKernel_Generic"


def steps_of(calls, idle=0, hidden=False):
    """Steps of 4 ms of compute and then one call, given as its duration and its number of floats."""
    events, now = [], 1e6
    for number, (duration, elements) in enumerate(calls, start=1):
        events += [step(number, now, 1), kernel("gemm", now + idle, 4000 + duration * hidden)]
        args = described(elements=elements) if elements else {}
        events.append(kernel(ALL_REDUCE, now + idle + 4000, duration, args, stream=20))
        now += idle + 4000 + duration
    return events


@pytest.mark.parametrize(
    ("elements", "limit", "words"),
    [
        (1000, "small", "Send fewer and larger messages"),
        (16 * MIB_OF_FLOATS, "slow", "all_reduce of 16 MiB runs at 4.19 GB/s"),
        (400 * MIB_OF_FLOATS, "size", "Overlap them with compute"),
        (None, "", "The trace has no message sizes"),
    ],
)
def test_what_limits_a_collective(tmp_path, elements, limit, words):
    job = write_job(tmp_path, [steps_of([(4000, elements)] * 5)] * 2)
    assert table(job, "communication")["limit"].fillna("").tolist() == [limit]
    (finding,) = findings(job, "exposed_comm")
    assert (finding.severity, finding.gain_ms) == ("warning", 4)
    assert "takes 50% of a step" in finding.message
    assert words in finding.message
    assert "not here" not in finding.message


def test_one_rank_alone_shows_waiting_by_its_quickest_call(tmp_path):
    calls = [(duration, 16 * MIB_OF_FLOATS) for duration in (300, 5000, 4000, 6000, 4700)]
    (finding,) = findings(write(tmp_path / "t.json", steps_of(calls)), "exposed_comm")
    assert "probably waiting for other ranks" in finding.message
    assert "0.3 ms at best, but 4 ms on average" in finding.message


def test_hidden_communication_is_no_finding(tmp_path):
    trace = write(tmp_path / "t.json", steps_of([(4000, 1000)] * 5, hidden=True))
    assert table(trace, "communication")[["total_ms", "exposed_ms"]].to_numpy().tolist() == [[20, 0]]
    assert load(trace).findings("kernels") == []


@pytest.mark.parametrize(
    ("duration", "idle", "rules"),
    [(20_000, 9000, ["exposed_comm", "gpu_idle"]), (9000, 30_000, ["gpu_idle", "exposed_comm"])],
)
def test_the_larger_gain_comes_first(tmp_path, duration, idle, rules):
    trace = write(tmp_path / "t.json", steps_of([(duration, 1000)] * 9, idle))
    assert [finding.rule for finding in load(trace).findings("kernels")] == rules


def test_one_generic_kernel_is_split_by_collective_and_size(tmp_path):
    calls = [("allreduce", 10, 100), ("allreduce", 10, 200), ("allreduce", 99, 600), ("broadcast", 10, 100)]
    events = [
        kernel(GENERIC, 1000 * place, duration, described(collective, elements))
        for place, (collective, elements, duration) in enumerate(calls, start=1)
    ]
    rows = table(write(tmp_path / "t.json", events), "communication")
    assert rows[["op", "bytes", "calls", "time_frac"]].to_numpy().tolist() == [
        ["all_reduce", 396, 1, pytest.approx(0.6)],
        ["all_reduce", 40, 2, pytest.approx(0.3)],
        ["broadcast", 40, 1, pytest.approx(0.1)],
    ]
