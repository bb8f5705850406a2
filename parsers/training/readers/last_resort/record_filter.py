"""Tells the records of free text from lines that only mention a step or a loss."""

import re
from collections import defaultdict
from math import isnan

from parsers.training.readers.last_resort.free_text import Reading
from parsers.training.readers.last_resort.roles import role_of
from parsers.training.records import names

POSITION = r"(?i:step|iter(?:ation)?|epoch|episode)s?(?:\(\w+\)|[_ ](?:num|number|idx|id|no\.))?[\s:=\[#]*\d"
# Settings, command lines, source code and a network's losses.
_NO_RECORD = re.compile(
    r"(?:Namespace|Arguments|Config|Args)\(|\s--[a-z]\S+[ =]|^\s+[\w.]+ [-+]?= [\d.]+\s*(?:#.*)?$|"
    r"^\s*(?:#|>>>|print\(|wandb:)(?!#)|packet loss|loss[:= ]+[\d.]+%|^[\w.]*Error: "
)
_BEGINS_WITH_POSITION = re.compile(rf"[#\[(| ]{{0,3}}{POSITION}")
_WORD_OF_PROSE = re.compile(r" (?:the|we|so|that|was|were|it|this|which|but|you|should|will|when|because|our|my)[ ,]")
_FEWEST_WORDS_OF_PROSE = 2
_MOST_NUMBERS_IN_PROSE = 3
_HOUSEKEEPING = re.compile(r"(?i:time|data|lr|rate|eta|mem|elapsed|took)")
_FEWEST_VALUES_OF_A_CURVE = 3  # for a loss without any position; fewer may be settings
_MOST_UNPLACED_NAMES = 1_000


class RecordFilter:
    def __init__(self) -> None:
        self._last_names: list[str] = []  # the first few of the last record
        self._unplaced_values: dict[str, set[float]] = defaultdict(set)

    def accepts(self, reading: Reading, text: str) -> bool:
        if not self._has_what_a_record_needs(reading, text) or self.is_other_text(reading, text):
            return False
        self._last_names = _first_names(reading)
        return True

    def _has_what_a_record_needs(self, reading: Reading, text: str) -> bool:
        has_position = any(role_of(name) in ("step", "epoch") for name in reading.numbers)
        only_counts = reading.counts_a_loop and reading.position("epoch") is None and "episode" not in text.lower()
        if not has_position or only_counts or reading.is_bar:
            return _has_loss_or_accuracy(reading)  # too much else has a counter, and a speed or a score
        follows_other_records = bool(self._last_names) and "=" in text and not reading.counts_a_loop
        return bool(reading.results) or follows_other_records or _is_of_a_training_loop(reading)

    def is_other_text(self, reading: Reading, text: str) -> bool:
        """Whether a line only mentions its numbers. One that begins as records do may go on as it likes."""
        is_like_last_record = len(self._last_names) > 1 and _first_names(reading) == self._last_names
        if is_like_last_record or _BEGINS_WITH_POSITION.match(text):
            return False
        return bool(_NO_RECORD.search(text)) or _is_prose(reading, text)

    def is_of_a_curve(self, reading: Reading) -> bool:
        """Whether a line without a position has a loss that keeps changing, and so is no setting."""
        losses = [name for name in reading.numbers if names.is_loss(name)]
        if not losses or len(self._unplaced_values) > _MOST_UNPLACED_NAMES:
            return False
        values = self._unplaced_values[losses[0]]
        value = reading.numbers[losses[0]]
        if len(values) < _FEWEST_VALUES_OF_A_CURVE:
            values.add(value)
        return len(values) >= _FEWEST_VALUES_OF_A_CURVE or isnan(value)


def _first_names(reading: Reading) -> list[str]:
    return list(reading.numbers)[:2]


def _is_prose(reading: Reading, text: str) -> bool:
    """Whether someone wrote about a run: `At step 10 the loss = 2.3, so we restarted`."""
    has_few_numbers = len(reading.numbers) <= _MOST_NUMBERS_IN_PROSE
    return has_few_numbers and len(_WORD_OF_PROSE.findall(text)) >= _FEWEST_WORDS_OF_PROSE


def _has_loss_or_accuracy(reading: Reading) -> bool:
    return any(names.is_loss(name) or names.is_accuracy(name) for name in reading.numbers)


def _is_of_a_training_loop(reading: Reading) -> bool:
    """Whether a line with a step is training's, though its losses are not called so: `l_pix`, or `G_GAN`."""
    has_epoch_or_rate = reading.position("epoch") is not None or "lr" in reading.numbers
    fractions = [name for name, number in reading.numbers.items() if role_of(name) is None and not number.is_integer()]
    has_a_metric = any(not _HOUSEKEEPING.search(name) for name in fractions)
    return reading.position("step") is not None and has_epoch_or_rate and has_a_metric
