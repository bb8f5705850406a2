"""One story from the files of several kinds, and none where they do not line up."""

from datetime import datetime, timedelta

import pytest

from tests.logs import nccl_log
from tests.parsers.hangs.writers import findings, raised, start_up, summary, timeout

TIMEOUTS = "".join(timeout(rank) for rank in range(3))  # at 10:22:07, after ten minutes


def roots(path):
    found = findings(path).query("severity != 'info'")
    return sorted(found.loc[found["caused_by"].isna(), "rule"])


@pytest.mark.parametrize(
    ("lead", "address", "name", "is_linked"),
    [
        ("Mar 04 10:12:06 node02 kernel:", "0000:9b:00", "journal.txt", True),
        ("[Wed Mar  4 10:12:06 2026]", "0000:9b:00", "dmesg-node02.txt", True),
        ("[Wed Mar  4 10:12:06 2026]", "0000:9b:00", "dmesg.txt", False),
        ("[ 8114.220913]", "0000:9b:00", "dmesg-node02.txt", False),
        ("Mar 04 10:12:06 node01 kernel:", "0000:9b:00", "journal.txt", False),
        ("Mar 04 10:12:06 node02 kernel:", "0000:19:00", "journal.txt", False),
        ("Mar 03 10:12:06 node02 kernel:", "0000:9b:00", "journal.txt", False),
        ("Mar 04 10:25:00 node02 kernel:", "0000:9b:00", "journal.txt", False),
    ],
)
def test_an_xid_explains_a_death_on_its_host_and_gpu_at_its_time(write, tmp_path, lead, address, name, is_linked):
    write(start_up() + raised(3, "RuntimeError: CUDA error: unspecified launch failure") + TIMEOUTS, "job.log")
    write(f"{lead} NVRM: Xid (PCI:{address}): 79, GPU has fallen off the bus.\n", name)
    assert roots(tmp_path) == (["gpu_fault"] if is_linked else ["crash", "gpu_fault"])


def test_an_xid_explains_a_hang_that_has_only_suspects(write, tmp_path):
    write(start_up() + TIMEOUTS, "job.log")
    write("Mar 04 10:12:06 node02 kernel: NVRM: Xid (PCI:0000:9b:00): 119, Timeout\n", "journal.txt")
    assert roots(tmp_path) == ["gpu_fault"]


def test_check_prints_the_chain(gpulens, demo):
    _, death, hang = gpulens("check", demo / "hung-job").out.splitlines()
    assert death == "  └ rank 6: RuntimeError: CUDA error: unspecified launch failure"
    assert hang == "    └ Rank 6 on node02 died, and 7 ranks waited for it in all_reduce 41"


@pytest.mark.parametrize(
    ("lead", "pid", "is_linked"),
    [
        ("Mar 04 10:12:06 node02 kernel:", 42001, True),
        ("Mar 04 10:12:06 node02 kernel:", 999, True),
        ("[ 8114.220913]", 42001, True),
        ("[ 8114.220913]", 999, False),
        ("Mar 04 10:12:06 node01 kernel:", 42001, False),
        ("Mar 04 08:00:00 node02 kernel:", 42001, False),
    ],
)
def test_the_oom_killer_explains_a_kill(write, tmp_path, lead, pid, is_linked):
    write(summary(3, -9), "job.log")
    write(f"{lead} Out of memory: Killed process {pid} (python) total-vm:9kB, anon-rss:8kB,\n", "journal.txt")
    assert roots(tmp_path) == (["host_oom"] if is_linked else ["crash", "host_oom"])


def test_the_kill_of_another_program_explains_nothing(write, tmp_path):
    write(summary(3, -9), "job.log")
    write("Mar 04 10:12:06 node02 kernel: Out of memory: Killed process 9 (mysqld) total-vm:9kB\n", "journal.txt")
    assert roots(tmp_path) == ["crash", "host_oom"]


def throttling(since, gpu=1):
    header = "timestamp, index, temperature.gpu, clocks.sm [MHz], clocks_event_reasons.active\n"
    rows = []
    for poll in range(-5, 20):
        for index in range(8):
            cells = "88, 1100 MHz, 0x20" if index == gpu and poll >= 0 else "60, 1980 MHz, 0x0"
            rows.append(f"{since + timedelta(seconds=10 * poll):%Y/%m/%d %H:%M:%S}.100, {index}, {cells}\n")
    return header + "".join(rows)


@pytest.mark.parametrize(("after_s", "is_linked"), [(0, True), (-7200, False), (600, False)])
def test_throttling_explains_a_slowdown_that_begins_with_it(write, tmp_path, after_s, is_linked):
    onset = datetime(2026, 3, 4, 10)
    times = [onset + timedelta(seconds=step * (2 if step < 0 else 4)) for step in range(-200, 200)]
    write("".join(f"{time} step {step} loss {2 + 1 / step:.4f}\n" for step, time in enumerate(times, 1)), "job.log")
    write(throttling(onset + timedelta(seconds=after_s)), "smi.csv")
    assert roots(tmp_path) == (["gpu_throttled"] if is_linked else ["gpu_throttled", "slowdown"])


@pytest.mark.parametrize(("gpu", "is_linked"), [(5, True), (4, False)])
def test_throttling_explains_the_straggler_on_that_gpu(write, tmp_path, demo, gpu, is_linked):
    for trace in (demo / "traces").iterdir():
        write(trace.read_bytes(), f"traces/{trace.name}")
    write(throttling(datetime(2026, 3, 2, 9), gpu), "smi.csv")
    assert findings(tmp_path, "straggler")["caused_by"].notna().item() == is_linked


def test_sockets_explain_a_slow_test(write, tmp_path):
    for number in range(5):
        write(nccl_log(hosts=(f"a{number}", f"b{number}")), f"fast{number}.log")
    write(start_up(("c1", "c2"), "Socket") + nccl_log(hosts=("c1", "c2"), gb_s=2), "slow.log")
    assert findings(tmp_path, "slow_link")["caused_by"].tolist() == ["slow_transport Socket"]


def test_a_hang_before_a_fresh_start_is_no_error(gpulens, write):
    steps = "".join(f"step {step} loss {1 / step:.3f}\n" for step in range(1, 9))
    log = write(steps + TIMEOUTS + steps)
    assert findings(log, "hang")[["severity", "caused_by"]].to_numpy().tolist() == [["warning", "crash NCCL timeout"]]
    assert gpulens("check", log).code == 0
