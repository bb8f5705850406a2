"""One pass over a text file, shared by all readers, that can stop and go on at any byte."""

import re
from collections.abc import Sequence
from copy import deepcopy

import pyarrow as pa

from parsers.core.loading.results import FileResult, result_of_readers
from parsers.core.loading.splitter import Splitter
from parsers.core.readers.base import Reader, TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.sources.source import Source
from parsers.core.words import counted

_CUT_LINE = "the last line is cut short, and was left out. Is the file still being written?"
_RECENT_BYTES = 4096


class TextScan:
    def __init__(self, name: str, readers: Sequence[type[TextReader]]) -> None:
        self.size = 0
        self.recent = b""  # the last bytes fed, by which a follower knows that the file only grew
        self._name = name
        self._waiting = list(readers)
        self._active: list[tuple[TextReader, Batch]] = []
        self._splitter = Splitter()
        self._queued: list[Chunk] = []

    @property
    def known(self) -> bool:
        """Whether any reader has found a record of its own."""
        return any(batch.records and not reader.companion for reader, batch in self._active)

    def feed(self, block: bytes) -> None:
        self.size += len(block)
        self.recent = (self.recent + block[-_RECENT_BYTES:])[-_RECENT_BYTES:]
        if chunk := self._splitter.feed(block):
            works = [work for reader, _ in self._active for work in reader.ahead]
            for work in works:
                chunk.start(work)
            self._queued.append(chunk)
            self._catch_up(keep=pa.cpu_count() if works else 0)

    def results(self, source: Source, damage: str | None = None, growing: bool = False) -> list[FileResult]:
        """The result if the file ends here. A growing file's unfinished line is held back in silence."""
        self._catch_up()
        ended = deepcopy(self)
        ended._end(damage, growing, source.named)
        by_kind: dict[str, list[tuple[type[Reader], Batch]]] = {}
        for reader, batch in ended._active:
            if batch.records or batch.skipped or reader.companion:
                by_kind.setdefault(reader.kind(), []).append((type(reader), batch))
        results = [result_of_readers(source, readings, ended._splitter.damage) for readings in by_kind.values()]
        results = [result for result in results if result.records or result.skipped]
        if results and not source.named and not any(result.records for result in results):
            # In a folder, a file with no good record at all may merely mention the format.
            detail = (
                f"{counted(results[0].skipped or 0, 'line')} like those of {results[0].format}, but none is readable"
            )
            return [FileResult(source, "unrecognised", detail=detail)]
        return results

    def _end(self, damage: str | None, growing: bool, named: bool) -> None:
        for chunk, ends in () if growing else self._splitter.flush():
            self._read(chunk) if ends or not chunk.data.strip() else self._read_last_line(chunk)
        if damage:
            self._splitter.damage.report(self._splitter.line, damage)
        for reader, batch in self._active:
            reader.finish(batch)
        self._retire_last_resorts()
        if not self.known:
            for reader, batch in self._active:
                if reader.companion:
                    reader.stand_alone(batch, named)

    def _catch_up(self, keep: int = 0) -> None:
        while len(self._queued) > keep:
            self._read(self._queued.pop(0))

    def _read(self, chunk: Chunk) -> None:
        for last_resort in (False, True):
            if not any(
                reader.read(chunk, batch) for reader, batch in self._active if reader.last_resort == last_resort
            ):
                for reader, batch in self._start_matching_readers(chunk, last_resort):
                    reader.read(chunk, batch)
            self._retire_last_resorts()

    def _retire_last_resorts(self) -> None:
        """As soon as a specific reader knows the file, however late in it that is."""
        specific = (batch for reader, batch in self._active if not reader.companion and not reader.last_resort)
        if any(batch.records or batch.skipped for batch in specific):
            self._waiting = [reader for reader in self._waiting if not reader.last_resort]
            self._active = [(reader, batch) for reader, batch in self._active if not reader.last_resort]

    def _start_matching_readers(self, chunk: Chunk, last_resort: bool) -> list[tuple[TextReader, Batch]]:
        asleep = [reader for reader in self._waiting if reader.last_resort == last_resort]
        if not asleep or not chunk.has("|".join(f"(?:{reader.signature})" for reader in asleep)):
            return []
        matching = [reader for reader in asleep if chunk.has(reader.signature)]
        self._waiting = [reader for reader in self._waiting if reader not in matching]
        started = [(reader(self._name), Batch()) for reader in matching]
        self._active += started
        return started

    def _read_last_line(self, chunk: Chunk) -> None:
        self._start_matching_readers(chunk, last_resort=False)
        self._start_matching_readers(chunk, last_resort=True)
        line, text = int(chunk.numbers[-1]), chunk.data.decode().rstrip("\n")
        takers = [(reader, batch) for reader, batch in self._active if reader.is_whole(text)]
        for reader, batch in takers:
            reader.read(chunk, batch)
        if any(not reader.companion for reader, _ in takers):
            return
        owners = [batch for reader, batch in self._active if not reader.companion and chunk.has(reader.signature)]
        if owners:
            owners[0].reject(line, _CUT_LINE, text)
        elif self._begins_like_a_recent_line():
            self._splitter.damage.report(line, _CUT_LINE, text)

    def _begins_like_a_recent_line(self) -> bool:
        """Tells a record that is cut before its signature from a prompt or a last word without a newline."""
        *earlier, last = re.sub(rb"\d+", b"0", self.recent).split(b"\n")
        return bool(last.strip()) and last not in earlier and any(line.startswith(last) for line in earlier)
