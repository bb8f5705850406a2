"""What an error or a notice says, from its one line. The patterns suit both RE2 and Python's `re`."""

import re
from typing import NamedTuple

from parsers.core.readers.prefixes import STAMPED_PREFIX, without_prefix
from parsers.core.readers.torchrun import LOST_PEER, TIMED_OUT
from parsers.training.records.faults import SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGNAL_NAMES, SIGTERM, Cause

# An error begins its line, or follows a progress bar or a logger's heading. Elsewhere it is quoted: in a warning, in
# prose, in code.
START = rf"(?:^{STAMPED_PREFIX}\s*|(?:/s|/it)(?:, [^\]]*)?\]|\bERROR[\]:| -]+)"
_RAISED = rf"{START}(?:what\(\):\s*|[\w.]*(?:Error|Exception): )"  # by C++ or by Python
_THROWN = rf"(?:{_RAISED}|watchdog thread terminated with exception: )"  # or in NCCL's watchdog
_SHELL = r": (?:line )?\d+: "  # after the script's name
_SLURM = r"\*\*\* (?:JOB|STEP) \S+ ON \S+ "

# What an exception's message shows. It has the first cause here that fits.
_IN_EXCEPTIONS = {
    Cause.DEVICE_ASSERTION: r"device-side assert triggered",
    Cause.OUT_OF_MEMORY: (
        r"(?:CUDA|HIP|XPU|MPS backend|NPU|CUDA error:|HIP error:|\[CUDA\]:|Cuda failure \d* ?') ?out of memory|"
        r"error \(2\) ?: out of memory|CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED|OOM when allocating|"
        r"cudaErrorMemoryAllocation|cudaMalloc failed: out of memory|[Oo]ut of memory in memory space"
    ),
    Cause.HOST_OUT_OF_MEMORY: (
        r"DefaultCPUAllocator: (?:can't allocate|not enough) memory|Cannot allocate memory|std::bad_alloc|"
        r"killed due to the node running low on memory"
    ),
    Cause.NCCL_TIMEOUT: r"Watchdog caught collective operation timeout",
    Cause.TIMEOUT: TIMED_OUT,
    Cause.CUDA: (r"(?:CUDA|HIP|cuDNN) error|cuda runtime error|CUDA driver error|uncorrectable (?:ECC|NVLink) error"),
    Cause.LOST_PEER: LOST_PEER,
    Cause.NCCL_CALL: r"NCCL [Ee]rror.*(?:unhandled cuda error|invalid usage|invalid argument)",
    Cause.NCCL: r"NCCL [Ee]rror",
}
# These need the traceback around them to be taken for an error.
_IN_TRACEBACKS = {
    Cause.INTERRUPT: r"^KeyboardInterrupt",
    Cause.OUT_OF_MEMORY: r"ResourceExhaustedError|^(?:torch|cupy)[\w.]*OutOfMemoryError",
    Cause.HOST_OUT_OF_MEMORY: r"^(?:[\w.]*\._Array)?MemoryError",
    Cause.LOST_WORKER: (
        r"DataLoader worker .*exited unexpectedly|BrokenProcessPool|"
        r"EngineDeadError|(?:Engine core|WorkerProc) initialization failed|Engine process failed to start|"
        r"(?:RayActor|ActorDied|ActorUnavailable|WorkerCrashed)Error"
    ),
    Cause.EXIT: r"^[\w.]*(?:ChildFailedError|ProcessExitedException)",
}
# A process died of a signal, which the line names. The number or name decides the cause.
_SIGNALLED = (
    r"failed \(exitcode: -\d+\) local_rank|exits with return code = -\d|"
    r"(?:mpirun|mpiexec|prterun) noticed that process rank|Caught signal \d+ \(|"
    r"Child process with PID \d+ terminated with code -|Received \S+ death signal|Main process received SIG|"
    r"srun: error: \S+ tasks? \S+ (?:Killed|Segmentation fault|Bus error|Aborted|Terminated|Illegal instruction)|"
    rf"{START}(?:Fatal Python error: |terminate called )|"
    r"(?:Segmentation fault|Bus error|Aborted|Illegal instruction|Floating point exception) ?\s*\(core dumped\)|"
    rf"(?:{_SHELL} *\d+ |{START})(?:Killed|Terminated|Segmentation fault|Bus error)(?:\s\s|\s*$)"
)
_SIGNALLED_IN_EXCEPTION = re.compile(
    r"SignalException: |is killed by signal: |terminated with signal SIG|died with <Signals\."
)
# Notices of the scheduler, the launcher, the shell and the GPU's runtime. A line has the first cause here that fits.
_NOTICES = {
    Cause.DEVICE_ASSERTION: r"block: \[\d+,\d+,\d+\], thread: \[\d+,\d+,\d+\] Assertion `",
    Cause.HOST_OUT_OF_MEMORY: (
        r"error: Detected \d+ oom[-_]kill|srun: error: .*Out Of Memory|Exceeded (?:job|step) memory limit|"
        rf"^TERM_MEMLIMIT|^State: OUT_OF_MEMORY|PBS: job killed: v?mem|{START}MemoryError"
    ),
    Cause.NCCL_TIMEOUT: (
        r"[Rr]ank ?\d+\]:? (?:Watchdog caught collective operation timeout|ProcessGroupNCCL's watchdog got stuck)"
    ),
    Cause.CUDA: rf"{START}Memory access fault by GPU",
    Cause.PLANNED_STOP: r"\[exiting program (?:after|at) |Time limit reached\. Elapsed time is",
    Cause.NODE_FAILURE: rf"{_SLURM}CANCELLED AT \S+ DUE TO (?:NODE FAILURE|UNCORRECTABLE)|error: Node failure on ",
    Cause.TIME_LIMIT: (
        rf"{_SLURM}CANCELLED AT \S+ DUE TO TIME LIMIT|^State: TIMEOUT|"
        r"^TERM_RUNLIMIT|PBS: job killed: walltime"
    ),
    Cause.PREEMPTED: rf"{_SLURM}CANCELLED AT \S+ DUE TO (?:PREEMPTION|JOB REQUEUE)|^TERM_PREEMPT",
    Cause.INTERRUPT: rf"{START}(?:\^C)?KeyboardInterrupt:?\s*$|Detected KeyboardInterrupt, attempting",
    Cause.EXIT: (
        rf"{_SLURM}(?:FAILED|CANCELLED AT \S+ DUE TO TASK FAILURE)|{START}[\w.]*ChildFailedError:|"
        r"failed \(exitcode: \d+\) local_rank|exits with return code = [1-9]|srun: error: .*Exited with exit code|"
        r"^State: FAILED|Child process with PID \d+ terminated with code [1-9]|variable HYDRA_FULL_ERROR=1 for|"
        r"^Exited with exit code \d|(?:mpirun|mpiexec) detected that one or more processes exited"
    ),
    Cause.CANCELLED: rf"{_SLURM}CANCELLED AT|^TERM_OWNER|^State: CANCELLED",
    Cause.BAD_COMMAND: (
        rf"^{STAMPED_PREFIX}(?:[\w.-]+\.py|torchrun|accelerate[\w <>\[\]]*|deepspeed|fairseq-[\w-]+): error: |"
        rf"^{STAMPED_PREFIX}\S*python[\d.]*: (?:can't |No module named |Error while |error while )|"
        rf"{_SHELL}(?:python[\d.]*|torchrun|accelerate|deepspeed|srun|mpirun): (?:command )?not found|"
        rf"{_SHELL}syntax error(?: near|: unexpected)|"
        r"error: execve\(\): |srun: error: Unable to (?:create (?:job )?step|allocate resources)"
    ),
}
_ERROR_MESSAGE = (
    rf"^{STAMPED_PREFIX}(?:ERROR|Error|FATAL|Fatal)[: ]|[\[|-] ?(?:ERROR|CRITICAL|FATAL) *[\]|-]|"
    rf"{_SHELL}.*(?:not found|No such file or directory|Permission denied)$"
)
# A script may also catch a GPU's error, log it, and exit.
_LOGGED_GPU_ERROR = rf"\b(?:ERROR|CRITICAL|FATAL)\b.*(?:{_IN_EXCEPTIONS[Cause.OUT_OF_MEMORY]}|CUDA error: )"
_THROWN_ERROR = rf"{_THROWN}.*(?:{'|'.join(_IN_EXCEPTIONS.values())})|{START}what\(\):|{_LOGGED_GPU_ERROR}"
# The program says that it goes on.
GOES_ON = r"\b(?:ERROR|WARN|WARNING)\b.*(?i:\bretry|\bskipping|\bignoring|\bcontinuing|\bfalling back)"
ANY_MESSAGE = "|".join((*_NOTICES.values(), _THROWN_ERROR, _SIGNALLED, _ERROR_MESSAGE))

_SIGNAL_NUMBER = re.compile(r"(?:exitcode: -|code (?:= )?-|[Ss]ignal:? |Received )(\d\d?)\b", re.ASCII)
_SIGNAL_WORDS = {
    "Segmentation fault": "SIGSEGV",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Floating point exception": "SIGFPE",
    "Aborted": "SIGABRT",
    "terminate called": "SIGABRT",
    "Fatal Python error": "SIGABRT",
    "Killed": "SIGKILL",
    "Terminated": "SIGTERM",
}
_CAUSE_OF_SIGNAL = {
    SIGKILL: Cause.KILLED,
    SIGABRT: Cause.ABORT,
    SIGINT: Cause.INTERRUPT,
    SIGTERM: Cause.TERMINATED,
    SIGHUP: Cause.TERMINATED,
}
_FROM_LAUNCHER = re.compile(
    r"exitcode: |return code = |srun: error|mpirun|mpiexec|Child process|ChildFailedError|\*\*\* STEP"
)
_THROWN_IN_CPP = re.compile(r"what\(\):|watchdog thread terminated")  # where nothing catches it
# A quote begins here, so that a logger's heading or a progress bar does not take its room.
_START_OF_QUOTE = re.compile(r"\b[\w.]*(?:Error|Exception): |Watchdog caught|what\(\):|Assertion `|failed \(exitcode")


def _compiled(patterns: dict[Cause, str]) -> dict[Cause, re.Pattern[str]]:
    return {cause: re.compile(pattern) for cause, pattern in patterns.items()}


_EXCEPTION_PATTERNS = _compiled(_IN_EXCEPTIONS)
_TRACEBACK_PATTERNS = _compiled(_IN_TRACEBACKS)
_NOTICE_PATTERNS = _compiled(_NOTICES)
_THROWN_ERROR_PATTERN = re.compile(_THROWN_ERROR)
_SIGNALLED_PATTERN = re.compile(_SIGNALLED)
_ERROR_MESSAGE_PATTERN = re.compile(_ERROR_MESSAGE)


class Message(NamedTuple):
    cause: Cause
    quote: str
    signal: int | None = None
    from_launcher: bool = False
    may_be_handled: bool = False


def message_of_exception(text: str) -> Message:
    """What the last line of a traceback says. The text begins with the exception's name."""
    if _SIGNALLED_IN_EXCEPTION.search(text):
        return message_of_signal(_signal_in(text), text)
    cause = _first_that_fits(_TRACEBACK_PATTERNS, text) or _first_that_fits(_EXCEPTION_PATTERNS, text)
    is_about_a_child = cause is Cause.EXIT or "CalledProcessError" in text
    return Message(cause or Cause.EXCEPTION, text, from_launcher=is_about_a_child)


def message_in(text: str) -> Message | None:
    """What a line outside a traceback says, if it reports a fault."""
    quote = _quote_of(text)
    from_launcher = bool(_FROM_LAUNCHER.search(text))
    if cause := _first_that_fits(_NOTICE_PATTERNS, text):
        return Message(cause, quote, from_launcher=from_launcher)
    if _THROWN_ERROR_PATTERN.search(text) and not re.search(GOES_ON, text):
        cause = _first_that_fits(_EXCEPTION_PATTERNS, text) or Cause.EXCEPTION
        return Message(cause, quote, may_be_handled=not _THROWN_IN_CPP.search(text))
    if _SIGNALLED_PATTERN.search(text):
        return message_of_signal(_signal_in(text), quote)._replace(from_launcher=from_launcher)
    if _ERROR_MESSAGE_PATTERN.search(text):
        return Message(Cause.ERROR_MESSAGE, quote)
    return None


def message_of_signal(signal: int | None, quote: str) -> Message:
    cause = _CAUSE_OF_SIGNAL.get(signal, Cause.SIGNAL) if signal else Cause.SIGNAL
    return Message(cause, quote, signal)


def _signal_in(text: str) -> int | None:
    if found := _SIGNAL_NUMBER.search(text):
        return int(found[1])
    described = next((name for words, name in _SIGNAL_WORDS.items() if words in text), None)
    for number, name in SIGNAL_NAMES.items():
        if name in text or name == described:
            return number
    return None


def _quote_of(text: str) -> str:
    found = _START_OF_QUOTE.search(text)
    return text[found.start() :].strip() if found else without_prefix(text).strip()


def _first_that_fits(patterns: dict[Cause, re.Pattern[str]], text: str) -> Cause | None:
    for cause, pattern in patterns.items():
        if pattern.search(text):
            return cause
    return None
