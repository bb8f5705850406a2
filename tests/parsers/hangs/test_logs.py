"""Verdicts from timeouts, NCCL's own lines, RAS and stacks."""

import json

import pytest

import parsers
from tests.logs import training_log
from tests.parsers.hangs.writers import (
    dump_signal,
    findings,
    py_spy,
    raised,
    start_up,
    states,
    summary,
    table,
    timeout,
    verdict,
)

IN_A_COLLECTIVE = ("all_reduce (torch/distributed/distributed_c10d.py:3252)", "average (train.py:36)")
IN_THE_LOADER = ("read (train.py:23)", "fetch (torch/utils/data/_utils/fetch.py:56)", "train (train.py:62)")


def timeouts(*ranks, **fields):
    return "".join(timeout(rank, **fields) for rank in ranks)


@pytest.mark.parametrize("prefix", ["", "1: ", "[default1]:", "[rank0]:", "Epoch 3: 41%|## | 1.08s/it]"])
def test_the_counts_of_a_dump_signal_prove_who_never_arrived(write, prefix):
    lines = (timeouts(0, 1, 2) + dump_signal(3, 87)).splitlines(keepends=True)
    log = write(start_up() + "".join(prefix + line for line in lines))
    (finding,) = findings(log, "hang").itertuples()
    assert (finding.subject, finding.host) == ("3", "node02")
    assert findings(log, "crash")["caused_by"].tolist() == ["hang 3"]


def test_a_silent_rank_is_only_a_suspect(write):
    log = write(start_up() + timeouts(0, 1, 3))
    (finding,) = findings(log, "hang").itertuples()
    assert finding.subject == "undecided"
    assert "Suspect: rank 2 on node02" in finding.message
    assert "TORCH_NCCL_TRACE_BUFFER_SIZE" in finding.message


def test_ranks_within_a_group_are_not_taken_for_global_ones(write):
    lines = [timeout(rank, group="5(tp)", group_rank=position) for position, rank in ((0, 8), (1, 10), (3, 14))]
    quoted_again = "  what():  " + lines[1].splitlines()[0].partition("] ")[2]
    assert states(write("".join(lines) + quoted_again + "\n")) == {
        12: "suspect",
        8: "waiting",
        10: "waiting",
        14: "waiting",
    }


def test_other_operations_are_a_mismatch_only_within_one_group(write):
    assert verdict(write(timeouts(0, 1, 2) + timeout(3, op="_ALLGATHER_BASE"), "a.log")) == ["3"]
    apart = timeouts(0, 1, 2, group="1(tp)") + timeout(3, op="_ALLGATHER_BASE", group="2(dp)", group_rank=0)
    assert verdict(write(apart, "b.log")) == ["undecided"]


def test_the_receivers_of_a_broadcast_are_not_blamed_for_being_behind(write):
    assert verdict(write(timeout(0, 89) + timeout(1, 88, op="BROADCAST"))) == ["undecided"]


@pytest.mark.parametrize(
    ("ending", "culprits"),
    [
        (raised(3, "ValueError: a corrupt sample"), ["3"]),
        (summary(3, -9), ["3"]),
        (summary(3, -6), ["undecided"]),
        (summary(3, -9, at="10:30:00"), ["undecided"]),
        (raised(3, "RuntimeError: Application timeout caused pair closure"), ["undecided"]),
        (raised(3, "RuntimeError: new words", file="/x/torch/distributed/distributed_c10d.py"), ["undecided"]),
    ],
)
def test_only_a_ranks_own_death_beats_a_timeout(write, ending, culprits):
    assert verdict(write(ending + timeouts(0, 1, 2))) == culprits


def test_the_death_of_an_earlier_attempt_is_not_blamed(write):
    assert verdict(write(raised(3, "KeyError: 7") + summary(3, 1) + timeouts(0, 3, 1))) == ["undecided"]


def test_a_crash_without_waiting_has_no_tab(write):
    assert parsers.load(write(raised(3, "KeyError: 7") + summary(3, 1))).kinds == ["training"]


def test_each_ranks_own_log_adds_to_the_verdict(write, tmp_path):
    for rank in range(3):
        write(raised(1, "KeyError: 7") if rank == 1 else timeout(rank), f"rank{rank}.log")
    assert verdict(tmp_path) == ["1"]


def test_logs_of_different_jobs_stay_apart(write, tmp_path):
    write(training_log([2, 1]), "slurm-48001.out")
    write(start_up() + "some unknown progress\n", "slurm-48002.out")
    write(timeouts(0, 1), "slurm-48003.out")
    write(py_spy(*IN_THE_LOADER), "stacks-48003/rank2.txt")
    workspace = parsers.load(tmp_path)
    assert workspace.table("overview.jobs")["files"].tolist() == [2, 1, 1]
    assert [result.source.name[-15:] for result in workspace.unread] == ["slurm-48002.out"]


def test_nccls_lines_leave_the_curves_to_training(write):
    workspace = parsers.load(write(start_up() + "".join(f"step {step} loss {1 / step:.3f}\n" for step in range(1, 9))))
    assert len(workspace.table("training.points")) == 8
    assert workspace.main_kinds == ["training"]
    assert workspace.table("hangs.ranks").iloc[3][["host", "bus_id"]].tolist() == ["node02", "0000:9b:00.0"]


@pytest.mark.parametrize(
    ("log", "warns"),
    [
        (start_up(network="Socket"), True),
        (start_up(), False),
        (start_up(["a1"], "Socket"), False),
        (start_up(["a1"], "Socket") + start_up(["b2"], "Socket"), False),
    ],
)
def test_sockets_are_slow_only_between_hosts(write, log, warns):
    assert len(findings(write(log), "slow_transport")) == warns


@pytest.mark.parametrize("status", ["status=12", "error 12,", "status=IBV_WC_RETRY_EXC_ERR(12)"])
def test_the_address_that_several_hosts_name_is_suspected(write, status):
    def no_answer(host):
        return f"{host}:1:2 [0] ib.cc:2 NCCL WARN NET/IB: Got completion from peer 10.0.0.13<5067> with {status} x\n"

    start = start_up(("node01", "node02", "node03"))
    both = findings(write(start + no_answer("node01") + no_answer("node02"), "a.log"), "hang")
    assert both[["subject", "host"]].to_numpy().tolist() == [["undecided", "node03"]]
    assert findings(write(start + no_answer("node01"), "b.log"), "hang")["host"].isna().item()


def ras(body):
    return (
        "Job summary\n===========\n\n  Nodes  Processes         GPUs  Processes     GPUs\n"
        "(total)   per node  per process    (total)  (total)\n      2          4            1          8        8\n\n"
        f"    0         1         2         4         8         8   RUNNING  MISMATCH\n\nErrors\n======\n\n{body}\n"
    )


def behind(launched):
    return ras(
        "#0-0 (7c1f) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n"
        f"  7 ranks have launched up to operation {launched + 4}\n"
        f"  Rank 5 has launched up to operation {launched} -- GPU 1 managed by process 42001 on node 10.0.0.12\n"
    )


def test_ras_needs_two_equal_reports_to_name_a_rank_that_is_behind(write):
    assert verdict(write(behind(10), "a.txt")) == ["undecided"]
    assert verdict(write(behind(10) * 2, "b.txt")) == ["5"]
    assert verdict(write(behind(10) + behind(90), "c.txt")) == []


@pytest.mark.parametrize(("section", "subject"), [("DEAD", "6"), ("INCOMPLETE", "undecided")])
def test_ras_names_a_dead_rank_and_suspects_an_unreachable_one(write, section, subject):
    body = f"{section}\n  Process 42002 on node 10.0.0.12 managing GPU 2\n\n"
    body += "#0-0 (7c1f) INCOMPLETE\n  The missing rank: 6\n"
    assert verdict(write(ras(body))) == [subject]


def test_ras_as_json(write):
    ranks = [{"rank": rank, "host": "h", "pid": rank, "collective_counts": {"AllReduce": 9}} for rank in range(3)]
    missing = [{"rank": 3, "host": "g", "pid": 3, "status": {"unresponsive": True, "considered_dead": True}}]
    report = {
        "nccl_version": "2.28.7",
        "communicators": [{"hash": "0x7", "size": 4, "ranks": ranks, "missing_ranks": missing}],
    }
    assert verdict(write(json.dumps(report), "ras.json")) == ["3"]


@pytest.mark.parametrize("usual", [IN_A_COLLECTIVE, ("log_loss (train.py:70)",)])
def test_stacks_are_grouped_and_the_one_in_its_loader_is_named(write, tmp_path, usual):
    for rank in range(8):
        write(py_spy(*(IN_THE_LOADER if rank == 5 else usual)), f"pyspy_rank{rank}.txt")
    stacks = table(tmp_path, "hangs.stacks")
    assert stacks[["ranks", "count"]].to_numpy().tolist() == [["5", 1], ["0-4, 6, 7", 7]]
    assert findings(tmp_path)["title"].tolist() == ["Rank 5 is stuck in read (train.py:23)"]


def test_a_stack_gets_its_rank_by_its_process_and_else_is_only_a_suspect(write, tmp_path):
    for rank in range(4):
        write(py_spy(*(IN_THE_LOADER if rank == 2 else IN_A_COLLECTIVE), pid=41000 + rank), f"{41000 + rank}.txt")
    assert findings(tmp_path)["title"].tolist() == ["Process 41002 is not where the others are"]
    write(start_up(), "job.log")
    assert verdict(tmp_path) == ["2"]


def test_faulthandlers_main_thread_is_the_same_stack_as_py_spys(write, tmp_path):
    write(py_spy("Shards.read (train.py:23)"), "rank0.txt")
    main = "".join(
        f'  File "/job/train.py", line {place}\n' for place in ("23 in read", "99 in main", "106 in <module>")
    )
    helper = (
        '  File "/job/monitor.py", line 9 in dump\n  File "/lib/python3.11/threading.py", line 1 in _bootstrap_inner\n'
    )
    heading = "hread 0x00007f (most recent call first):\n"
    write(f"Current t{heading}{helper}\nT{heading}{main}", "rank1.txt")
    assert table(tmp_path, "hangs.stacks")["ranks"].tolist() == ["0, 1"]


def test_an_exception_explains_garbled_timeouts_and_the_kill_that_clears_up(write):
    garbled = "ib/libtorch_cuda.so)\n" * 30
    aborts = "".join(timeout(rank) + garbled for rank in (0, 1, 2))
    log = write(raised(3, "StopIteration") + garbled + aborts + "srun: error: node02: task 3: Killed\n")
    found = findings(log)
    assert found[["rule", "rank"]].to_numpy().tolist() == [["crash", 3], ["hang", 3]]
    assert found["caused_by"].tolist()[1] == "crash exception"


RELAUNCH = "E0304 09:00:00.204 30 api.py:1002] failed (exitcode: 1) local_rank: 1 (pid: 42) of binary: python\n"


def test_a_rank_that_is_heard_again_did_not_die_in_this_attempt(write):
    earlier = raised(1, "OSError: a hiccup") + RELAUNCH
    assert verdict(write(earlier + timeouts(0, 2) + dump_signal(1, 88) + dump_signal(3, 87), "a.log")) == ["3"]
    assert states(write(start_up() + earlier + timeouts(0, 2, 1), "b.log"))[0] == "waiting"


def test_a_peers_garbage_is_no_error_of_a_ranks_own(write):
    garbage = raised(3, "EOFError: Ran out of input", file="/x/torch/distributed/distributed_c10d.py")
    assert verdict(write(garbage + timeouts(0, 1) + dump_signal(2, 87))) == ["2"]


def test_pytorchs_report_on_a_desync(write):
    assert verdict(write(timeout(0) + "     [1] finished collective #2, but didn't join collective #3\n")) == ["1"]


def test_the_rank_that_logs_the_loss_is_not_blamed_for_waiting_on_its_gpu(write, tmp_path):
    for rank in range(8):
        write(py_spy("log (train.py:74)" if rank == 0 else "backward (torch/_tensor.py:581)"), f"rank{rank}.txt")
    assert verdict(tmp_path) == ["undecided"]
    write(py_spy("save (torch/serialization.py:652)", "keep (train.py:60)"), "rank5.txt")
    assert verdict(tmp_path) == ["5"]


def test_ras_suspects_a_few_that_are_ahead(write):
    assert states(write(behind(10).replace("operation 10 ", "operation 15 ")))[5] == "suspect"
