"""A restart appends to the logs and overwrites only some dumps. The verdict is about the last attempt alone."""

from collections.abc import Sequence
from itertools import pairwise

from parsers.core.model.views import Row
from parsers.core.readers.wall_clock import seconds_between
from parsers.hangs.analysis.model import Job
from parsers.hangs.records.names import BATCH, P2P_OPS
from parsers.hangs.records.signs import Seen, Sign

_USUAL_TIMEOUT_S = 600
_CLOCK_SKEW_S = 1
_FAILURES = (Seen.TIMEOUT, Seen.ERROR, Seen.LOST_PEER, Seen.EXIT)
_ENDS = (Seen.LAUNCH_FAILED, Seen.EXIT)
_WAITING = (Seen.TIMEOUT, Seen.DUMP_SIGNAL)


def signs_of_the_last_attempt(signs: Sequence[Sign]) -> tuple[list[Sign], int]:
    """Of one file's signs, in order, with the line after which it begins.

    A later attempt that shows no waiting does not displace one that does.
    """
    starts = [0]
    attempt = _Attempt()
    for position, sign in enumerate(signs):
        if attempt.is_over_by(sign):
            # Other ranks' signs of the new attempt may have come first.
            ends = [earlier for earlier in range(starts[-1], position) if signs[earlier].seen in _ENDS]
            starts.append(ends[-1] + 1 if ends else position)
            attempt = _Attempt()
            for earlier in signs[starts[-1] : position]:
                attempt.add(earlier)
        attempt.add(sign)
    attempts = [(list(signs[start:stop]), start) for start, stop in pairwise([*starts, len(signs)])]
    with_waiting = [each for each in attempts if any(sign.seen in _WAITING for sign in each[0])]
    own, start = (with_waiting or attempts)[-1]
    return own, signs[start - 1].line if start else 0


class _Attempt:
    def __init__(self) -> None:
        self._timeouts: set[tuple[int | None, int | None]] = set()
        self._failed: set[int | None] = set()
        self._gone: set[int | None] = set()  # had failed when a launcher gave up
        self._raised: set[int | None] = set()
        self._exited: set[int | None] = set()
        self._first_timeout_s: float | None = None

    def add(self, sign: Sign) -> None:
        if sign.seen is Seen.LAUNCH_FAILED:
            self._gone |= self._failed
        elif sign.seen is Seen.EXIT:
            self._exited.add(sign.rank)
        elif sign.seen in _FAILURES:
            self._failed.add(sign.rank)
        if sign.seen is Seen.ERROR:
            self._raised.add(sign.rank)
        if sign.seen is Seen.TIMEOUT:
            self._timeouts.add((sign.rank, sign.sequence))
            self._first_timeout_s = self._first_timeout_s or sign.wall_s

    def is_over_by(self, sign: Sign) -> bool:
        if sign.seen is Seen.DUMP_SIGNAL:
            return sign.rank in self._exited or (sign.rank in self._gone and sign.rank in self._raised)
        if sign.rank is None or sign.seen not in _FAILURES:
            return False
        if sign.rank in self._exited:
            return True
        if sign.seen is not Seen.TIMEOUT:
            return sign.seen is Seen.ERROR and sign.rank in self._gone
        is_quoted_again = sign.sequence is not None and (sign.rank, sign.sequence) in self._timeouts
        return self._is_much_later(sign) or (sign.rank in self._gone and not is_quoted_again)

    def _is_much_later(self, timeout: Sign) -> bool:
        if not (timeout.wall_s and self._first_timeout_s):
            return False
        since_the_first_s = seconds_between(self._first_timeout_s, timeout.wall_s)
        return since_the_first_s > max(timeout.timeout_s or 0, _USUAL_TIMEOUT_S)


def dumps_of_the_last_attempt(dumps: Sequence[Row]) -> list[Row]:
    """One for each rank. A dump without entries has no time, and stays."""
    timed = sorted((dump for dump in dumps if dump["first_s"] is not None), key=lambda dump: dump["first_s"])
    attempt: list[Row] = []
    last_s = timeout_s = 0.0
    has_worked = False
    for dump in timed:
        pause_s = dump["first_s"] - last_s
        began_afterwards = dump["is_whole"] and has_worked and pause_s > _CLOCK_SKEW_S
        if began_afterwards or pause_s > 2 * timeout_s:
            attempt, has_worked = [], False
        attempt.append(dump)
        last_s = max(last_s, dump["last_s"])
        timeout_s = max(timeout_s, dump["timeout_s"] or _USUAL_TIMEOUT_S)
        has_worked = has_worked or dump["finished_calls"] > 0
    untimed = [dump for dump in dumps if dump["first_s"] is None]
    best_last = sorted(untimed + attempt, key=_merit)
    return list({dump["rank"]: dump for dump in best_last}.values())


def _merit(dump: Row) -> tuple[bool, float, bool, int]:
    return not dump["is_gloo"], dump["last_s"] or 0, dump["has_frames"], dump["finished_calls"]


def contradict_the_timeouts(job: Job) -> bool:
    """Whether the dumps are of another attempt than the output: most lack the call that their rank timed out in."""
    agrees = []
    for rank in job.ranks.values():
        timeout = rank.first(Seen.TIMEOUT)
        if rank.dump and rank.last and timeout and timeout.sequence and timeout.op not in (*P2P_OPS, BATCH):
            in_groups = (rank.finished[group] <= timeout.sequence <= last for group, last in rank.issued.items())
            agrees.append(any(in_groups))
    return bool(agrees) and sum(agrees) < len(agrees) / 2
