"""One worker's values of one metric, and how far into the run each was logged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from parsers.core.model.figures import Array


@dataclass(frozen=True)
class EpochStarts:
    """For a log whose steps begin again in each epoch: how many steps came before each."""

    epochs: Array
    steps_before: Array

    @classmethod
    def of(cls, epoch: Array, step: Array) -> "EpochStarts | None":
        """None if the steps count through the whole run."""
        known = ~(np.isnan(epoch) | np.isnan(step))
        epoch, step = epoch[known], step[known]
        turns = np.diff(epoch) > 0
        if not turns.any() or np.mean(np.diff(step)[turns] <= 0) < 0.5 or (epoch != np.floor(epoch)).any():
            return None
        epochs, which = np.unique(epoch, return_inverse=True)
        lengths = np.zeros(len(epochs))
        np.maximum.at(lengths, which, step + (step.min() == 0))
        return cls(epochs, np.cumsum(lengths) - lengths)

    def through_run(self, epoch: Array, step: Array) -> Array:
        which = np.searchsorted(self.epochs, epoch).clip(max=len(self.epochs) - 1)
        return np.where(self.epochs[which] == epoch, self.steps_before[which] + step, np.nan)


@dataclass(frozen=True)
class Curve:
    """In the log's order."""

    metric: str
    worker: int
    rows: Array  # among the run's points
    columns: dict[str, Array]  # of all the run's points
    epoch_starts: EpochStarts | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def line(self) -> Array:
        return self._own("line")

    @cached_property
    def epoch(self) -> Array:
        return self._own("epoch")

    @cached_property
    def step(self) -> Array:
        return self._own("step")

    @cached_property
    def time_s(self) -> Array:
        return self._own("time_s")

    @cached_property
    def value(self) -> Array:
        return self._own("value")

    @cached_property
    def axis(self) -> Literal["step", "epoch", "record"]:
        """The best measure of progress that most points have."""
        if np.isnan(self._steps_through_run).mean() <= 0.5:
            return "step"
        return "epoch" if np.isnan(self.epoch).mean() <= 0.5 else "record"

    @cached_property
    def position(self) -> Array:
        """Along the axis. A point without a position shares that of the last one that has it."""
        if self.axis == "record":
            return np.arange(1.0, len(self) + 1)
        position = self._steps_through_run if self.axis == "step" else self.epoch
        known = ~np.isnan(position)
        filled: Array = position[known][np.maximum(np.cumsum(known) - 1, 0)]
        return filled

    @cached_property
    def interval(self) -> float:
        """How far apart points usually lie."""
        apart = np.diff(self.position)
        return float(np.median(apart[apart > 0])) if (apart > 0).any() else 1.0

    @cached_property
    def advance(self) -> Array:
        """How far each point lies beyond the one before. Steps may count from 0 or 1, and a run may be resumed."""
        first = self.position[0]
        return np.diff(self.position, prepend=max(0, first - self.interval) if first else -1)

    def subject(self, index: int) -> str:
        """The point's bare step as the log has it, or what stands in for that."""
        step = self.step[index]
        return _plain(step if self.axis == "step" and not np.isnan(step) else self.position[index])

    def place(self, index: int) -> str:
        """`step 120`, `step 7 of epoch 2`, `epoch 0.5` or `line 31`."""
        if self.axis == "record":
            return f"line {self.line[index]}"
        within = self.axis == "step" and self.epoch_starts and not np.isnan(self.epoch[index])
        return f"{self.axis} {self.subject(index)}" + (f" of epoch {_plain(self.epoch[index])}" if within else "")

    @cached_property
    def _steps_through_run(self) -> Array:
        return self.epoch_starts.through_run(self.epoch, self.step) if self.epoch_starts else self.step

    def _own(self, column: str) -> Array:
        values: Array = self.columns[column][self.rows]
        return values


def _plain(number: float) -> str:
    return f"{number:.0f}" if number.is_integer() else f"{number:g}"
