"""How ranks ended: their uncaught exceptions, and torchrun's summary. That tells a culprit from its victims."""

import re

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.json_values import storable
from parsers.core.readers.lines import Chunk
from parsers.core.readers.patterns import without_names
from parsers.core.readers.torchrun import LOST_PEER, SUMMARY_LINE, TIMED_OUT, FailedRank, Summary
from parsers.core.readers.wall_clock import wall_seconds
from parsers.hangs import limits
from parsers.hangs.records.frames import Frame, is_in_a_collective, location_of
from parsers.hangs.records.names import plausible
from parsers.hangs.records.signs import SIGNS, Seen, Sign, row_of

# torch.distributed puts this label, with its space, only before an exception that nothing catches.
_LABEL = r"\[rank(?P<rank>\d{1,7})\]:"
_FRAME = r' {3}File "(?P<file>[^"]+)", line (?P<line>\d{1,9}), in (?P<function>\S+)'
_RAISED = r" (?P<raised>(?:\w+\.)*[A-Z]\w+(?:: .*|\s*$))"
_IN_WATCHDOG = r"\[E.*terminated with exception: (?P<thrown>(?:CUDA|HIP) error.*)"
_OF_A_RANK = rf"{_LABEL}(?:{_FRAME}|{_RAISED}|{_IN_WATCHDOG})"
_LAUNCH_FAILED = r"failed \(exitcode: -?\d+\) local_rank"

_OF_A_RANK_PATTERN = re.compile(_OF_A_RANK, re.ASCII)
_LAUNCH_FAILED_PATTERN = re.compile(_LAUNCH_FAILED)
_WAITED = re.compile(rf"{TIMED_OUT}|{LOST_PEER}|Dist(?:Backend|Network|Store)Error|NCCL (?:[Ee]rror|comm)|/gloo/")
_OF_THE_GPU = re.compile(r"(?:CUDA|HIP) (?:error|out of memory(?!.*more than 1EB))")  # that size is a peer's garbage
_USUAL_NAME = re.compile(r"[\w.]*(?:Error|Exception)\b")
_WAS_STOPPED = re.compile(r"SignalException|KeyboardInterrupt|killed by signal: (?:Terminated|Aborted)")
_LONGEST_QUOTE = 200


class Exits(TextReader):
    format = "exits"
    companion = True
    signature = without_names(f"{_OF_A_RANK}|{SUMMARY_LINE}|{_LAUNCH_FAILED}")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._summary = Summary()
        self._frames: dict[int | None, list[Frame]] = {}  # by rank, outermost first

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        signs = [self._sign_in(line, text) for line, text in chunk.lines.matching(self.signature)]
        rows = [row_of(sign) for sign in signs if sign]
        batch.add_rows(SIGNS, rows)
        batch.records += len(rows)
        batch.standing = Standing.SUPPORTING
        return False

    def is_whole(self, line: str) -> bool:
        return not line[-1:].isdigit()

    def _sign_in(self, line: int, text: str) -> Sign | None:
        if found := _OF_A_RANK_PATTERN.search(text):
            return self._of_a_rank(line, found)
        if _LAUNCH_FAILED_PATTERN.search(text):
            return Sign(line, Seen.LAUNCH_FAILED)
        self._summary.read(text)
        return _exit(line, self._summary.ended) if self._summary.ended else None

    def _of_a_rank(self, line: int, found: re.Match[str]) -> Sign | None:
        rank = plausible(int(found["rank"]))
        if found["file"]:
            frames = self._frames.setdefault(rank, [])
            frames[:] = [*frames[-limits.FRAMES :], Frame(found["function"], found["file"], int(found["line"]))]
            return None
        frames = self._frames.pop(rank, [])[::-1]
        error = found["raised"] or found["thrown"]
        is_an_exception = frames or found["thrown"] or _USUAL_NAME.match(error)
        if not is_an_exception or _WAS_STOPPED.search(error):
            return None
        # Whatever its words, an error within a collective may be a peer's doing.
        may_be_a_peers = is_in_a_collective(frames) and not _OF_THE_GPU.search(error)
        seen = Seen.LOST_PEER if may_be_a_peers or _WAITED.search(error) else Seen.ERROR
        location = location_of(frames)
        wall_s = wall_seconds(found.string.removesuffix(error))
        return Sign(line, seen, rank, text=storable(error, _LONGEST_QUOTE), location=location, wall_s=wall_s)


def _exit(line: int, failed: FailedRank) -> Sign:
    return Sign(
        line,
        Seen.EXIT,
        plausible(failed.rank),
        host=failed.host,
        pid=failed.pid,
        exit_code=failed.code,
        is_first_exit=failed.is_root,
        wall_s=failed.wall_s,
    )
