"""nccl-tests as it goes in practice: split, started wrongly, failing for a reason, and written to files."""

import json
from itertools import chain

import pytest

import parsers
from tests.logs import nccl_log

ERROR = "a1: Test NCCL failure common.cu:958 'unhandled system error'\n"


def load(path):
    return parsers.load(path, cache=False)


def table(path, *columns):
    return load(path).table("throughput.tests")[list(columns)].to_numpy().tolist()


def findings(path):
    return load(path).findings("throughput")


def split(log, groups):
    for rank, group in enumerate(groups):
        log = log.replace(f"Rank {rank:2} Group  0", f"Rank {rank:2} Group {group:2}")
    return log


def test_split_groups_are_compared_only_with_their_like(write, tmp_path):
    hosts = ["a1", "a1", "b2", "b2"]
    write(nccl_log(300, hosts), "1.log")
    write(split(nccl_log(40, hosts), [0, 1, 0, 1]), "2.log")
    write(split(nccl_log(400, hosts), [0, 0, 1, 1]), "3.log")
    assert table(tmp_path, "ranks", "groups", "nodes") == [[4, 1, 2], [2, 2, 2], [2, 2, 2]]
    assert findings(tmp_path) == []


def copies():
    return [nccl_log(gb_s, [host] * 2).splitlines(keepends=True) for gb_s, host in ((300, "a1"), (100, "b2"))]


def line_by_line(first, second):
    return "".join(chain(*zip(first, second, strict=True)))


def headings_first(first, second):
    return "".join([*first[:6], *second[:6]]) + line_by_line(first[6:], second[6:])


@pytest.mark.parametrize("mix", [line_by_line, headings_first])
def test_copies_whose_lines_are_mixed(write, mix):
    log = write(mix(*copies()))
    expected = [["a1", "ok", 2, 300, 300], ["b2", "ok", 2, 100, 100]]
    assert sorted(table(log, "hosts", "status", "ranks", "peak_busbw_gb_s", "avg_busbw_gb_s")) == expected
    (note,) = findings(log)
    assert (note.severity, note.rule) == ("info", "separate_copies")
    assert "may belong to any" in note.message


def test_labels_tell_copies_apart_exactly(write):
    first, second = ([f"{task}: {line}" for line in copy] for task, copy in enumerate(copies()))
    log = write("".join([*first[:6], *second[:8], *first[6:], *second[8:]]))
    assert table(log, "hosts", "status", "peak_busbw_gb_s") == [["a1", "ok", 300], ["b2", "ok", 100]]
    assert [finding.rule for finding in findings(log)] == ["slow_link", "separate_copies"]


@pytest.mark.parametrize("lines_before_the_hang", [2, 4, 6])
def test_a_test_after_one_that_hung_is_no_copy(write, lines_before_the_hang):
    hung = "".join(copies()[0][:lines_before_the_hang])
    log = write(hung + nccl_log(50, ["c3", "d4"], sizes=[1 << 20] * 3))
    assert table(log, "status", "line") == [["cut short", 1], ["ok", lines_before_the_hang + 1]]
    assert set(load(log).table("throughput.nccl")["test_line"]) == {lines_before_the_hang + 1}


@pytest.mark.parametrize(("verdict", "status"), [("FAILED", "failed"), ("OK", "ok")])
@pytest.mark.parametrize("end", ["\n", ""])
def test_an_average_under_the_limit(write, verdict, status, end):
    assert table(write(nccl_log()[:-1] + verdict + end), "status", "avg_busbw_gb_s") == [[status, 20]]


def warning(text):
    return f"\na1:30:40 [0] misc/shm.cc:72 NCCL WARN {text}\n"


def test_the_warning_that_explains_a_failure_is_quoted(write):
    lines = nccl_log().splitlines(keepends=True)
    earlier = [warning("NET/Plugin : none"), *lines[:6], warning("survived"), lines[6]]
    later = [warning("Connection closed by remote peer"), warning("No space left"), warning("segment"), ERROR]
    (finding,) = findings(write("".join(earlier + later)))
    assert finding.message.endswith('NCCL says why: "NCCL WARN No space left"')


def test_a_warning_does_not_explain_the_next_test(write):
    heading = "".join(nccl_log().splitlines(keepends=True)[:4])
    _, second = findings(write(heading + warning("No space left") + ERROR + heading + ERROR))
    assert "NCCL_DEBUG=WARN" in second.message


def nccl_json(wrong=0.0, okay="unchecked"):
    figures = {"time": 1000.0, "alg_bw": 268.4, "bus_bw": 469.8, "nwrong": wrong}
    result = {"size": 1 << 28, "type": "float", "redop": "sum", "out_of_place": figures, "in_place": figures}
    device = {"rank": 0, "group": 0, "hostname": "node0", "device_info": "NVIDIA H100"}
    document = {
        "version": 1,
        "args": ["./build/all_reduce_perf", "-g", "8"],
        "env": ["TOKEN=secret", 'X="results": [1]'],
        "config": {"nthreads": 1, "ngpus": 8, "devices": [device]},
        "results": [result, result | {"size": 1 << 29}],
        "out_of_bounds": {"count": int(wrong), "okay": "false" if wrong else "true"},
        "average_bus_bandwidth": {"bandwidth": 469.8, "okay": okay},
        "errors": [""],
    }
    return json.dumps(document)


@pytest.mark.parametrize(("how", "status"), [({}, "ok"), ({"wrong": 3.0}, "failed"), ({"okay": "false"}, "failed")])
def test_nccl_json(write, how, status):
    path = write(nccl_json(**how), "result.json")
    assert table(path, "test", "status", "ranks", "hosts", "peak_busbw_gb_s") == [
        ["all_reduce", status, 8, "node0", 469.8]
    ]
    assert not any("secret" in load(path).table(view).to_csv() for view in load(path).views())


def test_cut_nccl_json_keeps_its_whole_results(write):
    whole = nccl_json()
    workspace = load(write(whole[: whole.index(str(1 << 29))], "result.json"))
    assert workspace.table("throughput.nccl")["bytes"].tolist() == [1 << 28] * 2
    assert workspace.results[0].status == "partial"


FIELDS = {"name": "AllGather", "nodes": 2, "ranks": 16, "gpusPerRank": 1, "size": 1024, "type": "half", "redop": "none"}
RESULTS = [FIELDS | {"inPlace": place, "time": 9.5, "algBw": 100, "busBw": 175, "wrong": "0"} for place in (0, 1)]
ROWS = "".join(f'0, "AllGather", 2, 16, 8, 1, 1024, "half", "none", {place}, 9.5, 100, 175, "0"\n' for place in (0, 1))
HEADER = "numCycle,collective,ranks,rankspernode,gpusperrank,size,type,redop,inplace,time,algbw,busbw,#wrong\n"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS,
        HEADER.replace("ranks,", "nodes,ranks,") + ROWS,
        json.dumps(RESULTS, indent=2),
        "".join(json.dumps(result) + "\n" for result in RESULTS),
    ],
    ids=["as written, without nodes in its header", "CSV", "JSON", "JSON Lines"],
)
def test_rccl_results(write, content):
    path = write(content, "results")
    rows = load(path).table("throughput.nccl")[["test", "bytes", "in_place", "busbw_gb_s", "wrong"]]
    assert rows.to_numpy().tolist() == [["all_gather", 1024, place, 175, 0] for place in (False, True)]
    assert table(path, "status", "ranks", "nodes") == [["ok", 16, 2]]


def test_appended_rccl_results_are_tests_of_their_own(write):
    path = write(HEADER + ROWS + ROWS.replace("175", "90"), "results")
    assert table(path, "peak_busbw_gb_s") == [[175], [90]]
