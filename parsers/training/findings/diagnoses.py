"""A fault in words: what it is called, what it shows, and what to try."""

import re
from typing import NamedTuple

from parsers.training.analysis.out_of_memory import MemoryFigures, Shortage
from parsers.training.records.faults import SIGBUS, SIGHUP, SIGNAL_NAMES, STOPS, Cause, Fault

_LONGEST_QUOTE = 240
_QUOTED_END = 80  # characters: the reason often stands last
_LONGEST_TITLE = 70
_LONG_PATH = re.compile(r"(?<![\w/])(?:/[\w.+@=-]+){3,}(?=/[\w.+@=-]+)")  # all but its last part
_REQUEST = re.compile(r".*?Tried to allocate \S+ [A-Za-z]+")
_MODULE = re.compile(r"^(?:\w+\.)+(?=[A-Z])")  # before an exception's name
_BAD_PROBABILITY = re.compile(r"probability tensor|input_val >= zero")
_MIB, _GIB = 2**20, 2**30

_LESS_MEMORY = "Lower the micro-batch size, recompute activations, or shard further."
_MORE_HOST_MEMORY = "Ask for more memory, or use fewer data loader workers."
_WAS_WAITING = "A rank that times out was waiting for another: look for the one that does not complain."
_ADVICE = {
    Cause.HOST_OUT_OF_MEMORY: _MORE_HOST_MEMORY,
    Cause.DEVICE_ASSERTION: (
        "Most often an index is out of range: check token ids and labels against the embedding and the number of "
        "classes. CUDA errors after it are its effect; CUDA_LAUNCH_BLOCKING=1 shows the call."
    ),
    Cause.CUDA: "Rerun with CUDA_LAUNCH_BLOCKING=1 for the true place, and look for Xid errors in the node's dmesg.",
    Cause.NCCL_CALL: "NCCL's reason is in the lines below: often a full GPU, or two ranks on one.",
    Cause.EXCEPTION: "The traceback is just above that line.",
    Cause.BAD_COMMAND: "The program never started: check the command line and the environment.",
    Cause.SIGNAL: "The lines around it may name the library.",
    Cause.ABORT: "The lines around it may name the library.",
    Cause.KILLED: f"Most often the kernel does that when host memory runs out: see dmesg. {_MORE_HOST_MEMORY}",
    Cause.NCCL_TIMEOUT: _WAS_WAITING,
    Cause.TIMEOUT: _WAS_WAITING,
    Cause.NCCL: "Another rank may have died first; if none did, rerun with NCCL_DEBUG=INFO.",
    Cause.LOST_PEER: "The other end went away, and this log does not show why: look at the other ranks and hosts.",
    Cause.LOST_WORKER: "Most often it ran out of host memory or /dev/shm. Its own output may show another reason.",
    Cause.ERROR_MESSAGE: "That is the last error before a process exited, and there is no traceback.",
    Cause.TRACEBACK: "The log does not show which exception it was.",
    Cause.EXIT: "This log does not show the cause: look in that rank's own output.",
    Cause.PLANNED_STOP: "The job stopped itself.",
    Cause.NODE_FAILURE: "One of its nodes failed, which slurmctld's log names. Resume from the last checkpoint.",
    Cause.TIME_LIMIT: "Ask for more time, or save a checkpoint before the limit and resume from it.",
    Cause.PREEMPTED: "The scheduler took its nodes back. Resume from the last checkpoint.",
    Cause.INTERRUPT: "It was stopped with Ctrl-C or SIGINT.",
    Cause.CANCELLED: "It was stopped from outside.",
    Cause.TERMINATED: "It was stopped from outside.",
}
_ADVICE_BY_SIGNAL = {
    SIGHUP: "Its terminal was closed. torchrun ends on that even under nohup: use tmux or setsid.",
    SIGBUS: "Most often /dev/shm is too small for the data loader's workers, or a mapped file has changed.",
}
# Scripts know a crash by these subjects. The title tells the causes within one apart.
_SUBJECTS = {
    **dict.fromkeys(STOPS, Cause.CANCELLED),
    Cause.DEVICE_ASSERTION: Cause.CUDA,
    Cause.KILLED: Cause.SIGNAL,
    Cause.ABORT: Cause.SIGNAL,
    Cause.LOST_PEER: Cause.NCCL,
    Cause.NCCL_CALL: Cause.NCCL,
    Cause.LOST_WORKER: Cause.EXCEPTION,
    Cause.TIMEOUT: Cause.EXCEPTION,
    Cause.BAD_COMMAND: Cause.EXIT,
    Cause.ERROR_MESSAGE: Cause.EXIT,
}
_NAMES = {
    Cause.LOST_PEER: "Lost connection",
    Cause.LOST_WORKER: "A worker process died",
    Cause.ERROR_MESSAGE: "Failed process",
    Cause.INTERRUPT: "Interrupted",
}
_TITLED_BY_QUOTE = (Cause.EXCEPTION, Cause.BAD_COMMAND, Cause.CUDA, Cause.ERROR_MESSAGE)


class Diagnosis(NamedTuple):
    subject: str
    name: str  # begins the message
    title: str
    quote: str
    advice: str


def diagnosis_of(fault: Fault) -> Diagnosis:
    subject = str(_SUBJECTS.get(fault.cause, fault.cause))
    if fault.cause is Cause.OUT_OF_MEMORY:
        return _out_of_memory(subject, fault.text)
    name = _name_of(fault)
    quote = _shortened(fault.text, _LONGEST_QUOTE, _QUOTED_END)
    title = name
    if fault.cause in _TITLED_BY_QUOTE:
        title = _shortened(_MODULE.sub("", fault.text), _LONGEST_TITLE, kept_end=0)
    advice = _ADVICE_BY_SIGNAL.get(fault.signal or 0, _ADVICE[fault.cause])
    if fault.cause is Cause.DEVICE_ASSERTION and _BAD_PROBABILITY.search(fault.text):
        advice = (
            "A probability is NaN or outside 0 to 1: look at the model's output. CUDA errors after it are its effect."
        )
    return Diagnosis(subject, name, title, quote, advice)


def _name_of(fault: Fault) -> str:
    if fault.signal is None or fault.cause is Cause.INTERRUPT:
        return _NAMES.get(fault.cause, fault.cause[0].upper() + fault.cause[1:])
    signal = f"signal {fault.signal}"
    if fault.signal in SIGNAL_NAMES:
        signal += f" ({SIGNAL_NAMES[fault.signal]})"
    if fault.cause is Cause.TERMINATED:
        return f"Stopped by {signal}"
    return f"Killed by {signal}" if fault.cause is Cause.KILLED else f"Fatal {signal}"


def _shortened(text: str, most: int, kept_end: int) -> str:
    """Drops the folders of long paths first, and then words from the middle."""
    text = " ".join(text.split())
    if len(text) > most:
        text = _LONG_PATH.sub("...", text)
    if len(text) <= most:
        return text
    start = text[: most - kept_end]
    end = text[len(text) - kept_end :]
    whole_words_of_start = start.rpartition(" ")[0] or start
    whole_words_of_end = end.partition(" ")[2]
    return f"{whole_words_of_start} ... {whole_words_of_end}".rstrip()


def _out_of_memory(subject: str, text: str) -> Diagnosis:
    figures = MemoryFigures.of(text)
    name = "Out of memory"
    request = _REQUEST.match(text)
    quote = _shortened(request[0] if request else text, _LONGEST_QUOTE, _QUOTED_END)
    if figures.shortage is None:
        return Diagnosis(subject, name, name, quote, _LESS_MEMORY)
    return Diagnosis(subject, name, f"{name} ({figures.shortage})", quote, _shortage_in_words(figures))


def _shortage_in_words(figures: MemoryFigures) -> str:
    total = _size(figures.total)
    match figures.shortage:
        case Shortage.HUGE_REQUEST:
            how_large = "larger than" if (figures.requested or 0) > (figures.total or 0) else "most of"
            return (
                f"That one request is {how_large} the whole GPU ({total}). Look at that tensor's shape: "
                "an unintended broadcast, or attention or logits over a large batch or a very long sequence."
            )
        case Shortage.LIMIT:
            return (
                f"The program set itself a limit of {_size(figures.allowed)} of the GPU's {total}. "
                "Raise it where set_per_process_memory_fraction is called."
            )
        case Shortage.OTHER_PROCESS:
            return f"{_neighbours(figures)} Look with nvidia-smi, and check that each rank has a GPU of its own."
        case Shortage.FRAGMENTED:
            return (
                f"Memory is fragmented: {_size(figures.unused)} of {total} is reserved but unused, in pieces that are "
                "too small. Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
            )
        case Shortage.OUTSIDE_PYTORCH:
            return (
                f"This process holds {_size(figures.outside_pytorch)} of {total} outside PyTorch. "
                "Look at NCCL's buffers, and at other libraries that use the GPU."
            )
    if (figures.allocated or 0) > (figures.total or 0):
        return f"The GPU's {total} are full. {_LESS_MEMORY}"
    return f"The GPU is full: tensors take {_size(figures.allocated)} of {total}. {_LESS_MEMORY}"


def _neighbours(figures: MemoryFigures) -> str:
    total = _size(figures.total)
    if figures.other_processes:
        return f"Another process holds {_size(figures.other_processes)} of the GPU's {total}."
    return f"{_size(figures.unaccounted)} of the GPU's {total} is not PyTorch's, so another process probably holds it."


def _size(size: float | None) -> str:
    """In the binary units of PyTorch's own message."""
    size = size or 0
    return f"{size / _GIB:.2f} GiB" if size >= _GIB else f"{size / _MIB:.0f} MiB"
