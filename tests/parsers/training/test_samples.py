"""The figures are those of the samples' own description, which was made without gpulens."""

import pytest

TPU = "mlperf_v0.6/google_transformer_tpu2048"
# File: records, run time, and for some metrics the count, the first value and the last.
FACTS = {
    "mlperf_v0.5/google_resnet_tpu.txt": (401, 11005.547, {"eval_accuracy": (17, 0.058757, 0.750326)}),
    "mlperf_v0.5/nvidia_ncf_dgx1.txt": (173, 26.517, {"eval_accuracy": (15, 0.430231, 0.637101)}),
    "mlperf_v0.6/nvidia_gnmt_dgx1.txt": (58, 1225.220, {"eval_accuracy": (4, 20.12, 24.1)}),
    f"{TPU}/result_0.txt": (46, 58.097, {"eval_accuracy": (5, 0.598354, 25.182673)}),
    f"{TPU}/result_1.txt": (46, 49.531, {}),
    f"{TPU}/result_5.txt": (50, None, {}),
    "dllogger/eventbert_dllogger.json": (1597, None, {"loss": (1572, 3.620232, 2.600882)}),
    "dllogger/example_resnet_log.json": (
        52, None, {"loss": (8, 8.566406, 6.994531), "val.loss (summary)": (1, 907.16, 907.16)}
    ),
    "dllogger/example_stdout_log.json": (49, None, {"loss": (20, 130, 6.5), "val.loss": (24, 230, 10.454545)}),
    "megatron/superbench_megatron_deepspeed.log": (5, None, {"loss": (5, 11.00492, 9.927882)}),
    "torchtitan/llama3_bf16.txt": (77, None, {"loss": (77, 12.27975, 1.27381)}),
    "torchtitan/llama3_nvfp4.txt": (77, None, {"loss": (77, 12.12513, 1.26874)}),
    "torchtitan/llama3_oom.txt": (1, None, {"loss": (1, 12.05834, 12.05834)}),
    "hf/whisper_trainer_state.json": (
        2101, None, {"loss": (2000, 2.936, 0.8333), "eval_loss": (100, 1.186891, 0.51278)}
    ),
    "written/nvlog_ncf.log": (60, 6.25, {"loss": (12, 0.6931, 0.312), "eval_accuracy": (3, 0.8125, 0.9042)}),
    "written/nvlog_tacotron2.log": (
        53, 17.66,
        {"loss": (6, 41.25, 24.875), "val_iter_loss": (2, 37.125, 26.5), "train_iter_items/sec": (6, 4800, 7500)}
    ),
    "written/nvlog_two_workers.log": (38, None, {"loss": (4, 0.71, 0.47), "eval_accuracy": (2, 0.78, 0.86)}),
    "written/mllog_v4.log": (39, 600, {"loss": (9, 2.8412, 1.2473), "eval_accuracy": (3, 0.9613, 0.9231)}),
    "written/dllogger_stdout.log": (21, None, {"loss": (16, 6.9021, 3.6249), "val.loss": (2, 4.9013, 3.8874)}),
    "written/megatron_lm.log": (16, None, {"loss": (16, 10.98213, 7.958314), "lm loss value": (4, 9.351208, 7.931554)}),
    "written/hf_stdout.log": (27, None, {"loss": (24, 2.6124, 1.138), "eval_loss": (2, 1.402716, 1.218)}),
}  # fmt: skip


@pytest.fixture
def sample(samples, load):
    return lambda name: load(samples / "training" / name)


@pytest.mark.parametrize("name", FACTS)
def test_figures(sample, name):
    records, run_time, series = FACTS[name]
    log = sample(name)
    assert log.files[["status", "records", "skipped"]].values.tolist() == [["ok", records, 0]]
    metrics = log.metrics.query("worker == 0").set_index("metric")
    assert ("loss" in metrics.index) == ("loss" in series)
    for metric, figures in series.items():
        assert metrics.loc[metric, ["count", "first", "last"]].tolist() == pytest.approx(figures, abs=6e-7)
    if run_time:
        assert log.run["duration_s"] == pytest.approx(run_time, abs=6e-4)


def test_positions(sample):
    assert len(set(sample("dllogger/eventbert_dllogger.json").values("loss", "step"))) == 1563
    assert sample("megatron/superbench_megatron_deepspeed.log").values("loss", "line")[0] == 1429
    assert sample("written/hf_stdout.log").values("loss", "step") == list(range(10, 241, 10))
    assert sample("written/megatron_lm.log").values("loss", "step") == [*range(1, 9), *range(5, 13)]
    second = sample("written/nvlog_two_workers.log").points.query("worker == 1")
    assert second[["epoch", "value"]].values.tolist() == [[0, 0.73], [0, 0.61], [1, 0.55], [1, 0.44]]
    whisper = sample("hf/whisper_trainer_state.json")
    assert whisper.values("loss", "step") == list(range(50, 100_001, 50))
    best = whisper.points.query("metric == 'eval_wer'").nsmallest(1, "value")
    assert best[["step", "value"]].values.tolist() == [[98000, pytest.approx(24.878197)]]


@pytest.mark.parametrize(("name", "highest", "has_mfu"), [("bf16", 22402, True), ("nvfp4", 32004, False)])
def test_torchtitan_speed(sample, name, highest, has_mfu):
    log = sample(f"torchtitan/llama3_{name}.txt")
    assert max(log.values("tps")) == highest
    assert bool(log.values("mfu")) == has_mfu
    assert log.run["steps"] == 760


def test_score(sample):
    results = sample(TPU)
    assert results.runs["score_s"].tolist() == pytest.approx([50.858] * 10, abs=6e-4)
    assert "0.8476 min (50.858 s)" in results.findings["message"].item()


def test_only_the_runs_with_incidents_have_warnings(sample):
    everything = sample("")
    of_trackers = "/(?:tensorboard|wandb)/"  # which have tests of their own
    found = everything.findings.query("severity != 'info'")
    found = found[~found["run"].str.contains(of_trackers)]
    assert set(zip(found["run"].str.rpartition("/")[2], found["rule"], found["subject"], strict=True)) == {
        ("llama3_oom.txt", "crash", "out of memory"),
        ("megatron_lm.log", "non_finite", "loss"),
        ("megatron_lm.log", "restart", "5"),
        ("eventbert_dllogger.json", "loss_spike", "1198"),  # 2.55, then 2.89, 3.14, 3.12
    }
    runs = everything.runs.query("status != 'success'")
    runs = runs[~runs["run"].str.contains(of_trackers)]
    assert dict(zip(runs["run"].str.rpartition("/")[2], runs["status"], strict=True)) == {
        "llama3_oom.txt": "crashed",
        "nvlog_two_workers.log": "aborted",
        "example_stdout_log.json": "unfinished",
    }


def test_report_keeps_the_order_and_equal_values(gpulens, samples):
    report = gpulens("training", samples / "training/written/nvlog_ncf.log").json
    assert report["epoch"] == {"x": [0, 1, 2], "eval_accuracy": [0.8125, 0.9042, 0.9042], "it_per_sec": [2, 2.6667, 4]}
    assert report["iter"]["loss"][0] == [0.6931, 0.5874, 0.6102, 0.4985]
    assert report["run"]["run_time"] == pytest.approx(6.25)


def test_losing_throughput_fails_the_gate_and_gaining_it_does_not(gpulens, samples):
    bf16, nvfp4 = (samples / f"training/torchtitan/llama3_{name}.txt" for name in ("bf16", "nvfp4"))
    assert gpulens("compare", bf16, nvfp4, "--fail-over", 5).code == 0
    assert gpulens("compare", nvfp4, bf16, "--fail-over", 5).code == 1
