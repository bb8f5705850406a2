"""Last resort: free text such as `step 10 loss=2.3 lr=1e-4`, Keras's lines, and the postfixes of progress bars."""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import isfinite

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import INTERRUPTED, RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import LONGEST_LEAD, PREFIX, rank_in, without_prefix
from parsers.core.readers.times import last_stamp
from parsers.training.readers.last_resort.free_text import Reading, reading_of
from parsers.training.readers.last_resort.line_ends import LineEnds
from parsers.training.readers.last_resort.loops import Loop
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, add_row, role_of
from parsers.training.records import Event, Level, names
from parsers.training.records.adding import Origin, add_event
from parsers.training.records.base_readers import TrainingTextReader

_WIDE_COLON = "\uff1a"
_POSITION = r"(?i:step|iter(?:ation)?|epoch|episode)s?(?:\(\w+\)|[_ ](?:num|number|idx|id|no\.))?[\s:=\[#]*\d"
_WITH_POSITION = rf"(?:^|[^a-zA-Z\"']){_POSITION}.*[A-Za-z][\w@)]*\s*[=: ]\s*(?:\S+\()?{NUMERAL}"
_WITH_RESULT = rf"(?i:loss|acc|ppl)[\w./@()-]*(?: [a-z]+){{0,2}}[\s=:|\[{_WIDE_COLON}]+(?:\S+\(\[?)?{NUMERAL}"
# `Epoch 3/10`, above lines that do not repeat it
_HEADING = (
    rf"^{PREFIX}(?:.*(?:INFO|\]|\d\d:\d\d[\d,.]*))?\W*(?i:(?:start(?:ing)?|begin(?:ning)?|train(?:ing)?|on|of|for) )*"
    r"(?i:epoch)[\s:=\[#]*(?P<epoch>\d{1,9})(?: ?(?:/|of) ?(?P<total>\d{1,9}))?\W*$"
)
_HEADING_PATTERN = re.compile(_HEADING)
# `[step=10/900]`, above a line for each metric
_STEP_HEADING = r"\[step=(?P<step>\d{1,15})/\d+(?:, ?epoch=\d+)?\]\s*$"
_STEP_HEADING_PATTERN = re.compile(_STEP_HEADING)
_DICT = re.compile(r"""\{\s*["']""")  # from which on a line is the JSON reader's
# Settings, command lines, source code and a network's losses.
_NO_RECORD = re.compile(
    r"(?:Namespace|Arguments|Config|Args)\(|\s--[a-z]\S+[ =]|^\s+[\w.]+ [-+]?= [\d.]+\s*(?:#.*)?$|"
    r"^\s*(?:#|>>>|print\(|wandb:)(?!#)|packet loss|loss[:= ]+[\d.]+%|^[\w.]*Error: "
)
_BEGINS_WITH_POSITION = re.compile(rf"[#\[(| ]{{0,3}}{_POSITION}")
_WORD_OF_PROSE = re.compile(r" (?:the|we|so|that|was|were|it|this|which|but|you|should|will|when|because|our|my)[ ,]")
_FEWEST_WORDS_OF_PROSE = 2
_MOST_NUMBERS_IN_PROSE = 3
_HOUSEKEEPING = re.compile(r"(?i:time|data|lr|rate|eta|mem|elapsed|took)")
_LONGEST_LINE = 10_000  # characters
_FEWEST_VALUES_OF_A_CURVE = 3  # for a loss without any position; fewer may be settings
_MOST_UNPLACED_NAMES = 1_000


@dataclass
class _Record:
    origin: Origin
    row: dict[str, object]
    level: Level | None = None  # None leaves it to the row's position


class NamedNumbers(TrainingTextReader):
    format = "named numbers (last resort)"
    last_resort = True
    signature = f"{_WITH_POSITION}|{_WITH_RESULT}|{_HEADING}|{_STEP_HEADING}"
    traits = LAST_RESORT_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._loops: dict[int, Loop] = defaultdict(Loop)  # by worker
        self._bar: _Record | None = None  # as last drawn; it is added once the bar has moved on
        self._last_bar_position: tuple[object, ...] = ()
        self._unplaced_values: dict[str, set[float]] = defaultdict(set)
        self._line_ends = LineEnds()
        self._last_names: list[str] = []

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(self.signature):
                self._read_line(line, text[:_LONGEST_LINE], rows)
        return False

    def is_whole(self, line: str) -> bool:
        """Whether it ends as the records before it do. What is no record has nothing to lose."""
        bare = without_prefix(line)[:_LONGEST_LINE]
        reading = reading_of(bare)
        if reading.is_bar and line.rstrip().endswith("]"):
            return True
        return self._line_ends.is_usual(*reading.last_field) or self._is_other_text(reading, bare)

    def finish(self, batch: Batch) -> None:
        super().finish(batch)
        with RowBuffer(batch) as rows:
            self._add_last_bar(rows)

    def _read_line(self, line: int, text: str, rows: RowBuffer) -> None:
        origin = Origin(line, worker=rank_in(text[:LONGEST_LEAD]) or 0)
        loop = self._loops[origin.worker]
        if heading := _HEADING_PATTERN.match(text[:LONGEST_LEAD]):
            loop.begin_epoch(float(heading["epoch"]), float(heading["total"]) if heading["total"] else None)
            return
        if heading := _STEP_HEADING_PATTERN.search(text):
            loop.begin_step(float(heading["step"]))
            return
        bare, *_ = _DICT.split(without_prefix(text), maxsplit=1)
        reading = reading_of(bare)
        if not self._is_record(reading, bare, rows.batch) or self._is_other_text(reading, bare):
            return
        self._last_names = _first_names(reading)
        for _ in range(reading.interrupted):
            rows.batch.reject(line, INTERRUPTED, bare)
        self._line_ends.add(*reading.last_field)
        first_name = next(iter(reading.numbers))
        origin.set_time(last_stamp(text[: text.find(first_name)][:LONGEST_LEAD]), rows.batch)

        level = loop.place(reading)
        row: dict[str, object] = dict(reading.numbers)
        if reading.stage:
            row["stage"] = reading.stage
        if reading.is_bar:
            self._redraw_bar(_Record(origin, row, level), reading, rows)
        else:
            self._add_last_bar(rows)
            add_row(rows, origin, row, level, is_record=level is not Level.UNPLACED or self._is_of_a_curve(reading))
        if loop.take_end():
            add_event(rows, Origin(line), Event.LIKELY_END)

    def _is_record(self, reading: Reading, text: str, batch: Batch) -> bool:
        has_position = any(role_of(name) in ("step", "epoch") for name in reading.numbers)
        only_counts = reading.counts_a_loop and reading.position("epoch") is None and "episode" not in text.lower()
        if not has_position or only_counts or reading.is_bar:
            return _has_loss_or_accuracy(reading)  # too much else has a counter, and a speed or a score
        follows_other_records = batch.records > 0 and "=" in text and not reading.counts_a_loop
        return bool(reading.results) or follows_other_records or _is_of_a_training_loop(reading)

    def _is_other_text(self, reading: Reading, text: str) -> bool:
        """Whether a line only mentions its numbers. One that begins as records do may go on as it likes."""
        is_like_last_record = len(self._last_names) > 1 and _first_names(reading) == self._last_names
        if is_like_last_record or _BEGINS_WITH_POSITION.match(text):
            return False
        return bool(_NO_RECORD.search(text)) or _is_prose(reading, text)

    def _is_of_a_curve(self, reading: Reading) -> bool:
        """Whether a line without a position has a loss that keeps changing, and so is no setting."""
        losses = [name for name in reading.numbers if names.is_loss(name)]
        if not losses or len(self._unplaced_values) > _MOST_UNPLACED_NAMES:
            return False
        values = self._unplaced_values[losses[0]]
        value = reading.numbers[losses[0]]
        if len(values) < _FEWEST_VALUES_OF_A_CURVE:
            values.add(value)
        return len(values) >= _FEWEST_VALUES_OF_A_CURVE or not isfinite(value)

    def _redraw_bar(self, record: _Record, reading: Reading, rows: RowBuffer) -> None:
        """Keeps a bar's last numbers at each position, on the line where it first stood there."""
        position = (record.level, reading.stage, reading.position("epoch"), reading.position("step"))
        if position != self._last_bar_position:
            self._add_last_bar(rows)
            self._bar = record
        elif self._bar:
            self._bar.row = record.row
        self._last_bar_position = position

    def _add_last_bar(self, rows: RowBuffer) -> None:
        if self._bar:
            add_row(rows, self._bar.origin, self._bar.row, self._bar.level)
        self._bar = None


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
