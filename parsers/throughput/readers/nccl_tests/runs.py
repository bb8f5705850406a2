"""One run of a test, as far as it has been read, in whichever format."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from parsers.core.readers.batch import Batch
from parsers.throughput.readers.nccl_tests.layout import TableLayout, Transfer
from parsers.throughput.records import COLLECTIVE_TESTS, Failure


class Stage(IntEnum):
    """The parts of a test, in order. A line of an earlier part begins a new test."""

    VERSION = 0
    NAME = 1
    ARGUMENTS = 2
    RANKS = 3
    PLACEMENTS = 4
    HEADER = 5
    FOOTER = 6


class Member(NamedTuple):
    host: str
    group: int  # NCCL_TESTS_SPLIT has each group of ranks run the collective by itself


class _FirstFailure(NamedTuple):
    line: int
    detail: str
    kind: Failure


@dataclass(eq=False)
class TestRun:
    line: int
    stage: Stage
    name: str | None
    members: dict[int, Member] = field(default_factory=dict)  # by rank
    stated_ranks: int | None = None  # where the format lists no members
    stated_nodes: int | None = None
    gpu: str | None = None
    placements: str = ""
    layout: TableLayout | None = None
    has_rows: bool = False
    average: float | None = None
    failure: _FirstFailure | None = None
    warning: str | None = None
    last_line: int | None = None  # of its rows
    rows_are_guessed: bool = False

    @property
    def status(self) -> str:
        if self.failure:
            return "failed"
        return "ok" if self.stage == Stage.FOOTER else "cut short"

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(member.host for member in self.members.values()))

    def fail(self, line: int, detail: str, kind: Failure = Failure.ERROR) -> None:
        """Records a failure, unless there was an earlier one."""
        if self.failure is None:
            self.failure = _FirstFailure(line, detail, kind)

    def take_row(self, line: int, transfers: list[Transfer]) -> list[Transfer]:
        """Notes what a row shows, and gives its transfers as records."""
        self.has_rows = True
        self.last_line = line
        if wrong := sum(transfer["wrong"] or 0 for transfer in transfers):
            self.fail(line, f"wrong values: {wrong:,} at {transfers[0]['bytes']:,} bytes", Failure.WRONG_VALUES)
        return [transfer | {"line": line, "test_line": self.line} for transfer in transfers]

    def take_check(self, line: int, out_of_bounds: object, has_failed: bool) -> None:
        self.stage = Stage.FOOTER
        if has_failed:
            self.fail(line, f"wrong values: {out_of_bounds} out of bounds", Failure.WRONG_VALUES)

    def take_average(self, line: int, gb_s: float | None, has_failed: bool) -> None:
        self.stage = Stage.FOOTER
        self.average = gb_s
        if has_failed:
            self.fail(line, "its average bus bandwidth is under 90% of NCCL_TESTS_MIN_BW", Failure.TOO_SLOW)

    def add_to(self, batch: Batch) -> None:
        hosts_of_groups = defaultdict(list)
        for member in self.members.values():
            hosts_of_groups[member.group].append(member.host)
        largest_group = max(hosts_of_groups.values(), key=len, default=[])
        failure_line, detail, failure = self.failure or (None, None, None)
        batch.add(
            COLLECTIVE_TESTS,
            line=self.line,
            test=self.name,
            ranks=self.stated_ranks or len(largest_group) or None,
            groups=len(hosts_of_groups) or None,
            nodes=self.stated_nodes or len(self.hosts) or None,
            nodes_in_a_group=self.stated_nodes or len(set(largest_group)) or None,
            hosts=" ".join(self.hosts) or None,
            gpu=self.gpu,
            avg_busbw_gb_s=self.average,
            status=self.status,
            detail=detail,
            failure_line=failure_line,
            failure=failure.value if failure else None,
            warning=None if self.status == "ok" else self.warning,
            last_line=self.last_line,
            rows_are_guessed=self.rows_are_guessed,
        )
        if self.status != "ok" or not (self.layout or self.has_rows):
            batch.records += 1  # a run without rows is still a result
