"""The tables, the charts, the report and what a comparison gets, on one small log."""

import json
from dataclasses import replace
from math import nan

import pytest

from parsers.core.model.figures import Histogram, LineChart
from parsers.core.model.views import Focus
from parsers.core.tables.query import Query
from parsers.training.kind import KIND
from tests.parsers.training.writers import START, mllog_line, nvlog_line, steady, text_of, torchtitan, trainer_stdout
from tui.demo.trackers.encoding import event_file, field, summary_event

LOSSES = ([4.0, 2.0, 3.0], [1.0, 1.0, nan])


@pytest.fixture
def two_epochs(tmp_path):
    """A record every second."""
    records = [("args", {"batch": 8}), ("run_start",)]
    for epoch, losses in enumerate(LOSSES):
        records += [("train_epoch_start", epoch)]
        for step, loss in enumerate(losses):
            records += [("train_iter_start", step), ("train_iteration_loss", loss), ("train_iter_stop", step)]
        records += [("perf_it_per_sec", 2), ("train_throughput", 100 + epoch), ("train_epoch_stop", epoch)]
        records += [("eval_accuracy", {"epoch": epoch, "value": 0.5})]
    records += [("run_stop", {"success": True})]
    path = tmp_path / "two_epochs.log"
    path.write_text("".join(nvlog_line(START + second, *record) + "\n" for second, record in enumerate(records)))
    return path


def focus_on(log, view, position=0):
    table = log.workspace.query(f"training.{view.name}", Query())
    return Focus(
        log.workspace.data("training"),
        table.frame,
        position,
        table.row(position),
        table.columns[1],
        columns=table.columns,
    )


def test_tables(load, two_epochs):
    log = load(two_epochs)
    loss = log.metrics.iloc[0].drop("run").tolist()
    assert loss == pytest.approx(["loss", 0, 6, 4, nan, 1, 4, 2.2, nan, 1], nan_ok=True)
    assert log.epochs.drop(columns="run").astype(float).values.ravel().tolist() == pytest.approx(
        [0, 12, 3, 3, 0.5, 100, 1, 12, 3, nan, 0.5, 101], nan_ok=True
    )
    assert log.phases[["phase", "count", "total_s"]].values.tolist() == [
        ["run", 1, 29], ["train_epoch", 2, 24], ["train_iter", 6, 12]
    ]  # fmt: skip
    assert [log.run[name] for name in ("format", "status", "duration_s", "steps")] == ["NVLOG", "success", 29, 6]
    assert log.points["line"].is_monotonic_increasing


def test_fractional_epochs_are_rounded_up(read):
    log = read(*(f"step {step} epoch={step / 4} loss={step}" for step in range(1, 7)))
    assert log.epochs[["epoch", "steps", "mean_loss"]].values.tolist() == [[1, 4, 2.5], [2, 2, 5.5]]
    view = next(view for view in KIND.views if view.name == "epochs")
    target = view.drill(focus_on(log, view, 1).row)
    assert log.workspace.query(target.view, Query(target.where)).frame["step"].tolist() == [5, 6]


@pytest.mark.parametrize("view", KIND.views, ids=lambda view: view.name)
def test_every_row_has_its_charts_and_leads_somewhere(load, two_epochs, tmp_path, view):
    (tmp_path / "other.log").write_text(text_of(trainer_stdout, steady(3)))
    (tmp_path / "empty.log").write_text(mllog_line(START, "run_start"))
    buckets = field(2, 1.0) + field(6, 1.0) + field(7, 5.0)
    histograms = [summary_event(1.0, step, field(1, "weights") + field(5, buckets)) for step in (1, 2)]
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/events.out.tfevents.1").write_bytes(event_file(histograms))
    log = load(tmp_path)
    row_count = len(getattr(log, view.name))
    assert row_count > 0
    for position in range(row_count):
        focus = focus_on(log, view, position)
        figures = [chart(focus) for chart in view.charts]
        assert all(
            len(s.x) == len(s.y) > 0 for figure in figures if isinstance(figure, LineChart) for s in figure.series
        )
        target = view.drill(focus.row)
        if hasattr(target, "view"):
            assert len(log.workspace.query(target.view, Query(target.where))) or "empty" in focus.row["run"]
        else:
            assert target.file.startswith(focus.row["run"])


def test_runs_are_overlaid_whole_on_steps_that_count_through_the_epochs(load, two_epochs, tmp_path):
    (tmp_path / "other.log").write_text(text_of(torchtitan, steady(3)))
    view = KIND.views[0]
    by_step, by_time, histogram = (chart(focus_on(load(tmp_path), view)) for chart in view.charts)
    assert {series.label: series.x.tolist() for series in by_step.series} == {
        "other.log": [1, 2, 3],
        "two_epochs.log": [0, 1, 2, 3, 4, 5],
    }
    assert by_time.series[0].x.tolist() == [0, 2, 4]
    assert isinstance(histogram, Histogram)


def test_report(gpulens, two_epochs, tmp_path):
    expected = {
        "run": {
            "run_time": 29,
            "args_batch": 8,
            "eval_accuracy_epoch": 1,
            "eval_accuracy_value": 0.5,
            "run_stop_success": True,
        },
        "epoch": {"x": [0, 1], "eval_accuracy": [0.5, 0.5], "it_per_sec": [2, 2]},
        "iter": {"x": [[0, 1, 2]] * 2, "loss": [[4, 2, 3], [1, 1, None]]},
    }
    assert gpulens("training", two_epochs).json == expected
    assert "non_finite" in gpulens("training", two_epochs, "--json", "out.json").out
    assert json.loads((tmp_path / "out.json").read_text()) == expected


def test_report_of_another_worker(gpulens, two_epochs):
    two_epochs.write_text(two_epochs.read_text().replace(":::", "3:::"))
    assert gpulens("training", two_epochs, "--worker", 3).json["epoch"]["x"] == [0, 1]
    refused = gpulens("training", two_epochs)
    assert refused.code == 2
    assert "no worker 0, only 3" in refused.err


def test_report_of_a_format_without_epochs(gpulens, tmp_path):
    (tmp_path / "a.log").write_text(text_of(torchtitan, steady(2)))
    assert gpulens("training", "a.log").json["iter"] == {"x": [[1, 2]], "loss": [[3, 2.999]]}


@pytest.mark.parametrize(
    ("loss_factor", "tps", "code"),
    [(1, "22,060", 0), (0.5, "44,000", 0), (1.2, "22,060", 1), (1, "11,000", 1), (nan, "22,060", 1)]
)  # fmt: skip
def test_the_gate_fails_on_a_higher_loss_or_a_lower_throughput(gpulens, tmp_path, loss_factor, tps, code):
    after = text_of(torchtitan, [replace(step, loss=step.loss * loss_factor) for step in steady(50)])
    (tmp_path / "before.log").write_text(text_of(torchtitan, steady(50)))
    (tmp_path / "after.log").write_text(after.replace("22,060", tps))
    assert gpulens("compare", "before.log", "after.log", "--fail-over", 5).code == code


@pytest.mark.parametrize(("token", "code"), [(":::MLPv0.5.0", 1), (":::NVLOGv0.2.2", 0)])
def test_a_longer_run_fails_the_gate_only_in_a_benchmark(gpulens, tmp_path, token, code):
    for name, seconds in (("before.log", 100), ("after.log", 200)):
        lines = [nvlog_line(START, "run_start", token=token), nvlog_line(START + seconds, "run_stop", token=token)]
        (tmp_path / name).write_text("\n".join([*lines, ""]))
    assert gpulens("compare", "before.log", "after.log", "--fail-over", 5).code == code


def test_summary_and_setup(read):
    log = read(text=text_of(torchtitan, ["INFO - CUDA capacity: NVIDIA H100 with 79GiB memory", *steady(3)]))
    data = log.workspace.data("training")
    assert KIND.summary(data) == "torchtitan · 3 steps · unfinished"
    assert KIND.setup(data) == {"GPU": "NVIDIA H100", "steps": "3"}
