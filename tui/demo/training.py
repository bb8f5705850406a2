"""Three pretraining runs: a healthy one, one with a loss spike and a restart, and one whose loss goes NaN."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from tui.demo import LABEL

STEPS, CHECKPOINT_EVERY = 1200, 200
SPIKE_STEP, CRASH_STEP, RESUMED_FROM = 430, 760, 600
NAN_STEP = 512
_ARGUMENTS = {"global_batch_size": 256, "hidden_size": 4096, "num_layers": 32, "seq_length": 4096, "world_size": 8}
_TIMEOUT = (
    "[rank3]:[E ProcessGroupNCCL.cpp:632] [Rank 3] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=48211, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600041 milliseconds before timing out."
)


def write(folder: Path, random: np.random.Generator) -> None:
    healthy, troubled, diverging = _Job(random, 3e-4), _Job(random, 3e-4, SPIKE_STEP), _Job(random, 3e-3, NAN_STEP - 4)
    logs = {
        "train_baseline.log": [*healthy.launch(0, STEPS)],
        "train_restarted.log": [
            *troubled.launch(0, CRASH_STEP),
            *troubled.hang(),
            *troubled.launch(RESUMED_FROM, STEPS),
        ],
        "train_nan.log": [*diverging.launch(0, NAN_STEP + 20, NAN_STEP)],
    }
    for name, lines in logs.items():
        (folder / name).write_text("\n".join([f"# {LABEL}", *lines, ""]))


class _Job:
    """Prints as Megatron-LM does."""

    def __init__(self, random: np.random.Generator, peak_rate: float, spike_step: int | None = None) -> None:
        self._random, self._peak_rate, self._spike_step = random, peak_rate, spike_step
        self._now = datetime(2026, 3, 2, 9)

    def launch(self, done: int, last: int, nan_from: int = STEPS + 1) -> Iterator[str]:
        yield "------------------------ arguments ------------------------"
        yield from (f"  {key} {'.' * (30 - len(key))} {value}" for key, value in _ARGUMENTS.items())
        yield f"  lr {'.' * 28} {self._peak_rate}"
        yield "-------------------- end of arguments ---------------------"
        if done:
            yield f"  successfully loaded checkpoint from checkpoints at iteration {done}"
        yield f"[before the start of training step] datetime: {self._now:%F %T}"
        for step in range(done + 1, last + 1):
            yield self._iteration(step, warming=step == done + 1, diverged=step >= nan_from)
            if step % CHECKPOINT_EVERY == 0:
                loss = _usual_loss(step) + 0.04
                results = f"lm loss value: {loss:E} | lm loss PPL: {np.exp(loss):E}"
                yield f" validation loss at iteration {step} | {results} |"
                yield f"saving checkpoint at iteration {step:7} to checkpoints"
                self._now += timedelta(seconds=45)
        if last == STEPS:
            yield f"[after training is done] datetime: {self._now:%F %T}"

    def hang(self) -> Iterator[str]:
        self._now += timedelta(minutes=14)
        yield _TIMEOUT

    def _iteration(self, step: int, warming: bool, diverged: bool) -> str:
        seconds = 2.1 * self._random.lognormal(0, 0.01) + 7 * warming
        self._now += timedelta(seconds=seconds)
        spike = np.exp((self._spike_step - step) / 5) if self._spike_step and step >= self._spike_step else 0
        loss = _usual_loss(step) * self._random.lognormal(0, 0.012) + 3.2 * spike
        gradient = (0.4 + 60 / (step + 10)) * self._random.lognormal(0, 0.1) + 40 * spike**2
        fields = {
            "consumed samples": f"{step * 256:12}",
            "elapsed time per iteration (ms)": f"{seconds * 1000:.1f}",
            "throughput per GPU (TFLOP/s/GPU)": f"{840 / seconds:.1f}",
            "learning rate": f"{self._peak_rate * min(step / 100, 0.55 + 0.45 * np.cos(np.pi * step / STEPS)):E}",
            "global batch size": "  256",
            **({} if diverged else {"lm loss": f"{loss:E}"}),  # Megatron leaves out a loss that is NaN
            "grad norm": "nan" if diverged else f"{gradient:.3f}",
            "number of skipped iterations": "  0",
            "number of nan iterations": "  0",
        }
        printed = "".join(f" {name}: {value} |" for name, value in fields.items())
        return f" [{self._now:%F %T.%f}] iteration {step:8}/{STEPS:8} |{printed}"


def _usual_loss(step: int) -> float:
    return float(2.2 + 8.8 / (1 + step / 40) ** 0.8)
