"""The tests that print under one launcher label, or under none.

A binary that was built without MPI runs as a separate copy for each task, and the copies' lines come mixed. That looks
like a test that hung before its first row and another after it, until the earlier one prints again. So while several
are open, their rows and footers are held back, and dealt out once it is clear how many tests there were.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from parsers.core.readers.batch import Batch
from parsers.throughput.readers.nccl_tests.layout import Transfer
from parsers.throughput.readers.nccl_tests.runs import Member, Stage, TestRun
from parsers.throughput.records import TRANSFERS

_MOST_OPEN = 256


class ResultRow(NamedTuple):
    line: int
    transfers: list[Transfer]


class Check(NamedTuple):
    line: int
    out_of_bounds: str
    has_failed: bool


class Average(NamedTuple):
    line: int
    gb_s: float | None
    has_failed: bool


Result = ResultRow | Check | Average


@dataclass
class Channel:
    runs: list[TestRun] = field(default_factory=list)  # those that are open, the oldest first
    held: list[Result] = field(default_factory=list)
    holds_a_footer: bool = False
    copies: list[TestRun] = field(default_factory=list)  # those whose headings came mixed, in order of their first rank

    @property
    def has_ended_well(self) -> bool:
        return self.runs[-1].status == "ok" or self.holds_a_footer

    def run_for(self, stage: Stage, rank: int | None = None, member: Member | None = None) -> TestRun | None:
        """The open test that a heading belongs to: the newest that lacks it. None if it begins another."""
        lacking = [run for run in reversed(self.runs) if _lacks(run, stage, rank)]
        if not lacking or self.held:
            return None
        on_its_host = [run for run in lacking if run in self.copies and member and member.host in run.hosts]
        chosen = (on_its_host or lacking)[0]
        if chosen is not self.runs[-1]:
            self.copies += [run for run in reversed(self.runs[self.runs.index(chosen) :]) if run not in self.copies]
        return chosen

    def begin(self, run: TestRun, batch: Batch) -> None:
        have_begun_to_end = self.held or any(other.has_rows or other.status != "cut short" for other in self.runs)
        if have_begun_to_end or len(self.runs) == _MOST_OPEN:
            self.close(batch)
        self.runs.append(run)

    def take(self, result: Result) -> list[Transfer]:
        """The records that a row gives, unless it must wait."""
        if len(self.runs) == 1:
            return _give(result, self.runs[0])
        self.held.append(result)
        self.holds_a_footer |= not isinstance(result, ResultRow)
        return []

    def close(self, batch: Batch) -> None:
        printers = self._printers()
        seen: Counter[Hashable] = Counter()
        transfers = []
        for result in self.held:
            run = printers[seen[_place_of(result)] % len(printers)]
            run.rows_are_guessed = len(printers) > 1
            seen[_place_of(result)] += 1
            transfers += _give(result, run)
        batch.add_rows(TRANSFERS, transfers)
        for run in self.runs:
            run.add_to(batch)
        self.runs, self.held, self.copies = [], [], []
        self.holds_a_footer = False

    def _printers(self) -> list[TestRun]:
        """The tests that the held lines are from."""
        footers = Counter(type(result) for result in self.held if not isinstance(result, ResultRow))
        as_many_as_ended = self.runs[-max(footers.values(), default=1) :]
        copies = [run for run in self.copies if run.layout]
        return copies if len(copies) >= len(as_many_as_ended) else as_many_as_ended


def _lacks(run: TestRun, stage: Stage, rank: int | None) -> bool:
    """Only the ranks take several lines."""
    return stage > run.stage or (stage == run.stage == Stage.RANKS and rank not in run.members)


def _place_of(result: Result) -> Hashable:
    """What a line has in common with the same line of another copy."""
    if not isinstance(result, ResultRow):
        return type(result).__name__
    first = result.transfers[0]
    return first["bytes"], first["dtype"], first["redop"]


def _give(result: Result, run: TestRun) -> list[Transfer]:
    match result:
        case ResultRow():
            return run.take_row(*result)
        case Check():
            run.take_check(*result)
        case Average():
            run.take_average(*result)
    return []
