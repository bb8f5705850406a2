"""What is known of one job's ranks, from whichever files tell."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import pandas as pd

from parsers.core.model.views import Row
from parsers.hangs.records import DEFAULT_GROUP
from parsers.hangs.records.frames import Activity
from parsers.hangs.records.signs import Seen, Sign

# A group in which a dump has no entry may be any whose count lies this near.
_NEAR_CALLS = 64
_OF_ANY_ENDING = (Seen.ERROR, Seen.EXIT, Seen.LAUNCH_FAILED)


@dataclass(frozen=True)
class Call:
    """A collective, send or receive, as one rank issued it."""

    group: str | None
    sequence: int | None
    op: str | None
    description: str | None = None
    is_p2p: bool = False
    peer: int | None = None  # within the group
    sizes: str | None = None
    elements: int | None = None
    dtype: str | None = None
    location: str | None = None
    time_s: float | None = None

    @property
    def place(self) -> tuple[str | None, int | None, bool]:
        """What is the same for all ranks' calls of one collective."""
        return self.group, self.sequence, self.is_p2p

    @property
    def group_name(self) -> str | None:
        if self.group == DEFAULT_GROUP:
            return "default"
        has_description = self.description not in (None, "", "undefined")
        return f"{self.description} ({self.group})" if has_description else self.group


@dataclass(frozen=True)
class Stack:
    file: str
    line: int | None
    rank: int | None
    pid: int | None
    activity: Activity
    location: str
    stack: str
    has_moved: bool = False  # since an earlier snapshot


class Arrival(Enum):
    """How far a rank is with a collective."""

    ABSENT = auto()
    INSIDE = auto()
    FINISHED = auto()
    UNKNOWN = auto()


@dataclass
class Rank:
    number: int
    host: str | None = None
    pid: int | None = None
    bus_id: str | None = None
    dump: Row | None = None
    stack: Stack | None = None
    signs: list[Sign] = field(default_factory=list)
    last: Call | None = None  # the last that it is known to have issued
    stuck_in: Call | None = None  # the oldest that it has not finished
    peers: list[int] = field(default_factory=list)  # within the group, if that is a send, a receive or a batch of them
    issued: dict[str | None, int] = field(default_factory=dict)  # by group, the number of its last collective
    finished: dict[str | None, int] = field(default_factory=dict)

    def first(self, *seen: Seen) -> Sign | None:
        return next((sign for sign in self.signs if sign.seen in seen), None)

    @property
    def complaint(self) -> Sign | None:
        """Its report of having waited for a peer or lost one, unless it had an error of its own before."""
        first = self.first(Seen.TIMEOUT, Seen.PROGRESS, Seen.LOST_PEER, Seen.ERROR) or self.first(Seen.NAMED_IN_SIGNAL)
        return first if first and first.seen is not Seen.ERROR else None

    @property
    def is_waiting(self) -> bool:
        communicates = self.stack is not None and self.stack.activity is Activity.COMMUNICATING
        return bool(self.stuck_in or self.complaint or communicates)

    def arrival(self, call: Call) -> Arrival:
        if call.sequence is None:
            return Arrival.UNKNOWN
        if call.group in self.issued:
            if self.issued[call.group] < call.sequence:
                return Arrival.ABSENT
            return Arrival.FINISHED if self.finished.get(call.group, 0) >= call.sequence else Arrival.INSIDE
        if self.dump is None:
            return Arrival.UNKNOWN
        if self.dump["is_whole"] or call.sequence - 1 in self.dump["other_issued"]:
            return Arrival.ABSENT
        may_be_done = any(0 <= finished - call.sequence <= _NEAR_CALLS for finished in self.dump["other_finished"])
        return Arrival.UNKNOWN if may_be_done else Arrival.ABSENT


@dataclass
class Job:
    run: str
    ranks: dict[int, Rank] = field(default_factory=dict)  # every rank that it is known to have, in order
    members: dict[str | None, list[int]] = field(default_factory=dict)  # of each group, where they are known
    calls: pd.DataFrame | None = None  # of the dumps that count
    stacks: list[Stack] = field(default_factory=list)  # the last of each process
    signs: list[Sign] = field(default_factory=list)
    processes: list[Row] = field(default_factory=list)
    link_errors: list[Row] = field(default_factory=list)
    ras_ranks: list[Row] = field(default_factory=list)  # each with its `global_rank`, if that is known
    ras_reports: int = 0
    host_of_address: dict[str, str] = field(default_factory=dict)
    stale_dumps: list[int] = field(default_factory=list)  # the ranks whose only dump is of an earlier attempt
    size_is_known: bool = False  # else it may have higher ranks, which left nothing
    seems_to_run: bool = False  # the dumps were written while it made progress

    def rank(self, number: int) -> Rank:
        if number not in self.ranks:
            self.ranks[number] = Rank(number)
        return self.ranks[number]

    @cached_property
    def timeouts(self) -> list[Sign]:
        return [sign for sign in self.signs if sign.seen in (Seen.TIMEOUT, Seen.PROGRESS)]

    @cached_property
    def has_failed(self) -> bool:
        """Whether its output shows that ranks waited in vain. Dumps and stacks are only snapshots."""
        return bool(self.link_errors) or any(sign.seen not in _OF_ANY_ENDING for sign in self.signs)

    @property
    def has_dumps(self) -> bool:
        return any(rank.dump for rank in self.ranks.values())
