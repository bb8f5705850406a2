"""Tells the training's progress bar from the others. An evaluation's looks the same, but for its total."""

from math import nan
from typing import NamedTuple

_EPOCH_ROUNDING = 0.01  # it is printed with two decimals
_LEAST_SHARE_OF_INTERVAL = 0.5  # W&B keeps only some of a bar's drawings, so the intervals between losses vary


class Bar(NamedTuple):
    done: int
    total: int
    elapsed_s: float


class ProgressBars:
    """Follows the bars of one log. The training's is the one that is in progress when a loss is logged."""

    def __init__(self) -> None:
        self.total_steps: int | None = None
        self.training: Bar | None = None  # the latest with that total
        self.earlier_launches_s = 0.0  # the bar's clock starts again with each launch
        self._since_loss: dict[int, Bar] = {}  # the latest of each total, in the order of their drawing
        self._loss_step: int | None = None  # of the last loss
        self._loss_epoch = nan
        self._logging_steps = 1

    def begins_again(self, bar: Bar) -> bool:
        """Whether the bar, which is yet to be added, shows that training was launched again."""
        was_under_way = self.training is not None and self.training.done > 0
        return was_under_way and bar.total == self.total_steps and bar.done == 0

    def add(self, bar: Bar) -> None:
        if self.training and self.begins_again(bar):
            self.earlier_launches_s += self.training.elapsed_s
        if bar.total == self.total_steps:
            self.training = bar
        self._since_loss.pop(bar.total, None)
        self._since_loss[bar.total] = bar

    def of_loss(self, epoch: float) -> Bar | None:
        """The training's bar at a loss that is logged now."""
        if self._since_loss and not self._is_due(epoch):
            self._choose_anew(epoch)
        if self.training:
            if self._loss_step is not None and self.training.done > self._loss_step:
                self._logging_steps = self.training.done - self._loss_step
            self._loss_step = self.training.done
        self._loss_epoch = epoch
        self._since_loss.clear()
        return self.training

    def _is_due(self, epoch: float) -> bool:
        """Whether the training's bar has gone on to its next loss. An evaluation's may be drawn before that arrives."""
        if self.training is None or self._loss_step is None or epoch < self._loss_epoch:
            return False
        due_from = min(self._loss_step + _LEAST_SHARE_OF_INTERVAL * self._logging_steps, self.training.total)
        return self.training.done >= due_from > self._loss_step

    def _choose_anew(self, epoch: float) -> None:
        *earlier, latest = self._since_loss.values()
        unfinished = [bar for bar in earlier if bar.done < bar.total]
        if latest.done >= latest.total and (unfinished or self.training):
            return
        is_first_loss = self._loss_step is None
        if is_first_loss and unfinished and _encloses(unfinished[-1], latest, epoch):
            latest = unfinished[-1]
        self.training = latest
        self.total_steps = latest.total


def _encloses(outer: Bar, inner: Bar, epoch: float) -> bool:
    """Whether `outer` is the training's bar, and `inner` that of an evaluation that has just begun within it."""
    fits_the_epoch = 0 < outer.done / outer.total <= epoch + _EPOCH_ROUNDING
    return fits_the_epoch and outer.elapsed_s > inner.elapsed_s
