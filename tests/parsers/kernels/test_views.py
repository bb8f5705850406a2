"""The views' figures, charts and drills, and the report."""

import random
import statistics

import numpy as np
import pytest

from parsers.core.model.figures import Bars, Heatmap, LineChart, Timeline
from parsers.core.model.views import Focus
from parsers.core.tables.query import Query
from parsers.kernels import charts
from parsers.kernels.kind import KIND
from tests.parsers.kernels.simulator import Job
from tests.parsers.kernels.traces import (
    ALL_REDUCE,
    described,
    event,
    kernel,
    launch,
    load,
    step,
    table,
    write,
    write_job,
)
from tui.demo import kernels as demo_traces
from tui.demo.kernels import straggler as demo_job

PARTS = ["busy_compute_ms", "exposed_comm_ms", "copy_ms", "idle_ms"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    demo_traces.write(folder, np.random.default_rng(0))
    return load(folder / "traces")


def test_statistics_by_name(tmp_path):
    durations = [[1000, 2000], [7000], [500, 500, 500]]
    write_job(tmp_path, [[kernel("gemm", 1e4 * (1 + at), dur) for at, dur in enumerate(own)] for own in durations])
    row = table(tmp_path, "compute").iloc[0]
    assert row[["calls", "total_ms", "mean_ms", "max_ms", "std_ms", "slowest_rank"]].tolist() == pytest.approx(
        [6, 11.5, 11.5 / 6, 7, statistics.stdev([3, 7, 1.5]), 1]
    )


def test_windows_are_not_more_ranks_and_folders_are_not_pooled(tmp_path):
    for name, rank, start in [("a/x", 0, 9e6), ("a/y", 0, 1e6), ("a/z", 1, 9e6), ("b/x", 0, 1e6)]:
        write(tmp_path / f"{name}.json", [kernel("gemm", start, 1000)], rank)
    ranks = table(tmp_path, "ranks").sort_values("file")
    assert ranks[["rank", "window"]].to_numpy().tolist() == [[0, 1], [0, 0], [1, 1], [0, 0]]
    compute = table(tmp_path, "compute")
    assert (compute["calls"].tolist(), compute["std_ms"][0]) == ([3, 1], pytest.approx(statistics.stdev([2, 1])))


def test_step_parts_equal_a_count_of_microseconds(tmp_path):
    dice = random.Random(3)
    work = [(dice.randrange(3), dice.randrange(1, 3000), dice.randrange(80)) for _ in range(90)]
    events = [
        event("gpu_memset" if sort == 2 else "kernel", ALL_REDUCE if sort == 1 else "x", start, length)
        for sort, start, length in work
    ]
    moments = range(min(start for _, start, _ in work), max(start + length for _, start, length in work))
    owners = [min((sort for sort, start, length in work if start <= t < start + length), default=3) for t in moments]
    row = table(write(tmp_path / "t.json", events), "steps").iloc[0]
    assert (row[["span_ms", *PARTS]] * 1000).tolist() == pytest.approx([len(moments), *map(owners.count, range(4))])


def test_a_kernel_belongs_to_the_step_that_launched_it(tmp_path):
    events = [step(1, 1000, 1000), step(2, 2000, 9000), step(3, 11000, 5), launch(1500, 1), launch(7000, 2)]
    events += [
        kernel("orphan", 500, 250),
        kernel("a", 3000, 1000, correlation=1),
        kernel("b", 8000, 500, correlation=2),
    ]
    steps = table(write(tmp_path / "t.json", events), "steps").fillna({"step": -1})
    assert steps[["step", "span_ms", "idle_ms"]].to_numpy().tolist() == [
        [-1, 0.25, 0],
        [1, 3.25, 2.25],
        [2, 4.5, 4],
        [3, 0, 0],
    ]


def test_without_launches_steps_go_by_start_time(tmp_path):
    events = [
        step(1, 1000, 1000),
        step(2, 2000, 1000),
        kernel("a", 1500, 700),
        kernel("b", 2500, 1),
        kernel("c", 3500, 1),
    ]
    assert table(write(tmp_path / "t.json", events), "calls")["step"].tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("collective", "dtype", "size", "factor"),
    [
        ("allreduce", "BFloat16", 2, 1.5),
        ("_allgather_base", "Float8_e4m3fn", 1, 0.75),
        ("reduce_scatter_tensor_coalesced", "Float", 4, 0.75),
        ("all_to_allv", "Long", 8, 0.75),
        ("broadcast", "Byte", 1, 1),
        ("send", "Half", 2, 1),
    ],
)
def test_bandwidth(tmp_path, collective, dtype, size, factor):
    args = described(collective, 10**6, size=4, dtype=dtype) | {"In msg nelems": 250_000}
    row = table(write(tmp_path / "t.json", [kernel("ncclDevKernel_Generic", 1, 1000, args)]), "calls").iloc[0]
    assert row[["bytes", "algbw_gb_s", "busbw_gb_s"]].tolist() == pytest.approx([size * 10**6, size, size * factor])


def focus_on(workspace, view, where=(), position=0, column=1):
    rows = workspace.query(view, Query(where))
    return Focus(workspace.data("kernels"), rows.frame, position, rows.row(position), rows.columns[column])


def test_enter_leads_from_the_finding_to_the_rank_its_collectives_and_their_calls(job):
    (finding,) = (finding for finding in job.findings("kernels") if not finding.caused_by)
    assert (finding.severity, finding.rule, finding.subject) == ("warning", "straggler", str(demo_job.STRAGGLER))
    target, path = finding.evidence, []
    while target:
        row = focus_on(job, target.view, target.where + target.cursor).row
        path.append((target.view, row.get("last_rank", row.get("rank"))))
        drill = next(view.drill for view in KIND.views if target.view == f"kernels.{view.name}")
        calls, target = job.query(target.view, Query(target.where)), drill and drill(row)
    assert path == [(f"kernels.{view}", demo_job.STRAGGLER) for view in ("ranks", "collectives", "calls")]
    assert len(calls) == demo_job.RANKS


def test_charts(job):
    bars = charts.rank_bars(focus_on(job, "kernels.ranks"))
    assert isinstance(bars, Bars)
    assert {bars.labels[place]: flag for place, flag in bars.flags.items()} == {"rank 5": "straggler"}
    heatmap = charts.lateness_heatmap(focus_on(job, "kernels.ranks"))
    assert isinstance(heatmap, Heatmap)
    assert (heatmap.values.shape, heatmap.row_labels[heatmap.values.sum(axis=1).argmax()]) == ((8, 85), "rank 5")
    steps = focus_on(job, "kernels.steps", position=1)
    assert sum(charts.step_bars(steps).parts.values())[1] == pytest.approx(steps.row["span_ms"])
    timeline = charts.timeline_of_step(steps)
    assert isinstance(timeline, Timeline)
    streams = {lane.label: len(lane.starts) for lane in timeline.lanes if lane.label.startswith("stream")}
    assert streams == {"stream 7": 82 * demo_job.STEPS, "stream 20": 17 * demo_job.STEPS}
    bandwidth = charts.bandwidth_by_size(focus_on(job, "kernels.collectives"))
    assert isinstance(bandwidth, LineChart)
    assert [series.label for series in bandwidth.series] == ["all_gather", "all_reduce", "reduce_scatter"]


@pytest.fixture(params=["job", "bare", "csv", "cpu"])
def any_input(request, tmp_path):
    if request.param == "job":
        Job(ranks=4, shape=(2,), steps=2, dropped=[1]).write(tmp_path)
    elif request.param == "csv":
        (tmp_path / "kernels_a.csv").write_text(f"gemm,1\n{ALL_REDUCE},2\n")
    else:
        gpu = [{"ph": "X", "cat": "kernel", "name": name, "ts": 5, "dur": 0} for name in ("gemm", "nccl")]
        write(tmp_path / "t.json", gpu if request.param == "bare" else [step(1, 1, 1)], rank=None)
    return load(tmp_path)


def test_every_view_charts_drills_and_compares_whatever_the_trace_lacks(any_input):
    data = any_input.data("kernels")
    assert KIND.summary(data)
    assert KIND.setup(data)["world size"] in ("1", "4")
    assert all(finding.severity == "info" for finding in any_input.findings("kernels") if finding.rule == "straggler")
    for view in KIND.views:
        rows = any_input.table(f"kernels.{view.name}")
        keys = [column.name for column in view.columns if column.key]
        compared = view.comparable(data, data) if view.comparable else rows
        if keys:
            assert not compared.duplicated(keys).any()
        if rows.empty:
            continue
        for position in {0, len(rows) - 1}:
            focus = focus_on(any_input, f"kernels.{view.name}", position=position)
            figures = [chart(focus) for chart in view.charts]
            assert any(figures)
            if view.drill and focus.row.get("kernels") != 0:
                target = view.drill(focus.row)
                assert len(any_input.query(target.view, Query(target.where + target.cursor)))


@pytest.mark.parametrize(("flags", "ranks", "kernels"), [((), 6, 5), (("--top", 1), 2, 1)])
def test_report(gpulens, tmp_path, flags, ranks, kernels):
    ran = gpulens("kernels", Job(fault="slow GPU", culprit=3).write(tmp_path / "job"), *flags)
    split, ends, communication, compute, verdict = (part.splitlines() for part in ran.out.split("\n\n"))
    assert (ran.code, len(ends) - 2, len(communication) - 2, len(compute) - 2) == (0, ranks, 1, kernels)
    assert (ends[2].split()[0], compute[2].split()[0]) == ("3", "gemm_mlp")
    assert all(part in split[0] for part in ("step", "compute", "exposed comm", "idle"))
    assert verdict[0].startswith("warning straggler: Rank 3")
    assert "least NCCL time" in verdict[-1]
