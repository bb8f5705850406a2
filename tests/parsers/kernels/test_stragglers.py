"""The verdict, on simulated jobs."""

import numpy as np
import pytest
from scipy import stats

from parsers.kernels.analysis.student import upper_tail
from tests.parsers.kernels.rates import outcome
from tests.parsers.kernels.simulator import Job, random_job
from tests.parsers.kernels.traces import ALL_REDUCE, findings, kernel, load, step, write, write_job


def verdicts(folder):
    return [(finding.severity, finding.subject) for finding in findings(folder, "straggler")]


def in_lockstep(folder, work, steps=8, ranks=8):
    """Steps of four kernels, each followed by an all-reduce. `work` gives a kernel's µs from its rank and step."""
    events, now = [[] for _ in range(ranks)], 1e6
    for place in range(4 * steps):
        durations = [work(rank, place // 4) for rank in range(ranks)]
        length = max(durations) + 100
        for own, duration in zip(events, durations, strict=True):
            if place % 4 == 0:
                own.append(step(place // 4, now, 1))
            own += [kernel("gemm", now, duration), kernel(ALL_REDUCE, now + duration, length - duration)]
        now += length
    return write_job(folder, events, host_name="node3")


@pytest.mark.parametrize("seed", range(24))
def test_simulated_jobs(tmp_path, seed):
    job = random_job(seed, most_ranks=16)
    assert outcome(job, tmp_path) == ("right" if job.fault else "silent")


@pytest.mark.parametrize("overlap", [False, True])
def test_the_root_is_named_and_not_the_peers_that_it_makes_late(tmp_path, overlap):
    Job(ranks=16, shape=(4,), fault="slow GPU", culprit=6, overlap=overlap).write(tmp_path)
    (finding,) = findings(tmp_path, "straggler")
    assert finding.subject == "6"
    assert "makes ranks 4, 5 and 7 late" in finding.message


@pytest.mark.parametrize("overlap", [False, True])
def test_no_one_takes_the_blame_for_an_absent_rank(tmp_path, overlap):
    Job(shape=(2,), fault="slow GPU", culprit=5, overlap=overlap).write(tmp_path)
    (tmp_path / "trace5.json").unlink()
    found = {finding.rule: finding for finding in load(tmp_path).findings("kernels")}
    assert found["missing_ranks"].subject == "5"
    assert [rule for rule, finding in found.items() if finding.severity != "info"] == ["exposed_comm"]
    assert found["exposed_comm"].message.endswith("waiting for ranks whose traces are not here.")


@pytest.mark.parametrize(
    ("fault", "culprit", "named"),
    [(None, 0, []), ("slow GPU", 3, []), ("slow GPU", 1, [("warning", "1")])],
)
def test_a_cut_off_rank_is_never_the_straggler(tmp_path, fault, culprit, named):
    path = Job(fault=fault, culprit=culprit).write(tmp_path) / "trace3.json"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert verdicts(tmp_path) == named


def test_a_late_rank_that_lost_an_event_is_noted(tmp_path):
    path = Job(fault="slow GPU", culprit=3).write(tmp_path) / "trace3.json"
    before, _, after = path.read_text().rpartition("adam")
    path.write_text(f"{before}\0{after}")
    (finding,) = findings(tmp_path, "straggler")
    assert (finding.severity, finding.subject) == ("info", "3")
    assert "lost events" in finding.message


def test_a_flaw_that_costs_no_event_does_not_silence_the_verdict(tmp_path):
    for path in Job(fault="slow GPU", culprit=3).write(tmp_path).iterdir():
        path.write_text(path.read_text().replace("adam", 'step("adam")'))
    assert {result.status for result in load(tmp_path).results} == {"partial"}
    assert verdicts(tmp_path) == [("warning", "3")]


def test_start_up_skew_is_only_a_note(tmp_path):
    (finding,) = findings(Job(start_skew=30_000).write(tmp_path), "straggler")
    assert finding.severity == "info"
    assert "start-up skew" in finding.message


def test_one_step_is_too_little(tmp_path):
    assert verdicts(Job(steps=1, fault="slow GPU", culprit=2).write(tmp_path)) == [("info", "2")]


def test_a_trace_without_step_marks(tmp_path):
    assert outcome(Job(marks=False, fault="slow host", culprit=2), tmp_path) == "right"


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda rank, step: 1015 if rank == 2 else 1000, []),
        (lambda rank, step: 1030 if rank == 2 else 1000, [("warning", "2")]),
        (lambda rank, step: 9000 if (rank, step) == (2, 4) else 1000, [("info", "2")]),
        (lambda rank, step: 1500 if rank == step else 1000, []),
        (lambda rank, step: {1: 1400, 6: 1300}.get(rank, 1000), [("warning", "1"), ("warning", "6")]),
        (lambda rank, step: 1400 if rank >= 4 else 1000, [("info", "4")]),
    ],
    ids=["under 2%", "over 2%", "one stall", "taking turns", "two stragglers", "half the job"],
)
def test_what_counts_as_a_straggler(tmp_path, work, expected):
    assert verdicts(in_lockstep(tmp_path, work)) == expected


def test_the_finding_gives_numbers_the_kernel_and_the_host(tmp_path):
    job = load(in_lockstep(tmp_path, lambda rank, step: 2000 if rank == 5 else 1000))
    straggler, slow, exposed = job.findings("kernels")
    assert (exposed.rule, exposed.caused_by) == ("exposed_comm", straggler.key)
    assert straggler.message.startswith("Rank 5 arrives last in 100% of 32 collectives")
    for words in ("slower kernels", "gemm (2.00×)", "on node3"):
        assert words in straggler.message
    assert (slow.severity, slow.rule, slow.subject) == ("warning", "slow_kernel", "gemm")
    assert "2.0× slower on rank 5" in slow.message


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 4, 7, 30, 9207])
def test_the_t_distribution(degrees_of_freedom):
    scores = np.array([0, 0.3, 1, 2.5, 5, 12, 400, 1e9])
    expected = stats.t.sf(scores, degrees_of_freedom)
    assert upper_tail(scores, degrees_of_freedom) == pytest.approx(expected, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("fault", [None, "slow GPU"])
def test_ranks_that_leave_a_collective_far_apart(tmp_path, fault):
    assert outcome(Job(fault=fault, culprit=3, leaving_apart=200), tmp_path) == ("right" if fault else "silent")


def test_each_window_is_judged_alone(tmp_path):
    for window, fault in enumerate([None, "slow GPU"]):
        for rank, events in enumerate(Job(ranks=4, seed=window, fault=fault, culprit=1).events()):
            write(tmp_path / f"{rank}-{window}.json", events, rank, 4, baseTimeNanoseconds=window * 10**11)
    (finding,) = findings(tmp_path, "straggler")
    assert finding.subject == "1"
    assert "in window 1" in finding.message
