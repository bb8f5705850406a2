"""Follows each test of a log through its parts, and puts together the rows that other output cut apart."""

import re
from dataclasses import dataclass

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import STAMPED_PREFIX, host_in, rank_in
from parsers.throughput.readers.nccl_tests.channel import Average, Channel, Check, ResultRow
from parsers.throughput.readers.nccl_tests.layout import TableLayout, Transfer
from parsers.throughput.readers.nccl_tests.names import collective_in
from parsers.throughput.readers.nccl_tests.runs import Member, Stage, TestRun
from parsers.throughput.records import TRANSFERS

_OPENINGS = {
    Stage.VERSION: r"#\s*[nr]ccl-tests version",
    Stage.NAME: r"#\s*Collective test starting:\s*(\w+)",
    Stage.ARGUMENTS: r"#\s*nThread\s+\d+\s+nGpus",
    Stage.RANKS: (
        r"#\s*Rank\s+(\d{1,9})\s+(?:Group\s+(\d{1,9})\s+)?Pid\s+\d+\s+on\s+(\S+)\s+device\s+\d+(?:\s+\[.*?\]\s*(.*))?"
    ),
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
_AVERAGE = re.compile(r"#\s*Avg bus bandwidth\s*:\s*(\d+\.?\d*(?:e[-+]?\d+)?)?\s*(OK|FAILED)?")
_WARNING = "NCCL WARN "
_HARMLESS_WARNING = re.compile(
    r"(?i)plugin|libnccl-net|XML topology|NUMA auto balancing|iommu=pt|HSA_FORCE_FINE|HSA_NO_SCRATCH|client rereg"
)
_VICTIMS_WARNING = re.compile(r"(?i)closed by remote|reset by peer|Connection refused|Service thread|Proxy Progress")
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

_Label = tuple[str | None, int | None]  # the host and the rank that a launcher wrote before a line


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
        self._channels: dict[_Label, Channel] = {}
        self._latest = Channel()  # that began a test. Any rank can fail, but only the first prints the table.
        self._partial_rows: dict[_Label, _PartialRow] = {}
        self._warning: str | None = None  # the most telling one since the last row

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        transfers: list[Transfer] = []
        bare = chunk.lines.bare(STAMPED_PREFIX)
        matters = bare.have(rf"^\s*(?:[#\d]|N/A)|{_FAILURE}|{_DEATH}|{_WARNING}")
        for (line, tagged_text), (_, whole) in zip(bare.where(matters), chunk.lines.where(matters), strict=True):
            prefix = whole.removesuffix(tagged_text)
            label = (host_in(prefix), rank_in(prefix))
            transfers += self._read_line(line, _MPIRUN_TAG.sub("", tagged_text), label, batch)
        batch.add_rows(TRANSFERS, transfers)
        return False

    def is_whole(self, line: str) -> bool:
        line = _MPIRUN_TAG.sub("", line)
        if average := _AVERAGE.search(line):
            digits = (average[1] or "").replace(".", "").lstrip("0")
            return line.endswith((" ", "OK", "FAILED")) or (len(digits) >= _AVERAGE_DIGITS and line[-1].isdigit())
        row = _ROW_START.search(line)
        layout = self._latest.runs[-1].layout if self._latest.runs else None
        if row and layout:
            cells = line[row.start() :].split()
            # No count begins with 0, so a lone 0 lost nothing.
            last_cell_is_whole = line.endswith(" ") or cells[-1] in ("0", "N/A")
            return len(cells) >= len(layout.names) and last_cell_is_whole
        return bool(re.search(rf"{_FAILURE}|Collective test concluded|#\s*$", line) or _WRONG.search(line))

    def finish(self, batch: Batch) -> None:
        for label in list(self._partial_rows):
            self._reject_partial_row(label, batch)
        for channel in self._channels.values():
            channel.close(batch)

    def _read_line(self, line: int, text: str, label: _Label, batch: Batch) -> list[Transfer]:
        if re.search(_FAILURE, text):
            self._read_failure(line, text, label, batch)
        elif death := re.search(_DEATH, text):
            self._read_death(line, _quoted(text, start=death.start()))
        elif _WARNING in text and not _ROW_START.match(text.lstrip()):
            self._read_warning(_quoted(text, start=text.find(_WARNING)))
        elif text.lstrip().startswith("#"):
            self._read_comment(line, text.strip(), label, batch)
        elif runs := self._channel_of(label).runs:
            return self._read_row(line, text, label, runs[-1], batch)
        return []

    def _channel_of(self, label: _Label) -> Channel:
        return self._channels.get(label, self._latest)

    def _begin_test(self, stage: Stage, line: int, label: _Label, batch: Batch) -> TestRun:
        self._reject_partial_row(label, batch)
        if self._latest.runs and self._latest.runs[-1].warning == self._warning:
            self._warning = None
        run = TestRun(line, stage, collective_in(self.name), warning=self._warning)
        self._latest = self._channels.setdefault(label, Channel())
        self._latest.begin(run, batch)
        return run

    def _read_comment(self, line: int, text: str, label: _Label, batch: Batch) -> None:
        for stage, pattern in _OPENING_PATTERNS.items():
            if match := pattern.match(text):
                self._read_opening(stage, match, line, label, batch)
                return
        channel = self._channel_of(label)
        if not channel.runs:
            return
        if wrong := _WRONG.match(text):
            channel.take(Check(line, wrong[1], has_failed=wrong[2] == "FAILED"))
        elif average := _AVERAGE.match(text):
            channel.take(Average(line, float(average[1]) if average[1] else None, has_failed=average[2] == "FAILED"))

    def _read_opening(self, stage: Stage, match: re.Match[str], line: int, label: _Label, batch: Batch) -> None:
        channel = self._channels.get(label, Channel())
        if stage == Stage.RANKS:
            rank, group, host, gpu = match.groups()
            member = Member(host, int(group or 0))
            # In old versions each rank prints its own line.
            run = self._channel_of(label).run_for(stage, int(rank), member) or self._begin_test(
                stage, line, label, batch
            )
            run.members[int(rank)] = member
            run.gpu = run.gpu or gpu or None
        else:
            run = channel.run_for(stage) or self._begin_test(stage, line, label, batch)
        run.stage = stage
        if stage == Stage.NAME:
            run.name = match[1].removesuffix("_perf")
        elif stage == Stage.PLACEMENTS:
            run.placements = match.string
        elif stage == Stage.HEADER:
            run.layout = TableLayout.of(match.string, run.placements)
            if run.layout is None:
                batch.reject(line, "a header without time, algbw and busbw; its rows cannot be read", match.string)

    def _read_failure(self, line: int, text: str, label: _Label, batch: Batch) -> None:
        """Fails the open test or, after one that ended well, a new one that printed nothing else."""
        self._partial_rows.clear()  # the row that failed
        channel = self._channel_of(label)
        if not channel.runs or channel.has_ended_well:
            own_label = next((key for key, known in self._channels.items() if known is channel), label)
            run = self._begin_test(Stage.HEADER, line, own_label, batch)
        else:
            on_its_host = [run for run in channel.copies if any(f"{host}:" in text for host in run.hosts)]
            run = (on_its_host or channel.runs)[-1]
        run.fail(line, _quoted(text, start=text.find("Test ")))

    def _read_death(self, line: int, detail: str) -> None:
        runs = self._latest.runs
        if runs and runs[-1].stage != Stage.FOOTER and not self._latest.has_ended_well:
            self._partial_rows.clear()
            runs[-1].fail(line, detail)

    def _read_warning(self, warning: str) -> None:
        """Keeps the first warning, unless that is only a victim's."""
        is_more_telling = _VICTIMS_WARNING.search(self._warning or "") and not _VICTIMS_WARNING.search(warning)
        if _HARMLESS_WARNING.search(warning) or (self._warning and not is_more_telling):
            return
        self._warning = warning
        if self._latest.runs and not self._latest.has_ended_well:
            self._latest.runs[-1].warning = warning

    def _read_row(self, line: int, text: str, label: _Label, run: TestRun, batch: Batch) -> list[Transfer]:
        """Reads a row or a piece of one, and returns its transfers once it is whole."""
        layout = run.layout
        if layout is None or run.stage != Stage.HEADER:
            return []
        cells = _without_debug_output(text, run).split()
        begins_a_row = _ROW_START.match(" ".join(cells[:3])) or layout.transfers(cells)
        if begins_a_row:
            self._reject_partial_row(label, batch)
        elif beginning := self._partial_rows.pop(label, None):
            line = beginning.line
            cells = beginning.cells + cells
        else:
            if _looks_like_a_row(cells, layout):
                batch.reject(line, _BAD_ROW, text)
            return []

        transfers = layout.transfers(cells)
        if transfers is None:
            self._partial_rows[label] = _PartialRow(line, cells[: len(layout.names) + 1])
            return []
        batch.records += 1
        self._warning = run.warning = None  # the test lived through it
        return self._channel_of(label).take(ResultRow(line, transfers))

    def _reject_partial_row(self, label: _Label, batch: Batch) -> None:
        if beginning := self._partial_rows.pop(label, None):
            batch.reject(beginning.line, _BAD_ROW, " ".join(beginning.cells))


def _quoted(text: str, start: int) -> str:
    return text[start:].strip()[:_LONGEST_DETAIL]


def _looks_like_a_row(cells: list[str], layout: TableLayout) -> bool:
    numbers = sum(cell[0].isdigit() for cell in cells)
    return len(cells) >= len(layout.names) - _MOST_BLANK_CELLS and numbers > len(cells) / 2


def _without_debug_output(text: str, run: TestRun) -> str:
    """Cuts off a line of NCCL's debug output that follows a piece of a row."""
    debug = _DEBUG_OUTPUT.search(text)
    if not debug:
        return text
    piece = _without_host(text[: debug.start()], run)
    return _DEBUG_TIME_STAMP.sub("", piece)


def _without_host(text: str, run: TestRun) -> str:
    """Cuts a host's name off the end. The test's hosts are tried first, since a name can run into a row's digits."""
    hosts = [host for host in run.hosts if text.endswith(host)]
    if hosts:
        return text.removesuffix(max(hosts, key=len))
    return _LAST_WORD.sub("", text[-_LONGEST_ROW:])
