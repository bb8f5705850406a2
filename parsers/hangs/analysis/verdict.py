"""What a job's evidence comes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from parsers.core.model.views import Row
from parsers.hangs.analysis.mismatches import Mismatch
from parsers.hangs.analysis.model import Call, Stack
from parsers.hangs.records.signs import Sign


class Deed(StrEnum):
    """What a culprit did. It is the rank's `state`."""

    DIED = "died"
    SKIPPED = "skipped a call"
    OTHER_OP = "other operation"
    OTHER_SIZE = "other size"
    OTHER_DTYPE = "other dtype"
    ABSENT = "never arrived"
    LATE = "arrived too late"
    STALLED = "GPU stopped"
    BLOCKED = "blocked"
    ELSEWHERE = "stuck"  # by its stack alone
    BEHIND = "behind"  # by two reports of RAS


MISMATCHES = (Deed.SKIPPED, Deed.OTHER_OP, Deed.OTHER_SIZE, Deed.OTHER_DTYPE)


class Doubt(StrEnum):
    """Why nobody is named."""

    TIE = "tie"
    CYCLE = "cycle"
    SILENT = "silent"
    SEVERAL = "several"  # are absent, and some may be waiting in calls that are not recorded
    SAME_CALL = "same call"
    LINK = "link"
    ONE_REPORT = "one report"
    ODD_STACK = "odd stack"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Culprit:
    rank: int
    deed: Deed
    call: Call | None = None  # that the others wait in, or that its own GPU never finished
    mismatch: Mismatch | None = None
    sign: Sign | None = None
    ras: Row | None = None


@dataclass(frozen=True)
class Verdict:
    """It has either culprits or a doubt."""

    culprits: Sequence[Culprit] = ()
    doubt: Doubt | None = None
    suspects: Sequence[int] = ()
    mismatch: Mismatch | None = None
    stacks: Sequence[Stack] = ()  # the odd ones
    rows: Sequence[Row] = ()  # link errors, or ranks that RAS names
    host: str | None = None
