"""TensorBoard's and W&B's files."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsers import load
from parsers.core.loading.loader import Loader
from parsers.core.loading.record_scan import RecordScan
from parsers.core.loading.settings import LoadSettings
from parsers.core.sources.source import NO_IDENTITY, Source
from parsers.core.tables.excerpt import excerpt
from parsers.core.tables.workspace import Workspace
from parsers.training.readers.tensorboard import EventFile
from parsers.training.readers.wandb import RunFile
from tests.parsers.hangs.writers import findings, table
from tui.demo.trackers.encoding import event_file, field, items, run_file, scalar_event, summary_event

T0 = 1_700_000_000
EVENTS = "run/events.out.tfevents.1.node"


def losses(steps, start=T0, value=lambda step: 1 / (1 + step)):
    return [scalar_event(start + step, step, "train/loss", value(step)) for step in steps]


def tensor_event(step, tag, value, dtype, is_raw):
    number = struct.pack("<f" if dtype == 1 else "<d", value)
    tensor = field(1, dtype) + field(2, b"") + field(4 if is_raw else 4 + dtype, number)
    return summary_event(T0, step, field(1, tag) + field(8, tensor) + field(9, field(1, field(1, "scalars"))))


def history(**values):
    return field(2, items(1, values))


def console(text, stream=0):
    return field(13, field(1, stream) + field(3, text))


def exit_record(code):
    return field(18, field(1, code))


def scanned(reader, data, piece):
    scan = RecordScan("x", [reader])
    for start in range(0, len(data), piece):
        scan.feed(data[start : start + piece])
    (result,) = scan.results(Source("x", "x", NO_IDENTITY, True))
    points = result.tables["points"].to_pylist() if "points" in result.tables else []
    return result, [(point["metric"], point["step"], repr(point["value"])) for point in points]


POINTS = st.lists(
    st.tuples(st.sampled_from(["a", "b", "loss", "é/x"]), st.integers(0, 2**40), st.floats(width=32)), max_size=80
)


@settings(deadline=None)
@given(POINTS, st.sampled_from(["simple", (1, True), (1, False), (2, True), (2, False)]), st.integers(7, 5000))
def test_every_scalar_is_read_in_any_encoding_and_any_pieces(points, encoding, piece):
    events = [
        scalar_event(T0, step, tag, value) if encoding == "simple" else tensor_event(step, tag, value, *encoding)
        for tag, step, value in points
    ]
    assert scanned(EventFile, event_file(events), piece)[1] == [(tag, step, repr(value)) for tag, step, value in points]


@settings(deadline=None)
@given(POINTS, st.integers(0, 70_000), st.integers(50, 50_000))
def test_every_history_row_is_read_across_blocks_and_in_any_pieces(points, padding, piece):
    records = [console("x" * padding + "\n"), *(history(**{tag: value, "_step": step}) for tag, step, value in points)]
    assert scanned(RunFile, run_file(records), piece)[1] == [(tag, step, repr(value)) for tag, step, value in points]


@pytest.mark.parametrize(
    ("reader", "data"),
    [
        (EventFile, event_file(losses(range(1, 31)))),
        (RunFile, run_file(history(loss=1 / (1 + step), _step=step) for step in range(1, 31))),
    ],
    ids=["TensorBoard", "W&B"],
)
@settings(deadline=None)
@given(place=st.floats(0.05, 1, exclude_max=True), flip=st.integers(1, 255))
def test_a_damaged_byte_costs_one_record_and_is_reported(reader, data, place, flip):
    damaged = bytearray(data)
    damaged[int(place * len(data))] ^= flip
    result, points = scanned(reader, bytes(damaged), 4096)
    assert result.status == "partial"
    assert len(points) == 29
    assert set(points) < set(scanned(reader, data, 4096)[1])


def test_a_folder_is_one_run_whose_rows_lead_to_their_own_files(write):
    first = write(event_file(losses(range(1, 11))), "run/events.out.tfevents.9.node")
    second = write(event_file(losses(range(6, 21), T0 + 100)), "run/events.out.tfevents.10.node")
    assert table(first.parent, "training.runs")["run"].tolist() == [str(first.parent)]
    (restart,) = load(first.parent).findings("training")
    assert (restart.rule, restart.subject, restart.evidence.file, restart.evidence.line) == (
        "restart",
        "6",
        str(second),
        2,
    )


@pytest.mark.parametrize("lengths", [(20_000, 20_000), (3000, 100)])
def test_long_files_of_one_run_are_joined(write, lengths):
    steps = range(1, sum(lengths) + 1)
    first = write(event_file(losses(steps[: lengths[0]])), "run/events.out.tfevents.1.node")
    write(event_file(losses(steps[lengths[0] :])), "run/events.out.tfevents.2.node")
    assert table(first.parent, "training.points")["step"].tolist() == list(steps)


def test_a_purge_withdraws_points_and_is_a_restart(write):
    write(event_file(losses(range(1, 11))), EVENTS)
    purge = field(1, T0 + 99.0) + field(2, 6) + field(7, field(1, 1))
    folder = write(event_file([purge, *losses(range(6, 9), T0 + 100)]), "run/events.out.tfevents.2.node").parent
    assert table(folder, "training.points")["step"].tolist() == list(range(1, 9))
    assert findings(folder)[["rule", "subject"]].to_numpy().tolist() == [["restart", "6"]]


def test_ranks_that_write_into_one_folder_are_workers(write):
    for rank in range(2):
        folder = write(event_file(losses(range(1, 11))), f"{EVENTS}.{rank}").parent
    assert table(folder, "training.metrics")["worker"].tolist() == [0, 1]
    assert findings(folder).empty


def test_a_histogram_gives_quantiles(write):
    buckets = field(1, 0.0) + field(2, 4.0) + field(6, struct.pack("<2d", 2, 4)) + field(7, struct.pack("<2d", 30, 10))
    path = write(event_file([summary_event(T0, 5, field(1, "w") + field(5, buckets))]), EVENTS)
    row = table(path, "training.histograms").iloc[0]
    assert [row["step"], row["min"], row["median"], row["max"]] == pytest.approx([5, 0, 2 * 20 / 30, 4])


def test_a_nan_in_the_output_and_in_the_tracker_is_one_finding(write):
    write(
        event_file(losses(range(1, 61), value=lambda step: np.nan if step > 33 else 2.0)),
        "job/tb/events.out.tfevents.1",
    )
    lines = [f"step {step} loss={'nan' if step > 33 else 2.0}\n" for step in range(10, 61, 10)]
    folder = write("".join(lines), "job/train.log").parent
    assert len(table(folder, "overview.jobs")) == 1
    assert findings(folder)["caused_by"].isna().sum() == 1


def test_several_runs_beside_one_log_stay_apart(write):
    for name in "ab":
        write(event_file(losses(range(9))), f"job/runs/{name}/events.out.tfevents.1")
    folder = write("".join(f"step {step} loss=2.{step}\n" for step in range(9)), "job/train.log").parent
    assert len(table(folder, "overview.jobs")) == 3


def test_a_crash_gets_its_cause_from_the_pieces_of_the_console(write):
    pieces = [console('Traceback (most recent call last):\n  File "t.py", line 3, in f\nKeyErr'), console("ok\n", 1)]
    flushed = [history(loss=2.0, _step=step) for step in (1, 2, 3)]
    path = write(
        run_file([history(loss=2.0, _step=0), *pieces, console("or: 'ids'"), exit_record(1), *flushed]), "run-a.wandb"
    )
    assert table(path, "training.runs")["status"].tolist() == ["crashed"]
    assert "KeyError: 'ids'" in findings(path)["message"].iloc[0]


@pytest.mark.parametrize(
    ("ends", "status"), [([exit_record(0)], "success"), ([exit_record(255)], "aborted"), ([], "unfinished")]
)
def test_the_exit_record_gives_the_status_though_history_follows_it(write, ends, status):
    path = write(run_file([history(loss=2.0, _step=0), *ends, history(loss=1.9, _step=1)]), "run-a.wandb")
    assert table(path, "training.runs")["status"].tolist() == [status]


def test_a_job_has_its_trackers_loss_and_not_its_trackers_own_errors(write):
    run = "wandb/run-20240101_000000-a"
    write("".join(f"step {step} loss=9.{step}\n" for step in range(20)), f"{run}/files/output.log")
    write(
        'Traceback (most recent call last):\n  File "w.py", line 1, in f\nOSError: conda\n',
        f"{run}/logs/debug-internal.log",
    )
    folder = write(run_file([history(loss=0.5, _step=1), exit_record(0)]), f"{run}/run-a.wandb").parent
    assert table(folder, "overview.jobs")["final_loss"].tolist() == [0.5]
    assert findings(folder).empty


@pytest.mark.parametrize(
    ("own", "steps"),
    [
        ([{"iter": 0}, {"iter": 50}, {}, {"iter": 100}], [0, 50, 50, 100]),
        ([{"step": 0}, {"step": 1}, {"step": 0}, {"step": 1}], [0, 1, 2, 3]),
        ([{}, {}, {"global_step": 70}, {}], [0, 1, 2, 3]),
    ],
)
def test_the_scripts_own_step_counts_if_it_runs_through(write, own, steps):
    path = write(run_file(history(loss=2.0, _step=row, **values) for row, values in enumerate(own)), "run-a.wandb")
    assert table(path, "training.points")["step"].tolist() == steps


@pytest.mark.parametrize(
    ("folder", "tags", "loss"),
    [
        ("focal_loss_test", ["train/loss"], 0),
        ("loss_val", ["loss"], None),
        ("run", ["aux/loss", "train/ce_loss"], 1),
        ("run", ["dev/loss"], None),
        ("run", ["lm-loss-training/lm loss", "grad/loss_norm"], 0),
    ],
)
def test_which_tag_is_the_training_loss(write, folder, tags, loss):
    events = [scalar_event(T0, 1, tag, number) for number, tag in enumerate(tags)]
    rows = table(write(event_file(events), f"{folder}/events.out.tfevents.1.h").parent, "training.metrics")
    assert rows.set_index("metric")["last"].get("loss") == loss


def test_the_environment_and_keys_are_never_shown(write):
    config = field(5, items(1, {"lr": 0.1, "hf_token": "hush1234", "_wandb": {"email": "hush@example.com"}}))
    readings = field(7, field(2, field(1, T0)) + items(3, {"gpu.0.gpu": 80, "gpu.0.memory": 3}))
    records = [
        field(26, field(1, "hush")),
        config,
        readings,
        console("api_key='hush1234'\n"),
        history(loss=1.0, _step=0),
    ]
    path = write(run_file(records), "run-a.wandb")
    workspace = load(path)
    shown = [workspace.table(view).to_csv() for view in workspace.views()]
    shown.append(excerpt(workspace.data("training"), str(path), 1).to_csv())
    assert "api_key='(hidden)'" in shown[-1]
    assert "hush" not in "".join(shown)
    assert workspace.table("training.settings")["value"].tolist() == ["0.1", "(hidden)"]


def test_a_growing_file_is_read_on_from_where_it_stopped(write, monkeypatch):
    data = event_file(losses(range(1, 301)))
    path = write(data[:10_001], EVENTS)
    loader = Loader([str(path)], LoadSettings(jobs=1, cache=False))
    loader.growing = True
    loader.refresh()
    assert [result.status for result in loader.results] == ["ok"]
    fed, feed = [], RecordScan.feed
    monkeypatch.setattr(RecordScan, "feed", lambda scan, block: (fed.append(block), feed(scan, block)))
    with path.open("ab") as file:
        file.write(data[10_001:])
    loader.refresh()
    assert b"".join(fed) == data[10_001:]
    assert Workspace(loader.results).table("training.points")["step"].tolist() == list(range(1, 301))


@pytest.mark.parametrize(
    ("path", "metric", "count", "first", "last"),
    [
        ("tensorboard/megatron", "loss", 15, 10.481900, 8.368311),
        ("tensorboard/lightning", "loss", 10, 0.563934, 0.537026),
        ("tensorboard/tf1", "accuracy", 2608, 0.144531, 0.978516),
        ("tensorboard/written/keras/train", "loss", 10, 2, 0.2),
        ("tensorboard/written/keras/validation", "epoch_loss", 10, 2, 0.48125),
        ("wandb/nanogpt", "loss", 21, 6.185387, 0.894788),
        ("wandb/nanogpt_oom", "loss", 1, 12.658342, 12.658342),
        ("wandb/hf_8_gpus", "loss", 243, 1.6311, 0.3505),
        ("wandb/verl_killed", "loss", 15, 0.895730, 0.576913),
        ("wandb/finished", "loss", 400, 6.782874, 0.074969),
    ],
)
def test_real_curves(samples, path, metric, count, first, last):
    row = table(samples / "training" / path, "training.metrics").set_index("metric").loc[metric]
    assert [row["count"], row["first"], row["last"]] == pytest.approx([count, first, last], abs=1e-6)


@pytest.mark.parametrize(
    ("path", "view", "rows"),
    [
        ("megatron", "points", 209),
        ("megatron", "settings", 698),
        ("lightning", "points", 86),
        ("pytorch_mixed/events.out.tfevents.1798208291.node.3955.0", "points", 301),
        ("pytorch_mixed", "histograms", 5),
        ("restart_plain", "points", 120),
        ("restart_purge", "points", 100),
        ("damaged/cut", "points", 59),
        ("damaged/bad_checksum", "points", 59),
    ],
)
def test_real_counts(samples, path, view, rows):
    frame = table(samples / "training/tensorboard" / path, f"training.{view}")
    assert len(frame[frame["metric"] == "loss"] if path.startswith("restart") else frame) == rows


@pytest.mark.parametrize(
    ("path", "told"),
    [
        ("tensorboard/tensorboardx_diverged", "step 65 and stays so (36 of 100"),
        ("wandb/crashed", "step 1820 and stays so (218 of 400"),
        ("wandb/nanogpt_oom", "CUDA out of memory"),
    ],
)
def test_real_faults(samples, path, told):
    assert told in " ".join(findings(samples / "training" / path)["message"])


def test_real_use_of_gpus(samples):
    nanogpt, eight, verl = (
        table(samples / "training/wandb" / name, "training.metrics").set_index("metric")
        for name in ("nanogpt", "hf_8_gpus", "verl_killed")
    )
    assert nanogpt.loc["gpu.0.gpu", "mean"] == pytest.approx(79.28, abs=0.005)
    assert nanogpt.loc["val/loss", "min"] == pytest.approx(2.104124, abs=1e-6)
    assert eight["max"].filter(like="memoryAllocated").max() == 99.68
    assert [verl.loc[f"gpu.{index}.gpu", "max"] for index in range(4)] == [0] * 4
