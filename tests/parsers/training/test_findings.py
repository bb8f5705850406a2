from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from parsers.core.model.findings import SourceLine
from parsers.training.analysis.robust import trailing
from tests.parsers.training import simulation
from tests.parsers.training.writers import (
    START,
    dllogger_json,
    megatron,
    named_numbers,
    nvlog_line,
    steady,
    text_of,
    torchtitan,
    trainer_stdout,
)

TRACEBACK = ("Traceback (most recent call last):", '  File "train.py", line 9, in <module>')
EXIT = "srun: error: n1: task 0: Exited with exit code 1"


@pytest.fixture
def run(read):
    return lambda *items, writer=torchtitan: read(text=text_of(writer, items))


def delayed(steps, first, seconds):
    return [replace(step, time_s=step.time_s + seconds * (step.step >= first)) for step in steps]


@pytest.mark.parametrize("fault", simulation.FAULTS)
def test_planted_faults_are_found_at_their_step(tmp_path, fault):
    assert [simulation.judge(tmp_path, seed, fault) for seed in range(15, 20)] == [(True, [])] * 5


def test_healthy_noisy_runs_stay_quiet(tmp_path):
    assert [simulation.judge(tmp_path, seed)[1] for seed in range(18)] == [[]] * 18


@pytest.mark.parametrize("count", [50, 45_000])
def test_trailing_median_looks_only_back(count):
    values = np.arange(float(count))
    lag = values[20:] - trailing(values, 15)[20:]
    assert (lag.min(), lag.max()) == (8, 8 if count == 50 else 10)


class TestSpikes:
    def test_one_finding_for_each_episode_with_its_line(self, run):
        steps = steady(200)
        for index, loss in {49: 6, 50: 9, 51: 5, 52: 7, 149: 5}.items():
            steps[index].loss = loss
        log = run(*steps)
        assert log.verdicts == [("warning", "loss_spike", "50"), ("warning", "loss_spike", "150")]
        first = log.workspace.findings("training")[0]
        assert first.evidence == SourceLine(first.run, 50)
        assert "peaks at 9 at step 51, and is back by step 54" in first.message

    def test_a_loss_that_stays_up_is_one_episode(self, run):
        log = run(*(replace(step, loss=step.loss + 4 * (step.step >= 60)) for step in steady(200)))
        assert log.verdicts == [("warning", "loss_spike", "60")]
        assert "does not come back" in log.findings["message"].item()

    def test_ranks_that_log_the_same_spike(self, read):
        steps = steady(60)
        steps[40].loss = 9
        log = read(*(f"[rank{rank}]:{torchtitan(step)}" for step in steps for rank in range(3)))
        assert log.verdicts == [("warning", "loss_spike", "41")]

    def test_one_step_in_a_long_heavy_tailed_curve(self, read):
        losses = 2 * np.exp(0.01 * np.random.default_rng(0).standard_t(5, 150_000))
        losses[77_776] *= 2
        log = read(*(f":::NVLOGv0.1.0 m 0 (a.py:1) loss: {loss:.4f}" for loss in losses.tolist()))
        assert log.verdicts == [("warning", "loss_spike", "77777")]

    def test_a_negative_loss(self, run):
        steps = [replace(step, loss=step.loss - 7.0005) for step in steady(80)]
        steps[40].loss = 1.5
        assert run(*steps).verdicts == [("warning", "loss_spike", "41")]

    def test_a_loss_near_zero_may_jump_about(self, run):
        losses = [2 * 0.8**n + 0.002 * (n % 37 == 0) for n in range(200)]
        assert run(*(replace(step, loss=loss) for step, loss in zip(steady(200), losses, strict=True))).verdicts == []

    def test_noise_that_only_goes_upward(self, run):
        bumps = 1 + 0.03 * np.random.default_rng(1).exponential(size=1500)
        steps = [
            replace(step, loss=round(2 * bump, 4)) for step, bump in zip(steady(1500), bumps.tolist(), strict=True)
        ]
        for step, loss in {300: 2.4, 710: 2.45, 1130: 2.5}.items():
            steps[step].loss = loss
        assert run(*steps).verdicts == []
        steps[900].loss = 3.5
        assert run(*steps).verdicts == [("warning", "loss_spike", "901")]

    def test_regular_jumps_are_no_warning(self, run):
        log = run(*(replace(step, loss=9) if step.step % 40 == 0 else step for step in steady(600)))
        assert log.verdicts == [("info", "loss_spike", "40")]

    def test_a_flood_is_cut_short(self, run):
        spiking = {n * (n + 20) for n in range(1, 16)}
        log = run(*(replace(step, loss=9) if step.step in spiking else step for step in steady(600)))
        assert len(log.findings) == 10
        assert log.findings["message"].iloc[-1].endswith("5 more are not listed.")


class TestNonFinite:
    @pytest.mark.parametrize(("value", "word"), [(nan, "NaN"), (inf, "infinite")])
    def test_the_first_step_is_named(self, run, value, word):
        log = run(*(replace(step, loss=value) if step.step > 6 else step for step in steady(9)))
        assert log.verdicts == [("error", "non_finite", "loss")]
        assert f"first {word} at step 7 and stays so (3 of 9 values)" in log.findings["message"].item()

    @pytest.mark.parametrize(("overflows", "severity"), [(range(1, 4), "info"), (range(10, 21), "warning")])
    def test_an_overflowing_gradient_matters_only_if_it_lasts(self, read, overflows, severity):
        log = read(*(f"step {n} loss=2.5 grad_norm={'inf' if n in overflows else 1}" for n in range(1, 21)))
        assert log.verdicts == [(severity, "non_finite", "grad_norm")]

    @pytest.mark.parametrize(("before", "verdicts"), [(1.5, [("warning", "non_finite", "loss")]), (0.0001, [])])
    def test_the_trainer_logs_nan_as_zero(self, run, before, verdicts):
        steps = [replace(step, loss=before * (step.step < 12)) for step in steady(20)]
        assert run(*steps, writer=trainer_stdout).verdicts == verdicts

    def test_in_other_formats_zero_is_zero(self, run):
        steps = [replace(step, loss=1.5 if step.step < 12 else 0.0) for step in steady(20)]
        assert run(*steps, writer=torchtitan).verdicts == []


class TestRestarts:
    def test_the_lost_work(self, run):
        log = run(*steady(30), *steady(20, 21, START + 358))
        assert log.verdicts == [("warning", "restart", "21")]
        assert "10 steps lost, about 20 s of work, and 5.0 min until" in log.findings["message"].item()

    @pytest.mark.parametrize("between", [[], [" loading checkpoint from /ckpt at iteration 29"]])
    def test_a_step_that_is_done_again(self, run, between):
        log = run(*steady(30), *between, *steady(20, 30, START + 358), writer=megatron)
        assert log.verdicts == [("warning", "restart", "30")]
        assert "1 step lost, about 2 s of work, and 5.0 min until" in log.findings["message"].item()

    def test_a_step_that_is_logged_again_after_each_evaluation_is_none(self, run):
        rounds = [steady(10, 1 + 9 * n, START + 300 * n) for n in range(4)]
        assert run(*(step for steps in rounds for step in steps)).verdicts == []

    def test_lines_printed_twice_or_late_are_none(self, run):
        steps = steady(40)
        assert run(*(step for step in steps for _ in range(2)), writer=megatron).verdicts == []
        assert run(*(step for pair in zip(steps[1:], steps, strict=False) for step in pair)).verdicts == []
        assert run(*steps[:20], *steps[:20], *steps[20:], *steps[20:]).verdicts == []

    def test_a_new_epoch_is_none_and_an_old_one_is(self, read):
        def lines(*epochs):
            places = [(epoch, step) for epoch in epochs for step in range(5)]
            records = [{"epoch": epoch, "iteration": step, "value": 1.0} for epoch, step in places]
            return [nvlog_line(START + n, "train_iteration_loss", record) for n, record in enumerate(records)]

        assert read(*lines(0, 1, 2)).verdicts == []
        assert "to step 0 of epoch 1: 10 steps lost" in read(*lines(0, 1, 2, 1, 2)).findings["message"].item()

    def test_a_second_run_in_the_file_lost_nothing(self, run):
        log = run(*steady(9), "INFO - Training completed", *steady(9, start=START + 99))
        assert (log.verdicts, log.run["status"]) == ([("info", "restart", "1")], "unfinished")


class TestSpeed:
    def test_a_stall(self, run):
        log = run(*delayed(steady(60), 31, 300))
        assert log.verdicts == [("warning", "stall", "31")]
        assert "took 5.0 min instead of 2 s" in log.findings["message"].item()

    @pytest.mark.parametrize(
        "announcement",
        [
            "saving checkpoint at iteration 30 to out",
            "***** Running Evaluation *****",
            "Dumping profiler traces at step 30",
            "[titan] validate step: 30  loss: 2.5",
            "Training starts at step 31",
            "val loss 2.75",
            "Start evaluation",
            "Checkpoint at step 30 took 300 s",
            "Saving snapshot",
        ],
    )
    def test_an_announced_pause_is_none(self, run, announcement):
        steps = delayed(steady(60), 31, 300)
        assert run(*steps[:30], announcement, *steps[30:]).verdicts == []

    def test_a_pause_announced_between_two_ranks_lines(self, run):
        steps = [step for step in delayed(steady(60), 31, 300) for _ in range(2)]
        assert run(*steps[:59], "Saving the checkpoint", *steps[59:]).verdicts == []

    def test_an_evaluation_on_every_line_excuses_nothing(self, run):
        log = run(*delayed(steady(60), 31, 300), writer=lambda at: f"{named_numbers(at)} val loss 3")
        assert log.verdicts == [("warning", "stall", "31")]

    def test_warm_up_is_none(self, run):
        assert run(*delayed(steady(60), 2, 300)).verdicts == []

    def test_regular_pauses_are_no_warning(self, run):
        steps = steady(200)
        for first in (41, 81, 121, 161):
            steps = delayed(steps, first, 90)
        assert run(*steps).verdicts == [("info", "stall", "41")]

    def test_clocks(self, run):
        steps = steady(60)
        steps[30].time_s += 86_400
        assert run(*steps, writer=dllogger_json).verdicts == []
        before_summer_time = 1_772_935_140  # Sunday 8 March 2026, 01:59
        assert run(*delayed(steady(60, start=before_summer_time), 30, 3600)).verdicts == []

    @staticmethod
    def slow_from(first):
        return [
            replace(step, time_s=step.time_s + max(0, step.step - first + 1), took_s=2 + (step.step >= first))
            for step in steady(120)
        ]

    def test_a_slowdown(self, run):
        log = run(*self.slow_from(71))
        assert log.verdicts == [("warning", "slowdown", "71")]
        assert "to the end, each step takes 3 s instead of 2 s (+50%), which cost 50 s" in log.findings["message"][0]

    def test_a_slower_second_run_is_no_slowdown(self, run):
        slower = [replace(step, time_s=START + 900 + 3 * step.step) for step in steady(120)]
        assert [rule for _, rule, _ in run(*steady(120), *slower).verdicts] == ["restart"]

    def test_a_larger_batch_is_no_slowdown(self, read):
        lines = [f"{megatron(step)} global batch size: {128 * step.took_s} |" for step in self.slow_from(71)]
        assert read(*lines).verdicts == []


class TestCrashes:
    @pytest.mark.parametrize(
        ("lines", "cause", "where"),
        [
            (
                ["[rank1]: RuntimeError: NCCL error in: a.cpp", "[rank5]: torch.OutOfMemoryError: CUDA out of memory."],
                "out of memory",
                "on rank 5 at line 7",
            ),
            (["3: [E a.cpp:5] [Rank 24] Watchdog caught collective operation timeout"], "NCCL timeout", "rank 24"),
            (["7: RuntimeError: CUDA error: an illegal memory access was encountered"], "CUDA error", "rank 7 at"),
            ([*TRACEBACK, "KeyError: 'labels'", EXIT], "exception", "line 8"),
            ([*TRACEBACK], "traceback", "line 6"),
            (["slurmstepd: error: Detected 1 oom_kill event in StepId=1.0."], "host out of memory", "line 6"),
            (["Fatal Python error: Segmentation fault"], "fatal signal", "after step 5"),
            (["job.sh: line 4:  711 Killed      python train.py"], "fatal signal", "line 6"),
            (["[Rank 2] Process group watchdog thread terminated with exception: CUDA error: x"], "CUDA error", "nk 2"),
            (["[Rank 2] ProcessGroupNCCL's watchdog got stuck for 90 seconds"], "NCCL timeout", "rank 2"),
            (["Memory access fault by GPU node-2 on address 0x10."], "CUDA error", "line 6"),
            (["[2026-03-02 09:00:11] RuntimeError: Triton Error [CUDA]: out of memory"], "out of memory", "line 6"),
            (["RuntimeError: DefaultCPUAllocator: can't allocate memory"], "host out of memory", "line 6"),
            ([f"main - ERROR - {TRACEBACK[0]}", TRACEBACK[1], "StopIteration"], "exception", "line 8"),
            ([*TRACEBACK, "store.api.Gone: no such key"], "exception", "line 8"),
            (["Exception in thread T:", *TRACEBACK, "RuntimeError: CUDA error: x"], "CUDA error", "line 9"),
        ],
    )  # fmt: skip
    def test_the_root_cause_with_its_line_and_rank(self, run, lines, cause, where):
        log = run(*steady(5), *lines)
        assert (log.verdicts, log.run["status"]) == ([("error", "crash", cause)], "crashed")
        assert where in log.findings.query("rule == 'crash'")["message"].item()

    def test_what_follows_a_time_limit_is_not_its_cause(self, run):
        limit = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-02T10:00:00 DUE TO TIME LIMIT ***"
        log = run(*steady(5), limit, *TRACEBACK, "RuntimeError: DataLoader worker is killed by signal")
        assert (log.verdicts, log.run["status"]) == ([("warning", "crash", "cancelled")], "aborted")

    @pytest.mark.parametrize("last", ["KeyboardInterrupt", "elastic.api.SignalException: Process 9 got signal: 15"])
    def test_an_interrupt_is_no_crash(self, run, last):
        log = run(*steady(5), *TRACEBACK, last)
        assert (log.verdicts, log.run["status"]) == ([("warning", "crash", "cancelled")], "aborted")

    @pytest.mark.parametrize(("first", "status"), [("Exception in thread Uploader:", "unfinished"), ("", "crashed")])
    def test_a_helper_thread_dies_alone(self, run, first, status):
        chained = "During handling of the above exception, another exception occurred:"
        log = run(*steady(5), first, *TRACEBACK, "OSError: no route", chained, *TRACEBACK, "ValueError: no reply")
        assert log.run["status"] == status

    def test_a_traceback_that_training_survives(self, run):
        steps = steady(9)
        log = run(*steps[:8], *TRACEBACK, "OSError: no route", steps[8])
        assert (log.verdicts, log.run["status"]) == ([("info", "crash", "exception")], "unfinished")

    def test_steps_flushed_after_the_traceback(self, run):
        steps = steady(9)
        log = run(*steps[:3], *TRACEBACK, "OSError: disk", *steps[3:], EXIT)
        assert log.verdicts == [("error", "crash", "exception")]

    def test_a_crash_and_a_relaunch_that_succeeds(self, run):
        again = ("Training starts at step 6", *steady(5, 6, START + 900), "INFO - Training completed")
        log = run(*steady(5), *TRACEBACK, "OSError: disk", *again)
        assert (log.verdicts, log.run["status"]) == ([("error", "crash", "exception")], "success")

    def test_a_checkpoint_loaded_after_the_end_is_no_relaunch(self, run):
        assert run(*steady(5), "INFO - Training completed", "Resuming from best.pt").run["status"] == "success"

    def test_an_error_after_the_end(self, run):
        log = run(*steady(5), "INFO - Training completed", *TRACEBACK, "OSError: disk")
        assert (log.verdicts, log.run["status"]) == ([("warning", "crash", "exception")], "success")

    def test_a_gpus_error_is_told_even_from_a_file_without_steps(self, read):
        log = read(*TRACEBACK, "[rank1]: torch.OutOfMemoryError: CUDA out of memory.")
        assert (log.verdicts, log.run["status"]) == ([("error", "crash", "out of memory")], "crashed")
        assert all(getattr(log, view).empty for view in ("metrics", "epochs", "phases", "settings", "points"))

    def test_what_only_looks_like_one(self, run):
        lines = (
            "[W712 CUDACachingAllocator.cpp:39] memory allocation failed with OOM on device 0",
            "WARNING: if you see RuntimeError: CUDA out of memory, lower the batch size",
            "Exception ignored in: <function Pool.__del__>",
            *TRACEBACK,
            "OSError: bad file descriptor",
        )
        assert run(*steady(5), *lines).verdicts == []
