"""One run against another, with and without step marks."""

import pytest

from parsers.kernels.kind import KIND
from parsers.kernels.views.ranks import RANKS
from parsers.kernels.views.totals import COMPUTE
from tests.parsers.kernels.simulator import Job
from tests.parsers.kernels.traces import kernel, load, write


def test_comparison_is_per_step_and_rank(tmp_path):
    runs = [load(Job(ranks=ranks, steps=steps).write(tmp_path / str(steps))) for ranks, steps in ((2, 3), (4, 9))]
    for data in (run.data("kernels") for run in runs):
        gemm = COMPUTE.comparable(data, data).set_index("name").loc["gemm_mlp"]
        assert (gemm["calls"], gemm["total_ms"]) == (4, pytest.approx(4 * 1.2, rel=0.03))
        assert 0 < gemm[COMPUTE.gate.error] < 0.03 * gemm["total_ms"]
        assert set(RANKS.comparable(data, data)["comm_calls"]) == {4}
    assert [KIND.setup(run.data("kernels"))["world size"] for run in runs] == ["2", "4"]


@pytest.mark.parametrize(("fault", "code"), [(None, 0), ("slow GPU", 1)])
def test_the_gate_fails_on_a_slower_job_but_not_on_a_longer_trace(gpulens, tmp_path, fault, code):
    Job(steps=4).write(tmp_path / "before")
    Job(seed=1, steps=9, fault=fault, dropped=[2]).write(tmp_path / "after")
    assert gpulens("compare", "before", "after", "--fail-over", 10).code == code
    for view in ("ranks", "steps"):
        rows = gpulens("compare", "before", "after", "--view", f"kernels.{view}", "--as", "json").json
        assert rows
        assert not {"added", "removed"} & {row["status"] for row in rows}


def loop(folder, rounds, kernels=(("gemm", 600), ("norm", 200)), pause=200):
    """A trace without step marks."""
    events, now = [], 1e6
    for _ in range(rounds):
        for name, duration in kernels:
            events.append(kernel(name, now, duration))
            now += duration
        now += pause
    write(folder / "t.json", events)


def statuses(gpulens):
    rows = gpulens("compare", "before", "after", "--view", "kernels.compute", "--as", "json").json
    return {row["name"]: row["status"] for row in rows if row["column"] == "total_ms"}


def test_fewer_calls_in_the_same_time_are_more_idle_time(gpulens, tmp_path):
    loop(tmp_path / "before", 100)
    loop(tmp_path / "after", 80, pause=450)
    assert statuses(gpulens) == {"gemm": "same", "norm": "same"}
    lead, parts, *_ = gpulens("compare", "before", "after").out.splitlines()
    assert lead.startswith("after takes 25% more time than before for the same work")
    assert parts.startswith("Idle 19.8 ms → 44.4 ms, compute 80")


def test_a_shorter_trace_does_not_hide_a_slower_kernel(gpulens, tmp_path):
    loop(tmp_path / "before", 100)
    loop(tmp_path / "after", 40, (("gemm", 750), ("norm", 200)))
    assert statuses(gpulens) == {"gemm": "worse", "norm": "same"}
    assert gpulens("compare", "before", "after", "--fail-over", 10).code == 1


def test_more_calls_for_the_same_work_are_a_loss(gpulens, tmp_path):
    loop(tmp_path / "before", 100)
    loop(tmp_path / "after", 100, (("gemm", 600), *[("norm", 200)] * 3))
    assert statuses(gpulens) == {"gemm": "same", "norm": "worse"}


def test_unlike_traces_are_only_compared_by_share(gpulens, tmp_path):
    loop(tmp_path / "before", 100)
    loop(tmp_path / "after", 100, (("conv", 500),), pause=500)
    lead = " ".join(gpulens("compare", "before", "after").out.split())
    assert "compute 80% → 50%" in lead
    assert "cannot be set against each other" in lead


def test_fusing_the_largest_kernel_is_a_gain(gpulens, tmp_path):
    others = (("attention", 1000), ("norm", 200))
    loop(tmp_path / "before", 100, (*[("gemm", 1000)] * 3, *others), pause=0)
    loop(tmp_path / "after", 100, (("gemm", 2500), *others), pause=0)
    assert gpulens("compare", "before", "after").out.startswith("after takes 12% less time than before")
    assert statuses(gpulens) == {"gemm": "better", "attention": "same", "norm": "same"}
