"""Curves in no specific format, in a folder. Each layout is as the framework in its id prints it."""

import json

import pytest

LOSSES = [2.75, 2.5, 2.25]
BAR = "10%|#  | {step}/100 [00:01<00:09,  9.0it/s"

BY_STEP = {
    "nanogpt": "iter {step}: loss {loss}, time 210.00ms, mfu 31.00%",
    "modded-nanogpt": "step:{step}/900 train_loss:{loss} train_time:140ms step_avg:140.00ms",
    "detectron2": "[03/02 09:00:{step}] d2.utils.events INFO:  eta: 1:00:00  iter: {step}  total_loss: {loss}",
    "mmengine": "2026/03/02 09:00:{step} - mmengine - INFO - Iter(train) [  {step}/900]  lr: 1.0e-04  loss: {loss}",
    "fairseq json": '[09:00:00][train_inner][INFO] - {{"epoch": 1, "loss": "{loss}", "num_updates": "{step}"}}',
    "fairseq simple": "epoch 001:     {step} / 1000 loss={loss}, nll_loss=5.5, wps=50000, num_updates={step}",
    "verl": "(main_task pid=5) step:{step} - actor/pg_loss:np.float64({loss}) - timing_s/step:12.1",
    "lightning": f"Epoch 0:  {BAR}, v_num=0, train_loss_step={{loss}}]",
    "tqdm redrawn": f"Steps:  {BAR}, step_loss=8.8]\rSteps:  {BAR}, step_loss={{loss}}]",
    "tqdm description": f"loss: {{loss}}:  {BAR}]",
    "behind a bar": f"{BAR}]step {{step}} loss {{loss}}",
    "timm": "Train: 0 [  {step}/1251 (  4%)]  Loss: {loss} (6.9)\nTest: [  48/48]  Loss:  9.5 (9.5)",
    "unlabelled evaluation": "Epoch: [0] [{step}/900] loss: {loss}\nEpoch: [0] [5/9] loss: 9.5",
    "tutorial": "[1,    {step}] loss: {loss}",
    "tensor": "iter: {step}, loss: tensor({loss}, device='cuda:0', grad_fn=<AddBackward0>)",
    "words": "Average loss at step {step}: {loss}",
    "litgpt": "Epoch 1 | iter {step} step {step} | loss train: {loss}, val: n/a",
    "before a dict": "step {step} loss={loss} lr={{'encoder': 0.1}}",
    "before prose": "step {step} loss={loss} sample: it was a dark night and the wind",
    "a counter": '{{"i": {step}, "loss": {loss}}}',
    "olmo": "INFO [step={step}/900,epoch=0]\n    train/CrossEntropyLoss={loss}",
    "with settings": '{{"step": {step}, "train/loss": {loss}, "seed": 1, "batch_size": 8}}',
    "dict after a heading": "INFO - Step {step}: {{'loss': {loss}, 'acc': 0.5}}",
}  # fmt: skip
BY_EPOCH = {
    "keras": "Epoch {epoch}/9\n 5/60 [=>....] - ETA: 1s - loss: 7.7\b\b\b60/60 [======] - 3s 7ms/step - loss: {loss}",
    "keras 3": "Epoch {epoch}/9\n60/60 ━━━ 0s 7ms/step - loss: 8.8\r60/60 ━━━ 3s 7ms/step - loss: {loss} - acc: 0.5",
    "keras evaluate": "Epoch {epoch}/9\n60/60 - 3s - loss: {loss}\n9/9 - 1s - loss: 9.5",
    "heading": "Epoch {epoch}/9\n----------\ntrain Loss: {loss} Acc: 0.5\nval Loss: 9.5 Acc: 0.4",
    "many words": "Loss of batch at epoch {epoch} : {loss}\nLoss on the test set: 9.5",
    "two words": "Epoch: {epoch} \tTraining Loss: {loss} \tValidation Loss: 9.5",
    "fastai": "epoch     train_loss  valid_loss  time\n{epoch}         {loss}    9.5    00:12",
    "yolo": "Epoch  GPU_mem  box_loss\n{epoch}/9  2.5G  8.8:  50%|# | 4/8 [\r{epoch}/9  2.5G  {loss}: 100%|##| 8/8 [",
}  # fmt: skip


def three_records(layout):
    return "".join(
        layout.format(epoch=number, step=10 * number, loss=loss) + "\n" for number, loss in enumerate(LOSSES, 1)
    )


@pytest.fixture
def in_folder(tmp_path, load):
    def write_and_read(text, name="run.txt"):
        (tmp_path / name).write_text(text)
        return load(tmp_path)

    return write_and_read


@pytest.mark.parametrize("layout", BY_STEP.values(), ids=BY_STEP)
def test_losses_by_step(in_folder, load, tmp_path, layout):
    log = in_folder(three_records(layout))
    assert (log.values("loss"), log.values("loss", "step")) == (LOSSES, [10, 20, 30])
    assert log.verdicts == []
    assert load(tmp_path / "run.txt").points.equals(log.points)


@pytest.mark.parametrize("layout", BY_EPOCH.values(), ids=BY_EPOCH)
def test_losses_by_epoch(in_folder, layout):
    log = in_folder(three_records(layout))
    assert (log.values("loss"), log.values("loss", "epoch")) == (LOSSES, [1, 2, 3])
    assert log.verdicts == []


def test_a_loss_without_a_position_and_a_setting_like_it(in_folder):
    log = in_folder("rank_loss: 0.1\n" + three_records("loss: {loss}"))
    assert log.points[["metric", "value"]].values.tolist() == [["loss", loss] for loss in LOSSES]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metrics.csv", "epoch,step,train_loss\n0,1,2.5\n0,2,nan\n"),
        ("log.jsonl", '{"current_steps": 1, "loss": 2.5}\n{"current_steps": 2, "loss": NaN}\n'),
        ("history.json", json.dumps({"epoch": [1, 2], "loss": [2.5, float("nan")]}, indent=1)),
        ("history.json", json.dumps([{"step": 1, "loss": 2.5}, {"step": 2, "loss": float("nan")}])),
    ],
)
def test_a_nan_in_a_folders_table(in_folder, name, text):
    assert in_folder(text, name).verdicts == [("error", "non_finite", "loss")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("claims.csv", "insurer,loss\n1,2.5\n"),
        ("payments.csv", "step,amount\n1,2.5\n"),
        ("recipes.jsonl", '{"step": 1, "minutes": 5}\n' * 5),
        ("history.json", '{"loss": [2.5, 2.25]}'),
    ],
)
def test_a_table_that_may_be_a_data_set_is_read_only_by_name(in_folder, load, tmp_path, name, text):
    assert in_folder(text, name).files[["status", "unread"]].values.tolist() == [["skipped", True]]
    assert load(tmp_path / name).files["status"].item() == "ok"


def test_a_history_with_a_gap_and_one_that_is_cut(in_folder):
    text = json.dumps({"epoch": [1, 2, 3], "loss": [None, 2.5, 2.25]}, indent=1)
    assert in_folder(text, "history.json").values("loss", "epoch") == [2, 3]
    assert in_folder(text[:-9], "history.json").files["status"].item() == "failed"


def test_a_nan_in_one_of_several_losses(in_folder):
    lines = [f"step {step} Loss_D: {0.5 if step < 4 else 'nan'} Loss_G: 2.5\n" for step in range(9)]
    assert in_folder("".join(lines)).verdicts == [("error", "non_finite", "Loss_D")]


@pytest.mark.parametrize(("losses", "errors"), [("nan nan 2.5 2.25", 0), ("2.5 2.25 nan nan", 1), ("nan nan nan", 1)])
def test_a_bar_shows_nan_until_it_has_a_loss(in_folder, losses, errors):
    bars = [f"Epoch 0: {BAR.format(step=step)}, loss={loss}]\r" for step, loss in enumerate(losses.split())]
    assert len(in_folder("".join(bars) + "\n").findings) == errors


def test_lightnings_best_scores(in_folder):
    log = in_folder(three_records("Metric val_loss improved by 0.25 >= min_delta = 0.0. New best score: {loss}"))
    assert log.values("best val_loss") == LOSSES


def test_names_of_several_words(in_folder):
    log = in_folder("Step: 1 | Loss: 2.5 | Tokens per second: 900 | MFU (%): 9.3 | Global batch size: 8\n")
    assert log.metrics["metric"].tolist() == ["loss", "Tokens per second", "MFU (%)", "Global batch size"]


def test_source_code_above_the_log(in_folder):
    code = "def evaluate():\n    return float(val_loss.item()), float(acc.item())\n3, 4\n    val_loss = 0.0\n"
    log = in_folder(code + three_records("step:{step}/30 train_loss:{loss}"))
    assert log.metrics["metric"].tolist() == ["loss"]
    assert (log.verdicts, log.run["status"]) == ([], "success")


def test_a_loop_that_begins_again_is_no_restart(in_folder):
    lap = "".join(f"[{step}/30] loss: 2.5\n" for step in (10, 20, 30))
    log = in_folder(lap * 2)
    assert (log.values("loss", "step"), log.verdicts) == ([10, 20, 30, 40, 50, 60], [])


def test_folds_in_one_file_lost_no_work(in_folder):
    assert in_folder(three_records("Epoch {epoch} loss {loss}") * 2).verdicts == [("info", "restart", "1")]


def test_an_error_after_the_last_epoch_is_a_crash(in_folder):
    error = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1\n'
    assert in_folder(three_records("Epoch {epoch}/3 loss {loss}")).run["status"] == "success"
    assert in_folder(three_records("Epoch {epoch}/3 loss {loss}") + error).run["status"] == "crashed"


@pytest.mark.parametrize(
    ("text", "status", "points"),
    [
        (three_records("iter {step}: loss {loss}, mfu 31.00%")[:-1], "ok", 3),
        (three_records("iter {step}: loss {loss}")[:-2], "partial", 2),
        ("step,loss,phase\n" + three_records("{step},{loss},train")[:-1], "ok", 3),
        ("step,loss\n" + three_records("{step},{loss}")[:-2], "partial", 2),
    ],
)
def test_a_last_line_without_its_newline(in_folder, text, status, points):
    log = in_folder(text)
    assert (log.files["status"].item(), log.values("loss")) == (status, LOSSES[:points])


def test_units_in_cells(in_folder):
    log = in_folder("step,loss,wait\n1,\"tensor(2.5, device='cuda:0')\",12.5 s\n", "a.csv")
    assert (log.values("loss"), log.values("wait")) == ([2.5], [12.5])


@pytest.mark.parametrize(
    "stamps",
    [
        ("2026-03-29T01:59:00+01:00", "2026-03-29T03:01:00+02:00"),
        ("2026-03-29 00:59:00Z", "2026-03-29 03:01:00 +0200"),
        ("2026/03/02 09:00:00", "2026/03/02 09:02:00"),
    ],
)
def test_two_minutes_in_any_spelling(in_folder, stamps):
    log = in_folder("".join(f"{stamp} step {step} loss 2.5\n" for step, stamp in enumerate(stamps, 1)))
    assert log.run["duration_s"] == 120
