"""The table that plain `nvidia-smi` prints, wherever it stands in a job's output."""

import re
from dataclasses import dataclass

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.readers.pci import ADDRESS
from parsers.core.readers.prefixes import host_in
from parsers.core.readers.wall_clock import as_iso
from parsers.gpus.records.cells import FAILURE, add_sample_rows

_DATE = r"[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d \d{4}\s*$"
_ANY_LINE = rf"[|+][-= ].*[|+]\s*$|\|ERR!|{_DATE}|^\s*$"
_TELLING = rf"\| NVIDIA-SMI|{ADDRESS}|MiB */|ERR!|N/A */|W */|\| Processes|MIG devices|{_DATE}"
_DATE_PATTERN = re.compile(_DATE)
_FIRST_LINE = re.compile(
    rf"\| +(?P<index>\d{{1,4}}) +(?P<name>[^|]{{1,60}}?)(?: +(?:On|Off|TCC|WDDM|MCDM|N/A|ERR!))? *"
    rf"\| +(?P<bus_id>{ADDRESS})[^|]*\| *(?P<uncorrected>[^|]*?) *\|"
)
_SECOND_LINE = re.compile(
    r"\| *(?P<fan>\S+) +(?P<temp_c>\S+) +\S+ +(?P<power_w>\S+) */[^|]*"
    r"\| *(?P<memory_mib>[^|/]*?) *(?:/[^|]*)?\| *(?P<util>\S+)"
)
_FAILURE = re.compile(FAILURE)


@dataclass
class _Table:
    time: str = ""
    is_open: bool = False
    gpu: dict[str, str] | None = None  # whose second line comes next


class SmiTable(GuestReader):
    format = "nvidia-smi table"
    signature = rf"\| NVIDIA-SMI |^{_DATE}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tables: dict[str, _Table] = {}  # by the prefix of their lines: tasks print at the same time

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(_ANY_LINE)
        rows = [row for line, text in own.matching(_TELLING) if (row := self._read_line(line, text[:400]))]
        add_sample_rows(batch, rows)
        return len(own.matching(r"\S"))

    def is_whole(self, line: str) -> bool:
        return line.rstrip().endswith(("|", "+"))

    def _read_line(self, line: int, text: str) -> dict[str, str] | None:
        if date := _DATE_PATTERN.search(text):
            self._tables[text[: date.start()]] = _Table(as_iso(date[0]))
            return None
        prefix, bar, rest = text.partition("|")
        body = bar + rest
        if "| NVIDIA-SMI" in body:
            self._tables.setdefault(prefix, _Table()).is_open = True
        table = self._tables.get(prefix)
        if not table or not table.is_open:
            return None
        if "| Processes" in body or "MIG devices" in body:
            del self._tables[prefix]
        elif found := _FIRST_LINE.match(body):
            table.gpu = found.groupdict() | {"line": str(line), "time": table.time, "host": host_in(prefix) or ""}
        elif table.gpu and (found := _SECOND_LINE.match(body)):
            row, table.gpu = table.gpu | found.groupdict(), None
            return row | _failure_in(row, body)
        return None


def _failure_in(row: dict[str, str], second_line: str) -> dict[str, str]:
    failures = _FAILURE.findall(f"{row['uncorrected']} {second_line}")
    if not failures:
        return {}
    return {"failure": "fan ERR!" if failures == [row["fan"]] else failures[0]}
