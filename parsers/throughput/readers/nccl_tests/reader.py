"""Follows each test of a log through its parts, and puts together the rows that other output cut apart."""

import re
from dataclasses import dataclass, field
from enum import IntEnum

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import STAMPED_PREFIX
from parsers.throughput.readers.nccl_tests.layout import TableLayout, Transfer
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
_DEBUG_OUTPUT = re.compile(r":\d+:\d+ \[\d+\] ")  # the middle of `host:pid:tid [0] NCCL INFO …`
_DEBUG_TIME_STAMP = re.compile(r"\[\d{4}-[^\[\]]*\] $")
# mpirun --tag-output tags each piece in which a line is printed, and not only its start.
_MPIRUN_TAG = re.compile(r"\[(?:[\w.-]+@)?\d+, ?\d+\] ?<std(?:out|err)>:")
_LAST_WORD = re.compile(r"(?<!\S)\S+$")

_AVERAGE_DIGITS = 6  # the significant digits of a whole average
_LONGEST_DETAIL = 300  # characters
_LONGEST_ROW = 2000  # characters
_MOST_BLANK_CELLS = 2  # in a line that is reported as a damaged row
_BAD_ROW = "a row that does not fit its header"

# A name comes before those that are part of it.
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


@dataclass(frozen=True)
class _TestFailure:
    line: int
    detail: str
    wrong_values: bool = False


@dataclass
class _Test:
    line: int
    stage: Stage
    name: str | None
    hosts: dict[str, str] = field(default_factory=dict)  # of each rank
    gpu: str | None = None
    placements: str = ""
    layout: TableLayout | None = None
    average: float | None = None
    failure: _TestFailure | None = None

    def fail(self, line: int, detail: str, wrong_values: bool = False) -> None:
        """Records a failure, unless there was an earlier one."""
        if self.failure is None:
            self.failure = _TestFailure(line, detail, wrong_values)

    @property
    def status(self) -> str:
        if self.failure:
            return "failed"
        return "ok" if self.stage == Stage.FOOTER else "cut short"

    def continues_with(self, stage: Stage) -> bool:
        """Whether a line of that stage belongs to this test. Only the ranks take several lines."""
        return stage > self.stage or (stage == Stage.RANKS and self.stage == Stage.RANKS)


@dataclass(frozen=True)
class _PartialRow:
    """The beginning of a row. A row is printed in pieces, and other output can cut in between them."""

    line: int
    cells: list[str]


class NcclTests(TextReader):
    format = "nccl-tests"
    signature = "|".join([*(_OPENINGS[stage] for stage in _OPENINGS if stage != Stage.PLACEMENTS), _FAILURE])

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._test: _Test | None = None
        self._partial_row: _PartialRow | None = None

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        transfers: list[Transfer] = []
        lines = chunk.lines.bare(STAMPED_PREFIX).matching(rf"^\s*(?:[#\d]|N/A)|{_FAILURE}|{_DEATH}")
        for line, tagged_text in lines:
            text = _MPIRUN_TAG.sub("", tagged_text)
            if re.search(_FAILURE, text):
                self._read_failure(line, text, batch)
            elif death := re.search(_DEATH, text):
                self._read_death(line, _quoted(text, start=death.start()))
            elif text.lstrip().startswith("#"):
                self._read_comment(line, text.strip(), batch)
            elif self._test and self._test.layout and self._test.stage == Stage.HEADER:
                transfers += self._read_row(line, text, self._test, self._test.layout, batch)
        batch.add_rows(TRANSFERS, transfers)
        return False

    def is_whole(self, line: str) -> bool:
        line = _MPIRUN_TAG.sub("", line)
        if average := _AVERAGE.search(line):
            digits = (average[1] or "").replace(".", "").lstrip("0")
            return line.endswith(" ") or len(digits) >= _AVERAGE_DIGITS
        row = _ROW_START.search(line)
        if row and self._test and self._test.layout:
            cells = line[row.start() :].split()
            # No count begins with 0, so a lone 0 lost nothing.
            last_cell_is_whole = line.endswith(" ") or cells[-1] in ("0", "N/A")
            return len(cells) >= len(self._test.layout.names) and last_cell_is_whole
        return bool(re.search(rf"{_FAILURE}|Collective test concluded|#\s*$", line) or _WRONG.search(line))

    def finish(self, batch: Batch) -> None:
        """Closes the open test, at the end of the file or before the next test."""
        self._reject_partial_row(batch)
        if self._test:
            _add_test(batch, self._test)
        self._test = None

    def _begin_test(self, stage: Stage, line: int, batch: Batch) -> _Test:
        self.finish(batch)
        self._test = _Test(line, stage, _collective_in_file_name(self.name))
        return self._test

    def _read_comment(self, line: int, text: str, batch: Batch) -> None:
        for stage, pattern in _OPENING_PATTERNS.items():
            if match := pattern.match(text):
                self._read_opening(stage, match, line, batch)
                return
        if self._test:
            _read_footer(self._test, line, text)

    def _read_opening(self, stage: Stage, match: re.Match[str], line: int, batch: Batch) -> None:
        test = self._test
        if test is None or not test.continues_with(stage):
            test = self._begin_test(stage, line, batch)
        test.stage = stage
        if stage == Stage.NAME:
            test.name = match[1].removesuffix("_perf")
        elif stage == Stage.RANKS:
            rank, host, gpu = match.groups()
            test.hosts[rank] = host
            if gpu and not test.gpu:
                test.gpu = gpu
        elif stage == Stage.PLACEMENTS:
            test.placements = match.string
        elif stage == Stage.HEADER:
            test.layout = TableLayout.of(match.string, test.placements)
            if test.layout is None:
                batch.reject(line, "a header without time, algbw and busbw; its rows cannot be read", match.string)

    def _read_failure(self, line: int, text: str, batch: Batch) -> None:
        """Fails the open test or, after one that ended well, a new one that printed nothing else."""
        self._partial_row = None  # the row that failed
        test = self._test
        if test is None or test.status == "ok":
            test = self._begin_test(Stage.HEADER, line, batch)
        test.fail(line, _quoted(text, start=text.find("Test ")))

    def _read_death(self, line: int, detail: str) -> None:
        if self._test and self._test.stage != Stage.FOOTER:
            self._partial_row = None
            self._test.fail(line, detail)

    def _read_row(self, line: int, text: str, test: _Test, layout: TableLayout, batch: Batch) -> list[Transfer]:
        """Reads a row or a piece of one, and returns its transfers once it is whole."""
        cells = _without_debug_output(text, test).split()
        begins_a_row = _ROW_START.match(" ".join(cells[:3])) or layout.transfers(cells)
        if begins_a_row:
            self._reject_partial_row(batch)
        elif self._partial_row:
            line = self._partial_row.line
            cells = self._partial_row.cells + cells
        else:
            if _looks_like_a_row(cells, layout):
                batch.reject(line, _BAD_ROW, text)
            return []

        transfers = layout.transfers(cells)
        if transfers is None:
            self._partial_row = _PartialRow(line, cells[: len(layout.names) + 1])
            return []
        self._partial_row = None
        batch.records += 1
        if wrong := sum(transfer["wrong"] or 0 for transfer in transfers):
            test.fail(line, f"wrong values: {wrong:,} at {transfers[0]['bytes']:,} bytes", wrong_values=True)
        return [transfer | {"line": line, "test_line": test.line} for transfer in transfers]

    def _reject_partial_row(self, batch: Batch) -> None:
        if self._partial_row:
            batch.reject(self._partial_row.line, _BAD_ROW, " ".join(self._partial_row.cells))
            self._partial_row = None


def _quoted(text: str, start: int) -> str:
    return text[start:].strip()[:_LONGEST_DETAIL]


def _read_footer(test: _Test, line: int, text: str) -> None:
    if wrong := _WRONG.match(text):
        test.stage = Stage.FOOTER
        count, verdict = wrong.groups()
        if verdict == "FAILED":
            test.fail(line, f"wrong values: {count} out of bounds", wrong_values=True)
    elif average := _AVERAGE.match(text):
        test.stage = Stage.FOOTER
        test.average = float(average[1]) if average[1] else None


def _add_test(batch: Batch, test: _Test) -> None:
    hosts = list(dict.fromkeys(test.hosts.values()))
    failure = test.failure
    batch.add(
        COLLECTIVE_TESTS,
        line=test.line,
        test=test.name,
        ranks=len(test.hosts) or None,
        nodes=len(hosts) or None,
        hosts=" ".join(hosts) or None,
        gpu=test.gpu,
        avg_busbw_gb_s=test.average,
        status=test.status,
        detail=failure.detail if failure else None,
        failure_line=failure.line if failure else None,
        wrong_values=failure.wrong_values if failure else False,
    )
    if test.layout is None or test.status != "ok":
        batch.records += 1  # a run without rows is still a result


def _looks_like_a_row(cells: list[str], layout: TableLayout) -> bool:
    numbers = sum(cell[0].isdigit() for cell in cells)
    return len(cells) >= len(layout.names) - _MOST_BLANK_CELLS and numbers > len(cells) / 2


def _without_debug_output(text: str, test: _Test) -> str:
    """Cuts off a line of NCCL's debug output that follows a piece of a row."""
    debug = _DEBUG_OUTPUT.search(text)
    if not debug:
        return text
    piece = _without_host(text[: debug.start()], test)
    return _DEBUG_TIME_STAMP.sub("", piece)


def _without_host(text: str, test: _Test) -> str:
    """Cuts a host's name off the end. The test's hosts are tried first, since a name can run into a row's digits."""
    hosts = [host for host in test.hosts.values() if text.endswith(host)]
    if hosts:
        return text.removesuffix(max(hosts, key=len))
    return _LAST_WORD.sub("", text[-_LONGEST_ROW:])


def _collective_in_file_name(path: str) -> str | None:
    """The collective that a file's name mentions, unless it mentions two. Only logs since 2025 name their own."""
    file_name = path.rpartition("/")[2]
    letters = re.sub(r"[-_ ]", "", file_name.lower()).replace("all2all", "alltoall")
    found = []
    for collective in _COLLECTIVES:
        spelling = collective.replace("_", "")
        if spelling in letters:
            found.append(collective)
            letters = letters.replace(spelling, " ")
    return found[0] if len(found) == 1 else None
