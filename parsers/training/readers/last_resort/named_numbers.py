"""Last resort: free text such as `step 10 loss=2.3 lr=1e-4`, Keras's lines, and the postfixes of progress bars."""

import re
from collections import defaultdict
from dataclasses import dataclass

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import INTERRUPTED, RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import LONGEST_LEAD, PREFIX, rank_in, without_prefix
from parsers.core.readers.times import last_stamp
from parsers.training.readers.last_resort.free_text import Reading, reading_of
from parsers.training.readers.last_resort.line_ends import LineEnds
from parsers.training.readers.last_resort.loops import Loop
from parsers.training.readers.last_resort.record_filter import POSITION, RecordFilter
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, add_row
from parsers.training.records import Event, Level
from parsers.training.records.adding import Origin, add_event
from parsers.training.records.base_readers import TrainingTextReader

_WIDE_COLON = "\uff1a"
_WITH_POSITION = rf"(?:^|[^a-zA-Z\"']){POSITION}.*[A-Za-z][\w@)]*\s*[=: ]\s*(?:\S+\()?{NUMERAL}"
_WITH_RESULT = rf"(?i:loss|acc|ppl)[\w./@()-]*(?: [a-z]+){{0,5}}[\s=:|\[{_WIDE_COLON}]+(?:\S+\(\[?)?{NUMERAL}"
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
_LONGEST_LINE = 10_000  # characters


@dataclass
class _Record:
    origin: Origin
    row: dict[str, object]
    level: Level | None = None  # None leaves it to the row's position


class NamedNumbers(TrainingTextReader):
    format = "named numbers (last resort)"
    last_resort = True
    signature = f"{_WITH_POSITION}|{_WITH_RESULT}|New best score: |{_HEADING}|{_STEP_HEADING}"
    traits = LAST_RESORT_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._loops: dict[int, Loop] = defaultdict(Loop)  # by worker
        self._bar: _Record | None = None  # as last drawn; it is added once the bar has moved on
        self._last_bar_position: tuple[object, ...] = ()
        self._filter = RecordFilter()
        self._line_ends = LineEnds()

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
        return self._line_ends.is_usual(*reading.last_field) or self._filter.is_other_text(reading, bare)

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
        if self._filter.accepts(reading, bare):
            self._add_record(origin, reading, text, rows)

    def _add_record(self, origin: Origin, reading: Reading, text: str, rows: RowBuffer) -> None:
        loop = self._loops[origin.worker]
        for _ in range(reading.interrupted):
            rows.batch.reject(origin.line, INTERRUPTED, text)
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
            is_record = level is not Level.UNPLACED or self._filter.is_of_a_curve(reading)
            add_row(rows, origin, row, level, is_record)
        if loop.take_end():
            add_event(rows, Origin(origin.line), Event.LIKELY_END)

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
