from itertools import combinations

import pytest

import parsers
from parsers.core.model.views import Focus
from parsers.core.tables.query import Query
from parsers.throughput.kind import HOSTS
from tests.logs import nccl_log

FAST, SLOW, FAILS = 40, 10, None


def all_pairs(count, bad_hosts=(), bad_links=(), speed=SLOW):
    pairs = combinations([f"n{number}" for number in range(1, count + 1)], 2)
    return {pair: speed if pair in bad_links or set(pair) & set(bad_hosts) else FAST for pair in pairs}


def log_of(hosts, speed, name="all_reduce"):
    if speed is FAILS:
        before_rows, _, _ = nccl_log(FAST, hosts, name, sizes=()).partition("# Out of")
        return before_rows + "x: Test NCCL failure common.cu:1005 'remote process exited'\n"
    return nccl_log(speed, hosts, name)


@pytest.fixture
def load(write):
    def load_tests(speeds):
        return parsers.load(write(log_of(hosts, speed), "_".join(hosts) + ".log") for hosts, speed in speeds.items())

    return load_tests


def blamed(workspace):
    return workspace.table("overview.findings").query("rule == 'slow_host'")["subject"].tolist()


def roots(workspace):
    findings = workspace.table("overview.findings")
    return findings.loc[findings["caused_by"].isna(), "title"].tolist()


def test_a_host_explains_its_pairs_and_a_link_stays_a_root(load):
    workspace = load(all_pairs(6, ["n3"], [("n1", "n5")]))
    assert roots(workspace) == ["n3 is slow in 5 of 5 pairs", "all_reduce on n1 and n5 is slow"]
    findings = workspace.table("overview.findings")
    assert findings["caused_by"].tolist().count("slow_host n3") == 5
    assert findings["host"].dropna().tolist() == ["n3"]


def test_a_host_that_fails(load):
    assert roots(load(all_pairs(5, ["n2"], speed=FAILS))) == ["n2 fails in 4 of 4 pairs"]


@pytest.mark.parametrize(("count", "bad"), [(3, ["n2"]), (4, ["n1", "n2"]), (6, ["n1", "n4"]), (8, ["n2", "n3", "n7"])])
def test_bad_hosts_may_be_in_most_pairs(load, count, bad):
    workspace = load(all_pairs(count, bad))
    assert blamed(workspace) == bad
    assert len(roots(workspace)) == len(bad)


def test_a_fault_that_comes_and_goes(load):
    assert blamed(load(all_pairs(9, ["n1"]) | {("n1", "n9"): FAST})) == ["n1"]


def test_a_host_that_met_only_bad_ones_is_not_blamed(load):
    assert blamed(load(all_pairs(7, ["n1", "n2"]) | {("n1", "x"): SLOW, ("n2", "x"): SLOW})) == ["n1", "n2"]


@pytest.mark.parametrize(
    "speeds",
    [
        {("a", "b"): SLOW, ("c", "d"): FAST, ("e", "f"): FAST},
        {("hub", "a"): SLOW, ("hub", "b"): FAST, ("hub", "c"): FAST},
        all_pairs(4, ["n1", "n2", "n3", "n4"], speed=FAILS),
        all_pairs(10, ["n9", "n10"]) | {("n9", "n10"): FAST},
        all_pairs(7, bad_links=[("n1", "n2"), ("n1", "n3"), ("n1", "n4")]),
        {("a", "b", "c"): FAILS, ("a", "b", "d"): FAILS, ("c", "d", "e"): FAST},
    ],
    ids=["one pair", "one partner", "all fail", "an uplink", "half of its links", "always together"],
)
def test_where_the_tests_cannot_decide_nobody_is_named(load, speeds):
    workspace = load(speeds)
    assert blamed(workspace) == []
    assert roots(workspace)


def test_a_host_that_is_slow_by_itself(write):
    speeds = {"a": FAST, "b": SLOW, "c": FAST}
    texts = {
        host: log_of((host, host), speed) + log_of((host, host), speed, "reduce") for host, speed in speeds.items()
    }
    assert roots(parsers.load(write(text, f"{host}.log") for host, text in texts.items())) == ["b is slow by itself"]


def test_the_view(load):
    hosts = load(all_pairs(5, ["n3"]) | {("n3", "n5"): FAILS}).table("throughput.hosts").set_index("host")
    assert hosts.index[0] == "n3"
    assert hosts.loc["n3", ["tests", "slow", "failed", "median_frac"]].tolist() == [4, 3, 1, 0.25]
    assert hosts.loc["n1", ["tests", "slow", "failed", "median_frac"]].tolist() == [4, 1, 0, 1]
    assert hosts.loc["n3", "run"].endswith("n3_n5.log")


def test_the_drill_and_the_charts(load):
    workspace = load(all_pairs(10, ["n1"]))
    table = workspace.query("throughput.hosts", Query())
    target = HOSTS.drill(table.row(0))
    assert len(workspace.query(target.view, Query(where=target.where))) == 9  # and not those of n10

    focus = Focus(workspace.data("throughput"), table.frame, 0, table.row(0), table.column("host"))
    bars, grid = (chart(focus) for chart in HOSTS.charts)
    assert bars.parts["share"].tolist() == [0.25] + [1] * 9
    assert grid.row_labels[-1] == "n10"
    assert grid.values[0, 1:].tolist() == [25] * 9


def test_mpirun_tags_each_piece_of_a_row(write):
    tag = "[1,0]<stdout>:"
    lines = nccl_log(FAST).replace("      -1", f"      -1{tag}").replace("       0 ", f"       0{tag} ").splitlines()
    workspace = parsers.load(write("".join(f"{tag}{line}\n" for line in lines)))
    assert workspace.table("throughput.nccl")["busbw_gb_s"].tolist() == [FAST] * 6
