"""NCCL_DEBUG's output: where each rank runs, over which network, and which InfiniBand peer stopped answering."""

import re
from typing import Any

from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.readers.pci import bus_id_of_nccl
from parsers.core.readers.wall_clock import wall_seconds
from parsers.hangs import limits
from parsers.hangs.records import LINK_ERRORS, PROCESSES

_ANY_LINE = r":\d+:\d+ \[\d+\] (?:\S+ )?NCCL (?:INFO|WARN) |^NCCL version "
_TELLING = r"Init COMPLETE|nNodes|Using network|Bootstrap ?: Using|NET/IB ?: No device|Got completion"
_HEADING = re.compile(
    r"(?<![\w.-])(?P<host>[\w.-]{1,253}):(?P<pid>\d{1,9}):\d+ \[\d+\] (?:\S{1,200} )?NCCL (?:INFO|WARN) ", re.ASCII
)
_INIT = re.compile(r"rank (\d{1,7}) nranks (\d{1,7}) cudaDev \d+ .{0,20}?busId ([0-9a-f]{1,13})\b.*Init COMPLETE")
_NODES = re.compile(r"nRanks \d+ nNodes (\d{1,7})\b", re.ASCII)
_NETWORK = re.compile(r"Using network ([A-Za-z][\w -]{0,40})$")
_ADDRESS = re.compile(r"Bootstrap ?: Using (?:\[0\])?[\w.@-]+:([0-9a-f.:]+)[%<]")
_NO_INFINIBAND = re.compile(r"NET/IB ?: No device found")
_NO_ANSWER = re.compile(
    r"Got completion from peer ([\w.:%-]+)<\d+> with (?:status=(?:12|IBV_WC_RETRY_EXC_ERR)|error 12)\b"
)


class NcclDebug(GuestReader):
    format = "NCCL_DEBUG lines"
    signature = r"NCCL (?:INFO|WARN) "
    least_own_share = 0.97  # a job's output can be nearly all NCCL's

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._processes: dict[tuple[str, int], dict[str, Any]] = {}
        self._hosts: set[str] = set()

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(_ANY_LINE)
        for line, text in own.matching(_TELLING):
            headings = list(_HEADING.finditer(text))
            ends = [heading.start() for heading in headings[1:]]
            for heading, end in zip(headings, [*ends, len(text)], strict=False):
                self._read_message(line, heading, text[heading.end() : end].rstrip(), batch)
        return len(own)

    def is_whole(self, line: str) -> bool:
        return "Using network" not in line and not line[-1:].isdigit()

    def finish(self, batch: Batch) -> None:
        batch.add_rows(PROCESSES, list(self._processes.values()))

    def _read_message(self, line: int, heading: re.Match[str], message: str, batch: Batch) -> None:
        host = self._host_in(heading["host"])
        if found := _NO_ANSWER.search(message):
            wall_s = wall_seconds(heading.string[: heading.start()])
            batch.add_rows(LINK_ERRORS, [{"line": line, "host": host, "peer": found[1], "wall_s": wall_s}])
            self.standing_as_guest = Standing.ALARMING
            batch.records += 1
        elif fields := _fields_in(line, message):
            pid = int(heading["pid"])
            new = {"line": line, "host": host, "pid": pid, "lacks_infiniband": False}
            _update(self._processes.setdefault((host, pid), new), fields)
            batch.records += 1

    def _host_in(self, text: str) -> str:
        """Where one process cuts into another's line, the end of that line sticks to the host's name."""
        if text not in self._hosts:
            for start in range(1, len(text)):
                if text[start:] in self._hosts and not text[start].isdigit():
                    return text[start:]
        self._hosts.add(text)
        return text


def _fields_in(line: int, message: str) -> dict[str, Any]:
    if (found := _INIT.search(message)) and int(found[1]) < int(found[2]) <= limits.RANKS:
        return {"line": line, "rank": int(found[1]), "ranks": int(found[2]), "bus_id": bus_id_of_nccl(found[3])}
    if found := _NODES.search(message):
        return {"nodes": int(found[1])}
    if found := _NETWORK.match(message):
        return {"network": found[1], "network_line": line}
    if found := _ADDRESS.match(message):
        return {"address": found[1]}
    return {"lacks_infiniband": True} if _NO_INFINIBAND.match(message) else {}


def _update(process: dict[str, Any], fields: dict[str, Any]) -> None:
    """The first of its largest communicators is the whole job. The others count ranks within a group."""
    for size in ("ranks", "nodes"):
        if size in fields and fields[size] <= process.get(size, 0):
            return
    process |= fields
