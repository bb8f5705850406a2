"""One pass over a binary log that can stop and go on at any byte. It is to those what a TextScan is to text."""

from collections.abc import Sequence
from copy import deepcopy

from parsers.core.loading.results import FileResult, result_of_readers
from parsers.core.loading.text_scan import last_bytes
from parsers.core.readers.base import RecordReader
from parsers.core.readers.batch import Batch
from parsers.core.sources.source import Source


class RecordScan:
    recognised = True

    def __init__(self, name: str, readers: Sequence[type[RecordReader]]) -> None:
        self.size = 0
        self.recent = b""
        self._readers = [(reader(name), Batch()) for reader in readers]

    def feed(self, block: bytes) -> None:
        self.size += len(block)
        self.recent = last_bytes(self.recent, block)
        for reader, batch in self._readers:
            reader.feed(block, batch)

    def results(self, source: Source, damage: str | None = None, growing: bool = False) -> list[FileResult]:
        of_the_file = Batch()
        if damage:
            of_the_file.report(None, damage)
        results = []
        for reader, batch in deepcopy(self._readers):
            reader.finish(batch, growing)
            if batch.records or not reader.companion:
                results.append(result_of_readers(source, [(type(reader), batch)], of_the_file))
        return results
