"""One pass over a text file, shared by all readers, that can stop and go on at any byte."""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy

import pyarrow as pa

from parsers.core.loading.results import CUT_LINE, FileResult, result_of_readers, skipped, unrecognised
from parsers.core.readers.base import Reader, TextReader
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.lines import Chunk
from parsers.core.readers.splitter import Splitter
from parsers.core.sources.encoding import UTF_8
from parsers.core.sources.source import Source
from parsers.core.words import counted

_RECENT_BYTES = 4096


class TextScan:
    """A reader waits until a chunk has its signature, and is active from then on."""

    def __init__(
        self, name: str, readers: Sequence[type[TextReader]], encoding: str = UTF_8, asked_for: bool = True
    ) -> None:
        self.size = 0
        self.recent = b""  # the last bytes fed, by which a follower knows that the file only grew
        self._name = name
        self._asked_for = asked_for
        self._readers = readers
        self._waiting = list(readers)
        self._active: list[tuple[TextReader, Batch]] = []
        self._splitter = Splitter(encoding)
        self._queued: list[Chunk] = []  # while other threads do their readers' `ahead` work

    @property
    def recognised(self) -> bool:
        """Whether any reader has found a record of its own."""
        return any(batch.records and not reader.companion for reader, batch in self._active)

    @property
    def has_records(self) -> bool:
        return any(batch.records and batch.standing is not Standing.SUPPORTING for _, batch in self._active)

    def feed(self, block: bytes) -> None:
        self.size += len(block)
        self.recent = last_bytes(self.recent, block)
        chunk = self._splitter.feed(block)
        if chunk is None:
            return
        work_ahead = [work for reader, _ in self._active for work in reader.ahead]
        for work in work_ahead:
            chunk.start(work)
        self._queued.append(chunk)
        self._read_queued(keep=pa.cpu_count() if work_ahead else 0)

    def results(
        self, source: Source, damage: str | None = None, growing: bool = False, is_last: bool = False
    ) -> list[FileResult]:
        """A result for each kind, as if the file ended here. A growing file's unfinished line is held back.

        Unless this `is_last`, the scan can go on.
        """
        self._read_queued()
        ended = self if is_last else deepcopy(self)
        ended._end(damage, growing)
        results = ended._results_by_kind(source)
        if not ended._companions_count():
            results = []
        has_records = any(result.records for result in results)
        withheld = [batch.withheld for _, batch in ended._active if batch.withheld]
        if withheld and not has_records:
            return [skipped(source, withheld[0], may_be_a_log=True)]
        if results and not has_records and not source.named:
            # In a folder, a file with no good record at all may merely mention the format.
            lines = counted(results[0].skipped or 0, "line")
            return [unrecognised(source, f"{lines} like those of {results[0].format}, but none is readable")]
        return results

    def _companions_count(self) -> bool:
        """Lines that only support others do not, nor do those of a file that may be a note which quotes them."""
        standings = {batch.standing for _, batch in self._active if batch.records or batch.skipped}
        may_quote = any(batch.withheld for _, batch in self._active)
        if may_quote and not self._asked_for:
            return Standing.OWN in standings
        return standings != {Standing.SUPPORTING}

    def _results_by_kind(self, source: Source) -> list[FileResult]:
        by_kind: dict[str, list[tuple[type[Reader], Batch]]] = defaultdict(list)
        has_records = self.has_records
        for reader, batch in self._active:
            # A last resort that could read nothing has mistaken another reader's lines for its own.
            has_damage = batch.skipped and not (reader.last_resort and has_records)
            if batch.records or has_damage or reader.companion:
                by_kind[reader.kind()].append((type(reader), batch))
        results = [result_of_readers(source, readings, self._splitter.damage) for readings in by_kind.values()]
        return [result for result in results if result.records or result.skipped]

    def _end(self, damage: str | None, growing: bool) -> None:
        if not growing:
            self._read_held_back()
        if damage:
            self._splitter.damage.report(self._splitter.line, damage)
        for reader, batch in self._active:
            reader.finish(batch)
        self._retire_last_resorts()
        if not self.recognised:
            for reader, batch in self._active:
                if reader.companion:
                    reader.stand_alone(batch)

    def _read_held_back(self) -> None:
        for chunk, terminated in self._splitter.flush():
            if terminated or not chunk.data.strip():
                self._read(chunk)
            else:
                self._read_unterminated(chunk)

    def _read_queued(self, keep: int = 0) -> None:
        while len(self._queued) > keep:
            self._read(self._queued.pop(0))

    def _read(self, chunk: Chunk) -> None:
        for last_resort in (False, True):
            is_claimed = self._offer(chunk, last_resort)
            self._retire_last_resorts()
            if is_claimed:
                return

    def _offer(self, chunk: Chunk, last_resort: bool) -> bool:
        """Gives the chunk to the specific readers, or to the last resorts. True if one claims all of its lines."""
        for reader, batch in self._active:
            if reader.last_resort == last_resort and reader.read(chunk, batch):
                return True
        claims = [reader.read(chunk, batch) for reader, batch in self._start_matching_readers(chunk, last_resort)]
        return any(claims)

    def _start_matching_readers(self, chunk: Chunk, last_resort: bool) -> list[tuple[TextReader, Batch]]:
        waiting = [reader for reader in self._waiting if reader.last_resort == last_resort]
        if not waiting:
            return []
        # The active readers' too, since each new choice of patterns would have to be compiled.
        found = chunk.which_of(tuple(reader.signature for reader in self._readers if reader.last_resort == last_resort))
        matching = [reader for reader in waiting if reader.signature in found]
        self._waiting = [reader for reader in self._waiting if reader not in matching]
        started = [(reader(self._name), Batch()) for reader in matching]
        for reader, _ in started:
            reader.asked_for = self._asked_for
        self._active += started
        return started

    def _retire_last_resorts(self) -> None:
        """Drops the last resorts and their records once a specific reader knows the file, however late that is."""
        specific = [batch for reader, batch in self._active if not reader.companion and not reader.last_resort]
        if any(batch.records or batch.skipped for batch in specific):
            self._waiting = [reader for reader in self._waiting if not reader.last_resort]
            self._active = [(reader, batch) for reader, batch in self._active if not reader.last_resort]

    def _read_unterminated(self, chunk: Chunk) -> None:
        """Reads a last line without a newline if a reader can tell that it is whole, and else reports it."""
        self._start_matching_readers(chunk, last_resort=False)
        self._start_matching_readers(chunk, last_resort=True)
        line = int(chunk.numbers[-1])
        text = chunk.data.decode().rstrip("\n")
        vouching = [(reader, batch) for reader, batch in self._active if reader.is_whole(text)]
        for reader, batch in vouching:
            reader.read(chunk, batch)
        if any(not reader.companion or reader.reads_numbers for reader, _ in vouching):
            return
        owners = [batch for reader, batch in self._active if reader.reads_numbers and _is_the_files_format(batch)]
        owners += [batch for reader, batch in self._active if not reader.companion and chunk.has(reader.signature)]
        if owners:
            owners[0].reject(line, CUT_LINE, text)
        elif self._begins_like_a_recent_line():
            self._splitter.damage.report(line, CUT_LINE, text)

    def _begins_like_a_recent_line(self) -> bool:
        """Tells a record that is cut before its signature from a prompt or a last word without a newline."""
        shapes = re.sub(rb"\d+", b"0", self.recent)
        *earlier, last = shapes.split(b"\n")
        if not last.strip() or last in earlier:
            return False
        # A line without any number is no record.
        return any(line.startswith(last) and b"0" in line for line in earlier)


def last_bytes(recent: bytes, block: bytes) -> bytes:
    """What a scan keeps of all that it was fed."""
    return (recent + block[-_RECENT_BYTES:])[-_RECENT_BYTES:]


def _is_the_files_format(batch: Batch) -> bool:
    return bool(batch.records) and batch.standing is Standing.OWN
