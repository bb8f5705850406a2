"""The Hugging Face Trainer's stdout: Python dicts between progress bars, from which they get their step and time."""

import re
from typing import NamedTuple

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import without_prefix
from parsers.training.readers.trainer.entries import add_entry
from parsers.training.records import Event, Note
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import numbers_in_dict

_ENTRY_START = rf"\{{'(?:loss|eval_[^']+|train_runtime)':\s*(?:'?{NUMERAL}|\{{)"
_BAR = r"\d%\|[^|]*\|\s*(?P<done>\d{1,15})/(?P<total>\d{1,15}) \[(?P<clock>\d{1,6}(?::\d\d){1,2})<"
_SETTING = (
    r"\s\s(?P<key>Num examples|Num Epochs|Total optimization steps|Gradient Accumulation steps|"
    r"Number of trainable parameters|(?:Instantaneous|Total train) batch size[^=]*) = (?P<value>[\d,]{1,20})\s*$"
)
_ITEM = re.compile(
    rf"{_BAR}|{_SETTING}|(?P<entry>{_ENTRY_START}(?:(?!\{{'loss')[^{{}}]|\{{[^{{}}]*\}})*+\}}?)", re.ASCII
)
_OWN_STEP = re.compile(r"'global_step/max_steps': '(\d+)/")  # ms-swift's
# Other bars have a description: `Map:  40%|`, `Loading checkpoint shards: 100%|`.
_DESCRIBED = re.compile(r"[A-Za-z)](?<!Train)(?<!Training):\s+\d*$")
_CODE = re.compile(r"""(?:[=(\["`]|return)\s*$""")
_TOLERATED_STALE_SHARE = 0.2


class _Bar(NamedTuple):
    done: int
    total: int
    elapsed_s: int


class TrainerStdout(TextReader):
    format = "Hugging Face stdout"
    signature = f"{_ENTRY_START}|{_BAR}|{_SETTING}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._total: int | None = None  # of the training bar, which tells it from an evaluation's
        self._latest: _Bar | None = None
        self._unfinished: _Bar | None = None
        self._training: _Bar | None = None
        self._earlier_s = 0  # the bar's clock starts again with each launch
        self._last_loss: tuple[_Bar | None, str] = (None, "")
        self._losses = self._stale_losses = 0

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, text in chunk.lines.matching(self.signature):
                for item in _ITEM.finditer(text):
                    before = text[max(0, item.start() - 80) : item.start()]
                    if item["key"]:
                        self._read_setting(line, item["key"], item["value"].replace(",", ""), entries)
                    elif item["entry"] and not _CODE.search(before):
                        self._read_entry(line, item["entry"], entries)
                    elif item["done"] and not _DESCRIBED.search(without_prefix(before)):
                        bar = _Bar(int(item["done"]), int(item["total"]), _seconds(item["clock"]))
                        self._read_bar(line, bar, entries)
        return False

    def is_whole(self, line: str) -> bool:
        items = list(_ITEM.finditer(line))
        return bool(items) and not items[-1]["key"] and (items[-1]["entry"] or "}").endswith("}")

    def finish(self, batch: Batch) -> None:
        if self._stale_losses > _TOLERATED_STALE_SHARE * self._losses:
            batch.detail = "its progress bars are out of step with its entries, so only their epochs are known"
            with Entries(batch) as entries:
                entries.event(Place(0), Event.NOTE, Note.OUT_OF_ORDER)

    def _read_setting(self, line: int, key: str, value: str, entries: Entries) -> None:
        entries.settings(line, key.strip(), value)
        if key == "Total optimization steps" and value:
            self._total = int(value)

    def _read_bar(self, line: int, bar: _Bar, entries: Entries) -> None:
        self._latest = bar
        if bar.done < bar.total:
            self._unfinished = bar
        elif self._unfinished and self._unfinished.total == bar.total:
            self._unfinished = None
        if bar.total == self._total:
            if self._training and self._training.done and not bar.done:
                self._earlier_s += self._training.elapsed_s
                entries.event(Place(line), Event.LAUNCH)
            self._training = bar

    def _read_entry(self, line: int, text: str, entries: Entries) -> None:
        entry = numbers_in_dict(text)
        if step := _OWN_STEP.search(text):
            entry["step"] = step[1]
        if not text.endswith("}"):
            if entries.batch.records or "learning_rate" in entry:
                entries.batch.reject(line, "the entry has no closing brace", text)
        elif "epoch" in entry or "learning_rate" in entry or any(name.endswith("_runtime") for name in entry):
            bar = self._bar_of_loss(text) if "loss" in entry else self._training
            at = Place(line, step=bar.done, time_s=self._earlier_s + bar.elapsed_s) if bar else Place(line)
            if bar and not entries.batch.records:
                entries.event(Place(line, time_s=0), Event.LAUNCH)  # so that time counts from the bar's start
            add_entry(at, entry, entries)

    def _bar_of_loss(self, text: str) -> _Bar | None:
        """A loss is logged in the midst of training, so a bar that has not finished is the training's."""
        if (bar := self._unfinished or (None if self._training else self._latest)) and bar is self._latest:
            self._training, self._total = bar, bar.total
        last_bar, last_text = self._last_loss
        self._last_loss = self._training, text
        # Buffered entries come in bursts after one bar. The same entry again is only another node's.
        stale = bool(last_bar) and last_bar == self._training and text != last_text
        self._losses += 1
        self._stale_losses += stale
        return None if stale else self._training


def _seconds(clock: str) -> int:
    return sum(int(part) * 60**power for power, part in enumerate(reversed(clock.split(":"))))
