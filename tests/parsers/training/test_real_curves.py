"""Curves as real jobs log them: skipped steps, losses that are left out, echoed entries, and losses near 0."""

import json

import numpy as np
import pytest

import parsers
from tests.parsers.training.writers import bar

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."


def iteration(step, loss=None, norm=None, scale=1.0, skipped=0, after=""):
    line = f" iteration {step}/ 900 | elapsed time per iteration (ms): 2000.0 |"
    if loss is not None:
        line += f" lm loss: {loss:E} |"
    line += f" loss scale: {scale:.1f} |"
    if norm is not None:
        line += f" grad norm: {norm} |"
    return f"{line} number of skipped iterations: {skipped} | number of nan iterations: 0 |{after}"


def trained(first, last, every=1):
    return [iteration(step, 3 - step / 1000, 1.5, 65536) for step in range(first, last + 1, every)]


def overflowing(first, last, scale=65536):
    return [iteration(step, scale=max(1, scale / 2 ** (step - first)), skipped=1) for step in range(first, last + 1)]


def entry(loss, epoch, **others):
    return str({"loss": loss, **others, "learning_rate": 2e-05, "epoch": epoch})


def entries(losses, **others):
    return [f"{bar(step, 5000, step)}{entry(loss, step / 5000, **others)}" for step, loss in enumerate(losses, 1)]


class TestMegatronsMissingLoss:
    @pytest.mark.parametrize("after", ["", " samples per second: 12.0 | TFLOPs: 100.5 |"])
    def test_lines_are_whole_before_any_has_had_a_loss(self, read, after):
        log = read(*(iteration(step, norm="nan", after=after) for step in range(1, 5)))
        assert log.files["status"].item() == "ok"
        assert log.verdicts == [("error", "non_finite", "loss")]

    def test_it_is_nan_directly_after_a_nan_gradient(self, read):
        log = read(iteration(1, norm="nan"), iteration(2, norm=0.0), iteration(3, 4.5, 1.2))
        assert np.isnan(log.values("loss")).tolist() == [True, True, False]

    def test_a_negative_loss_is_no_nan(self, read):
        losses = [None, 0.02, None, None, 0.01, None]
        log = read(*(iteration(step, loss, 0.4) for step, loss in enumerate(losses, 1)))
        assert log.verdicts == []
        assert log.values("loss", "step") == [2, 5]
        assert log.run["steps"] == 6
        assert log.run["final_loss"] == 0.01

    def test_a_loss_far_from_zero_does_not_turn_negative(self, read):
        assert read(*trained(1, 5), iteration(6, norm=1.5)).verdicts == [("error", "non_finite", "loss")]


class TestSkippedSteps:
    def test_a_run_that_stops_stepping(self, read):
        log = read(*trained(1, 20), *overflowing(21, 70))
        assert log.verdicts == [("warning", "skipped_steps", "21")]
        assert (
            "50 steps from 21 to 70 were skipped, and the loss scale fell from 65536 to 1" in log.findings["message"][0]
        )
        assert log.run["steps"] == 70
        assert log.run["final_loss"] == 2.98

    def test_a_run_that_never_steps(self, read):
        assert read(*overflowing(1, 30)).verdicts == [("warning", "skipped_steps", "1")]

    def test_lines_that_are_printed_twice(self, read):
        lines = [*trained(1, 20), *overflowing(21, 70)]
        assert read(*(line for line in lines for _ in range(2))).verdicts == [("warning", "skipped_steps", "21")]

    def test_it_may_begin_between_two_lines(self, read):
        stuck = [iteration(step, skipped=10) for step in (50, 60)]
        log = read(*trained(10, 30, every=10), iteration(40, 2.9, scale=8192, skipped=3), *stuck)
        assert log.verdicts == [("warning", "skipped_steps", "38")]

    @pytest.mark.parametrize("later", [[], [*trained(19, 40), *overflowing(41, 43), *trained(44, 60)]])
    def test_loss_scaling_skips_some_on_purpose(self, read, later):
        assert read(*overflowing(1, 18, scale=2**32), *later).verdicts == []

    def test_a_crash_comes_after_the_last_skipped_step(self, read):
        log = read(*trained(1, 20), *overflowing(21, 70), OUT_OF_MEMORY)
        assert "after step 70" in log.findings["message"][0]

    def test_an_error_that_skipped_steps_follow_was_survived(self, read):
        log = read(*trained(1, 20), OUT_OF_MEMORY, *overflowing(21, 70))
        assert log.run["status"] == "unfinished"


class TestTrainerEntries:
    @staticmethod
    def with_tokens(step, **values):
        so_far = {"num_input_tokens_seen": 99 * step, "train_runtime": 2.0 * step, "train_tokens_per_second": 49.5}
        return {**values, "epoch": step / 10, **so_far}

    def test_the_time_so_far_is_no_summary(self, read):
        lines = [f"{bar(step, 10, 2 * step)}{self.with_tokens(step, loss=3.0 - step)}" for step in (1, 2)]
        log = read(*lines, str(self.with_tokens(2, eval_loss=1.5)), OUT_OF_MEMORY)
        assert log.values("loss") == [2, 1]
        assert log.run["status"] == "crashed"

    @pytest.mark.parametrize(("ends", "status", "seconds"), [(False, "unfinished", 4), (True, "success", 6)])
    def test_nor_is_it_in_the_state(self, read, ends, status, seconds):
        history = [self.with_tokens(step, loss=3.0 - step) | {"step": step} for step in (1, 2)]
        if ends:
            history.append(self.with_tokens(3, train_loss=1.5) | {"step": 2})
        log = read(text=json.dumps({"global_step": 2, "log_history": history, "max_steps": 10}))
        assert log.values("loss") == [2, 1]
        assert log.run["status"] == status
        assert log.run["duration_s"] == seconds

    @pytest.mark.parametrize("evaluates_at", [[100], [400], [100, 200, 300, 400]])
    def test_an_evaluations_bar_may_come_before_the_loss(self, read, evaluates_at):
        lines = []
        for step in (100, 200, 300, 400):
            lines.append(bar(step, 9000, step))
            if step in evaluates_at:
                lines.append(bar(2, 700, 0))
            lines.append(entry(5 - step / 1000, round(step / 9000, 2)))
        log = read(*lines)
        assert log.values("loss", "step") == [100, 200, 300, 400]
        assert log.verdicts == []

    def test_a_new_launch_may_have_another_total(self, read):
        first = [bar(10, 90, 9), entry(3, 0.11), bar(20, 90, 19), entry(2.9, 0.22), bar(27, 90, 26)]
        assert read(*first, bar(0, 50, 0), bar(10, 50, 9), entry(3, 0.2)).values("loss", "step") == [10, 20, 10]

    @pytest.mark.parametrize("has_bars", [True, False])
    def test_a_callback_that_prints_each_entry_again(self, read, has_bars):
        lines = []
        for step in range(1, 7):
            loss, epoch = 3 - step / 7, step / 7
            if has_bars:
                lines.append(bar(step, 7, step))
            lines.append(
                f"INFO - callbacks - {{'loss': {loss:.4f}, 'learning_rate': 2.0000e-05, 'epoch': {epoch:.2f}}}"
            )
            lines.append(entry(loss, epoch, grad_norm=1.5))
        log = read(*lines)
        assert len(log.values("loss")) == 6
        assert len(log.values("grad_norm")) == 6
        if has_bars:
            assert log.values("loss", "step") == [1, 2, 3, 4, 5, 6]

    def test_the_loss_need_not_come_first(self, read):
        log = read(
            "{'batch_size': 8, 'learning_rate': 0.001, 'epoch': 10}",
            bar(5, 10, 5) + "{'kl': 0.25, 'loss': 1.5, 'learning_rate': 0.001, 'epoch': 0.5}",
            "{'router_entropy': 0.75, 'epoch': 0.5}",
        )
        assert log.values("loss", "step") == [5]
        assert log.values("router_entropy") == [0.75]
        assert log.values("batch_size") == []


class TestZeroFromTheStart:
    @pytest.mark.parametrize("others", [{}, {"grad_norm": 0.0}, {"grad_norm": 0.0, "reward": 1.0}])
    def test_nothing_is_learnt(self, read, others):
        assert read(*entries([0.0] * 8, **others)).verdicts == [("warning", "non_finite", "loss")]

    @pytest.mark.parametrize("others", [{"grad_norm": 0.7}, {"reward": 0.4}, {"grad_norm": 0.7, "reward": 0.4}])
    def test_a_policys_loss_is_zero_by_construction(self, read, others):
        assert read(*entries([0.0] * 8, **others)).verdicts == []


class TestSpikesNearZero:
    @staticmethod
    def converged(changes):
        losses = [round(0.001 + 0.6 * 0.9**index, 4) for index in range(300)]
        return entries(changes.get(step, loss) for step, loss in enumerate(losses, 1))

    @pytest.mark.parametrize("step", [200, 300])
    def test_a_small_brief_jump_is_only_noted(self, read, step):
        assert read(*self.converged({step: 0.08})).verdicts == [("info", "loss_spike", str(step))]

    @pytest.mark.parametrize(
        "changes",
        [{200: 0.5}, dict.fromkeys(range(200, 220), 0.1), dict.fromkeys(range(200, 301), 0.05)],
        ids=["back to the start", "long", "for good"],
    )
    def test_a_large_or_lasting_one_is_a_warning(self, read, changes):
        assert read(*self.converged(changes)).verdicts == [("warning", "loss_spike", "200")]

    def test_hard_batches_do_not_hide_a_true_spike(self, read):
        log = read(*self.converged({101: 0.5, 137: 0.7, 190: 0.4, 214: 0.6, 260: 9.0}))
        assert log.verdicts == [("warning", "loss_spike", "260"), ("info", "loss_spike", "137")]

    def test_a_step_in_the_last_digit_is_nothing(self, read):
        assert read(*entries([0.0001] * 60 + [0.0002] * 60)).verdicts == []

    @pytest.mark.parametrize(("peak", "severity"), [(0.3, "info"), (40.0, "warning")])
    def test_a_policys_loss_around_zero(self, read, peak, severity):
        losses = np.random.default_rng(0).normal(0, 0.01, 200).round(4).tolist()
        losses[119] = peak
        assert read(*entries(losses)).verdicts == [(severity, "loss_spike", "120")]


def test_torchtitans_setup_in_tokens(tmp_path):
    path = tmp_path / "job.log"
    path.write_text(
        "[titan] INFO - Trainer is initialized with 4096 tokens per DP rank, 16384 tokens per train step, "
        "gradient accumulation steps 1, maximum context length 1024, total steps 5 (warmup 1)\n"
        "[titan] INFO - step:  1  loss:  8.0  memory: 4.00GiB(5.00%)  tps: 7,000  mfu: 30.00%\n"
    )
    data = parsers.load(path, cache=False).data("training")
    assert data.kind.setup(data) == {"tokens a step": "16384", "sequence length": "1024", "steps": "1"}
