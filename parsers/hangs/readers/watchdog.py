"""The lines of ProcessGroupNCCL's watchdog, and Gloo's timeouts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import host_in
from parsers.core.readers.wall_clock import wall_seconds
from parsers.hangs.records import DEFAULT_GROUP
from parsers.hangs.records.names import op_named, plausible, rank_of_file
from parsers.hangs.records.signs import SIGNS, Seen, Sign, row_of

_COUNT = r"-?\d{1,20}"
_COUNTS = (
    rf"[Ll]ast enqueued (?:NCCL )?work: (?P<issued>{_COUNT}),.{{0,60}}?"
    rf"last completed (?:NCCL )?work: (?P<finished>{_COUNT})\b"
)
_MESSAGES = {
    Seen.TIMEOUT: [
        r"caught collective operation timeout: WorkNCCL\((?:SeqNum=(?P<sequence>\d{1,18}), )?OpType=(?P<op>\w{1,60})"
        r"(?:, NumelIn=(?P<elements>\d{1,18}))?.{0,200}?Timeout\(ms\)=(?P<timeout>\d{1,15})\)",
        r"Error: .{0,200}Timed out waiting (?P<timeout>\d{1,15})ms for (?:recv|send)",
    ],
    Seen.PROGRESS: [rf"(?:Timeout at NCCL work|at work(?: sequence id)?): (?P<sequence>\d{{1,18}}).{{0,20}}?{_COUNTS}"],
    Seen.DUMP_SIGNAL: [rf"Received a (?:dump|timeout) signal .{{0,200}}?{_COUNTS}"],
    Seen.OTHER_SIZE: [r"op\.preamble\.length <= op\.nbytes"],
    Seen.BLOCKED: [r"watchdog got stuck for (?P<seconds>\d{1,9}) seconds"],
}
_PATTERNS = [(seen, re.compile(pattern, re.ASCII)) for seen, patterns in _MESSAGES.items() for pattern in patterns]
_ORIGIN_OF_A_SIGNAL = re.compile(r"due to a collective timeout from +rank (\d{1,7}) ", re.ASCII)
_LAGGING = re.compile(r"\[(?P<ranks>[\d, ]+)\] finished collective #\d+, but didn't join", re.ASCII)
_TORCH_LABEL = re.compile(r"\[rank(\d{1,7})\]:", re.ASCII)
_RANK_IN_GROUP = re.compile(r"Rank (\d{1,7})\]", re.ASCII)
_GROUP = re.compile(
    r"\[PG (?:ID )?(?P<id>\d{1,9})(?: PG GUID (?P<name>[\w-]{1,80}))? ?(?:\((?P<description>[^()]{0,200})\))? Rank",
    re.ASCII,
)
_LONGEST_LEAD = 600  # characters before a message that may belong to it
_MOST_COUNT = 2**62  # old versions print an unsigned -1


class Watchdog(TextReader):
    format = "timeouts"
    companion = True
    signature = (
        r"caught collective operation timeout|ast enqueued (?:NCCL )?work|watchdog got stuck for|"
        r"Timed out waiting \d+ms for|op\.preamble\.length <=|but didn't join collective"
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._has_labels = False

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        signs = [sign for line, text in chunk.lines.matching(self.signature) for sign in self._signs_in(line, text)]
        batch.add_rows(SIGNS, [row_of(sign) for sign in signs])
        batch.records += len(signs)
        batch.standing = Standing.ALARMING
        return False

    def is_whole(self, line: str) -> bool:
        return not line[-1:].isdigit()

    def _signs_in(self, line: int, text: str) -> Iterator[Sign]:
        if (found := _ORIGIN_OF_A_SIGNAL.search(text)) and f"[rank{found[1]}]" not in text:
            yield Sign(line, Seen.NAMED_IN_SIGNAL, plausible(int(found[1])))
        if found := _LAGGING.search(text):
            ranks = re.findall(r"\b\d{1,6}\b", found["ranks"])
            yield from (Sign(line, Seen.DESYNC, plausible(int(rank))) for rank in ranks)
        for seen, pattern in _PATTERNS:
            for found in pattern.finditer(text):
                lead = text[max(0, found.start() - _LONGEST_LEAD) : found.start()]
                sign = self._placed(_sign_of(line, seen, found.groupdict()), lead)
                if sign.rank is not None or sign.sequence is not None or seen is Seen.OTHER_SIZE:
                    yield replace(sign, host=host_in(text))

    def _placed(self, sign: Sign, lead: str) -> Sign:
        """Adds what stands before the message. Where ranks cut into each other's lines, the nearest label counts."""
        labels = list(_TORCH_LABEL.finditer(lead))
        rank = rank_of_file(self.name)
        if labels:
            self._has_labels = True
            rank, lead = plausible(int(labels[-1][1])), lead[labels[-1].start() :]
        in_group = _RANK_IN_GROUP.findall(lead)
        group_rank = plausible(int(in_group[-1])) if in_group else None
        group, description = _group_in(lead)
        if rank is None and not self._has_labels and group in (None, DEFAULT_GROUP):
            rank = group_rank
        return replace(
            sign, rank=rank, group_rank=group_rank, group=group, description=description, wall_s=wall_seconds(lead)
        )


def _sign_of(line: int, seen: Seen, fields: dict[str, str | None]) -> Sign:
    numbers = {name: int(text) for name, text in fields.items() if text and name != "op"}
    counts = {name: max(0, number) if number < _MOST_COUNT else None for name, number in numbers.items()}
    op = fields.get("op")
    return Sign(
        line,
        seen,
        sequence=counts.get("sequence"),
        op=op_named(op) if op else None,
        elements=counts.get("elements"),
        issued=counts.get("issued"),
        finished=counts.get("finished"),
        timeout_s=numbers["timeout"] / 1000 if "timeout" in numbers else numbers.get("seconds"),
    )


def _group_in(lead: str) -> tuple[str | None, str | None]:
    found = _GROUP.search(lead)
    if not found:
        return None, None
    is_default = found["id"] == DEFAULT_GROUP
    return found["name"] or (DEFAULT_GROUP if is_default else f"id {found['id']}"), found["description"]
