"""The charts of the views of hangs."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array, Branch, Figure, Heatmap, Note, Tree
from parsers.core.model.views import Focus
from parsers.core.words import counted
from parsers.hangs.analysis.cases import Case, all_cases
from parsers.hangs.analysis.dumps import calls_in
from parsers.hangs.analysis.mismatches import signature_of
from parsers.hangs.analysis.model import Arrival, Call, Job
from parsers.hangs.analysis.waits import Wait
from parsers.hangs.wording import call_name, capitalised, ranks_in_a_cell, ranks_in_words, wait_in_words

_LEVELS = ("done", "in it", "not issued", "differs")
_LEVEL_OF = {Arrival.FINISHED: 0, Arrival.INSIDE: 1, Arrival.ABSENT: 2, Arrival.UNKNOWN: np.nan}
_DIFFERS = 3
_CALLS_BEFORE, _CALLS_AFTER = 7, 3  # the one that it is about
_MOST_SINGLE_ROWS = 4  # more ranks share a row with those that are like them


def last_collectives(focus: Focus) -> Figure | None:
    """The members of a group against its collectives around the one that matters to the cursor's row."""
    case = focus.data.derived(all_cases)[focus.row["run"]]
    call = _call_at(case, focus)
    members = case.job.members.get(call.group, []) if call else []
    if call is None or call.sequence is None or len(members) < 2:
        return None
    newest = max(case.job.ranks[number].issued.get(call.group, 0) for number in members)
    sequences = range(
        max(1, call.sequence - _CALLS_BEFORE), min(max(newest, call.sequence), call.sequence + _CALLS_AFTER) + 1
    )
    levels = _levels(case.job, call.group, members, sequences)
    culprits = {culprit.rank for culprit in case.verdict.culprits} if case.verdict else set()
    blank = " · blank: no sign" if np.isnan(levels).any() else ""
    alike = defaultdict(list)
    for number, row in zip(members, levels, strict=True):
        alike[number if len(members) <= _MOST_SINGLE_ROWS else (number in culprits, row.tobytes())].append(number)
    row_of = dict(zip(members, levels, strict=True))
    return Heatmap(
        title=f"{counted(len(members), 'rank')} of group {call.group_name} around {call_name(call)}{blank}",
        values=np.array([row_of[ranks[0]] for ranks in alike.values()]),
        row_labels=[_row_label(ranks) for ranks in alike.values()],
        column_labels=[str(sequence) for sequence in sequences],
        levels=_LEVELS,
    )


def _call_at(case: Case, focus: Focus) -> Call | None:
    row = focus.row
    if "op" in row:
        return Call(row["group"], row["sequence"], row["op"], row["description"])
    rank = case.job.ranks[row["rank"]]
    culprits = case.verdict.culprits if case.verdict else ()
    of_culprit = [culprit.call for culprit in culprits if culprit.rank == rank.number]
    awaiting_it = [wait.call for wait in case.waits if rank.number in wait.awaited]
    candidates = [*of_culprit, rank.stuck_in, *awaiting_it, rank.last]
    return next((call for call in candidates if call and not call.is_p2p), None)


def _levels(job: Job, group: str | None, members: list[int], sequences: range) -> Array:
    calls = [Call(group, sequence, None) for sequence in sequences]
    levels = np.array([[_LEVEL_OF[job.ranks[number].arrival(call)] for call in calls] for number in members], float)
    by_sequence: dict[int, dict[int, object]] = defaultdict(dict)
    for number, call in _known_calls(job, group, sequences):
        by_sequence[call.sequence or 0][number] = signature_of(call)
    row_of = {number: row for row, number in enumerate(members)}
    for sequence, signatures in by_sequence.items():
        ((usual, _),) = Counter(signatures.values()).most_common(1)
        odd = [row_of[number] for number, signature in signatures.items() if signature != usual and number in row_of]
        levels[odd, sequences.index(sequence)] = _DIFFERS
    return levels


def _known_calls(job: Job, group: str | None, sequences: range) -> Iterator[tuple[int, Call]]:
    if job.calls is None:
        stuck = ((number, rank.stuck_in) for number, rank in job.ranks.items() if rank.stuck_in)
        yield from (
            (number, call) for number, call in stuck if call.group == group and call.sequence in sequences and call.op
        )
        return
    calls = job.calls
    near = calls[(calls["group"] == group) & calls["sequence"].between(sequences[0], sequences[-1]).fillna(False)]
    yield from calls_in(near[~near["is_p2p"] & ~near["is_in_batch"]])


def _row_label(ranks: list[int]) -> str:
    cell = ranks_in_a_cell(ranks) or ""
    if len(ranks) == 1:
        return f"rank {cell}"
    return f"ranks {cell}" if len(cell) <= len("0-3, 12-15") else counted(len(ranks), "rank")


def who_waits(focus: Focus) -> Figure | None:
    """From each culprit or suspect outwards."""
    case = focus.data.derived(all_cases)[focus.row["run"]]
    if not case.verdict or not case.waits:
        return None
    roots = [([culprit.rank], culprit.deed.value) for culprit in case.verdict.culprits]
    if case.verdict.suspects:
        roots = [(list(case.verdict.suspects), "suspect")]
    left = list(case.waits)
    branches = []
    for ranks, what in roots:
        severity = "error" if case.verdict.culprits else "warning"
        branches.append(Branch(f"{capitalised(ranks_in_words(ranks))}: {what}", severity=severity))
        branches += _branches_below(ranks, left)
    return Tree("who waits for whom", [*branches, *(Branch(wait_in_words(wait)) for wait in left)])


def _branches_below(ranks: list[int], left: list[Wait]) -> Iterator[Branch]:
    """Takes the waits that it shows out of `left`."""

    def taken(awaited: list[int], depth: int) -> list[tuple[Wait, int]]:
        nearest = [wait for wait in left if set(awaited).intersection(wait.awaited)]
        left[:] = [wait for wait in left if not set(awaited).intersection(wait.awaited)]
        return [(wait, depth) for wait in nearest]

    coming = taken(ranks, 1)
    while coming:
        wait, depth = coming.pop(0)
        yield Branch(wait_in_words(wait), depth)
        coming[:0] = taken(wait.waiting, depth + 1)


def whole_stack(focus: Focus) -> Figure:
    row = focus.row
    return Note(f"{counted(row['count'], 'stack')}, innermost first", "\n".join(row["stack"].split(" ← ")))
