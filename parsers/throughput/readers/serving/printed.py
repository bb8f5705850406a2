"""The block that a serving benchmark prints, with the arguments and the load that stand above it."""

import re

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.throughput.readers.serving.results import add_result

_HEADING = "Serving Benchmark Result"
_END = "=" * 40
_ARGUMENTS = r"Namespace\(.*\bnum_prompts="
_LOAD = r"(?:Traffic request rate|Maximum request concurrency): "
_LABELLED = re.compile(r"^([A-Z][^:]{1,60}): +(\S+|not set) *$")
_ARGUMENT = re.compile(r"\b(model|dataset_name|num_prompts)='?([^,')]*)")
_OF_INTEREST = rf"{_HEADING}|{_END}|{_ARGUMENTS}|^[A-Z][^:]{{1,60}}: +(?:\S+|not set) *$"


class PrintedResults(TextReader):
    format = "serving benchmark"
    # The arguments are those of other programs too, so the data set must be among them.
    signature = rf"{_HEADING}|{_LOAD}|Namespace\(.*\bsharegpt_output_len="

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._stated: dict[str, str] = {}
        self._heading: int | None = None  # the line where the open block began

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        for line, text in chunk.lines.bare().matching(_OF_INTEREST):
            if _HEADING in text:
                self.finish(batch)
                self._heading = line
            elif _END in text:
                self._close(batch)
            elif found := _LABELLED.match(text):
                if self._heading or re.match(_LOAD, text):
                    self._stated[found[1].lower()] = found[2]
            else:
                self.finish(batch)
                self._stated = {name: value for name, value in _ARGUMENT.findall(text) if value != "None"}
        return False

    def is_whole(self, line: str) -> bool:
        return self._heading is None or _END in line or line.endswith(" ")  # values are padded

    def finish(self, batch: Batch) -> None:
        if self._heading:
            batch.report(self._heading, "the result's block is cut short")
        self._close(batch)

    def _close(self, batch: Batch) -> None:
        if self._heading:
            add_result(batch, self._heading, self._stated)
            self._stated, self._heading = {}, None
