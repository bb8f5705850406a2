"""What any job prints around its records: how it died, when it paused, and where it began and ended."""

import re

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import STAMPED_PREFIX, rank_in, without_prefix
from parsers.training.records import GPU_CAUSES, Cause, Event, Outcome
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import storable

# An error begins its line, or follows a progress bar or a logger's heading. Elsewhere it is quoted: in a warning, in
# prose, in code.
_START = rf"(?:^{STAMPED_PREFIX}\s*|(?:/s|/it)\]|\bERROR[\]:| -]+)"
_RAISED = rf"{_START}(?:what\(\):\s*|[\w.]*(?:Error|Exception): )"
_THROWN = rf"(?:{_RAISED}|watchdog thread terminated with exception: )"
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
_HARMLESS = rf"{_START}(?:Exception ignored |--- Logging error ---|Exception in thread )"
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
_RANK_IN_MESSAGE = re.compile(r"\bRank (\d{1,7})\]|\btask (\d{1,7}):|process rank (\d{1,7})\b", re.ASCII)
_JOBS_OWN = re.compile(r"(?:\.err|\bstderr(?:\.\w+)?|\bslurm-[\d_]+\.out)$")
_LONGEST_EXAMINED = 1_000
_LONGEST_QUOTE = 300


class JobOutput(TextReader):
    format = "job output"
    companion = True
    signature = "|".join((*_FAULTS.values(), _HARMLESS, _CHAINED, *_ANNOUNCEMENTS.values()))

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._in_traceback: set[int | None] = set()  # ranks
        self._harmless: dict[int | None, str] = {}  # the line that says so of a rank's traceback
        self._was_harmless: dict[int | None, str] = {}  # of its last one, which another may be chained to
        self._faults = self._gpu_faults = 0

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, whole in chunk.lines.matching(self.signature):
                text = whole[:_LONGEST_EXAMINED]
                if cause := next((cause for cause, pattern in _FAULT_PATTERNS.items() if pattern.search(text)), None):
                    self._read_fault(line, text, cause, entries)
                elif re.search(_HARMLESS, text):
                    self._harmless[rank_in(text)] = text
                elif re.search(_CHAINED, text):
                    self._harmless[rank_in(text)] = self._was_harmless.get(rank_in(text), "")
                elif event := next((event for event, words in _ANNOUNCEMENTS.items() if re.search(words, text)), None):
                    entries.event(Place(line), event, Outcome.SUCCESS if event == Event.END else "")
        return False

    def is_whole(self, line: str) -> bool:
        return True  # no number is taken from it

    def stand_alone(self, batch: Batch, named: bool) -> None:
        """Without a step, only a GPU's error shows that a file is a job's, unless the user or its name says so."""
        batch.records = self._faults if named or _JOBS_OWN.search(self.name) else self._gpu_faults

    def _read_fault(self, line: int, text: str, cause: Cause, entries: Entries) -> None:
        writer = rank_in(text)
        excuse, expected = self._harmless.get(writer, ""), writer in self._in_traceback
        if cause == Cause.TRACEBACK:
            self._in_traceback.add(writer)
        else:
            self._in_traceback.discard(writer)
            self._was_harmless[writer] = self._harmless.pop(writer, "")
        # A helper thread can die alone, unless the GPU failed it.
        harmless = excuse and not ("in thread" in excuse and cause in GPU_CAUSES)
        if harmless or (cause == Cause.EXCEPTION and not expected):
            return
        named = _RANK_IN_MESSAGE.search(text)
        # A rank in NCCL's message may count within a group, so torch's own label goes first.
        rank = writer if "[rank" in text or not named else int(named[named.lastindex or 0])
        quote = storable(without_prefix(text).strip(), _LONGEST_QUOTE)
        entries.event(Place(line), Event.FAULT, cause, rank=rank, text=quote)
        self._faults += 1
        self._gpu_faults += cause in GPU_CAUSES
