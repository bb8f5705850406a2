"""What happens to the tensors of any container: they are checked, listed, and then measured one by one."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePath
from typing import Any

import msgspec

from parsers.core.errors import UnreadableError
from parsers.core.limits import DECOMPRESSION_RATIO
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.core.words import byte_size, counted
from parsers.tensors import dumps, limits
from parsers.tensors.dump_error import error_of
from parsers.tensors.layout import Contents, Entry, Refused, Tensor, Unsupported, cut_off, printable, shape_text
from parsers.tensors.records import ERRORS, TENSORS
from parsers.tensors.storage import TensorFile, opened
from parsers.tensors.values.summary import summarise

_PACKING_SUFFIXES = (".gz", ".xz", ".bz2", ".zst")
_BAD_CHECKSUM = "fails its checksum, so some values may be wrong"


class TensorReader(FileReader):
    @abstractmethod
    def contents(self, file: TensorFile) -> Contents:
        """From the headers alone."""

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        with opened(stream) as file:
            survey = _Survey(file, self.contents(file), _stem(stream.source.name))
            size = max(file.size, survey.bytes)
            if size <= limits.READ_AT_ONCE_BYTES or survey.labels:
                survey.measure(lambda: None)
            elif job.thorough:
                survey.measure(lambda: job.offer_preview(lambda: survey.filled(Batch())))
            else:
                batch.deferred = True
                batch.detail = f"{byte_size(size)} of tensors, only listed until the Tensors tab or a view asks"
            survey.filled(batch)


class _Survey:
    def __init__(self, file: TensorFile, contents: Contents, stem: str) -> None:
        if len(contents.entries) > limits.TENSORS:
            raise UnreadableError(f"has more than the limit of {limits.TENSORS:,} tensors")
        if not contents.entries:
            raise UnreadableError(contents.damage) if contents.damage else NotThisFormatError("it holds no tensors")
        self._file, self._damage = file, contents.damage
        self._entries = dict(zip(_distinct_names(contents, stem), _checked(contents, file.size), strict=True))
        self.labels = dumps.labels_of(contents, stem)
        self._rows = {
            name: {"name": name, **self.labels, **_described(entry)}
            for name, entry in self._entries.items()
            if not isinstance(entry, Refused)
        }
        self._errors: list[dict[str, Any]] = []

    @property
    def _tensors(self) -> dict[str, Tensor]:
        return {name: entry for name, entry in self._entries.items() if isinstance(entry, Tensor)}

    @property
    def bytes(self) -> int:
        return sum(tensor.count * tensor.itemsize for tensor in self._tensors.values())

    def measure(self, preview: Callable[[], None]) -> None:
        passes_checksum = cache(self._file.passes_checksum)
        previous = None
        for name, tensor in self._tensors.items():
            if tensor.extent != previous:
                self._file.release()
            previous = tensor.extent
            try:
                if not passes_checksum(tensor.extent):
                    self._rows[name]["note"] = _BAD_CHECKSUM
                self._rows[name] |= summarise(self._file, tensor)
            except UnreadableError as error:
                self._entries[name] = Refused(str(error))
                del self._rows[name]
            preview()
        if self.labels:
            self._compare()

    def _compare(self) -> None:
        original, restored = map(self._tensors.get, (dumps.ORIGINAL, dumps.RESTORED))
        if original and restored:
            error = error_of(self._file, original, restored, self._rows[dumps.ORIGINAL].get("absmax"))
            self._errors.append(self.labels | (error or {}))
            if error is None:
                self._rows[dumps.RESTORED]["note"] = "its shape is not the original's, so the error is unknown"

    def filled(self, batch: Batch) -> Batch:
        if self._damage:
            batch.report(None, self._damage)
        unsupported = []
        for name, entry in self._entries.items():
            if isinstance(entry, Tensor):
                batch.records += 1
                if self._rows[name].get("note") == _BAD_CHECKSUM:
                    batch.report(None, f"{name}: {_BAD_CHECKSUM}. Copy the file again")
            elif isinstance(entry, Refused) or entry.suspect:
                batch.reject(None, f"{name}: {entry.reason}")
            else:
                unsupported.append(f"{name}: {entry.reason}")
        if unsupported:
            batch.skipped += len(unsupported)
            without = f"{counted(len(unsupported), 'tensor')} without statistics ({unsupported[0]})"
            batch.detail = "; ".join(filter(None, [batch.detail, without]))
        batch.add_rows(TENSORS, list(self._rows.values()))
        batch.add_rows(ERRORS, self._errors)
        return batch


def _stem(file: str) -> str:
    path = PurePath(file)
    return printable(PurePath(path.stem).stem if path.suffix in _PACKING_SUFFIXES else path.stem)


def _distinct_names(contents: Contents, stem: str) -> Iterator[str]:
    """`{"a.b": x, "a": {"b": y}}` has one name twice."""
    seen: Counter[str] = Counter()
    for own, _ in contents.entries:
        name = base = printable(own) or stem
        while seen[name]:
            seen[base] += 1
            name = f"{base} #{seen[base]}"
        seen[name] = 1
        yield name


def _checked(contents: Contents, file_size: int) -> Iterator[Entry]:
    """Refuses what the file does not hold, and views that repeat their values absurdly often."""
    extents = {entry.extent for _, entry in contents.entries if isinstance(entry, Tensor)}
    deflated = min(file_size, sum(extent.deflated_size or 0 for extent in extents))
    allowed = limit = limits.FREE_VALUES + limits.VALUES_PER_BYTE * file_size + DECOMPRESSION_RATIO * deflated
    for _, entry in contents.entries:
        if not isinstance(entry, Tensor):
            yield entry
        elif (end := _end_in_file(entry)) > file_size:
            yield cut_off(end, file_size)
        elif entry.count > allowed:
            yield Refused(f"its shape {shape_text(entry.shape)} goes past this file's limit of {limit:,} values")
        else:
            allowed -= entry.count
            yield entry


def _end_in_file(tensor: Tensor) -> int:
    return tensor.extent.start + (tensor.extent.deflated_size or tensor.end)


def _described(entry: Tensor | Unsupported) -> dict[str, Any]:
    row = {
        "dtype": printable(entry.dtype or "") or None,
        "shape": None if entry.shape is None else shape_text(entry.shape),
    }
    if isinstance(entry, Unsupported):
        return row | {"note": entry.reason}
    return row | {"count": entry.count, "layout": msgspec.msgpack.encode(entry)}
