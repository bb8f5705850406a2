"""Which run on one side of a comparison belongs with which on the other."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from parsers.core.errors import GpulensError
from parsers.core.tables.compare import Pair
from parsers.core.tables.data import Data
from parsers.core.words import listed


@dataclass(frozen=True)
class PairedRuns:
    """Runs are named here by their paths under their side's root."""

    pairs: list[Pair]
    renumbered: dict[str, str]  # from the name before to the name after, where only their digits differ
    unpaired: list[str]  # those that only one side has


def pair_runs(before: Data, after: Data, before_root: str, after_root: str) -> PairedRuns:
    """Pairs the runs of one kind by name. Raises GpulensError if no two belong together.

    If each side has a single run, those two are a pair whatever their names.
    """
    old = _runs_by_name(before, before_root)
    new = _runs_by_name(after, after_root)
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values(), strict=True))

    renumbered = _renumbered(old.keys() - new.keys(), new.keys() - old.keys())
    for old_name, new_name in renumbered.items():
        old[new_name] = old.pop(old_name)

    pairs = [Pair(before.only(old[name]), after.only(new[name])) for name in old if name in new]
    if not pairs:
        raise GpulensError(
            f"cannot tell which {before.kind.name} runs belong together: {listed(old)} against {listed(new)}. "
            "Name one on each side"
        )
    return PairedRuns(pairs, renumbered, unpaired=sorted(old.keys() ^ new.keys()))


def cautions_of(pairs: Iterable[Pair]) -> list[str]:
    """The cautions of all pairs, each only once."""
    return list(dict.fromkeys(caution for pair in pairs for caution in pair.cautions()))


def _runs_by_name(data: Data, root: str) -> dict[str, str]:
    return {os.path.relpath(run, root): run for run in data.runs.values()}


def _renumbered(old: set[str], new: set[str]) -> dict[str, str]:
    """Matches names that differ only in their digits, such as a job's id, where that leaves no choice."""
    new_by_pattern = _by_pattern(new)
    matches = {}
    for pattern, old_names in _by_pattern(old).items():
        new_names = new_by_pattern.get(pattern, [])
        if len(old_names) == len(new_names) == 1:
            matches[old_names[0]] = new_names[0]
    return matches


def _by_pattern(names: set[str]) -> dict[str, list[str]]:
    """Groups names that are the same but for their numbers."""
    groups = defaultdict(list)
    for name in sorted(names):
        groups[re.sub(r"\d+", "0", name)].append(name)
    return groups
