"""Walks a job's output: it skips to each line that matters, and reads on from there while a traceback may follow."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from math import isfinite

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import storable
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.prefixes import PREFIX, host_in, rank_in
from parsers.core.readers.times import last_stamp
from parsers.core.readers.torchrun import SUMMARY_LINE
from parsers.core.readers.wall_clock import wall_seconds
from parsers.core.secrets import without_secrets
from parsers.core.sources.file_names import is_named_like_a_log, is_wandbs_own_log
from parsers.training.readers.job_output.announcements import ANY_ANNOUNCEMENT, announcement_in
from parsers.training.readers.job_output.messages import ANY_MESSAGE, GOES_ON, Message, message_in
from parsers.training.readers.job_output.torchrun import TorchrunSummary
from parsers.training.readers.job_output.tracebacks import ANY_TRACEBACK_LINE, Tracebacks
from parsers.training.records import Event, Outcome
from parsers.training.records.adding import Origin, add_event
from parsers.training.records.faults import FAULTS, GPU_CAUSES, OUTPUT, Cause, Fault

# What a dying job still prints, and what comes with an error. None of it shows that the job lives.
_AFTERMATH = (
    rf"^{PREFIX}(?:\s|$|[^\w]*$|wandb:|frame #|srun:|slurmstepd|"
    r"(?:Current t|T)hread 0x|Extension modules: |, [\w.]+, |\[[\dT:.-]+\] error: |"
    r"\[?[WEI]\d{3,4} |\[[WEI] |(?:WARNING|ERROR|INFO):torch)|"
    r"Warning: |NCCL|Killing subprocess|Exception raised from|CUDA kernel errors|CUDA_LAUNCH_BLOCKING|"
    r"TORCH_USE_CUDA_DSA|Assertion `|\[ ?\d+\] .*\[0x[0-9a-f]+\]| FAILED$|Failures:|\[\d+\]:$"
)
_GOES_ON = re.compile(GOES_ON)
_CODE_FENCE = "```"
_RANK_IN_MESSAGE = re.compile(
    r"\b(?:Rank|rank:) (\d{1,7})\]|\btask (\d{1,7}):|process rank (\d{1,7})\b|\bprocess (\d{1,7}) terminated", re.ASCII
)
_TORCH_LABEL = re.compile(r"\[rank\d")
_OTHER_GROUP = re.compile(r"\[PG (?:ID )?[1-9]")
_HOST_IN_MESSAGE = re.compile(r"srun: error: ([\w.-]+): task |Node failure on (\S+)|on node (\S+) exited")
_LONGEST_EXAMINED = 2_000  # characters of a line
_EXAMINED_END = 400  # of those: a launcher gives the exit code after the whole command
_LINES_WATCHED = 12  # after a line of a traceback: other ranks' output may come between
_MOST_OUTPUT_AFTER_AN_END = 20  # lines after the error that a file ends in
_QUOTED = "holds an error, but may only quote it; name it to read it"


class JobOutput(TextReader):
    format = "job output"
    companion = True
    signature = "|".join((ANY_MESSAGE, ANY_TRACEBACK_LINE, SUMMARY_LINE, ANY_ANNOUNCEMENT, f"^{_CODE_FENCE}"))

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tracebacks: dict[int | None, Tracebacks] = defaultdict(Tracebacks)  # by rank
        self._summary = TorchrunSummary()
        self._notices: list[Fault] = []  # not yet in the batch
        self._last_error_message: Fault | None = None
        self._assertion = ""  # the last that failed on the GPU
        self._lines_to_watch = 0
        self._watched_ranks: set[int | None] = set()
        self._output: int | None = None  # lines of ordinary output, counted from the first fault on
        self._has_code_fence = False
        self._faults = 0
        self._has_gpu_fault = False
        self._output_before_last_fault = 0

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        lines = chunk.lines
        output = _OrdinaryLines(lines)
        with RowBuffer(batch) as rows:
            read_up_to = 0
            for index in self._indices_to_read(lines):
                self._count_output(output, read_up_to, index)
                text = _without_its_middle(lines.text[index].as_py())
                was_of_a_fault = self._read_line(int(lines.numbers[index]), text, rows)
                read_up_to = index + 1 if was_of_a_fault else index
            self._count_output(output, read_up_to, len(lines))
        self._store_faults(batch)
        return False

    def read_exit(self, line: int, message: Message) -> None:
        """For an exit that is recorded beside the output, and not printed in it."""
        self._add_notice(self._fault(line, message.quote, message))

    def is_whole(self, line: str) -> bool:
        return True  # no number is taken from it

    def finish(self, batch: Batch) -> None:
        self._store_faults(batch, at_end=True)
        batch.add(OUTPUT, lines=self._output or 0)

    def stand_alone(self, batch: Batch) -> None:
        """Counts the faults as records, unless the file may be a note or a manual that quotes them."""
        if "wandb" in self.name and is_wandbs_own_log(self.name) and not self.asked_for:
            return
        output_after = (self._output or 0) - self._output_before_last_fault
        shows_a_death = self._has_gpu_fault or output_after <= _MOST_OUTPUT_AFTER_AN_END
        if self.asked_for or is_named_like_a_log(self.name) or (shows_a_death and not self._has_code_fence):
            batch.records = self._faults
        elif self._faults:
            batch.withheld = _QUOTED

    def _indices_to_read(self, lines: Lines) -> Iterator[int]:
        """Each line with the signature, and the lines that are watched after it."""
        index = 0
        for match in [*np.flatnonzero(lines.have(self.signature)).tolist(), len(lines)]:
            while self._lines_to_watch and index < match:
                yield index
                index += 1
            if match < len(lines):
                yield match
            index = match + 1

    def _count_output(self, output: "_OrdinaryLines", start: int, stop: int) -> None:
        if self._output is not None and stop > start:
            self._output += output.between(start, stop)

    def _read_line(self, line: int, text: str, rows: RowBuffer) -> bool:
        """True if the line is part of a fault's report."""
        make_fault = partial(self._fault, line, text)
        rank = rank_in(text)
        self._watched_ranks.add(rank)
        if self._tracebacks[rank].read(text, make_fault):
            self._lines_to_watch = _LINES_WATCHED
            return True
        self._watch_one_line_less()
        if _GOES_ON.search(text):  # the next line decides whether this introduces a traceback
            self._lines_to_watch = self._lines_to_watch or 1
        if self._summary.read(text, make_fault):
            return True
        if message := message_in(text):
            self._add_notice(make_fault(message))
            return True
        if text.startswith(_CODE_FENCE):
            self._has_code_fence = True
        elif event := announcement_in(text):
            add_event(rows, Origin(line), event, Outcome.SUCCESS if event is Event.END else "")
        return False

    def _watch_one_line_less(self) -> None:
        if self._lines_to_watch == 1:
            for rank in self._watched_ranks:
                self._tracebacks[rank].lose_track()
            self._watched_ranks.clear()
        self._lines_to_watch = max(0, self._lines_to_watch - 1)

    def _fault(self, line: int, text: str, message: Message) -> Fault:
        self._output = self._output or 0
        if message.cause is Cause.DEVICE_ASSERTION:
            # The exception says only that an assertion failed. The GPU has printed which, perhaps long before.
            self._assertion = message.quote if message.quote.startswith("Assertion") else self._assertion
            message = message._replace(quote=self._assertion or message.quote)
        time_s = last_stamp(text)
        return Fault(
            line,
            message.cause,
            without_secrets(storable(message.quote, _LONGEST_EXAMINED)),
            output_before=self._output,
            rank=_failed_rank(text),
            host=_failed_host(text),
            time_s=time_s if isfinite(time_s) else None,
            wall_s=wall_seconds(text),
            signal=message.signal,
            may_be_handled=message.may_be_handled,
            from_launcher=message.from_launcher,
        )

    def _add_notice(self, fault: Fault) -> None:
        if fault.cause is Cause.ERROR_MESSAGE:
            # Healthy jobs log errors too. One matters only if a process then exits.
            self._last_error_message = fault
            return
        if fault.cause is Cause.EXIT and self._last_error_message:
            self._notices.append(self._last_error_message)
            self._last_error_message = None
        self._notices.append(fault)

    def _store_faults(self, batch: Batch, at_end: bool = False) -> None:
        faults = [*self._notices, *self._summary.take_faults()]
        self._notices = []
        for tracebacks in self._tracebacks.values():
            faults += tracebacks.take_faults(at_end)
        batch.add_rows(FAULTS, [vars(fault) for fault in faults])
        self._faults += len(faults)
        for fault in faults:
            self._has_gpu_fault = self._has_gpu_fault or fault.cause in GPU_CAUSES
            self._output_before_last_fault = max(self._output_before_last_fault, fault.output_before)


class _OrdinaryLines:
    """Counts a chunk's lines of ordinary output. Most logs have no fault, so it looks only when first asked."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._before: Array | None = None

    def between(self, start: int, stop: int) -> int:
        if self._before is None:
            self._before = np.append(0, np.cumsum(~self._lines.have(_AFTERMATH)))
        return int(self._before[stop] - self._before[start])


def _without_its_middle(text: str) -> str:
    if len(text) <= _LONGEST_EXAMINED:
        return text
    return text[: _LONGEST_EXAMINED - _EXAMINED_END - 1] + " " + text[-_EXAMINED_END:]


def _failed_rank(text: str) -> int | None:
    """The rank in torch's own label, or else in the message, or else in a launcher's prefix.

    A rank in NCCL's message may count within a group, which is why torch's label goes first.
    """
    in_message = _RANK_IN_MESSAGE.search(text)
    if _TORCH_LABEL.search(text) or _OTHER_GROUP.search(text) or not in_message:
        return rank_in(text)
    return int(next(digits for digits in in_message.groups() if digits))


def _failed_host(text: str) -> str | None:
    if in_message := _HOST_IN_MESSAGE.search(text):
        return next(host for host in in_message.groups() if host)
    return host_in(text)
