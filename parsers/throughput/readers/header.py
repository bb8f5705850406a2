"""The header that mamf-finder and the newer cookbook benchmarks share."""

import re

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.throughput.records import MACHINE

_FACTS = {
    "dtype": re.compile(r"\*\* Dtype: *(?:torch\.)?(\w+)"),
    "gpu": re.compile(r"DeviceProperties\(name='([^']*)'"),
    "sms": re.compile(r"multi_processor_count=(\d{1,5}),"),
}


class BenchmarkHeader(TextReader):
    format = "benchmark header"
    signature = r"\*\* Dtype:|DeviceProperties\(name="
    companion = True

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if not chunk.has(self.signature):
            return False
        rows = []
        for line, text in chunk.lines.matching(self.signature):
            for key, pattern in _FACTS.items():
                if match := pattern.search(text):
                    rows.append({"line": line, "key": key, "value": match[1]})
        batch.add_rows(MACHINE, rows)
        return False

    def is_whole(self, line: str) -> bool:
        return False
