"""Reports of NCCL's RAS subsystem, as `ncclras` prints them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.sources.stream import Stream
from parsers.hangs import limits
from parsers.hangs.records import AHEAD, BEHIND, DEAD, RAS_RANKS, RAS_REPORTS, UNREACHABLE
from parsers.hangs.records.documents import decoded, whole
from parsers.hangs.records.names import op_named

_LINES_OF_ITS_OWN = (
    r"^(?:NCCL version|CUDA runtime version|Job summary|Communicators|Errors|Warnings|Group |=+$|[ #(]|"
    r"DEAD|INCOMPLETE|TIMEOUT)"
)
_TOTALS = re.compile(r"\s+\d+\s+\S+\s+\S+\s+\d+\s+(\d{1,6})\s*$", re.ASCII)
_GROUP = re.compile(r"\s+(\d{1,6})\s+\d+\s+\S+\s+\S+\s+(\d{1,6})\s+\d+\s+[A-Z]", re.ASCII)
_COMMUNICATOR = re.compile(r"#(\d{1,6})-\d+ \((\w+)\) ", re.ASCII)
_PROCESS = re.compile(r"[Pp]rocess (\d{1,9}) on node (\S+)", re.ASCII)
_OP = re.compile(r"have different (\w+) operation counts")
_LAUNCHED = re.compile(r"(?:ha(?:s|ve) launched up to operation (\d{1,18})|not launched any)", re.ASCII)
_RANK = re.compile(r"\s+Rank (\d{1,6}) ", re.ASCII)
_MISSING = re.compile(r"The missing ranks?: ([\d, ]+)", re.ASCII)
_MISSING_COMMA = re.compile(rb'("nvml_dev": \d+)(?=\s+"status")')  # NCCL 2.28 leaves it out
_JSON_REPORT = re.compile(rb'\s*\{.{0,600}"communicators(?:_count)?"\s*:', re.DOTALL)


class _Report:
    """One report, line by line. Its ranks with the most common count come first."""

    def __init__(self, number: int, line: int) -> None:
        self.number, self.line = number, line
        self.ranks: int | None = None
        self.rows: list[dict[str, Any]] = []
        self._sizes: dict[str, int] = {}  # of each group of communicators
        self._section = ""
        self._lost: dict[str, list[dict[str, Any]]] = {DEAD: [], UNREACHABLE: []}  # processes
        self._communicator: dict[str, Any] = {}

    def read(self, line: int, text: str) -> None:
        if found := _COMMUNICATOR.match(text):
            size = self._sizes.get(found[1])
            self._communicator = {"communicator": found[2], "size": size, "is_world": bool(size) and size == self.ranks}
            self._section = text.split()[-1]
        elif not text.startswith(" "):
            self._section, self._communicator = text.strip() or self._section, {}
        elif self._communicator:
            self._read_of_communicator(line, text)
        elif process := _process_in(text):
            self._lost[DEAD if self._section == "DEAD" else UNREACHABLE].append(process)
        elif found := _GROUP.match(text):
            self._sizes[found[1]] = int(found[2])
        elif found := _TOTALS.match(text):
            self.ranks = int(found[1])

    def _read_of_communicator(self, line: int, text: str) -> None:
        about = self._communicator
        if found := _OP.search(text):
            about.pop("usual", None)
            about["op"] = None if found[1] == "collective" else op_named(found[1])
        if found := _LAUNCHED.search(text):
            about["launched"] = int(found[1] or 0)
            about.setdefault("usual", about["launched"])
        named = _RANK.match(text) or _MISSING.search(text)
        for rank in re.findall(r"\b\d{1,6}\b", named[1] if named else ""):
            row = about | {"line": line, "report": self.number, "rank": int(rank)} | _process_in(text)
            if self._section == "INCOMPLETE":
                self.rows.append(self._as_lost(row))
            elif about.get("launched") != about.get("usual"):
                self.rows.append(row | {"state": BEHIND if about["launched"] < about.get("usual", 0) else AHEAD})

    def _as_lost(self, row: dict[str, Any]) -> dict[str, Any]:
        dead, unreachable = self._lost[DEAD], self._lost[UNREACHABLE]
        if "pid" not in row and len(dead + unreachable) == 1:
            row = row | (dead + unreachable)[0]
        is_named_dead = any(process.items() <= row.items() for process in dead)
        return row | {"state": DEAD if is_named_dead or (dead and not unreachable) else UNREACHABLE}


def _process_in(text: str) -> dict[str, Any]:
    found = _PROCESS.search(text)
    return {"pid": int(found[1]), "address": found[2]} if found else {}


class RasText(GuestReader):
    format = "NCCL RAS report"
    signature = r"^ +Nodes +Processes +GPUs +Processes"
    standing_as_guest = Standing.ALARMING

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._reports: list[_Report] = []

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(_LINES_OF_ITS_OWN)
        for line, text in own:
            if re.match(self.signature, text):
                self._reports.append(_Report(len(self._reports), line))
                batch.records += 1
            elif self._reports:
                self._reports[-1].read(line, text)
        return len(own)

    def is_whole(self, line: str) -> bool:
        return not line[-1:].isdigit()

    def finish(self, batch: Batch) -> None:
        for report in self._reports:
            batch.add_rows(RAS_REPORTS, [{"line": report.line, "ranks": report.ranks}])
            batch.add_rows(RAS_RANKS, report.rows)


_Rank = Annotated[int, Meta(ge=0, le=limits.RANKS)]


class _Status(Struct):
    considered_dead: bool = False


class _Member(Struct):
    rank: _Rank
    host: str | None = None
    pid: Annotated[int, Meta(ge=0, lt=2**32)] | None = None
    status: _Status | None = None
    collective_counts: dict[str, Annotated[int, Meta(ge=0, lt=2**62)]] = {}


class _Communicator(Struct):
    hash: str = ""
    size: _Rank | None = None
    ranks: list[_Member] = []
    missing_ranks: list[_Member] = []


class _JsonReport(Struct):
    communicators: list[_Communicator]


class RasJson(FileReader):
    format = "NCCL RAS report (JSON)"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_JSON_REPORT.match(head)) and (b'"collective_counts"' in head or b'"missing_ranks' in head))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        communicators = decoded(_MISSING_COMMA.sub(rb"\1,", whole(stream)), _JsonReport).communicators
        sizes = [each.size or len(each.ranks) + len(each.missing_ranks) for each in communicators]
        processes = {(member.host, member.pid) for each in communicators for member in each.ranks + each.missing_ranks}
        world = max([*sizes, len(processes)])
        whole_job = next(
            (each for each, size in zip(communicators, sizes, strict=True) if size == world), _Communicator()
        )
        rank_of: dict[object, int] = {
            (member.host, member.pid): member.rank for member in whole_job.ranks + whole_job.missing_ranks
        }
        for communicator, size in zip(communicators, sizes, strict=True):
            common = {"report": 0, "communicator": communicator.hash, "size": size, "is_world": size == world}
            rows = [common | row for row in _named_ranks(communicator)]
            batch.add_rows(RAS_RANKS, [row | {"world_rank": rank_of.get((row["address"], row["pid"]))} for row in rows])
        batch.add_rows(RAS_REPORTS, [{"ranks": world}])
        batch.records = 1


def _named_ranks(communicator: _Communicator) -> Iterator[dict[str, Any]]:
    for member in communicator.missing_ranks:
        is_dead = member.status and member.status.considered_dead
        yield {
            "rank": member.rank,
            "address": member.host,
            "pid": member.pid,
            "state": DEAD if is_dead else UNREACHABLE,
        }
    for op in dict.fromkeys(op for member in communicator.ranks for op in member.collective_counts):
        counts = [member.collective_counts.get(op, 0) for member in communicator.ranks]
        ((usual, _),) = Counter(sorted(counts, reverse=True)).most_common(1)
        for member, launched in zip(communicator.ranks, counts, strict=True):
            if launched != usual:
                place = {"rank": member.rank, "address": member.host, "pid": member.pid}
                yield place | {
                    "state": BEHIND if launched < usual else AHEAD,
                    "op": op_named(op),
                    "launched": launched,
                    "usual": usual,
                }
