"""nccl-tests and rccl-tests: any number of tests in a file, among NCCL's own debug output."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import STAMPED_PREFIX
from parsers.throughput.readers.nccl_tests.layout import Layout
from parsers.throughput.records import COLLECTIVE_TESTS, TRANSFERS


class Stage(IntEnum):
    """The parts of a test, in order. A line of an earlier part begins a new test."""

    VERSION = 0
    NAME = 1
    ARGUMENTS = 2
    RANKS = 3
    PLACEMENTS = 4
    HEADER = 5
    FOOTER = 6


_OPENINGS = {
    Stage.VERSION: r"#\s*[nr]ccl-tests version",
    Stage.NAME: r"#\s*Collective test starting:\s*(\w+)",
    Stage.ARGUMENTS: r"#\s*nThread\s+\d+\s+nGpus",
    Stage.RANKS: r"#\s*Rank\s+(\d+)\s+(?:Group\s+\d+\s+)?Pid\s+\d+\s+on\s+(\S+)\s+device\s+\d+(?:\s+\[.*?\]\s*(.*))?",
    Stage.PLACEMENTS: r"#\s*(?:out-of-place|in-place)",
    Stage.HEADER: r"#\s*size\s+count\s+type",
}
_OPENING_PATTERNS = {stage: re.compile(pattern, re.ASCII) for stage, pattern in _OPENINGS.items()}
_FAILURE = r"Test (?:NCCL |RCCL |CUDA |HIP )?(?:failure|timeout \(\w+\)) \S+:\d+"
# What a launcher or the shell says of a process that died. Any job can leave these, so they count only within a test.
_DEATH = (
    r"Signal: [A-Z][a-z]+[\w ]* \(\d+\)|Caught signal \d+ \(|noticed that process rank \d+ .*exited on signal|"
    r"(?:Segmentation fault|Bus error|Aborted)\s+\(core dumped\)|Memory access fault by GPU|"
    r"srun: error: .*(?:Exited with exit code|Segmentation fault|Bus error|Aborted)"
)
_WRONG = re.compile(r"#\s*Out of bounds values\s*:\s*(\d+)\s+(OK|FAILED)")
_AVERAGE = re.compile(r"#\s*Avg bus bandwidth\s*:\s*(\d+\.?\d*(?:e[-+]?\d+)?)?")
_ROW_START = re.compile(r"\d+\s+\d+\s+(?:u?int|float|half|double|bfloat|f8|fp8|bf8|char)")
_COLLECTIVES = (
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "alltoallv",
    "alltoall",
    "sendrecv",
    "broadcast",
    "hypercube",
    "scatter",
    "gather",
    "reduce",
)


@dataclass
class _Test:
    line: int
    stage: Stage
    name: str | None
    hosts: dict[str, str] = field(default_factory=dict)  # of each rank
    gpu: str | None = None
    placements: str = ""
    layout: Layout | None = None
    average: float | None = None
    failure: tuple[int, str] | None = None


class NcclTests(TextReader):
    format = "nccl-tests"
    signature = "|".join([*(_OPENINGS[stage] for stage in _OPENINGS if stage != Stage.PLACEMENTS), _FAILURE])

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._test: _Test | None = None
        self._unfinished: tuple[int, list[str]] | None = None  # a row is printed in pieces, and other output cuts in

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        transfers: list[dict[str, Any]] = []
        lines = chunk.lines.bare(STAMPED_PREFIX).matching(rf"^\s*(?:[#\d]|N/A)|{_FAILURE}|{_DEATH}")
        for line, text in lines:
            if re.search(_FAILURE, text):
                self._note_failure(line, text, batch)
            elif death := re.search(_DEATH, text):
                if self._test and self._test.stage != Stage.FOOTER:
                    self._unfinished = None
                    self._test.failure = self._test.failure or (line, text[death.start() :].strip()[:300])
            elif text.lstrip().startswith("#"):
                self._read_comment(line, text.strip(), batch)
            elif self._test and self._test.layout and self._test.stage == Stage.HEADER:
                transfers += self._read_cells(line, text, self._test, self._test.layout, batch)
        batch.add_rows(TRANSFERS, transfers)
        return False

    def is_whole(self, line: str) -> bool:
        if average := _AVERAGE.search(line):
            return line.endswith(" ") or len((average[1] or "").replace(".", "").lstrip("0")) >= 6
        if self._test and self._test.layout and (row := _ROW_START.search(line)):
            # No count begins with 0, so a lone 0 lost nothing.
            cells = line[row.start() :].split()
            return len(cells) >= len(self._test.layout.names) and (line.endswith(" ") or cells[-1] in ("0", "N/A"))
        return bool(re.search(rf"{_FAILURE}|Collective test concluded|#\s*$", line) or _WRONG.search(line))

    def finish(self, batch: Batch) -> None:
        self._drop_unfinished(batch)
        if test := self._test:
            status = "failed" if test.failure else "ok" if test.stage == Stage.FOOTER else "cut short"
            hosts = list(dict.fromkeys(test.hosts.values()))
            failure_line, detail = test.failure or (None, None)
            batch.add(
                COLLECTIVE_TESTS,
                line=test.line,
                test=test.name,
                ranks=len(test.hosts) or None,
                nodes=len(hosts) or None,
                hosts=" ".join(hosts) or None,
                gpu=test.gpu,
                avg_busbw_gb_s=test.average,
                status=status,
                detail=detail,
                failure_line=failure_line,
            )
            batch.records += test.layout is None or status != "ok"  # a run without rows is still a result
        self._test = None

    def _at(self, stage: Stage, line: int, batch: Batch) -> _Test:
        test = self._test
        if test is None or stage < test.stage or stage == test.stage != Stage.RANKS:
            self.finish(batch)
            test = self._test = _Test(line, stage, _test_in_file_name(self.name))
        test.stage = stage
        return test

    def _read_comment(self, line: int, text: str, batch: Batch) -> None:
        for stage, pattern in _OPENING_PATTERNS.items():
            if match := pattern.match(text):
                self._read_opening(self._at(stage, line, batch), match, line, batch)
                return
        if not (test := self._test):
            return
        if wrong := _WRONG.match(text):
            test.stage = Stage.FOOTER
            if wrong[2] == "FAILED":
                test.failure = test.failure or (line, f"wrong values: {wrong[1]} out of bounds")
        elif average := _AVERAGE.match(text):
            test.stage, test.average = Stage.FOOTER, float(average[1]) if average[1] else None

    def _read_opening(self, test: _Test, match: re.Match[str], line: int, batch: Batch) -> None:
        if test.stage == Stage.NAME:
            test.name = match[1].removesuffix("_perf")
        elif test.stage == Stage.RANKS:
            test.hosts[match[1]], test.gpu = match[2], test.gpu or match[3] or None
        elif test.stage == Stage.PLACEMENTS:
            test.placements = match.string
        elif test.stage == Stage.HEADER:
            test.layout = Layout.of(match.string, test.placements)
            if test.layout is None:
                batch.reject(line, "a header without time, algbw and busbw; its rows cannot be read", match.string)

    def _note_failure(self, line: int, text: str, batch: Batch) -> None:
        self._unfinished = None  # the row that failed
        test = self._test
        if test is None or (test.stage == Stage.FOOTER and not test.failure):
            self.finish(batch)
            test = self._test = _Test(line, Stage.HEADER, _test_in_file_name(self.name))
        test.failure = test.failure or (line, text[text.find("Test ") :].strip()[:300])

    def _read_cells(self, line: int, text: str, test: _Test, layout: Layout, batch: Batch) -> list[dict[str, Any]]:
        cells = _without_debug_output(text, test).split()
        if _ROW_START.match(" ".join(cells[:3])) or layout.transfers(cells):
            self._drop_unfinished(batch)
        elif self._unfinished:
            line, cells = self._unfinished[0], self._unfinished[1] + cells
        else:
            if len(cells) >= len(layout.names) - 2 and sum(cell[0].isdigit() for cell in cells) > len(cells) / 2:
                batch.reject(line, "a row that does not fit its header", text)
            return []
        transfers = layout.transfers(cells)
        self._unfinished = None if transfers else (line, cells[: len(layout.names) + 1])
        if transfers is None:
            return []
        batch.records += 1
        if wrong := sum(transfer["wrong"] or 0 for transfer in transfers):
            test.failure = test.failure or (line, f"wrong values: {wrong:,} at {transfers[0]['bytes']:,} bytes")
        return [transfer | {"line": line, "test_line": test.line} for transfer in transfers]

    def _drop_unfinished(self, batch: Batch) -> None:
        if self._unfinished:
            batch.reject(self._unfinished[0], "a row that does not fit its header", " ".join(self._unfinished[1]))
            self._unfinished = None


def _without_debug_output(text: str, test: _Test) -> str:
    """`host:pid:tid [0] NCCL INFO …` follows a piece of a row without a space, and a host's name may hold digits."""
    if not (debug := re.search(r":\d+:\d+ \[\d+\] ", text)):
        return text
    before = text[: debug.start()]
    known = [host for host in test.hosts.values() if before.endswith(host)]
    before = before.removesuffix(max(known, key=len)) if known else re.sub(r"(?<!\S)\S+$", "", before[-2000:])
    return re.sub(r"\[\d{4}-[^\[\]]*\] $", "", before)


def _test_in_file_name(path: str) -> str | None:
    """Only logs since 2025 name their collective. A name that mentions two says nothing."""
    name = re.sub(r"[-_ ]", "", path.rpartition("/")[2].lower()).replace("all2all", "alltoall")
    found = []
    for collective in _COLLECTIVES:
        if (letters := collective.replace("_", "")) in name:
            found.append(collective)
            name = name.replace(letters, " ")
    return found[0] if len(found) == 1 else None
