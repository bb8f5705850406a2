"""The lines that vLLM's and SGLang's servers write every so often, and their notices of preemption."""

import re

from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Lines
from parsers.core.readers.times import LEAP_YEAR
from parsers.core.readers.wall_clock import wall_seconds
from parsers.throughput.records import PREEMPTIONS, SERVER_LINES

_PERIODIC = re.compile(r"Avg prompt throughput: |(Decode|Prefill) batch(?: \[\d+\])?[.,] #")
_NOTICE = re.compile(r"#retracted_reqs: (\d{1,9})|total_num_cumulative_preemption=(\d{1,9})", re.ASCII)
_PAIR = re.compile(r"([#A-Za-z][^:,.]{0,40}): (\d{1,12}(?:\.\d{1,12})?)(?![\d.]*e)", re.ASCII)
_ENDS_A_PAIR = re.compile(r"(?:%\.?|reqs|tokens/s)$")
_ENGINE = re.compile(r"Engine (\d{1,6}):|\bDP(\d{1,6})\b", re.ASCII)
_RANK = re.compile(r"\b[TPE]P\d+")
_WITHOUT_A_YEAR = re.compile(r"\b(?:INFO|DEBUG) (\d\d-\d\d \d\d:\d\d:\d\d)")
_LONGEST_LINE = 2000
# Each name's column, and what to divide its value by.
_COLUMNS = {
    "Avg prompt throughput": ("prompt_tokens_s", 1),
    "input throughput (token/s)": ("prompt_tokens_s", 1),
    "Avg generation throughput": ("output_tokens_s", 1),
    "gen throughput (token/s)": ("output_tokens_s", 1),
    "GPU KV cache usage": ("cache_frac", 100),
    "token usage": ("cache_frac", 1),
    "full token usage": ("cache_frac", 1),
}
_COUNTS = {
    "Running": "running",
    "#running-req": "running",
    "Waiting": "waiting",
    "Pending": "waiting",
    "#queue-req": "waiting",
}


class ServerLog(GuestReader):
    format = "inference server"
    signature = (
        r"Avg prompt throughput: |(?:Decode|Prefill) batch(?: \[\d+\])?[.,] #|#retracted_reqs: |cumulative_preemption="
    )
    reads_numbers = True
    standing_as_guest = Standing.ALARMING  # they make a server's log known, however few they are

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._preempted = 0  # by the last cumulative count
        self._first_ranks: dict[int, list[str]] = {}

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(self.signature)
        with RowBuffer(batch) as rows:
            for line, whole in own:
                text = whole[-_LONGEST_LINE:]
                found = _ENGINE.search(text)
                engine = int(found[1] or found[2]) if found else 0
                if periodic := _PERIODIC.search(text):
                    _read_periodic(line, engine, periodic, rows)
                elif (notice := _NOTICE.search(text)) and not self._is_repeated(text, engine):
                    rows.add(PREEMPTIONS, line=line, engine=engine, count=self._newly_preempted(notice))
        return len(own)

    def is_whole(self, line: str) -> bool:
        return not (_PERIODIC.search(line) or _NOTICE.search(line)) or bool(_ENDS_A_PAIR.search(line))

    def _is_repeated(self, notice: str, engine: int) -> bool:
        """Each of an engine's ranks may print it, so only the first that did counts."""
        rank = _RANK.findall(notice)
        return self._first_ranks.setdefault(engine, rank) != rank

    def _newly_preempted(self, notice: re.Match[str]) -> int:
        if notice[1]:
            return int(notice[1])
        before, self._preempted = self._preempted, int(notice[2])
        return self._preempted - before if self._preempted >= before else self._preempted  # after a restart


def _read_periodic(line: int, engine: int, periodic: re.Match[str], rows: RowBuffer) -> None:
    text = periodic.string
    pairs = {name: float(value) for name, value in _PAIR.findall(text, periodic.start())}
    figures = {column: pairs[name] / divisor for name, (column, divisor) in _COLUMNS.items() if name in pairs}
    counts = {column: int(pairs[name]) for name, column in _COUNTS.items() if name in pairs}
    if not counts:
        rows.batch.reject(line, "the server's line is cut short, or has no count of requests", text)
        return
    stamp = _WITHOUT_A_YEAR.search(text)
    wall_s = wall_seconds(f"{LEAP_YEAR}-{stamp[1]}" if stamp else text[: periodic.start()])
    phase = periodic[1] and periodic[1].lower()
    rows.add(SERVER_LINES, line=line, wall_s=wall_s, engine=engine, phase=phase, **figures, **counts)
    if "Preemptions" in pairs:
        rows.add(PREEMPTIONS, line=line, engine=engine, count=int(pairs["Preemptions"]))
    rows.batch.records += 1
