"""What a kind tells the overview about a job, so that findings of different kinds can be joined."""

from dataclasses import dataclass
from enum import Enum, auto

from parsers.core.model.findings import FindingKey


class Happening(Enum):
    RAN_ON = auto()  # the rank ran on the host
    DIVERGED = auto()  # the loss became NaN or infinite
    DIED = auto()  # the job ended before its time, by a crash or a stop
    REFUSED_NAN = auto()  # a check for NaN ended it


@dataclass(frozen=True)
class Fact:
    what: Happening
    run: str
    host: str | None = None
    rank: int | None = None
    finding: FindingKey | None = None  # that reports it, and has the evidence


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
