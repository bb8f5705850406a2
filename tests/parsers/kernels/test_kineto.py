"""Reading PyTorch traces: as written, re-saved, damaged and cut."""

import gzip
import json
import random
import re

import pytest

from parsers.kernels import limits
from parsers.kernels.readers.kineto import scanner
from tests.parsers.kernels.traces import (
    ALL_REDUCE,
    described,
    document,
    event,
    kernel,
    launch,
    load,
    step,
    table,
    write,
)

NAMES = ["gemm", ALL_REDUCE, 'odd }, {"ph": "X"} ] name', "naïve \\ name"]


def random_events(seed, count=12):
    dice = random.Random(seed)
    events = []
    for place in range(count):
        events.append(kernel(dice.choice(NAMES), 1000 + 100 * place, round(dice.uniform(0, 90), 3)))
        events += dice.choice([[], [event("cpu_op", "aten::mm", 5, 1, {"Input": [{"name": 1}, {"name": {}}]})]])
        events += dice.choice([[], [{"ph": "M", "name": "thread_name", "args": {"name": "python"}}]])
    return events


def kernels_in(events):
    return [(event["name"], event["dur"]) for event in events if event.get("cat") == "kernel"]


def read(path):
    """The kernels' names and durations, and the file's result."""
    workspace = load(path)
    (result,) = workspace.results
    events = result.tables["events"].to_pylist() if "events" in result.tables else []
    return [(event["name"], event["dur_ns"] / 1000) for event in events], result


def problems(result):
    return " ".join(problem.problem for problem in result.problems)


@pytest.fixture(params=[300, scanner._PIECE_BYTES], ids=["small pieces", "one piece"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_PIECE_BYTES", request.param)
    return tmp_path / "trace.json"


SAVERS = {
    "plain": lambda trace: json.dumps(trace).encode(),
    "minified": lambda trace: json.dumps(trace, separators=(",", ":"), ensure_ascii=False).encode(),
    "pretty with CRLF": lambda trace: json.dumps(trace, indent=4).replace("\n", "\r\n").encode(),
    "keys sorted": lambda trace: json.dumps(trace, sort_keys=True, indent="\t").encode(),
    "header last": lambda trace: json.dumps(dict(reversed(trace.items()))).encode(),
    "UTF-16": lambda trace: json.dumps(trace).encode("utf-16"),
    "BOM": lambda trace: json.dumps(trace).encode("utf-8-sig"),
    "gzip": lambda trace: gzip.compress(json.dumps(trace).encode()),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_what_is_written_is_read_back(path, saver):
    for seed in range(5):
        events = random_events(seed)
        devices = [{"name": "H100", "id": 0}, {"name": "other", "id": 1}]
        path.write_bytes(SAVERS[saver](document(events, 3, 8, deviceProperties=devices, host_name="node7")))
        found, result = read(path)
        assert found == kernels_in(events)
        assert (result.status, result.records) == ("ok", 12)
        (track,) = result.tables["tracks"].to_pylist()
        assert [track[key] for key in ("rank", "world_size", "gpu", "host")] == [3, 8, "H100", "node7"]


def test_any_prefix_gives_the_kernels_that_it_holds_whole(path):
    events = random_events(1, count=2)
    text = json.dumps(document(events, rank=12) | {"traceName": {"a": 1}})
    ends = [text.index(json.dumps(e)) + len(json.dumps(e)) for e in events if e.get("cat") == "kernel"]
    for size in range(1, len(text)):
        path.write_text(text[:size])
        found, result = read(path)
        assert found == kernels_in(events)[: sum(end <= size for end in ends)]
        assert result.status != "ok"
        assert "fault in gpulens" not in result.detail
        if found:
            assert result.tables["tracks"]["rank"].to_pylist() == [12]


def test_a_cut_gzip_gives_a_prefix(path):
    events = random_events(2, count=200)
    packed = gzip.compress(json.dumps(document(events)).encode())
    counts = []
    for size in range(600, len(packed), 197):
        path.write_bytes(packed[:size])
        found, result = read(path)
        assert found == kernels_in(events)[: len(found)]
        assert result.status == "partial"
        counts.append(len(found))
    assert counts == sorted(counts)
    assert counts[-1] > 150


def test_a_run_of_nuls_costs_only_the_events_that_it_touches(path):
    events = [kernel(f"kernel_{place}", 1000 + 100 * place, 10 + place) for place in range(10)]
    text = json.dumps(document(events))
    spans = [re.search(re.escape(json.dumps(event)), text).span() for event in events]
    dice = random.Random(0)
    for _ in range(150):
        start = dice.randrange(20, len(text))
        end = min(len(text), start + dice.choice([1, 30, 140, 400]))
        path.write_text(text[:start] + "\0" * (end - start) + text[end:])
        found, result = read(path)
        intact = [event for event, (low, high) in zip(events, spans, strict=True) if high <= start or low >= end]
        assert found == kernels_in(intact), (start, end)
        assert result.problems, (start, end)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        (b"second", b'load("a", "b")', 'load("a", "b")'),
        (b"second", b"two\nlines", "two lines"),
        (b"second", rb"torch\utils\new.py", r"torch\utils\new.py"),
        (b"second", b"bad\xffbyte", "bad\ufffdbyte"),
        (b'"note"', b"", "second"),
        (b'"note"', b"nan", "second"),
        (b'"note"', b"[1, -Infinity, NaN]", "second"),
        (b'"note"', b'"C:\\dir"', "second"),
    ],
)
def test_what_the_writer_failed_to_escape_is_mended(path, old, new, name):
    write(
        path, [kernel("first", 10, 1), kernel("second", 20, 2, {"Process Group Name": "note"}), kernel("third", 30, 3)]
    )
    path.write_bytes(path.read_bytes().replace(old, new))
    found, result = read(path)
    assert found == [("first", 1), (name, 2), ("third", 3)]
    assert (result.status, result.skipped) == ("partial", 0)
    assert problems(result).startswith("byte ")


def test_a_bracket_in_a_broken_event_does_not_end_the_events(path):
    write(path, [kernel("a", 1, 1), kernel("b", 2, "BAD", inputs=[{"x": 1}, {"x": 2}]), kernel("c", 3, 1)])
    path.write_text(path.read_text().replace('"BAD"', "?"))
    found, result = read(path)
    assert (found, result.skipped) == ([("a", 1), ("c", 1)], 1)


def test_records_and_skipped_account_for_every_kernel(path):
    for seed in range(20):
        dice = random.Random(seed)
        durations = [dice.choice(["5", "5", "5", "-3", "1.8e13", "null", "5x", "[5]", '"soon"']) for _ in range(20)]
        text = json.dumps(document([kernel("gemm", 100 + 10 * place, "DUR") for place in range(21)]))
        for duration in ["5", *durations]:
            text = text.replace('"DUR"', duration, 1)
        path.write_text(text)
        found, result = read(path)
        assert (found, result.records + result.skipped) == ([("gemm", 5)] * (1 + durations.count("5")), 21)


@pytest.mark.parametrize("lost", [0, 1e30, 9e14, None])
def test_an_impossible_start_counts_in_totals_but_not_in_spans(path, lost):
    workspace = load(write(path, [kernel("a", 5e12, 100), kernel("b", lost, 50), kernel("c", 5e12 + 400, 100)]))
    assert workspace.table("kernels.ranks")["compute_ms"].tolist() == [0.25]
    assert workspace.table("kernels.steps")["span_ms"].tolist() == [0.5]
    assert workspace.results[0].status == "partial"


def test_a_trace_may_begin_at_zero(path):
    workspace = load(write(path, [kernel("a", 0, 100), kernel("b", 400, 100)]))
    assert (workspace.table("kernels.steps")["span_ms"].tolist(), workspace.results[0].status) == ([0.5], "ok")


@pytest.mark.parametrize(("depth", "count"), [(limits.NESTING, 3), (200_000, 2)])
def test_nesting_limit(path, depth, count):
    write(path, [kernel("a", 10, 1), kernel("b", 20, 1, deep="DEEP"), kernel("c", 30, 1)])
    path.write_text(path.read_text().replace('"DEEP"', "[" * depth + "]" * depth))
    found, result = read(path)
    assert len(found) == count
    if count == 3:
        assert problems(result) == ""
    else:
        assert "nested deeper than the limit" in problems(result)


def test_event_and_header_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BYTES", 1 << 19)
    monkeypatch.setattr(limits, "HEADER_BYTES", 1 << 18)
    found, result = read(write(tmp_path / "a.json", [kernel("a", 1, 1), kernel("b" * 10**6, 2, 1), kernel("c", 3, 1)]))
    assert found == [("a", 1), ("c", 1)]
    assert "longer than the limit" in problems(result)
    found, result = read(write(tmp_path / "b.json", [kernel("a", 1, 1)], note="x" * 10**6))
    assert result.status == "failed"
    assert "more than the limit" in problems(result)


def test_limit_on_unreadable_events(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNREADABLE_IN_A_ROW", 1500)
    path = write(tmp_path / "t.json", [kernel("a", 1, 1), *[{"ph": "BAD"}] * 2000, kernel("b", 2, 1)])
    path.write_text(path.read_text().replace('"BAD"', "?"))
    found, result = read(path)
    assert found == [("a", 1)]
    assert "1,500 unreadable events in a row" in problems(result)


def test_events_across_the_streams_blocks(tmp_path):
    events = [kernel(f"kernel_{place % 7}" + "x" * 900, 1000 + place, place % 50) for place in range(9000)]
    found, result = read(write(tmp_path / "large.json", events))
    assert (found, result.status) == (kernels_in(events), "ok")


@pytest.mark.parametrize(("second", "rows"), [(0, [[0, 2]]), (1, [[0, 1], [1, 1]])])
def test_two_traces_in_one_file(path, second, rows):
    path.write_text(json.dumps(document([kernel("a", 1, 1)])) + json.dumps(document([kernel("a", 9, 1)], second)))
    assert table(path, "ranks")[["rank", "kernels"]].to_numpy().tolist() == rows


def test_only_the_kernel_category_counts(path):
    labels = [event(cat, "nccl:all_reduce", 10, 50) for cat in ("user_annotation", "gpu_user_annotation", "cuda_sync")]
    write(
        path, [*labels, event("gpu_memcpy", "Memcpy", 5, 4), kernel(ALL_REDUCE, 10, 50), kernel("reduce_kernel", 70, 0)]
    )
    assert table(path, "calls")[["class", "dur_ms"]].to_numpy().tolist() == [["comm", 0.05], ["compute", 0]]


def test_bare_array_of_2021(tmp_path):
    events = [
        event("Operator", "ProfilerStep#3", 0, 100),
        event("Operator", "aten::mm", 10, 20, {"external id": 4}),
        event("Runtime", "cudaLaunchKernel", 12, 2, {"correlation": 9}, tid="40936"),
        event("Kernel", "gemm", 200, 5, {"correlation": 9, "external id": 4}, tid="stream 7"),
    ]
    (tmp_path / "worker3.json").write_text(json.dumps(events))
    row = table(tmp_path, "calls").iloc[0]
    assert row[["rank", "step", "stream", "operator"]].tolist() == [3, 3, 7, "aten::mm"]


def test_without_a_rank_each_device_is_a_row(path):
    write(path, [kernel("a", 1, 1000, device=2), kernel("a", 1, 3000, device=5)], rank=None)
    ranks = table(path, "ranks")
    assert ranks["rank"].isna().all()
    assert list(ranks.device) == [2, 5]
    assert list(ranks.compute_ms) == [1, 3]


def test_an_external_id_that_repeats_the_correlation_is_not_believed(path):
    operators = [("aten::linear", 10, 40, 1), ("aten::t", 12, 3, 2), ("aten::addmm", 20, 10, 3), ("other", 60, 9, 50)]
    events = [event("cpu_op", name, ts, dur, {"External id": key}) for name, ts, dur, key in operators]
    events += [step(1, 0, 100), event("cpu_op", "on another thread", 21, 5, tid=2)]
    for key, ts in ((50, 22), (51, 35), (52, 55)):
        events += [launch(ts, key), kernel("k", 100 + key, 1, {"External id": key}, correlation=key)]
    assert table(write(path, events), "calls")["operator"].fillna("").tolist() == ["aten::addmm", "aten::linear", ""]


def test_a_collective_may_be_described_on_its_operator(path):
    operator = event("cpu_op", "record_param_comms", 1, 5, {"External id": 8} | described(elements=500_000, size=4))
    row = table(write(path, [operator, kernel(ALL_REDUCE, 10, 100, {"External id": 8})]), "calls").iloc[0]
    assert row[["operator", "bytes", "algbw_gb_s", "busbw_gb_s"]].tolist() == ["record_param_comms", 2_000_000, 20, 30]


def test_files_without_kernels_say_why(gpulens, tmp_path):
    write(tmp_path / "cpu.json", [event("cpu_op", "aten::mm", 1, 1)])
    (tmp_path / "graph.json").write_text('{"schema": "1.0.1", "nodes": []}')
    (tmp_path / "config.json").write_text('{"layers": [{"name": "a"}]}')
    files = {row["path"]: row for row in gpulens("export", "overview.files", "--as", "json").json}
    assert "only the CPU" in files["cpu.json"]["detail"]
    assert "execution graph" in files["graph.json"]["detail"]
    assert files["config.json"]["kind"] is None
