"""What a kind tells the overview about a job, so that findings of different kinds can be joined."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from parsers.core.model.findings import FindingKey, Severity


class Happening(Enum):
    RAN_ON = auto()  # the rank ran on the host, and perhaps on a known GPU and as a known process
    DIVERGED = auto()  # the loss became NaN or infinite
    DIED = auto()  # the job ended before its time, by a crash or a stop
    REFUSED_NAN = auto()  # a check for NaN ended it
    GAVE_UP = auto()  # it died of waiting for a rank or of losing one, or was stopped
    OUTLIVED_A_TIMEOUT = auto()  # it was launched again, or had finished its work
    KILLED = auto()  # a process got SIGKILL, or its scheduler reported that it ran out of memory
    HUNG = auto()  # the rank held the others up; without a rank, it is not known which did
    MISMATCHED = auto()  # the rank's collective differed from its peers', which any of them may have died of
    GPU_FAILED = auto()
    OOM_KILLED = auto()  # the kernel killed the process for lack of memory
    THROTTLED = auto()  # the GPU lost clock speed
    COMPUTED_SLOWLY = auto()  # the rank's kernels took longer than its peers'
    SLOWED_DOWN = auto()  # the steps became slower
    USED_SOCKETS = auto()  # NCCL did, between hosts
    LOW_BANDWIDTH = auto()


@dataclass(frozen=True)
class Fact:
    what: Happening
    run: str
    host: str | None = None
    rank: int | None = None
    finding: FindingKey | None = None  # that reports it, and has the evidence
    _: KW_ONLY
    severity: Severity | None = None  # of the finding
    bus_id: str | None = None
    device: int | None = None  # the GPU's index on its host
    pid: int | None = None
    wall_s: tuple[float, float] | None = None  # it happened, or began, between these times on the wall clock


@dataclass(frozen=True)
class Progress:
    """How far a run got."""

    run: str
    status: str | None
    ending: str | None  # why it ended, in a word or two
    duration_s: float | None
    steps: float | None
    final_loss: float | None
    loss_trend: tuple[float, ...] | None
