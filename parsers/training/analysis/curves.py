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
        """From a curve's epochs and steps. None if the steps count through the whole run."""
        known = ~np.isnan(epoch) & ~np.isnan(step)
        epoch, step = epoch[known], step[known]
        if not len(epoch) or not _steps_begin_again(epoch, step):
            return None
        epochs, epoch_index = np.unique(epoch, return_inverse=True)
        steps_done = step + 1 if step.min() == 0 else step
        lengths = np.zeros(len(epochs))
        np.maximum.at(lengths, epoch_index, steps_done)
        return cls(epochs, steps_before=np.cumsum(lengths) - lengths)

    def through_run(self, epoch: Array, step: Array) -> Array:
        """The steps as counted from the start of the run; NaN in an epoch that is not among `epochs`."""
        index = np.searchsorted(self.epochs, epoch).clip(max=len(self.epochs) - 1)
        return np.where(self.epochs[index] == epoch, self.steps_before[index] + step, np.nan)


def _steps_begin_again(epoch: Array, step: Array) -> bool:
    """Whether epochs are whole numbers, and at least half of them begin without a higher step."""
    is_new_epoch = np.diff(epoch) > 0
    has_fractions = (epoch != np.floor(epoch)).any()
    if has_fractions or not is_new_epoch.any():
        return False
    began_again = np.diff(step)[is_new_epoch] <= 0
    return bool(np.mean(began_again) >= 0.5)


@dataclass(frozen=True)
class Curve:
    """The points of one metric and worker, in the log's order. It has at least one."""

    metric: str
    worker: int
    rows: Array  # the indices of its points among the run's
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
        """The best measure of progress that at least half of the points have."""
        if _mostly_known(self._steps_through_run):
            return "step"
        if _mostly_known(self.epoch):
            return "epoch"
        return "record"

    @cached_property
    def position(self) -> Array:
        """Where each point is on the axis. One without a position shares that of the last point that has one."""
        if self.axis == "record":
            return np.arange(1.0, len(self) + 1)
        position = self._steps_through_run if self.axis == "step" else self.epoch
        known = ~np.isnan(position)
        last_known = np.maximum(np.cumsum(known) - 1, 0)
        filled: Array = position[known][last_known]
        return filled

    @cached_property
    def spacing(self) -> float:
        """How far apart on the axis points usually lie."""
        distances = np.diff(self.position)
        forward = distances[distances > 0]
        return float(np.median(forward)) if len(forward) else 1.0

    @cached_property
    def advance(self) -> Array:
        """How far each point lies beyond the one before. Steps may count from 0 or 1, and a run may be resumed."""
        first = self.position[0]
        before_first = -1 if first == 0 else max(0, first - self.spacing)
        return np.diff(self.position, prepend=before_first)

    def subject(self, index: int) -> str:
        """The point's step as the log has it, or else its position, as a finding's subject."""
        if self.axis == "step" and not np.isnan(self.step[index]):
            return _as_text(self.step[index])
        return _as_text(self.position[index])

    def place(self, index: int) -> str:
        """Where the point is, in words: `step 120`, `step 7 of epoch 2`, `epoch 0.5` or `line 31`."""
        if self.axis == "record":
            return f"line {self.line[index]}"
        place = f"{self.axis} {self.subject(index)}"
        counts_within_epoch = self.axis == "step" and self.epoch_starts is not None
        if counts_within_epoch and not np.isnan(self.epoch[index]):
            place += f" of epoch {_as_text(self.epoch[index])}"
        return place

    @cached_property
    def _steps_through_run(self) -> Array:
        if self.epoch_starts:
            return self.epoch_starts.through_run(self.epoch, self.step)
        return self.step

    def _own(self, column: str) -> Array:
        values: Array = self.columns[column][self.rows]
        return values


def _mostly_known(values: Array) -> bool:
    return bool(np.count_nonzero(np.isnan(values)) <= len(values) / 2)


def _as_text(number: float) -> str:
    return f"{number:.0f}" if number.is_integer() else f"{number:g}"
