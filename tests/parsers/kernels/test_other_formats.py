"""Nsight Systems' exports and xformers' CSV."""

import csv
import gzip
import sqlite3
from contextlib import closing

import pytest

from parsers.core.model.registry import kind_named
from tests.parsers.kernels.simulator import Job
from tests.parsers.kernels.traces import ALL_REDUCE, findings, kernel, load, table, write

PROCESS = [(1 << 48) + (pid << 24) for pid in (700, 701)]
GPU_COLUMNS = "start, end, deviceId, streamId, correlationId, globalPid"


def export(path, repeats=1):
    tables = {
        "StringIds(id INTEGER PRIMARY KEY, value)": [(1, "gemm<float>()"), (2, ALL_REDUCE), (3, "TOKEN=secret")],
        "TARGET_INFO_SYSTEM_ENV(name, value)": [("DeviceEnvironment", "TOKEN=secret")],
        "TARGET_INFO_GPU(id, name)": [(0, "H100"), (1, "H100")],
        "NVTX_EVENTS(start, end, text, globalTid)": [(0, 900, "iteration 4", process + 5) for process in PROCESS],
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, correlationId, globalTid)": [(9, 1, process + 5) for process in PROCESS],
        f"CUPTI_ACTIVITY_KIND_MEMCPY({GPU_COLUMNS})": [(500_000, 1_000_000, 0, 7, 1, PROCESS[0])],
        f"CUPTI_ACTIVITY_KIND_KERNEL({GPU_COLUMNS}, demangledName)": [
            (1_000_000, 2_000_000, 0, 7, 1, PROCESS[0], 1),
            (2_000_000, 5_000_000, 0, 7, 1, PROCESS[0], 2),
            (1_000_000, 4_000_000, 1, 9, 1, PROCESS[1], 1),
            (4_000_000, 5_000_000, 1, 9, 1, PROCESS[1], 2),
        ]
        * repeats,
    }
    with closing(sqlite3.connect(path)) as database, database:
        for declaration, rows in tables.items():
            database.execute(f"CREATE TABLE {declaration}")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {declaration.partition('(')[0]} VALUES ({marks})", rows)
    return path


def test_nsight_export(tmp_path):
    path = export(tmp_path / "a report?#1.db")
    before = path.read_bytes()
    workspace = load(tmp_path)
    ranks = workspace.table("kernels.ranks").sort_values("device")
    assert ranks[["device", "compute_ms", "comm_ms", "wait_ms"]].to_numpy().tolist() == [[0, 1, 3, 2], [1, 3, 1, 0]]
    assert ranks["rank"].isna().all()
    assert workspace.table("kernels.steps")[["step", "copy_ms"]].to_numpy().tolist() == [[4, 0.5], [4, 0]]
    assert kind_named("kernels").setup(workspace.data("kernels"))["GPU"] == "H100"
    assert not any("secret" in workspace.table(view).to_csv() for view in workspace.views())
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_packed_export_of_one_rank(tmp_path):
    with closing(sqlite3.connect(export(tmp_path / "plain"))) as database, database:
        database.execute("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE deviceId = 0")
    (tmp_path / "rank9.sqlite.gz").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()))
    assert table(tmp_path / "rank9.sqlite.gz", "ranks")[["rank", "kernels"]].to_numpy().tolist() == [[9, 2]]


def test_a_cut_export_keeps_its_whole_pages(tmp_path):
    whole = export(tmp_path / "whole", repeats=500).read_bytes()
    durations_as_written = [1, 3, 3, 1] * 500
    counts = []
    for size in range(50, len(whole), 4999):
        (tmp_path / "cut").write_bytes(whole[:size])
        workspace = load(tmp_path / "cut")
        (result,) = workspace.results
        assert result.status != "ok"
        assert "fault in gpulens" not in result.detail
        count = result.records or 0
        assert sorted(workspace.table("kernels.calls")["dur_ms"]) == sorted(durations_as_written[:count])
        counts.append(count)
    assert counts == sorted(counts)
    assert 1500 < counts[-1] < 2000


def test_other_databases_and_reports_say_what_they_are(gpulens, tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.execute("CREATE TABLE runs(id)")
    (tmp_path / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 3\n\x01\x02")
    ran = gpulens("export", "kernels.nccl")
    assert ran.code == 2
    assert "nsys export --type sqlite 'my run.nsys-rep'" in ran.err
    assert "no export of Nsight Systems" in ran.err


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


ROWS = [('void gemm<float, 128>(int, "x")', 41.407), ("Memcpy HtoD (Pinned -> Device)", 3), (ALL_REDUCE, 1000.5)]


def test_xformers_csv(tmp_path):
    workspace = load(write_csv(tmp_path / "kernels_rank03_host_12.1700.csv", ROWS))
    calls = workspace.table("kernels.calls")
    assert calls[["rank", "name", "dur_ms"]].to_numpy().tolist() == [[3, ROWS[0][0], 0.041407], [3, ALL_REDUCE, 1.0005]]
    assert calls[["start_ms", "stream", "device"]].isna().all(axis=None)
    assert workspace.table("kernels.steps").empty


def test_any_prefix_of_a_csv_gives_whole_rows(tmp_path):
    path = write_csv(tmp_path / "kernels_1.csv", [("gemm", 1234.5)] * 2)
    whole = path.read_bytes()
    for size in range(whole.index(b"\n"), len(whole)):
        path.write_bytes(whole[:size])
        assert table(path, "calls")["dur_ms"].tolist() == [1.2345] * whole[:size].count(b"\r")


def test_bad_rows_are_counted_and_other_lists_are_not_taken(tmp_path):
    (result,) = load(
        write_csv(tmp_path / "a.csv", [("name", "dur"), *ROWS * 4, ("gemm", "1.2.3"), ("gemm", -1)])
    ).results
    assert (result.records, result.skipped, result.problems[0].line) == (8, 2, 14)
    assert "kernels" not in load(write_csv(tmp_path / "prices.csv", [("apple", 1.5), ("pear", 2)])).kinds


def test_a_trace_takes_the_place_of_its_csv(tmp_path):
    for rank in (0, 1):
        write_csv(tmp_path / f"kernels_rank0{rank}_host_1.5.csv", [("gemm", 1000)])
    write(tmp_path / "rank00_host_1.5.pt.trace.json", [kernel("gemm", 1, 1000)])
    assert table(tmp_path, "compute")[["calls", "total_ms"]].to_numpy().tolist() == [[2, 2]]


@pytest.mark.parametrize(("fault", "cause"), [("slow GPU", "slower kernels"), ("slow host", "waiting for the host")])
def test_durations_alone_name_the_straggler(tmp_path, fault, cause):
    for rank, events in enumerate(Job(ranks=4, steps=8, fault=fault, culprit=2).events()):
        write_csv(tmp_path / f"kernels_rank{rank}.csv", [(e["name"], e["dur"]) for e in events if e["cat"] == "kernel"])
    (finding,) = findings(tmp_path, "straggler")
    assert (finding.severity, finding.subject) == ("warning", "2")
    assert cause in finding.message
