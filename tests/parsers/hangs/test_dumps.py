"""Verdicts from flight-recorder dumps."""

import json
import os
import pickle

import pytest

import parsers
from tests.parsers.hangs.writers import (
    START_NS,
    call,
    calls,
    dump,
    dump_signal,
    findings,
    py_spy,
    states,
    table,
    timeout,
    verdict,
    write_dumps,
)

WAITING = calls(done=16, open=1)


def test_the_rank_that_never_arrived(tmp_path):
    write_dumps(tmp_path, [WAITING, WAITING, calls(16), WAITING])
    (finding,) = findings(tmp_path).itertuples()
    assert (finding.subject, finding.title) == ("2", "Rank 2 never arrived at all_reduce 17")
    assert "step (train.py:36)" in finding.message
    ranks = table(tmp_path, "hangs.ranks")
    assert ranks["rank"].tolist() == [2, 0, 1, 3]
    assert ranks["waits_for"].tolist()[1:] == ["2"] * 3
    assert len(table(tmp_path, "hangs.collectives")) == 67


@pytest.mark.parametrize(
    ("odd", "state"),
    [({"op": "broadcast"}, "other operation"), ({"size": 40}, "other size"), ({"dtype": "Half"}, "other dtype")],
)
def test_the_minority_of_a_mismatch_is_blamed_and_a_tie_is_not(tmp_path, odd, state):
    other = [*calls(16), call(17, done=False, **odd)]
    assert states(write_dumps(tmp_path / "a", [WAITING, other, WAITING])) == {1: state, 0: "waiting", 2: "waiting"}
    assert verdict(write_dumps(tmp_path / "b", [WAITING, other, WAITING, other])) == ["undecided"]


def test_a_skipped_call_is_known_by_the_call_that_usually_follows(tmp_path):
    loop = [call(number, "all_gather" if number % 2 else "all_reduce") for number in range(1, 9)]
    usual, skipping = [*loop, call(9, "all_gather", done=False)], [*loop, call(9, done=False)]
    assert findings(write_dumps(tmp_path, [usual, usual, skipping]))["title"].tolist() == [
        "Rank 2 skipped all_gather 9"
    ]


def test_sizes_may_differ_in_an_all_to_all(tmp_path):
    assert not verdict(write_dumps(tmp_path, [[call(1, "all_to_all", done=False, size=size)] for size in (8, 8, 9)]))


def test_waits_are_followed_across_groups(tmp_path):
    def waits_in(group):
        return [call(1), call(1, group=group, done=False)]

    groups = {"1": [0, 1], "2": [1, 2], "3": [2, 3]}
    write_dumps(tmp_path, [waits_in("1"), waits_in("2"), waits_in("3"), [call(1)]], groups)
    assert verdict(tmp_path) == ["3"]
    assert table(tmp_path, "hangs.ranks")["waits_for"].tolist()[1:] == ["1", "2", "3"]


def test_a_cycle_names_nobody(tmp_path):
    entries = [[call(1), call(1, group=group, done=False)] for group in "12"]
    (finding,) = findings(write_dumps(tmp_path, entries, {"1": [0, 1], "2": [0, 1]})).itertuples()
    assert (finding.subject, finding.title) == ("undecided", "Ranks wait for each other in a circle")


def test_a_receive_counts_its_peer_within_the_group(tmp_path):
    receiving = [call(1), call(0, "recv 0<-1", group="1", done=False)]
    waiting = [call(1), call(2, done=False)]
    assert verdict(write_dumps(tmp_path, [waiting, receiving, waiting, [call(1)]], {"1": [1, 3]})) == ["3"]


def test_sends_of_a_finished_batch_are_not_open(tmp_path):
    batch = [call(1, "send 0->1", done=False), call(1, "recv 0<-1", done=False), call(1, "coalesced")]
    history = [call(1), *batch]
    waiting = [*history, call(2, done=False)]
    assert verdict(write_dumps(tmp_path, [history, waiting, waiting])) == ["0"]


def test_a_call_that_all_peers_have_finished_shows_a_stopped_gpu(tmp_path):
    ahead = calls(done=17, open=1)
    assert states(write_dumps(tmp_path, [ahead, calls(done=16, open=2), ahead]))[1] == "GPU stopped"


def test_a_rank_without_a_dump_is_only_a_suspect(tmp_path):
    write_dumps(tmp_path, [WAITING, None, WAITING])
    (tmp_path / "job.log").write_text(timeout(0, 17))
    assert verdict(tmp_path) == ["undecided"]
    assert states(tmp_path)[1] == "suspect"


def test_a_rank_that_issued_the_call_after_the_timeout_is_late(tmp_path):
    write_dumps(tmp_path, [WAITING, WAITING, [*calls(16), call(17, done=False, at_s=640)]])
    (tmp_path / "job.log").write_text(timeout(0, 17) + timeout(1, 17))
    assert states(tmp_path)[2] == "arrived too late"


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
@pytest.mark.parametrize(
    "progress",
    [
        [(20, 0)] * 3,
        [(20, 1)] * 3,
        [(20, 1), (22, 1), (21, 0)],
        [(20, 0), (21, 0), (21, 0)],
        [(20, 1), (23, 0), (22, 1)],
    ],
)
def test_dumps_of_a_running_job_raise_nothing(tmp_path, backend, progress):
    assert findings(write_dumps(tmp_path, [calls(*each, backend=backend) for each in progress])).empty


def test_dumps_that_were_written_right_after_the_last_call_are_of_a_running_job(tmp_path):
    write_dumps(tmp_path, [WAITING, WAITING, calls(16)])
    for path in tmp_path.iterdir():
        os.utime(path, ns=(START_NS + 2 * 10**8,) * 2)
    assert findings(tmp_path).empty


def test_gloo_may_hide_a_victim_in_a_receive_until_its_stack_tells(tmp_path):
    waiting, absent = calls(16, 1, backend="gloo"), calls(16, backend="gloo")
    write_dumps(tmp_path / "dumps", [waiting, absent, waiting, absent, waiting])
    assert verdict(tmp_path) == ["undecided"]
    (tmp_path / "stacks").mkdir()
    (tmp_path / "stacks" / "rank3.txt").write_text(py_spy("recv (torch/distributed/distributed_c10d.py:2799)"))
    assert verdict(tmp_path) == ["1"]


def test_a_dump_of_an_earlier_attempt_is_left_out(tmp_path):
    later = [call(number, done=number < 30, at_s=5000 + number) for number in range(1, 31)]
    write_dumps(tmp_path, [later, WAITING, later, later[:-1]])
    (finding,) = findings(tmp_path).itertuples()
    assert finding.subject == "3"
    assert "The dump of rank 1 is of an earlier attempt" in finding.message


def test_json_beside_the_pickles_counts_each_rank_once(tmp_path):
    write_dumps(tmp_path / "fr", [WAITING, calls(16)])
    (tmp_path / "fr_json").mkdir()
    for rank, entries in enumerate([WAITING, calls(16)]):
        (tmp_path / "fr_json" / f"rank_{rank}.json").write_text(json.dumps(dump(entries, {"0": [0, 1]})))
    assert verdict(tmp_path / "fr_json") == verdict(tmp_path) == ["1"]
    assert len(table(tmp_path, "hangs.collectives")) == 33


def _shared_parts(depth):
    return b"\x80\x02}N" + b"q\x00h\x00\x86" * depth + b"Ns."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (pickle.dumps(dump(WAITING, {}), 2)[:500], "ends at byte 500"),
        (pickle.dumps({"version": print}, 2), "would import code"),
        (_shared_parts(80), "damaged"),
        (b"\x80\x02}r\xff\xff\xff\x7f" + bytes(20), "LONG_BINPUT"),
        (pickle.dumps({"version": "2.1", "entries": [7]}, 2), "no flight-recorder dump"),
    ],
)
def test_a_bad_dump_is_a_problem_on_its_file_alone(tmp_path, content, cause):
    write_dumps(tmp_path, [WAITING, WAITING, calls(16), WAITING])
    (tmp_path / "nccl_trace_rank_3").write_bytes(content)
    assert verdict(tmp_path) == ["2"]
    (problem,) = table(tmp_path, "overview.problems").itertuples()
    assert problem.path.endswith("rank_3")
    assert cause in problem.problem


def test_a_dump_whose_name_has_no_rank_says_so(write):
    path = write(pickle.dumps(dump(WAITING, {})), "trace.pkl")
    assert "End the name in the rank" in parsers.load(path).table("overview.files")["detail"].item()


def test_the_chart_shows_the_odd_one_among_many(gpulens, tmp_path):
    write_dumps(tmp_path / "job", [calls(2) if rank == 77 else calls(2, 1) for rank in range(128)])
    report = gpulens("report", "job", "--as", "md").out
    assert "128 ranks of group default around all_reduce 3" in report
    odd = next(line for line in report.splitlines() if line.lstrip().startswith("rank 77  "))
    assert odd.rstrip().endswith("▓")


def test_dumps_that_contradict_the_log_or_are_empty_do_not_displace_it(tmp_path):
    log = timeout(0) + timeout(1) + dump_signal(2, 87)
    for name, entries in {"old": [WAITING, calls(16), WAITING], "off": [[]] * 3}.items():
        (write_dumps(tmp_path / name, entries) / "job.log").write_text(log)
        assert verdict(tmp_path / name) == ["2"]


def test_a_batch_waits_for_each_of_its_peers(tmp_path):
    def batch(*ops):
        return [call(1), *(call(1, op, done=False) for op in (*ops, "coalesced"))]

    stages = [[call(1)], batch("send 1->2", "recv 1<-0"), batch("send 2->3", "recv 2<-1"), batch("recv 3<-2")]
    assert verdict(write_dumps(tmp_path, stages)) == ["0"]
