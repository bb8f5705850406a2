"""Who is who, where files give no rank or hold several."""

import sqlite3
from contextlib import closing

import pytest

from tests.parsers.kernels.simulator import Job
from tests.parsers.kernels.traces import findings, kernel, load, table, write

HOUR_NS = 3600 * 10**9


def job(**more):
    return Job(ranks=4, fault="slow GPU", culprit=2, clock_error=0, **more).events()


def export(path, kernels_by_gpu, host=None, base_ns=0):
    """An Nsight export of the kernels of each process and device."""
    rows = [
        (round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000), device, process << 24, event["name"])
        for (process, device), events in kernels_by_gpu.items()
        for event in events
        if event["cat"] == "kernel"
    ]
    ids = {name: number for number, name in enumerate({row[-1] for row in rows})}
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE StringIds(id, value); CREATE TABLE TARGET_INFO_SYSTEM_ENV(name, value);"
            f"CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {base_ns} AS utcEpochNs;"
            "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, globalPid, demangledName)"
        )
        database.execute("INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', ?)", [host])
        database.executemany("INSERT INTO StringIds(value, id) VALUES (?, ?)", ids.items())
        kernels = [(*row[:-1], ids[row[-1]]) for row in rows]
        database.executemany("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, ?, ?)", kernels)


def straggler(folder):
    (finding,) = findings(folder, "straggler")
    assert (finding.severity, finding.subject) == ("warning", "2")
    return finding


def places(folder):
    return sorted(table(folder, "ranks")[["window", "member", "device"]].to_numpy().tolist())


def test_an_export_for_each_node_is_one_window_though_their_clocks_differ(tmp_path):
    events = job()
    export(tmp_path / "b.sqlite", {(7, 0): events[0], (8, 1): events[1]}, "Node9")
    export(tmp_path / "a.sqlite", {(7, 0): events[2], (8, 1): events[3]}, "Node10", base_ns=10**9)
    assert places(tmp_path) == [[0, 0, 0], [0, 1, 1], [0, 2, 0], [0, 3, 1]]
    assert straggler(tmp_path).message.startswith("Device 0 on Node10 arrives last")
    assert table(tmp_path, "ranks")["rank"].isna().all()
    assert table(tmp_path, "compute").query("name == 'gemm_mlp'")["slowest_rank"].item() == 2


def test_processes_of_one_export_that_each_see_device_0(tmp_path):
    export(tmp_path / "all.sqlite", {(10 + rank, 0): events for rank, events in enumerate(job())})
    assert straggler(tmp_path).message.startswith("Device 0 (member 2) arrives last")


def test_numbered_traces_in_two_windows(tmp_path):
    for window, events_of_ranks in enumerate([Job(ranks=4, clock_error=0).events(), job()]):
        for rank, events in enumerate(events_of_ranks):
            write(tmp_path / f"trace_{rank}.{window}.json", events, rank=None, baseTimeNanoseconds=window * HOUR_NS)
    assert places(tmp_path) == [[window, member, 0] for window in (0, 1) for member in range(4)]
    assert straggler(tmp_path).message.startswith("Device 0 of trace_2.1.json arrives last")


def test_traces_at_different_times_stay_windows(tmp_path):
    for window, host in enumerate(["node1", "node2"]):
        export(tmp_path / f"{host}.sqlite", {(7, 3): job()[0]}, host, base_ns=window * HOUR_NS)
    assert places(tmp_path) == [[0, 3, 3], [1, 3, 3]]


def test_a_rank_in_brackets(tmp_path):
    assert table(write(tmp_path / "rank[2].json", [kernel("gemm", 1, 1)], rank=None), "ranks")["rank"].item() == 2


def merged(events_of_ranks, pid_of, own_devices=True):
    """Also moves the events themselves to their ranks' devices."""
    together = []
    for rank, events in enumerate(events_of_ranks):
        device = rank if own_devices else 0
        for event in events:
            is_kernel = event["cat"] == "kernel"
            if is_kernel:
                event["args"]["device"] = device
            together.append(event | {"pid": pid_of(rank, device if is_kernel else 4000 + rank)})
    return together


@pytest.mark.parametrize(
    ("pid_of", "own_devices", "name"),
    [
        (lambda rank, pid: f"[TP{rank:02}] {pid}", True, "Rank 2"),
        (lambda rank, pid: f"rank {rank}: {pid}", False, "Rank 2"),
        (lambda rank, pid: f"[TP{rank % 2:02}-PP{rank // 2:02}] {pid}", True, "Device 2"),
        (lambda rank, pid: pid, True, "Device 2"),
        (lambda rank, pid: pid + rank * 10**6, False, "Device 0 (member 2)"),
    ],
    ids=["SGLang", "named ranks", "two dimensions", "joined as they are", "pids moved apart"],
)
def test_a_merged_trace_gives_the_rows_of_its_sources(tmp_path, pid_of, own_devices, name):
    events = job(start_skew=3000)
    together = write(tmp_path / "merged" / "all.json", merged(events, pid_of, own_devices), rank=0, world_size=4)
    for rank, own in enumerate(events):
        write(tmp_path / "sources" / f"{rank}.json", own, rank, 4)
    columns = ["member", "step", "name", "dur_ms", "wait_ms", "bytes"]
    assert table(together, "calls")[columns].to_csv() == table(tmp_path / "sources", "calls")[columns].to_csv()
    assert straggler(together).message.startswith(f"{name} arrives last")


def test_a_merged_trace_beside_its_sources_counts_once(tmp_path):
    events = job()
    write(tmp_path / "merged.json", merged(events, lambda rank, pid: f"[TP{rank:02}] {pid}"))
    for rank in range(3):
        write(tmp_path / f"{rank}.json", events[rank], rank, 4)
    assert places(tmp_path) == [[0, rank, rank] for rank in range(4)]


def test_a_merge_that_cannot_be_undone_is_a_problem(tmp_path):
    (result,) = load(write(tmp_path / "all.json", merged(job(), lambda rank, pid: pid, own_devices=False))).results
    assert result.status == "partial"
    assert "traces of 4 processes" in result.problems[0].problem


def test_the_windows_of_hosts_are_paired_by_order(tmp_path):
    events = job()
    for node in (0, 1):
        for window in (0, 1):
            on_its_clock = (window + node) * HOUR_NS
            export(tmp_path / f"n{node}_{window}.sqlite", {(1, 0): events[node]}, f"node{node}", on_its_clock)
    assert places(tmp_path) == [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]]
