"""Python stacks: where in the user's code one is, and what it is doing there."""

import re
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa

from parsers.core.readers.json_values import storable
from parsers.core.readers.records import NAME, RecordType
from parsers.hangs import limits

STACKS = RecordType(
    "stacks", line=pa.int32(), rank=pa.int32(), pid=pa.int64(), activity=NAME, location=NAME, stack=NAME
)

_LONGEST_NAME = 200
_ENTRY_FRAMES = 2  # `<module>` and `main` only say that the program was started
# py-spy leaves out the folder that a module is imported from.
_TORCH = re.compile(r"(?:^|/)torch/")
_INSTALLED = re.compile(r"(?:site|dist)-packages/")
_PYTHONS_FOLDER = re.compile(r"/lib(?:64)?/python3[\d.]*/(?!site-|dist-)|^<frozen ")
_COMMUNICATES = re.compile(
    r"torch/distributed/(?:distributed_c10d|c10d_logger|_functional_collectives|rendezvous)\.py|"
    r"torch/nn/parallel/distributed\.py|deepspeed/comm/|horovod/"
)
_LOADS_DATA = re.compile(r"torch/utils/data/|torchdata/|torch/serialization\.py")
_WAITS_FOR_THE_GPU = re.compile(
    r"torch/(?:autograd/|_tensor\.py|cuda/|distributed/|amp/grad_scaler|nn/utils/clip_grad)"
)
_HELPERS = {"_worker_loop", "launch_agent", "_bootstrap_inner"}  # of loaders and launchers, and threads
_HELPERS_FILES = re.compile(r"resource_tracker\.py|compile_worker/|deepspeed/launcher/|accelerate/commands/")


class Activity(StrEnum):
    COMMUNICATING = "communicating"
    GPU_WAIT = "waiting for its GPU"  # or for the backward pass's collectives
    HOST_WAIT = "waiting on the host"  # for data, a file, a lock, a socket or a child
    OWN_CODE = "in its own code"


class Frame(NamedTuple):
    function: str
    file: str
    line: int

    def __str__(self) -> str:
        """The same whichever tool wrote it."""
        function = self.function.rpartition(".")[2]
        file = self.file.rpartition("/")[2]
        return f"{storable(function, _LONGEST_NAME)} ({storable(file, _LONGEST_NAME)}:{self.line})"

    @property
    def is_python(self) -> bool:
        return self.file.endswith((".py", ">"))

    @property
    def is_standard(self) -> bool:
        module = self.file.partition("/")[0].removesuffix(".py")
        return module in sys.stdlib_module_names or bool(_PYTHONS_FOLDER.search(self.file))


def location_of(frames: Sequence[Frame]) -> str | None:
    """The innermost frame of the user's or, if that only starts a framework, the framework's. Innermost first."""
    python = [frame for frame in frames if frame.is_python]
    outside_torch = [frame for frame in python if not _TORCH.search(frame.file) and not frame.is_standard]
    users = [frame for frame in outside_torch[:-_ENTRY_FRAMES] if not _INSTALLED.search(frame.file)]
    return next(map(str, [*users, *outside_torch, *python]), None)


def is_a_ranks_main_thread(frames: Sequence[Frame]) -> bool:
    has_python = any(frame.is_python for frame in frames)
    return has_python and not any(
        frame.function.rpartition(".")[2] in _HELPERS or _HELPERS_FILES.search(frame.file) for frame in frames
    )


def stack_row(frames: Sequence[Frame], line: int | None, rank: int | None, pid: int | None) -> dict[str, object]:
    python = [frame for frame in frames if frame.is_python][: limits.FRAMES]
    return {
        "line": line,
        "rank": rank,
        "pid": pid,
        "activity": _activity_of(python),
        "location": location_of(python),
        "stack": " ← ".join(map(str, python)),
    }


def is_in_a_collective(frames: Sequence[Frame]) -> bool:
    return bool(frames and _COMMUNICATES.search(_innermost(frames).file))


def _innermost(frames: Sequence[Frame]) -> Frame:
    return next((frame for frame in frames if not frame.is_standard), frames[0])


def _activity_of(frames: Sequence[Frame]) -> Activity:
    if is_in_a_collective(frames):
        return Activity.COMMUNICATING
    if any(_LOADS_DATA.search(frame.file) for frame in frames):
        return Activity.HOST_WAIT
    if _WAITS_FOR_THE_GPU.search(_innermost(frames).file):
        return Activity.GPU_WAIT
    return Activity.HOST_WAIT if frames[0].is_standard else Activity.OWN_CODE
