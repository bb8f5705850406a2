"""Follows one worker's training loop through free text, whose lines often leave out part of their position."""

from parsers.training.readers.last_resort.free_text import Reading
from parsers.training.readers.last_resort.roles import role_of
from parsers.training.records import Level, names

_NEARLY_DONE = 0.5  # of a loop's steps: its last line may come well before its last step


class Loop:
    def __init__(self) -> None:
        self._heading_epoch: float | None = None
        self._heading_step: float | None = None
        self._total_epochs: float | None = None
        self._counts_epochs_from_0 = False
        self._has_epochs = False
        self._has_reached_end = False
        # Of the last line with a training step:
        self._epoch: float | None = None
        self._step: float | None = None
        self._total_steps: float | None = None
        self._steps_of_earlier_laps = 0.0
        self._epoch_has_ended = False

    def begin_epoch(self, epoch: float, total: float | None) -> None:
        self._heading_epoch = epoch
        self._note_epoch(epoch, total)

    def begin_step(self, step: float) -> None:
        self._heading_step = step

    def place(self, reading: Reading) -> Level | None:
        """Completes the reading's position. Returns its level, where its position alone would give a wrong one."""
        own_epoch = reading.position("epoch")
        if self._heading_step is not None and own_epoch is None and reading.position("step") is None:
            reading.numbers["step"] = self._heading_step
        step = reading.position("step")
        if own_epoch is not None:
            self._note_epoch(own_epoch, reading.total_epochs)
            self._heading_epoch = self._heading_epoch if own_epoch == self._heading_epoch else None
        elif self._heading_epoch is not None:
            reading.numbers["epoch"] = self._heading_epoch

        if step is None:
            return self._place_without_step(reading, has_own_epoch=own_epoch is not None)
        if reading.stage or all(map(names.is_evaluation, reading.results)):
            return Level.VALIDATION if reading.counts_a_loop else None
        if self._is_another_loop(reading):
            return Level.OTHER_LOOP
        self._take_step(reading, step)
        return Level.BAR if reading.is_bar else None

    def take_end(self) -> bool:
        """Whether the last reading was of the last step that the run has announced."""
        has_reached_end, self._has_reached_end = self._has_reached_end, False
        return has_reached_end

    def _note_epoch(self, epoch: float, total: float | None) -> None:
        self._has_epochs = True
        self._total_epochs = total or self._total_epochs
        self._counts_epochs_from_0 = self._counts_epochs_from_0 or epoch == 0

    def _place_without_step(self, reading: Reading, has_own_epoch: bool) -> Level | None:
        if self._is_another_loop(reading):
            return Level.OTHER_LOOP
        if reading.total_steps:  # Keras sums up each epoch on the line of its bar
            self._epoch, self._total_steps = reading.position("epoch"), reading.total_steps
        self._epoch_has_ended = self._epoch_has_ended or has_own_epoch
        is_evaluation = bool(reading.stage) or any(map(names.is_evaluation, reading.results))
        sums_up_the_epoch = has_own_epoch or reading.is_bar or is_evaluation
        self._has_reached_end = sums_up_the_epoch and self._is_last_epoch(reading.position("epoch"))
        return None if has_own_epoch else Level.UNPLACED

    def _is_another_loop(self, reading: Reading) -> bool:
        """Whether this is a shorter loop within the same epoch: an evaluation that does not say so."""
        if not reading.total_steps or not self._total_steps:
            return False
        return reading.total_steps < self._total_steps and reading.position("epoch") == self._epoch

    def _take_step(self, reading: Reading, step: float) -> None:
        epoch = reading.position("epoch")
        if epoch != self._epoch:
            self._steps_of_earlier_laps = 0
        elif self._step is not None and step < self._step and self._has_finished_a_lap(reading, self._step):
            # The loop begins again without naming a new epoch, so its steps are counted on.
            self._steps_of_earlier_laps += (self._total_steps or self._step) + (1 if step == 0 else 0)
        self._epoch, self._step, self._total_steps = epoch, step, reading.total_steps
        self._epoch_has_ended = False
        name = next(name for name in reading.numbers if role_of(name) == "step")
        reading.numbers[name] = step + self._steps_of_earlier_laps

        is_whole_run = not self._has_epochs and not reading.counts_a_loop and not self._steps_of_earlier_laps
        is_last_step = reading.total_steps is not None and step >= reading.total_steps
        self._has_reached_end = is_last_step and (is_whole_run or self._is_last_epoch(epoch))

    def _has_finished_a_lap(self, reading: Reading, last_step: float) -> bool:
        if self._epoch_has_ended:
            return True
        if not reading.counts_a_loop:
            return False
        return self._total_steps is None or last_step >= _NEARLY_DONE * self._total_steps

    def _is_last_epoch(self, epoch: float | None) -> bool:
        if epoch is None or self._total_epochs is None:
            return False
        return epoch + (1 if self._counts_epochs_from_0 else 0) >= self._total_epochs
