"""The Hugging Face Trainer's stdout: Python dicts between progress bars, from which they get their step and time."""

import re
from typing import NamedTuple

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import seconds_of
from parsers.training.readers.trainer.entries import TRAINER_TRAITS, add_entry
from parsers.training.records import Event, FileTrait
from parsers.training.records.adding import Origin, add_event, add_file_trait, add_settings
from parsers.training.records.base_readers import TrainingTextReader
from parsers.training.records.values import numbers_in_dict

_ENTRY_START = rf"\{{'(?:loss|eval_[^']+|train_runtime)':\s*(?:'?{NUMERAL}|\{{)"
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
_TOLERATED_STALE_SHARE = 0.2  # of the losses; with more, no bar is trusted


class _Bar(NamedTuple):
    done: int
    total: int
    elapsed_s: float


class TrainerStdout(TrainingTextReader):
    format = "Hugging Face stdout"
    signature = f"{_ENTRY_START}|{_BAR}|{_SETTING}"
    traits = TRAINER_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._total_steps: int | None = None  # tells the training's bar from an evaluation's
        self._latest_bar: _Bar | None = None
        self._unfinished_bar: _Bar | None = None  # the latest that is short of its total
        self._training_bar: _Bar | None = None
        self._earlier_launches_s = 0.0  # the bar's clock starts again with each launch
        self._last_loss_bar: _Bar | None = None
        self._last_loss_text = ""
        self._losses = 0
        self._stale_losses = 0  # those that came without a new bar

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(self.signature):
                for item in _ITEM.finditer(text):
                    self._read_item(line, text, item, rows)
        return False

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
            self._read_entry(line, item["entry"], rows)
        elif item["done"] and not _BAR_DESCRIPTION.search(without_prefix(before)):
            bar = _Bar(int(item["done"]), int(item["total"]), seconds_of(item["clock"]))
            self._read_bar(line, bar, rows)

    def _read_setting(self, line: int, key: str, value: str, rows: RowBuffer) -> None:
        add_settings(rows, line, key.strip(), value)
        if key == "Total optimization steps" and value:
            self._total_steps = int(value)

    def _read_bar(self, line: int, bar: _Bar, rows: RowBuffer) -> None:
        self._latest_bar = bar
        if bar.done < bar.total:
            self._unfinished_bar = bar
        elif self._unfinished_bar and self._unfinished_bar.total == bar.total:
            self._unfinished_bar = None
        if bar.total != self._total_steps:
            return
        previous = self._training_bar
        if previous and previous.done > 0 and bar.done == 0:
            self._earlier_launches_s += previous.elapsed_s
            add_event(rows, Origin(line), Event.LAUNCH)
        self._training_bar = bar

    def _read_entry(self, line: int, text: str, rows: RowBuffer) -> None:
        entry = numbers_in_dict(text)
        if step := _OWN_STEP.search(text):
            entry["step"] = step[1]
        is_first = rows.batch.records == 0
        if not text.endswith("}"):
            # Until there is a record, only a learning rate shows that this was the Trainer's.
            if not is_first or "learning_rate" in entry:
                rows.batch.reject(line, "the entry has no closing brace", text)
            return
        if not _is_from_trainer(entry):
            return
        origin = Origin(line)
        bar = self._bar_of_loss(text) if "loss" in entry else self._training_bar
        if bar:
            origin.step = bar.done
            origin.time_s = self._earlier_launches_s + bar.elapsed_s
            if is_first:
                add_event(rows, Origin(line, time_s=0), Event.LAUNCH)  # so that time counts from the bar's start
        add_entry(rows, origin, entry)

    def _bar_of_loss(self, text: str) -> _Bar | None:
        """The bar that gives a loss its step and time. None if there is none, or an earlier loss already had it."""
        self._adopt_latest_bar()
        # Buffered entries come in bursts after one bar. The same entry again is only another node's.
        has_no_new_bar = self._last_loss_bar is not None and self._last_loss_bar == self._training_bar
        is_stale = has_no_new_bar and text != self._last_loss_text
        self._last_loss_bar = self._training_bar
        self._last_loss_text = text
        self._losses += 1
        if is_stale:
            self._stale_losses += 1
            return None
        return self._training_bar

    def _adopt_latest_bar(self) -> None:
        """Takes the bar before a loss as the training's, if it is unfinished or there is no other to choose.

        A loss is logged in the midst of training, when an evaluation's bar would have finished.
        """
        latest = self._latest_bar
        if latest is None:
            return
        no_other = self._unfinished_bar is None and self._training_bar is None
        if latest is self._unfinished_bar or no_other:
            self._training_bar = latest
            self._total_steps = latest.total


def _is_from_trainer(entry: dict[str, str]) -> bool:
    return "epoch" in entry or "learning_rate" in entry or any(name.endswith("_runtime") for name in entry)
