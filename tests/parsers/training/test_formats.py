"""Each format's own traps."""

import json
from math import nan

import pytest

from tests.parsers.training.writers import START, bar, mllog_line, nvlog_line


def with_nans(values):
    return pytest.approx(values, nan_ok=True)


def nvlog(*records):
    return [nvlog_line(START + second, *record) for second, record in enumerate(records)]


class TestNvlog:
    def test_position_is_state_and_a_values_own_wins(self, read):
        log = read(
            *nvlog(
                ("train_epoch_start", 0),
                ("data/wait", 1.5),
                ("train_iter_start", 7),
                ("train_iter_stop", 7),
                ("data/wait", 2.5),
                ("train_epoch_stop", 0),
                ("data/wait", 3.5),
                ("train_epoch", 1),
                ("data/wait", 4.5),
                ("data/wait", {"epoch": 5, "iteration": 6, "value": 5.5}),
            )
        )
        assert log.values("data/wait", "epoch") == [0, 0, 0, 1, 5]
        assert log.points["step"].fillna(-1).tolist() == [-1, 7, 7, -1, 6]

    @pytest.mark.parametrize("label", ["{}", "[{}]", "{}: ", "[rank{}]:"])
    def test_each_worker_has_its_own_state(self, read, label):
        lines = nvlog(("train_epoch_start", 3), ("train_epoch_start", 4), ("a_loss", 0.5), ("a_loss", 0.25))
        log = read(*(label.format(worker) + line for worker, line in zip((0, 12, 0, 12), lines, strict=True)))
        assert log.points[["worker", "epoch", "value"]].values.tolist() == [[0, 3, 0.5], [12, 4, 0.25]]

    def test_a_workers_digit_is_not_taken_for_the_end_of_a_number(self, read):
        first, second = nvlog(("a_loss", 0.5), ("a_loss", 0.25))
        log = read(f"0{first}1{second}")
        assert log.points[["worker", "value"]].values.tolist() == [[1, 0.25]]

    def test_settings_are_metrics_only_if_they_change(self, read):
        log = read(
            *nvlog(
                ("args", {"lr": 0.1, "model": {"depth": 50}, "sizes": [1, 2]}),
                ("opt_name", "DEFERRED: c023"),
                *[("model_hp_dense", width) for width in (64, 128)],
                *[
                    record
                    for epoch, rate in enumerate((0.1, 0.01))
                    for record in (("train_epoch", epoch), ("eval_target", 0.7), ("opt_learning_rate", rate))
                ],
                ("stats", {"gpu": {"power": 250}}),
            )
        )
        assert log.metrics["metric"].tolist() == ["opt_learning_rate", "stats_gpu_power"]
        assert log.setting == {
            "args_lr": "0.1",
            "args_model_depth": "50",
            "args_sizes": "[1, 2]",
            "opt_name": "DEFERRED: c023",
            "model_hp_dense": "128",
            "eval_target": "0.7",
            "opt_learning_rate": "0.01",
        }

    @pytest.mark.parametrize(
        ("value", "status"),
        [(None, "success"), ({"success": "true"}, "success"), ({"success": "false"}, "aborted"),
         ({"success": False}, "aborted")],
    )  # fmt: skip
    def test_a_run_that_starts_twice_is_one(self, read, value, status):
        log = read(*nvlog(("run_start",), ("run_start",), ("eval_start",), ("run_stop", value)))
        assert (log.run["status"], log.run["duration_s"]) == (status, 3)
        assert log.phases[["phase", "count", "open"]].values.tolist() == [["run", 1, 0], ["eval", 1, 1]]
        assert log.phases["total_s"].tolist() == with_nans([3, nan])

    def test_only_a_final_tag_is_whole_without_its_newline(self, read):
        assert read(text="\n".join(nvlog(("run_start",), ("run_final",)))).files["records"].item() == 2
        assert read(text="\n".join(nvlog(("run_start",), ("run_stop",)))).run["status"] == "unfinished"


class TestMlperf:
    def test_overlapping_blocks_pair_by_their_epoch(self, read):
        edges = [(0, "start", 1), (1, "start", 2), (2, "start", 3), (10, "stop", 2), (30, "stop", 1)]
        log = read(*(mllog_line(START + at, f"block_{edge}", first_epoch_num=epoch) for at, edge, epoch in edges))
        assert log.phases[["count", "total_s", "open"]].values.tolist() == [[3, 39, 1]]

    def test_ranks_share_their_blocks(self, read):
        lines = [f"{rank}: {mllog_line(START + rank, 'init_start')}" for rank in range(3)]
        log = read(*lines, f"0: {mllog_line(START + 9, 'init_stop')}")
        assert log.phases[["count", "total_s", "open"]].values.tolist() == [[1, 9, 0]]

    def test_shapes_of_an_accuracy(self, read):
        values = ["0.25", [0.5], [0.6, 0.7], {"BBOX": 0.3}]
        log = read(*(mllog_line(START, "eval_accuracy", value, epoch_num=-1, step_num=4) for value in values))
        assert log.points[["metric", "epoch", "step", "value"]].values.tolist() == [
            [f"eval_accuracy{suffix}", -1, 4, value]
            for suffix, value in (("", 0.25), ("", 0.5), ("_0", 0.6), ("_1", 0.7), ("_BBOX", 0.3))
        ]

    def test_a_header_at_time_zero_has_no_time(self, read):
        log = read(mllog_line(0, "submission_org", "a"), *(mllog_line(START + n, "train_loss", 2.0) for n in (0, 5)))
        assert (log.run["duration_s"], log.setting, len(log.problems)) == (5, {"submission_org": "a"}, 0)

    @pytest.mark.parametrize(
        ("benchmark", "seconds", "score"),
        [
            ("bert", [10, 20, 30, 50, 90], (20 + 30 + 50) / 3),
            ("bert", [10, -5, 30, 50, 90], (30 + 50 + 90) / 3),
            ("bert", [10, -5, -30, 50, 90], nan),
            ("unet3d", [1, 2, 3, 4, 50, 70, 80, 90, -1, -1], 60),
        ],
    )
    def test_score(self, tmp_path, load, benchmark, seconds, score):
        """A negative time stands for a run that failed."""
        for number, took in enumerate(seconds):
            lines = [
                mllog_line(START - 99, "submission_benchmark", benchmark),
                mllog_line(START, "run_start"),
                mllog_line(START + abs(took), "run_stop", status="success" if took > 0 else "aborted"),
            ]
            (tmp_path / f"result_{number}.txt").write_text("\n".join(lines))
        results = load(tmp_path)
        assert results.runs["score_s"].tolist() == with_nans([score] * len(seconds))
        assert results.verdicts == [("info" if score == score else "warning", "mlperf_score", str(tmp_path))]


class TestDllogger:
    @staticmethod
    def stdout(*texts):
        return [f"DLL 2023-02-14 11:30:0{n}.407696 - {text}" for n, text in enumerate(texts)]

    def test_levels_are_kept_apart(self, read):
        steps = [([0, 1.0], 4), ([0, 1, 0], 3), ([0], 2), ([], 1)]
        log = read(*(f"DLLL {json.dumps({'step': step, 'data': {'loss': v, 'x': None}})}" for step, v in steps))
        assert log.metrics["metric"].tolist() == ["loss", "loss (validation)", "loss (epoch)", "loss (summary)"]
        assert (log.metrics["last"].tolist(), log.run["status"]) == ([4, 3, 2, 1], "success")

    def test_names_units_and_odd_values(self, read):
        text = "(2, 5) loss : 6.87 (6.85) None hr@10 : 0.95  L1 dice : 0.5 % eta : 0:08:26  best : None  ips : 3 img/s"
        log = read(*self.stdout(text))
        assert log.points[["metric", "value"]].values.tolist() == [
            ["loss", 6.87], ["hr@10", 0.95], ["L1 dice", 0.5], ["eta", 506], ["ips", 3]
        ]  # fmt: skip

    @pytest.mark.parametrize(
        "text",
        [
            "Epoch: 2 Iteration: 5  loss : 1.5 nat",
            "Training Epoch: 2 Training Iteration: 5  average_loss : 1.5 ",
            "epoch    2 | iter   5/48 | loss 1.5 | mel loss 35.04 |    5730.98 frames/s | took 24.54 s",
        ],
    )
    def test_steps_in_words(self, read, text):
        points = read(*self.stdout(text)).points
        assert points.loc[0, ["metric", "epoch", "step", "value"]].tolist() == ["loss", 2, 5, 1.5]

    def test_settings_that_span_lines(self, read):
        settings, step = self.stdout(
            "PARAMETER batch size : 64  model : Net(\n  (fc): Linear\n)  seed : 1 ", "(0,) a : 1 "
        )
        log = read(settings, "unrelated : output", step)
        assert log.setting == {"batch size": "64", "model": "Net( (fc): Linear )", "seed": "1"}
        assert log.files["records"].item() == 2


class TestMegatron:
    @staticmethod
    def line(step, fields="", skipped=0, nans=0):
        counters = f"number of skipped iterations: {skipped} | number of nan iterations: {nans} |"
        return f" iteration {step}/ 100 | elapsed time per iteration (s): 2.0 | {fields} loss scale: 1.0 | {counters}"

    def test_a_missing_loss_is_nan_unless_every_step_was_skipped(self, read):
        log = read(
            self.line(10, skipped=10),
            self.line(20, "lm loss: 2.5E+00 |"),
            self.line(30, "lm loss: 0.000000E+00 |", skipped=10),
            self.line(40, "mtp_1 loss: 1.0 |"),
            self.line(50, skipped=1),
        )
        assert log.values("loss", "step") == [20, 40, 50]
        assert log.values("loss") == with_nans([2.5, nan, nan])
        assert log.run["duration_s"] == 100

    def test_a_loss_that_is_nan_from_the_start(self, read):
        assert read(self.line(1, "grad norm: nan |")).verdicts == [("error", "non_finite", "loss")]

    def test_a_loss_by_another_name(self, read):
        assert read(self.line(1, "dpo loss: 0.5 | aux loss: 0.1 |")).values("loss") == [0.5]

    def test_nan_steps_that_were_skipped(self, read):
        log = read(self.line(10, "lm loss: 2.5 |"), self.line(20, "lm loss: 2.4 |", skipped=2, nans=2))
        assert log.verdicts == [("warning", "non_finite", "loss")]

    def test_a_line_that_breaks_off_keeps_its_closed_fields(self, read):
        log = read(self.line(1, "lm loss: 2.5 |"), self.line(2, "lm loss: 2.4").partition(" loss scale")[0] + "Loading")
        assert (log.values("loss"), len(log.values("elapsed time per iteration (s)"))) == ([2.5], 2)
        assert log.problems["line"].tolist() == [2]

    def test_a_line_that_breaks_off_at_a_bar_before_its_loss_is_reported(self, read):
        log = read(self.line(1, "lm loss: 2.5 |"), self.line(2, "lm loss: 2.4 |").partition("lm loss")[0])
        assert (log.values("loss"), log.problems["line"].tolist()) == ([2.5], [2])

    def test_forks(self, read):
        fields = "lm_loss: 2.5 | a (ms): 2701.3/2712.7 | b: 615.5 (avg 615.1) | mem: 227.35GB/28.63GB/88.81% |"
        log = read(f" samples/sec: 51.2 |{self.line(1, fields)}")
        first = dict(zip(log.metrics["metric"], log.metrics["first"], strict=True))
        assert {"loss": 2.5, "a (ms)": 2701.3, "b": 615.5, "mem": 227.35, "samples/sec": 51.2}.items() <= first.items()

    def test_arguments_evaluations_and_the_last_iteration(self, read):
        log = read(
            "async_io ....... [OKAY]",
            "---- arguments ----",
            "  world_size ....... 16",
            "---- end of arguments ----",
            "saving checkpoint at iteration 100 to out",
            self.line(100, "lm loss: 2.5 |"),
            " validation loss at iteration 100 on validation set | lm loss value: NAN | lm loss PPL: 4.8E+08 |",
            " validation loss at iteration 100 on test set | lm loss value: 2.75 |",
        )
        assert log.values("lm loss value") + log.values("test lm loss value") == with_nans([nan, 2.75])
        assert (log.setting, log.files["records"].item(), log.run["status"]) == ({"world_size": "16"}, 1, "success")


class TestMegatronsRelatives:
    def test_nemos_iterations_begin_again_in_each_epoch(self, read):
        line = "Training epoch {}, iteration {}/3 | global_step: {} | reduced_train_loss: 2.5 | lr: 0.1"
        log = read(*(line.format(*divmod(step, 4), step) for step in range(10)))
        assert (log.values("loss", "step"), log.values("loss", "epoch")[-1]) == ([*range(10)], 2)
        assert (log.verdicts, log.run["status"]) == ([], "unfinished")

    def test_neoxs_changing_unit(self, read):
        log = read(*(f" iteration 1/9 | flops: {speed}FLOPS | lm_loss: 2.5 |" for speed in ("500.0G", "90.0T", "1.5P")))
        assert log.values("flops") == [0.5, 90, 1500]

    def test_the_oldest_spelling(self, read):
        log = read(
            " iteration 5/9 | learning rate 1.0E-04 | lm loss 2.500000E+00 |",
            " validation loss at iteration 5 | LM loss: 3.000000E+00 | LM PPL: 2.000000E+01",
        )
        assert log.points["value"].tolist() == [1e-4, 2.5, 3, 20]
        assert log.problems.empty

    def test_several_validation_sets(self, read):
        results = (f"valid_{name} loss at iteration 5 | lm loss value: {n} |" for n, name in enumerate(("de", "fr"), 3))
        log = read(" iteration 5/9 | lm loss: 2.5 |", *results)
        assert (log.values("lm loss value (de)"), log.values("lm loss value (fr)")) == ([3], [4])


def test_nvlog_with_words_for_tags_and_its_own_iteration(read):
    records = ("iteration", 20), ("total_loss", 2.5), ("Top-1 Accuracy", 61.5), ("Closing the session ...",)
    log = read(*nvlog(*records))
    assert (log.values("loss", "step"), log.values("Top-1 Accuracy")) == ([20], [61.5])
    assert log.problems.empty


def test_torchtitan(read):
    heading = "[titan] 2026-07-12 12:29:48,557 - root - INFO - "
    log = read(
        f"{heading}CUDA capacity: NVIDIA GB200 with 184.30GiB memory",
        f"{heading}step: 10  loss:  3.5  memory: 174.49GiB(94.68%)  tps: 22,060  tflops: 1,064.40  mfu: N/A",
        f"{heading}step: 10  loss: -1.0000  memory: 9.00GiB(4.00%)  mfu: N/A",
        f"{heading}validate step: 10  loss:  3.75",
    )
    assert log.points[["metric", "value"]].values.tolist() == [
        ["loss", 3.5], ["memory", 174.49], ["tps", 22060], ["tflops", 1064.4], ["memory", 9], ["validate loss", 3.75]
    ]  # fmt: skip
    assert log.setting == {"gpu": "NVIDIA GB200"}


class TestTrainer:
    @staticmethod
    def entry(loss, epoch):
        return f"{{'loss': {loss}, 'learning_rate': 5e-05, 'epoch': {epoch}}}"

    def test_steps_come_from_the_training_bar_alone(self, read):
        log = read(
            f"\rMap: {bar(5, 900, 1)}",
            f"\r{bar(10, 40, 8)}\r{self.entry('nan', 0.5)}",
            f"\r{bar(20, 40, 16)}{self.entry(repr('1.138'), repr('1'))}",
            f"\r{bar(2, 4, 1)}\x1b[A\r{bar(4, 4, 2)}\x1b[A\r{{'eval_loss': 1.25, 'eval_runtime': 2.0, 'epoch': 1.0}}",
            f"\r{bar(40, 40, 36)}\r{{'train_runtime': 36.0, 'train_loss': 0.5, 'epoch': 2.0}}",
        )
        assert (log.values("loss", "step"), log.values("eval_loss", "step")) == ([10, 20], [20])
        assert log.values("loss") == with_nans([nan, 1.138])
        assert (log.run["status"], log.run["duration_s"]) == ("success", 36)

    @pytest.mark.parametrize("bars", [[], [f"\r{bar(step, 40, step)}" for step in range(41)]], ids=["none", "early"])
    def test_without_usable_bars_only_the_epoch_is_known(self, read, bars):
        log = read(*bars, *(self.entry(3 - n / 10, 0.01) for n in range(4)))
        assert log.points["step"].isna().all()
        assert (log.values("loss", "epoch"), log.verdicts) == ([0.01] * 4, [])

    def test_a_named_training_bar_and_an_entrys_own_step(self, read):
        log = read(f"\rTrain: {bar(10, 40, 8)}{{'loss': 2.5, 'learning_rate': 0.1}}")
        assert log.values("loss", "step") == [10]
        assert read("{'loss': 2.5, 'epoch': 0.5, 'global_step/max_steps': '7/14'}").values("loss", "step") == [7]

    def test_an_evaluations_bar_among_sparsely_drawn_ones(self, read):
        lines = [f"{bar(step, 9000, step)}\n{self.entry(2.5, 0.01)}" for step in (95, 199)]
        log = read(*lines, bar(300, 9000, 300), bar(3, 700, 0), self.entry(2.4, 0.02))
        assert log.values("loss", "step") == [95, 199, 300]

    def test_a_bar_that_begins_again_is_a_new_launch(self, read):
        first = [f"\r{bar(step, 99, 2 * step)}\r{self.entry(2.5, step / 100)}" for step in range(1, 21)]
        second = [f"\r{bar(step, 99, 200 + 2 * step)}\r{self.entry(2.5, step / 100)}" for step in range(21, 41)]
        log = read(*first, f"\r{bar(0, 99, 0)}", *second)
        assert (log.run["duration_s"], log.verdicts) == (40 + 280, [])

    @staticmethod
    def state(steps=6, indent=2):
        history = [{"epoch": (n % 4 + 1) / 4, "loss": 3 - n / 10, "step": n + 1} for n in range(steps)]
        return json.dumps({"global_step": steps, "log_history": history, "max_steps": 6}, indent=indent)

    @pytest.mark.parametrize("indent", [2, None])
    def test_state(self, read, indent):
        log = read(text=self.state(indent=indent))
        assert log.values("loss", "line") == ([4, 9, 14, 19, 24, 29] if indent else [1] * 6)
        assert (log.run["status"], log.verdicts) == ("success", [])
        assert log.setting == {"global_step": "6", "max_steps": "6"}
        assert read(text=self.state(5, indent)).run["status"] == "unfinished"

    def test_a_cut_state_keeps_its_intact_entries(self, read):
        text = self.state()
        for cut in range(text.index("},") + 1, len(text), 23):
            log = read(text=text[:cut])
            assert log.values("loss") == [3 - n / 10 for n in range(text[:cut].count("}"))]
            assert log.files["status"].item() == "partial"

    def test_damage_costs_only_its_own_entry(self, read):
        log = read(text=self.state().replace("2.8", "2.\0\0").replace("2.6", "[" * 99 + "]" * 99))
        assert (log.values("loss", "step"), log.problems["line"].tolist()) == ([1, 2, 4, 6], [14, 24])

    def test_an_incident_is_told_once_for_all_checkpoints(self, tmp_path, load):
        for steps in (4, 6):
            (tmp_path / f"checkpoint-{steps}").mkdir()
            (tmp_path / f"checkpoint-{steps}/trainer_state.json").write_text(self.state(steps).replace("2.9", "NaN"))
        assert load(tmp_path).findings["run"].tolist() == [str(tmp_path / "checkpoint-6/trainer_state.json")]


@pytest.mark.parametrize(
    "text",
    [
        "step 10 loss=2.5 lr=1e-4\nstep 20 loss=2.25 lr=1e-4\neval step 20 loss=3\n",
        "iter 10: loss 2.5, time 120.5ms\niter 20: loss 2.25, time 99ms\nstep 20: val loss 3.0\n",
        "Epoch [1/2], Step [10/20], Loss: 2.5\nEpoch [1/2], Step [20/20], Loss: 2.25\nEpoch 1 step 20 val_loss: 3\n",
        '{"_step": 10, "train": {"loss": 2.5}}\n{"_step": 20, "train": {"loss": 2.25}, "val": {"loss": 3}}\n',
        '{"iter": 10, "loss": 2.5}\n{"iter": 20, "loss": 2.25}\n{"mode": "val", "iter": 20, "loss": 3}\n',
        "step 10 loss 2.5\nstep 20 loss 2.25\nstep 20 validation loss 3\n",
        "step 10 loss 2.5\nstep 20 loss 2.25\nEvaluation at step 20: loss 3\n",
        "step 10 loss 2.5\nstep 20 loss 2.25\nstep 20 | Eval | loss 3\n",
        "step 10 loss 2.5\nstep 20 loss 2.25\nval loss 3\n",
        "Epoch: [0][10/20] Loss 2.5 (2.6)\nEpoch: [0][20/20] Loss 2.25 (2.4)\nEpoch(val) [0][5/5] loss: 3\n",
        "Epoch 1, Batch 10/20, Loss: 2.5\nEpoch 1, Batch 20/20, Loss: 2.25\nEpoch 1, val loss: 3\n",
        "{'step': 10, 'loss': 2.5}\n{'step': 20, 'loss': 2.25}\n{'step': 20, 'split': 'val', 'loss': 3}\n",
        "My run\n\nstep,train_loss,val_loss\n10,2.5,\n20,2.25,\n20,,3\n",
        '"Step";"Loss";"val_loss"\n10;2,5;\n20;2,25;3\n',
        "step\tmetric\tvalue\n10\tloss\t2.5\n20\tloss\t2.25\n20\tval_loss\t3\n",
    ],
)
def test_last_resort(read, text):
    log = read(text=text)
    assert (log.values("loss"), log.values("loss", "step")) == ([2.5, 2.25], [10, 20])
    assert log.points.loc[log.points["metric"].str.contains("val"), "value"].tolist() == [3]
    assert log.runs["status"].isna().all()
    assert log.files["status"].item() == "ok"


def test_abbreviated_numbers(read):
    log = read("step 900 | loss: 2.5 | tokens_per_sec: 980K", "step 1.1k | loss: 2.25 | tokens_per_sec: 1.1M")
    assert (log.values("tokens_per_sec"), log.values("loss", "step")) == ([980_000, 1_100_000], [900, 1100])


def test_an_ambiguous_comma_is_refused(read):
    log = read("step\tloss", "1\t2.5", "2\t1,234")
    assert log.values("loss") == [2.5]
    assert "1,234" in log.problems["problem"].item()


def test_a_table_as_a_spreadsheet_saves_it(read):
    log = read("step;timestamp;loss;lr", "1.000;02.03.2026 09:00;2,5;#DIV/0!", "2 000;02.03.2026 09:10;2,25 ca.;0,1")
    assert log.points[["metric", "step", "value"]].values.tolist() == [["loss", 1000, 2.5], ["lr", 2000, 0.1]]
    assert [problem.split()[0] for problem in log.problems["problem"]] == ["timestamp", "loss"]
