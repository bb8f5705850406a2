"""The Hugging Face Trainer's stdout: Python dicts between progress bars, from which they get their step and time."""

import re
from math import isclose, isnan
from typing import NamedTuple

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import seconds_of
from parsers.training.readers.trainer.bars import Bar, ProgressBars
from parsers.training.readers.trainer.entries import TRAINER_TRAITS, add_entry
from parsers.training.readers.trainer.uneventful import uneventful_stretches, without_overdrawn_bars
from parsers.training.records import Event, FileTrait, names
from parsers.training.records.adding import Origin, add_event, add_file_trait, add_point_columns, add_settings
from parsers.training.records.base_readers import TrainingTextReader
from parsers.training.records.values import as_epoch, numbers_in_dict

_USUAL_START = rf"\{{'(?:loss|eval_[^']+|train_runtime)':\s*(?:'?{NUMERAL}|\{{)"
# A subclass may put keys of its own first. The Trainer still adds the epoch.
_OTHER_START = r"\{'[^'{}]+':\s*'?(?:[-\d]|nan)[^{}]*'epoch':"
_ENTRY_START = f"(?:{_USUAL_START}|{_OTHER_START})"
_BAR = r"\d%\|[^|]*\|\s*(?P<done>\d{1,15})/(?P<total>\d{1,15}) \[(?P<clock>\d{1,6}(?::\d\d){1,2})<"
_SETTING = (
    r"\s\s(?P<key>Num examples|Num Epochs|Total optimization steps|Gradient Accumulation steps|"
    r"Number of trainable parameters|(?:Instantaneous|Total train) batch size[^=]*) = (?P<value>[\d,]{1,20})\s*$"
)
# Several of these may share a line. An entry ends at its closing brace, or where the next one breaks into it.
_ITEM = re.compile(
    rf"{_BAR}|{_SETTING}|(?P<entry>{_ENTRY_START}(?:(?!\{{'loss')[^{{}}]|\{{[^{{}}]*\}})*+\}}?)", re.ASCII
)
_OWN_STEP = re.compile(r"'global_step/max_steps': '(\d+)/")  # ms-swift's
# Other bars have a description: `Map:  40%|`, `Loading checkpoint shards: 100%|`.
_BAR_DESCRIPTION = re.compile(r"[A-Za-z)](?<!Train)(?<!Training):\s+\d*$")
# What stands before a dict in source code.
_CODE = re.compile(r"""(?:[=(\["`]|return)\s*$""")
_CONTEXT_CHARACTERS = 80  # before an item, in which those two are looked for
_LOGGER_HEADING = re.compile(r"INFO|DEBUG|WARNING")
_TOLERATED_STALE_SHARE = 0.2  # of the losses; with more, no bar is trusted

# How far a callback's rounding can move a number: it prints four or five digits, and the epoch with two decimals.
_ROUNDING_SHARE = 1e-3
_ROUNDING = {"loss": 1e-4, "epoch": 0.01}


class _PrintedLoss(NamedTuple):
    """An entry with a training loss, and how it was printed."""

    entry: dict[str, str]
    has_heading: bool
    bar: Bar | None

    def is_echo_of(self, other: "_PrintedLoss") -> bool:
        """Whether it is the same entry, printed once more by a callback with its own keys, heading and digits."""
        if self.entry.keys() == other.entry.keys() and self.has_heading == other.has_heading:
            return False
        if self.bar and other.bar and self.bar.done != other.bar.done:
            return False
        shared = self.entry.keys() & other.entry.keys()
        return all(_are_rounded_alike(name, self.entry[name], other.entry[name]) for name in shared)


class TrainerStdout(TrainingTextReader):
    format = "Hugging Face stdout"
    signature = f"{_ENTRY_START}|{_BAR}|{_SETTING}"
    traits = TRAINER_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._bars = ProgressBars()
        self._last_loss: _PrintedLoss | None = None
        self._last_loss_was_echoed = False
        self._losses = 0
        self._stale_losses = 0  # those that came without a new bar

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        lines = without_overdrawn_bars(chunk, self.signature)
        done = 0
        for stretch in uneventful_stretches(lines):
            self._read_each(lines[done : stretch.start], batch)
            done = stretch.start
            if stretch.total_steps == self._bars.total_steps:
                time_s = self._bars.earlier_launches_s + stretch.elapsed_s
                add_point_columns(batch, stretch.metrics, stretch.values, 0, time_s=time_s, **stretch.origins)
                self._losses += len(stretch.values)
                done = stretch.stop
        self._read_each(lines[done:], batch)
        return False

    def _read_each(self, lines: Lines, batch: Batch) -> None:
        with RowBuffer(batch) as rows:
            for line, text in lines:
                for item in _ITEM.finditer(text):
                    self._read_item(line, text, item, rows)

    def is_whole(self, line: str) -> bool:
        """Whether the line ends in a bar, or in an entry with its closing brace."""
        items = list(_ITEM.finditer(line))
        if not items:
            return False
        last = items[-1]
        if last["entry"]:
            return last["entry"].endswith("}")
        return last["done"] is not None

    def finish(self, batch: Batch) -> None:
        super().finish(batch)
        if self._stale_losses > _TOLERATED_STALE_SHARE * self._losses:
            batch.detail = "its progress bars are out of step with its entries, so only their epochs are known"
            add_file_trait(batch, FileTrait.OUT_OF_ORDER)

    def _read_item(self, line: int, text: str, item: re.Match[str], rows: RowBuffer) -> None:
        before = text[max(0, item.start() - _CONTEXT_CHARACTERS) : item.start()]
        if item["key"]:
            self._read_setting(line, item["key"], item["value"].replace(",", ""), rows)
        elif item["entry"] and not _CODE.search(before):
            self._read_entry(line, item["entry"], before, rows)
        elif item["done"] and not _BAR_DESCRIPTION.search(without_prefix(before)):
            bar = Bar(int(item["done"]), int(item["total"]), seconds_of(item["clock"]))
            if self._bars.begins_again(bar):
                add_event(rows, Origin(line), Event.LAUNCH)
            self._bars.add(bar)

    def _read_setting(self, line: int, key: str, value: str, rows: RowBuffer) -> None:
        add_settings(rows, line, key.strip(), value)
        if key == "Total optimization steps" and value:
            self._bars.total_steps = int(value)

    def _read_entry(self, line: int, text: str, before: str, rows: RowBuffer) -> None:
        entry = numbers_in_dict(text)
        is_first = rows.batch.records == 0
        if not re.match(_USUAL_START, text) and not _is_from_subclass(entry, is_first):
            return
        if step := _OWN_STEP.search(text):
            entry["step"] = step[1]
        if not text.endswith("}"):
            # Until there is a record, only a learning rate shows that this was the Trainer's.
            if not is_first or "learning_rate" in entry:
                rows.batch.reject(line, "the entry has no closing brace", text)
            return
        if not _is_from_trainer(entry):
            return
        bar = self._bars.training
        if _has_training_loss(entry):
            loss_bar = self._bars.of_loss(as_epoch(entry.get("epoch")))
            entry, bar = self._placed(_PrintedLoss(entry, bool(_LOGGER_HEADING.search(before)), loss_bar))
        origin = Origin(line)
        if bar:
            origin.step = bar.done
            origin.time_s = self._bars.earlier_launches_s + bar.elapsed_s
            if is_first:
                add_event(rows, Origin(line, time_s=0), Event.LAUNCH)  # so that time counts from the bar's start
        add_entry(rows, origin, entry)

    def _placed(self, loss: _PrintedLoss) -> tuple[dict[str, str], Bar | None]:
        """What is new in a loss's entry, and the bar that gives its step. None if an earlier loss had that bar."""
        last = self._last_loss
        if last and not self._last_loss_was_echoed and loss.is_echo_of(last):
            self._last_loss_was_echoed = True
            already_added = last.entry.keys() - {"epoch", "step"}
            return {name: value for name, value in loss.entry.items() if name not in already_added}, loss.bar
        self._last_loss = loss
        self._last_loss_was_echoed = False
        self._losses += 1
        # Buffered entries come in bursts after one bar. The same entry again is only another node's.
        if last and last.bar and last.bar == loss.bar and last.entry != loss.entry:
            self._stale_losses += 1
            return loss.entry, None
        return loss.entry, loss.bar


def _is_from_trainer(entry: dict[str, str]) -> bool:
    return "epoch" in entry or "learning_rate" in entry or any(name.endswith("_runtime") for name in entry)


def _has_training_loss(entry: dict[str, str]) -> bool:
    if "loss" in entry:
        return True
    return "learning_rate" in entry and names.training_loss(list(entry)) is not None


def _is_from_subclass(entry: dict[str, str], is_first: bool) -> bool:
    """Whether a dict that begins with another key is an entry, and not a script's own record or its settings."""
    if "step" in entry or next(iter(entry), "") == "epoch":
        return False
    if "learning_rate" in entry:
        return any(map(names.is_loss, entry))
    return not is_first


def _are_rounded_alike(name: str, one: str, other: str) -> bool:
    first, second = number_of(one), number_of(other)
    if first is None or second is None:
        return False
    if isnan(first) and isnan(second):
        return True
    return isclose(first, second, rel_tol=_ROUNDING_SHARE, abs_tol=_ROUNDING.get(name, 0))
