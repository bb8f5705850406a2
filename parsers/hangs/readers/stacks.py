"""Python stacks, as py-spy and faulthandler write them. Only each process's main thread is kept."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.readers.patterns import without_names
from parsers.core.readers.prefixes import rank_in, without_prefix
from parsers.core.sources.stream import Stream
from parsers.hangs import limits
from parsers.hangs.records.documents import decoded, whole
from parsers.hangs.records.frames import STACKS, Frame, is_a_ranks_main_thread, stack_row
from parsers.hangs.records.names import plausible, rank_of_file

_PROCESS = r"Process (?P<pid>\d{1,9}): "
_THREAD = r"(?:Thread|Current thread) (?:0x[0-9A-Fa-f]+|\d+) (?:\[.*\] )?\((?:most recent call first|idle|active\S*)\)"
_FAULTHANDLERS_FRAME = r'  File "(?P<file>[^"]+)", line (?P<line>\d{1,9}) in (?P<function>\S+)'
_PY_SPYS_FRAME = r" {4}(?P<name>\S.*) \((?P<path>[^()]+?)(?::(?P<number>\d{1,9}))?\)\s*$"
_STACK_ALONE = r"Stack \(most recent call first\)"
_FILLING = r"Python v3\.|Parent Process |Timeout \(\d|Fatal Python error|Extension modules: | {8}"

_LINE = re.compile(
    rf"{_PROCESS}|(?P<thread>{_THREAD}|{_STACK_ALONE})|{_FAULTHANDLERS_FRAME}|{_PY_SPYS_FRAME}|{_FILLING}", re.ASCII
)
_ANY_LINE = without_names(_LINE.pattern)
_JSON_THREADS = re.compile(rb'\s*\[\s*\{\s*"pid"\s*:.{0,200}"thread_id"', re.DOTALL)
_MOST_FRAMES = 10 * limits.FRAMES


@dataclass
class _Thread:
    line: int
    pid: int | None
    frames: list[Frame] = field(default_factory=list)


class StackText(GuestReader):
    format = "Python stacks"
    signature = rf"{_THREAD}|{_STACK_ALONE}|{_PROCESS}.*python"
    least_own_share = 0.6
    standing_as_guest = Standing.ALARMING

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._pids: dict[int | None, int] = {}  # by the label before the line
        self._threads: dict[int | None, _Thread] = {}
        self._has_crash = False

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = 0
        for line, text in lines.matching(_ANY_LINE):
            if found := _LINE.match(_without_label(text)):
                own += self._read_line(line, _label_of(text), found, batch)
        return own

    def is_whole(self, line: str) -> bool:
        return line.endswith((")", ">"))

    def finish(self, batch: Batch) -> None:
        for label in list(self._threads):
            self._end_thread(label, batch)
        if self._has_crash and batch.standing is not Standing.OWN:
            batch.standing = Standing.SUPPORTING  # a crash's stack is no sign of a hang

    def _read_line(self, line: int, label: int | None, found: re.Match[str], batch: Batch) -> bool:
        thread = self._threads.get(label)
        if found["pid"] or found["thread"]:
            self._end_thread(label, batch)
        if found["pid"]:
            self._pids[label] = int(found["pid"])
        elif found["thread"]:
            self._threads[label] = _Thread(line, self._pids.get(label))
        elif found["file"] or found["name"]:
            if not thread or len(thread.frames) >= _MOST_FRAMES:
                return False
            function, file = found["function"] or found["name"], found["file"] or found["path"]
            thread.frames.append(Frame(function, file, int(found["line"] or found["number"] or 0)))
        self._has_crash = self._has_crash or found[0].startswith("Fatal")
        return True

    def _end_thread(self, label: int | None, batch: Batch) -> None:
        thread = self._threads.pop(label, None)
        if thread and is_a_ranks_main_thread(thread.frames):
            rank = rank_of_file(self.name) if label is None else plausible(label)
            batch.add_rows(STACKS, [stack_row(thread.frames, thread.line, rank, thread.pid)])
            batch.records += 1


def _label_of(text: str) -> int | None:
    """Only torchrun's label is sure to be a rank: srun's may count hosts."""
    return rank_in(text) if "[rank" in text else None


def _without_label(text: str) -> str:
    """Keeps the indentation, of which a prefix may take the first space."""
    bare = without_prefix(text)
    return f" {bare}" if bare.startswith((' File "', "   ")) and not bare.startswith("    ") else bare


class _JsonFrame(Struct):
    name: str
    filename: str
    line: int = 0


class _JsonThread(Struct):
    pid: Annotated[int, Meta(ge=0, lt=2**32)]
    frames: list[_JsonFrame] = []


class StackJson(FileReader):
    format = "py-spy (JSON)"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_JSON_THREADS.match(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        rank = rank_of_file(stream.source.name)
        for thread in decoded(whole(stream), list[_JsonThread]):
            frames = [Frame(frame.name, frame.filename, frame.line) for frame in thread.frames]
            if is_a_ranks_main_thread(frames):
                batch.add_rows(STACKS, [stack_row(frames, None, rank, thread.pid)])
                batch.records += 1
