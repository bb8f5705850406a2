"""The rows of each view of hangs."""

from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from parsers.core.model.findings import SourceLine, Target, rows_of
from parsers.core.tables.data import Data
from parsers.hangs.analysis.cases import Case, all_cases
from parsers.hangs.analysis.model import Rank, Stack
from parsers.hangs.analysis.verdict import Deed
from parsers.hangs.records import CALLS
from parsers.hangs.records.signs import Seen
from parsers.hangs.wording import ranks_in_a_cell

SUSPECT, WAITING, SILENT, OK = "suspect", "waiting", "silent", "ok"
STATES = (*Deed, SUSPECT, SILENT, WAITING, OK)
_COLLECTIVES = ["run", "rank", "group", "description", "sequence", "op", "peer", "sizes", "dtype", "state", "location"]


class _RankRow(NamedTuple):
    run: str
    rank: int
    host: str | None
    state: str | None
    last_op: str | None
    sequence: int | None
    group: str | None
    waits_for: str | None
    location: str | None
    pid: int | None
    bus_id: str | None
    evidence: Target | None


def ranks(data: Data) -> pd.DataFrame:
    rows = [row for case in data.derived(all_cases).values() for row in _rank_rows(case)]
    return pd.DataFrame(rows, columns=list(_RankRow._fields))


def states_of(case: Case) -> dict[int, str | None]:
    """Without a hang, `ok` is only said of a rank that a dump or a stack shows."""
    if not case.verdict:
        return {number: OK if rank.dump or rank.stack else None for number, rank in case.job.ranks.items()}
    states: dict[int, str | None] = {}
    for number, rank in case.job.ranks.items():
        states[number] = WAITING if rank.is_waiting or rank.stack else SILENT
        if case.job.ras_reports and not rank.is_waiting:
            states[number] = None
    states |= dict.fromkeys(case.verdict.suspects, SUSPECT)
    return states | {culprit.rank: culprit.deed.value for culprit in case.verdict.culprits}


def _rank_rows(case: Case) -> list[_RankRow]:
    states = states_of(case)
    culprits = {culprit.rank: culprit for culprit in case.verdict.culprits} if case.verdict else {}
    waits_for: dict[int, str | None] = {}
    for wait in case.waits if case.verdict else ():
        odd = [number for number in wait.waiting if number in culprits]
        waits_for |= dict.fromkeys(wait.waiting, ranks_in_a_cell(wait.awaited or odd))
    rows = []
    for number, rank in case.job.ranks.items():
        call = rank.stuck_in or rank.last
        row = _RankRow(
            run=case.job.run,
            rank=number,
            host=rank.host,
            state=states[number],
            last_op=call.op if call else None,
            sequence=_sequence_of(rank),
            group=_group_of(rank),
            waits_for=None if number in culprits else waits_for.get(number),
            location=_location_of(rank),
            pid=rank.pid,
            bus_id=rank.bus_id,
            evidence=_evidence_of(case.job.run, rank, states[number]),
        )
        rows.append(row)
    return rows


def _sequence_of(rank: Rank) -> int | None:
    if call := rank.stuck_in or rank.last:
        return None if call.is_p2p else call.sequence
    signal = rank.first(Seen.DUMP_SIGNAL)
    return signal.issued if signal else None


def _group_of(rank: Rank) -> str | None:
    if call := rank.stuck_in or rank.last:
        return call.group_name
    return "default" if rank.first(Seen.DUMP_SIGNAL) else None


def _location_of(rank: Rank) -> str | None:
    """Where it raised, where its stack is, or else where it issued its call."""
    sources = (rank.first(Seen.ERROR), rank.stack, rank.stuck_in, rank.first(Seen.LOST_PEER), rank.last)
    return next((source.location for source in sources if source and source.location), None)


def _evidence_of(run: str, rank: Rank, state: str | None) -> Target | None:
    if state == Deed.DIED and (death := rank.first(Seen.ERROR, Seen.EXIT)):
        return SourceLine(death.file, death.line)
    if rank.stack and rank.stack.line and not rank.stuck_in:
        return SourceLine(rank.stack.file, rank.stack.line)
    if rank.dump and (call := rank.stuck_in or rank.last):
        cursor = {"group": call.group, "sequence": call.sequence, "op": call.op}
        return rows_of("hangs.collectives", cursor, run=run, rank=rank.number)
    return SourceLine(rank.signs[0].file, rank.signs[0].line) if rank.signs else None


def collectives(data: Data) -> pd.DataFrame:
    """Those of the dumps that the verdicts rest on: one for each rank."""
    jobs = [case.job for case in data.derived(all_cases).values()]
    files = [rank.dump["file"] for job in jobs for rank in job.ranks.values() if rank.dump]
    calls = data.records(CALLS, "file", "time_s", "is_p2p", *_COLLECTIVES)
    calls = calls[calls["file"].isin(files)]
    since_the_first = calls["time_s"] - calls.groupby("run")["time_s"].transform("min")
    return calls.assign(sequence=calls["sequence"].mask(calls["is_p2p"]), time_s=since_the_first)


class _StackRow(NamedTuple):
    run: str
    ranks: str | None
    size: int
    activity: str
    location: str
    stack: str
    file: str
    line: int | None


def stacks(data: Data) -> pd.DataFrame:
    alike: dict[tuple[str, str], list[Stack]] = defaultdict(list)
    for run, case in data.derived(all_cases).items():
        for stack in case.job.stacks:
            alike[run, stack.stack].append(stack)
    rows = [_stack_row(run, own) for (run, _), own in alike.items()]
    return pd.DataFrame(rows, columns=list(_StackRow._fields)).rename(columns={"size": "count"})


def _stack_row(run: str, stacks: list[Stack]) -> _StackRow:
    ranks = ranks_in_a_cell([stack.rank for stack in stacks if stack.rank is not None])
    processes = [f"pid {stack.pid}" for stack in stacks if stack.rank is None and stack.pid]
    names = ", ".join(filter(None, [ranks, *processes])) or None
    first = stacks[0]
    return _StackRow(run, names, len(stacks), first.activity.value, first.location, first.stack, first.file, first.line)
