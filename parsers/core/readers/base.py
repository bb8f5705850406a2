"""The two sorts of reader. Any subclass with a `format`, in a module of a kind's `readers/`, is found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.sources.stream import Stream

# What a RecordReader reports.
DAMAGED_RECORD = "a record fails its checksum, and was left out"
CUT_RECORD = "the last record is cut short, and was left out. Is the file still being written?"


class Reader:
    format: ClassVar[str]  # for overview.files

    @classmethod
    def kind(cls) -> str:
        """The package under `parsers` that the class is in."""
        return cls.__module__.split(".")[1]


class TextReader(Reader, ABC):
    """Finds its records among any other output, a chunk at a time. Several may share one file.

    An instance is the state between chunks. Keep it small and picklable: it is copied, and waits while a
    followed file grows. The records must not depend on where chunks end.
    """

    signature: ClassVar[str]  # RE2. The reader sees every chunk from the first that has this.
    last_resort: ClassVar[bool] = False  # only for a file that no other reader knows
    companion: ClassVar[bool] = False  # adds to other readers (crashes, say) and does not make a file known
    reads_numbers: ClassVar[bool] = False  # for a companion whose `is_whole` shows that the line is its own

    # Work that needs no state. It is begun early, on several chunks at once; `read` takes it from `chunk.result_of`.
    ahead: ClassVar[tuple[Callable[[Chunk], object], ...]] = ()

    def __init__(self, name: str) -> None:
        self.name = name  # the file's
        self.asked_for = True  # the engine clears it for a file that it only found in a folder

    @abstractmethod
    def read(self, chunk: Chunk, batch: Batch) -> bool:
        """Adds the chunk's records and problems. True if every line was this format's, so no other need look."""

    @abstractmethod
    def is_whole(self, line: str) -> bool:
        """Whether a last line without its newline shows that nothing is missing from it. Only then is it read."""

    def finish(self, batch: Batch) -> None:
        """Adds what was waiting for more lines. Runs on a copy, since the file may yet grow."""

    def stand_alone(self, batch: Batch) -> None:
        """Lets a companion count records of its own, in a file that no other reader knows."""


@dataclass(frozen=True)
class ReadJob:
    """How the engine wants a FileReader to work."""

    thorough: bool  # False at first: work that takes long may be put off with Batch.deferred
    asked_for: bool  # False for a file that was only found in a folder
    # Offers what there is so far. Call it as often as you like: the function is only called when a preview is due.
    offer_preview: Callable[[Callable[[], Batch]], None]


class FileReader(Reader, ABC):
    """Takes a whole file. The best score wins, and only files that no FileReader takes are searched as text."""

    is_text: ClassVar[bool] = False  # `score` and `read` then get UTF-16 as UTF-8, and no byte order mark
    companion: ClassVar[bool] = False  # takes what is its kind's from a file that another kind's reader has won

    @classmethod
    @abstractmethod
    def score(cls, head: bytes, name: str) -> float:
        """Rates the first 64 kB: 1 if certain, 0.5 or more to take the file, less to take it only under `--kind`.

        The head is empty for an empty file, which then counts as damaged if its name alone is enough.
        """

    @classmethod
    def read_with(cls, path: Path) -> Iterable[Path]:
        """The files without which one of this name makes little sense. Naming it names them too.

        Its kind's tab must say `has_companions`.
        """
        return ()

    @abstractmethod
    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        """Fills the batch. Raises NotThisFormatError, or UnreadableError if nothing can be saved."""


class RecordReader(FileReader):
    """A binary log: records that are appended one by one. A record's number stands in for a line's.

    An instance is the state between blocks, as that of a TextReader is, and so the file can be followed.
    """

    def __init__(self, name: str = "") -> None:
        self.name = name  # the file's

    @abstractmethod
    def feed(self, block: bytes, batch: Batch) -> None:
        """Adds the records that the block completes."""

    @abstractmethod
    def finish(self, batch: Batch, growing: bool) -> None:
        """Runs on a copy. The last record of a growing file may be unfinished."""

    @classmethod
    def as_text(cls, blocks: Iterable[bytes]) -> Iterator[str]:
        """A line for each number, for the screen that shows a log."""
        return iter(())

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        for block in stream:
            self.feed(block, batch)
        self.finish(batch, growing=False)


class NotThisFormatError(Exception):
    """The file turned out to be something else. With a message, that is final; without, it is searched as text."""
