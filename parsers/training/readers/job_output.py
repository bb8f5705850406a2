"""What any job prints around its records: how it died, when it paused, and where it began and ended."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TypeVar

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import storable
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import STAMPED_PREFIX, rank_in, without_prefix
from parsers.training.records import GPU_CAUSES, Cause, Event, Outcome
from parsers.training.records.adding import Origin, add_event

# An error begins its line, or follows a progress bar or a logger's heading. Elsewhere it is quoted: in a warning, in
# prose, in code.
_START = rf"(?:^{STAMPED_PREFIX}\s*|(?:/s|/it)\]|\bERROR[\]:| -]+)"
_RAISED = rf"{_START}(?:what\(\):\s*|[\w.]*(?:Error|Exception): )"  # by C++ or by Python
_THROWN = rf"(?:{_RAISED}|watchdog thread terminated with exception: )"  # or in NCCL's watchdog
# A line has the first cause here that fits it.
_FAULTS = {
    Cause.OUT_OF_MEMORY: (
        rf"{_THROWN}.*(?:(?:CUDA|HIP|XPU|CUDA error:|\[CUDA\]:|Cuda failure \d* ?') ?out of memory|"
        r"CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED|OOM when allocating)"
    ),
    Cause.HOST_OUT_OF_MEMORY: (
        rf"slurmstepd.*Detected \d+ oom[-_]kill|srun: error: .*Out Of Memory|{_START}MemoryError|"
        rf"{_RAISED}.*DefaultCPUAllocator: (?:can't allocate|not enough) memory"
    ),
    Cause.NCCL_TIMEOUT: (
        r"[Rr]ank ?\d+\]:? (?:Watchdog caught collective operation timeout|ProcessGroupNCCL's watchdog got stuck)"
    ),
    Cause.CUDA: (
        rf"{_THROWN}.*(?:(?:CUDA|HIP|cuDNN) error|CUDA driver error|uncorrectable (?:ECC|NVLink) error)|"
        rf"{_START}Memory access fault by GPU"
    ),
    Cause.NCCL: rf"{_THROWN}.*(?:NCCL error|NCCL communicator was aborted|Connection (?:closed|reset) by peer)",
    Cause.CANCELLED: (
        rf"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT|{_START}(?:KeyboardInterrupt\s*$|[\w.]*SignalException: )"
    ),
    Cause.SIGNAL: (
        rf"{_START}(?:Fatal Python error: |terminate called after throwing)|Caught signal \d+ \(|"
        r"(?:Segmentation fault|Bus error|Aborted)\s+\(core dumped\)|"
        rf"(?:: line \d+: +\d+ |{_START})(?:Killed|Segmentation fault|Bus error)(?:\s\s|\s*$)"
    ),
    Cause.EXIT: (
        rf"{_START}[\w.]*ChildFailedError:|failed \(exitcode: -?\d+\) local_rank|exits with return code = -?[1-9]|"
        r"srun: error: .*(?:Exited with exit code|Killed|Segmentation fault)|mpirun noticed that process rank"
    ),
    Cause.TRACEBACK: rf"{_START}Traceback \(most recent call last\):",
    Cause.EXCEPTION: rf"{_START}(?:[\w.]*(?:Error|Exception)|StopIteration|(?:[a-z_]\w*\.)+[A-Z]\w+)(?::\s|:?$)",
}
# These introduce a traceback that the process survives.
_HARMLESS = rf"{_START}(?:Exception ignored |--- Logging error ---|Exception in thread )"
# These introduce a traceback that continues the one before.
_CHAINED = r"During handling of the above exception|The above exception was the direct cause"
_ANNOUNCEMENTS = {
    Event.END: r"\[after training is done\]|INFO - Training completed|Training completed\. Do not forget",
    Event.LAUNCH: (
        r"\[before the start of training step\]|successfully loaded checkpoint from|Training starts at step \d|"
        r"\*\*\* Running training \*\*\*|Continuing training from|(?i:\bresum(?:ed|ing) (?:training )?(?:from|at) )"
    ),
    Event.PAUSE: (
        r"(?i:\b(?:sav(?:ing|ed)|writing|wrote|staging|uploading)\b.{0,40}(?:checkpoint|ckpt|model|state|snapshot)|"
        r"checkpoint.{0,40}\b(?:saved|written)\b|\bcheckpoint(?:ing\.\.|(?:ing)? (?:at|took|done)\b)|"
        r"\b(?:evaluat|validat)(?:ing|ion)\b|\b(?:val|valid|eval|test) (?:loss|results?|set)\b|generating samples|"
        r"\b(?:running|starting|begin) (?:\w+ )?(?:eval|validation|prediction)|dumping (?:profiler|memory))"
    ),
}
_FAULT_PATTERNS = {cause: re.compile(pattern) for cause, pattern in _FAULTS.items()}
_ANNOUNCEMENT_PATTERNS = {event: re.compile(pattern) for event, pattern in _ANNOUNCEMENTS.items()}
_RANK_IN_MESSAGE = re.compile(r"\bRank (\d{1,7})\]|\btask (\d{1,7}):|process rank (\d{1,7})\b", re.ASCII)
_NAME_OF_JOB_OUTPUT = re.compile(r"(?:\.err|\bstderr(?:\.\w+)?|\bslurm-[\d_]+\.out)$")
_LONGEST_EXAMINED = 1_000  # characters of a line
_LONGEST_QUOTE = 300

T = TypeVar("T")


@dataclass
class _Tracebacks:
    """What is known of one rank's tracebacks."""

    is_open: bool = False  # one has begun, and its exception is yet to come
    excuse: str = ""  # the line that introduced this one as harmless
    last_excuse: str = ""  # that of the one before, which holds for one that is chained to it

    def close(self) -> None:
        self.is_open = False
        self.last_excuse = self.excuse
        self.excuse = ""

    def excuses(self, cause: Cause) -> bool:
        # A helper thread can die alone, unless the GPU failed it.
        if "in thread" in self.excuse and cause in GPU_CAUSES:
            return False
        return bool(self.excuse)


class JobOutput(TextReader):
    format = "job output"
    companion = True
    signature = "|".join((*_FAULTS.values(), _HARMLESS, _CHAINED, *_ANNOUNCEMENTS.values()))

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tracebacks: dict[int | None, _Tracebacks] = defaultdict(_Tracebacks)  # by rank
        self._faults = 0
        self._gpu_faults = 0

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(self.signature):
                self._read_line(line, text[:_LONGEST_EXAMINED], rows)
        return False

    def is_whole(self, line: str) -> bool:
        return True  # no number is taken from it

    def stand_alone(self, batch: Batch, named: bool) -> None:
        """Counts the faults as records: all if the user or the file's name says that it is a job's, or else a GPU's."""
        is_job_output = named or _NAME_OF_JOB_OUTPUT.search(self.name)
        batch.records = self._faults if is_job_output else self._gpu_faults

    def _read_line(self, line: int, text: str, rows: RowBuffer) -> None:
        if cause := _first_that_fits(_FAULT_PATTERNS, text):
            self._read_fault(line, text, cause, rows)
        elif re.search(_HARMLESS, text):
            self._tracebacks[rank_in(text)].excuse = text
        elif re.search(_CHAINED, text):
            tracebacks = self._tracebacks[rank_in(text)]
            tracebacks.excuse = tracebacks.last_excuse
        elif event := _first_that_fits(_ANNOUNCEMENT_PATTERNS, text):
            name = Outcome.SUCCESS if event == Event.END else ""
            add_event(rows, Origin(line), event, name)

    def _read_fault(self, line: int, text: str, cause: Cause, rows: RowBuffer) -> None:
        tracebacks = self._tracebacks[rank_in(text)]
        is_harmless = tracebacks.excuses(cause)
        only_looks_like_one = cause == Cause.EXCEPTION and not tracebacks.is_open
        if cause == Cause.TRACEBACK:
            tracebacks.is_open = True
        else:
            tracebacks.close()
        if is_harmless or only_looks_like_one:
            return
        quote = storable(without_prefix(text).strip(), _LONGEST_QUOTE)
        add_event(rows, Origin(line), Event.FAULT, cause, rank=_failed_rank(text), text=quote)
        self._faults += 1
        if cause in GPU_CAUSES:
            self._gpu_faults += 1


def _first_that_fits(patterns: dict[T, re.Pattern[str]], text: str) -> T | None:
    for meaning, pattern in patterns.items():
        if pattern.search(text):
            return meaning
    return None


def _failed_rank(text: str) -> int | None:
    """The rank in torch's own label, or else in the message, or else in a launcher's prefix.

    A rank in NCCL's message may count within a group, which is why torch's label goes first.
    """
    in_message = _RANK_IN_MESSAGE.search(text)
    if "[rank" in text or not in_message:
        return rank_in(text)
    return int(next(digits for digits in in_message.groups() if digits))
