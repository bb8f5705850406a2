"""How findings and charts name ranks and calls."""

from collections.abc import Collection

from parsers.core.words import listed, number_ranges
from parsers.hangs.analysis.model import Call
from parsers.hangs.analysis.waits import Wait
from parsers.hangs.records import DEFAULT_GROUP

_MOST_RANGES = 6


def ranks_in_words(ranks: Collection[int]) -> str:
    """`rank 5`, `ranks 0-3 and 7`, or `37 ranks (0, 2, 4 and 34 more)`."""
    ranges = number_ranges(ranks)
    if len(ranks) == 1:
        return f"rank {ranges[0]}"
    if len(ranges) <= _MOST_RANGES:
        return f"ranks {listed(ranges, _MOST_RANGES)}"
    return f"{len(ranks):,} ranks ({listed(sorted(ranks), 3)})"


def ranks_in_a_cell(ranks: Collection[int]) -> str | None:
    return ", ".join(number_ranges(ranks)) or None


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def verb(count: int, plural: str) -> str:
    irregular = {"are": "is", "have": "has"}
    return plural if count != 1 else irregular.get(plural, f"{plural}s")


def call_name(call: Call) -> str:
    """`all_reduce 17`."""
    op = call.op or "collective"
    return f"a {op}" if call.is_p2p or call.sequence is None else f"{op} {call.sequence}"


def call_in_its_group(call: Call) -> str:
    return call_name(call) if call.group in (None, DEFAULT_GROUP) else f"{call_name(call)} of group {call.group_name}"


def wait_in_words(wait: Wait) -> str:
    """`ranks 0 and 1 wait for rank 2 in all_reduce 17`."""
    for_whom = f" for {ranks_in_words(wait.awaited)}" if wait.awaited else ""
    if wait.awaited and not (wait.absent or wait.held_up):
        for_whom = f", perhaps{for_whom},"
    return (
        f"{ranks_in_words(wait.waiting)} {verb(len(wait.waiting), 'wait')}{for_whom} in {call_in_its_group(wait.call)}"
    )
