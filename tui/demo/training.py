"""Three pretraining runs: a healthy one, one with a loss spike and a restart, and one whose loss goes NaN."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tui.demo import LABEL

STEPS, CHECKPOINT_EVERY = 1200, 200
SPIKE_STEP, CRASH_STEP, RESUMED_FROM = 430, 760, 600
NAN_STEP = 512
_BATCH_SIZE = 256
_STEP_S = 2.1
_WARM_UP_S = 7
_TFLOP_PER_STEP = 840  # on each GPU
_ARGUMENTS = {
    "global_batch_size": _BATCH_SIZE,
    "hidden_size": 4096,
    "num_layers": 32,
    "seq_length": 4096,
    "world_size": 8,
}
_TIMEOUT = (
    "[rank3]:[E ProcessGroupNCCL.cpp:632] [Rank 3] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=48211, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600041 milliseconds before timing out."
)


def write(folder: Path, random: np.random.Generator) -> None:
    healthy = _MegatronRun(random, peak_rate=3e-4)
    restarted = _MegatronRun(random, peak_rate=3e-4, spike_step=SPIKE_STEP)
    diverging = _MegatronRun(random, peak_rate=3e-3, spike_step=NAN_STEP - 4, nan_step=NAN_STEP)
    logs = {
        "train_baseline.log": [*healthy.launch(last_step=STEPS)],
        "train_restarted.log": [
            *restarted.launch(last_step=CRASH_STEP),
            *restarted.hang(),
            *restarted.launch(last_step=STEPS, resumed_from=RESUMED_FROM),
        ],
        "train_nan.log": [*diverging.launch(last_step=NAN_STEP + 20)],
    }
    for name, lines in logs.items():
        (folder / name).write_text("\n".join([f"# {LABEL}", *lines, ""]))


class _MegatronRun:
    """Prints as Megatron-LM does."""

    def __init__(
        self, random: np.random.Generator, peak_rate: float, spike_step: int | None = None, nan_step: int | None = None
    ) -> None:
        self._random = random
        self._peak_rate = peak_rate
        self._spike_step = spike_step
        self._nan_step = nan_step
        self._now = datetime(2026, 3, 2, 9)

    def launch(self, last_step: int, resumed_from: int = 0) -> Iterator[str]:
        yield from self._arguments()
        if resumed_from:
            yield f"  successfully loaded checkpoint from checkpoints at iteration {resumed_from}"
        yield f"[before the start of training step] datetime: {self._now:%F %T}"
        first_step = resumed_from + 1
        for step in range(first_step, last_step + 1):
            yield self._iteration(step, warming_up=step == first_step)
            if step % CHECKPOINT_EVERY == 0:
                yield from self._validate_and_save(step)
        if last_step == STEPS:
            yield f"[after training is done] datetime: {self._now:%F %T}"

    def hang(self) -> Iterator[str]:
        self._now += timedelta(minutes=14)
        yield _TIMEOUT

    def _arguments(self) -> Iterator[str]:
        yield "------------------------ arguments ------------------------"
        for key, value in {**_ARGUMENTS, "lr": self._peak_rate}.items():
            dots = "." * (30 - len(key))
            yield f"  {key} {dots} {value}"
        yield "-------------------- end of arguments ---------------------"

    def _validate_and_save(self, step: int) -> Iterator[str]:
        loss = _usual_loss(step) + 0.04
        yield f" validation loss at iteration {step} | lm loss value: {loss:E} | lm loss PPL: {np.exp(loss):E} |"
        yield f"saving checkpoint at iteration {step:7} to checkpoints"
        self._now += timedelta(seconds=45)

    def _iteration(self, step: int, warming_up: bool) -> str:
        seconds = _STEP_S * self._random.lognormal(0, 0.01)
        if warming_up:
            seconds += _WARM_UP_S
        self._now += timedelta(seconds=seconds)
        spike = self._spike(step)
        loss = _usual_loss(step) * self._random.lognormal(0, 0.012) + 3.2 * spike
        gradient = _usual_gradient(step) * self._random.lognormal(0, 0.1) + 40 * spike**2
        fields = {
            "consumed samples": f"{step * _BATCH_SIZE:12}",
            "elapsed time per iteration (ms)": f"{seconds * 1000:.1f}",
            "throughput per GPU (TFLOP/s/GPU)": f"{_TFLOP_PER_STEP / seconds:.1f}",
            "learning rate": f"{self._learning_rate(step):E}",
            "global batch size": f"{_BATCH_SIZE:5}",
            "lm loss": f"{loss:E}",
            "grad norm": f"{gradient:.3f}",
            "number of skipped iterations": "  0",
            "number of nan iterations": "  0",
        }
        if self._nan_step is not None and step >= self._nan_step:
            del fields["lm loss"]  # Megatron leaves out a loss that is NaN
            fields["grad norm"] = "nan"
        printed = "".join(f" {name}: {value} |" for name, value in fields.items())
        return f" [{self._now:%F %T.%f}] iteration {step:8}/{STEPS:8} |{printed}"

    def _spike(self, step: int) -> float:
        """1 at the spike's step, fading after it."""
        if self._spike_step is None or step < self._spike_step:
            return 0
        return float(np.exp((self._spike_step - step) / 5))

    def _learning_rate(self, step: int) -> float:
        linear_warm_up = step / 100
        cosine_decay = 0.55 + 0.45 * float(np.cos(np.pi * step / STEPS))
        return self._peak_rate * min(linear_warm_up, cosine_decay)


def _usual_loss(step: int) -> float:
    return float(2.2 + 8.8 / (1 + step / 40) ** 0.8)


def _usual_gradient(step: int) -> float:
    return 0.4 + 60 / (step + 10)
