"""In the NVLOG syntax the epoch and iteration are state, which each worker's own records set."""

from math import nan
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.training import limits
from parsers.training.readers.nvlog.syntax import Records

EPOCH_TAGS = ("train_epoch_start", "train_epoch")


class Scopes(NamedTuple):
    """For each record."""

    epoch: Array
    step: Array
    in_epoch: Array


class ScopeTracker:
    def __init__(self) -> None:
        self._in_force: dict[int, tuple[float, float, bool]] = {}

    def follow(self, records: Records, tags: list[str]) -> Scopes:
        def tagged(*names: str) -> Array:
            mask: Array = np.array([tag in names for tag in tags])[records.tag]
            return mask

        opens, iterates = tagged(*EPOCH_TAGS), tagged("train_iter_start", "iteration")
        closes, ends_run = tagged("train_epoch_stop"), tagged("run_stop", "run_final")
        number = np.where(np.abs(records.number) <= limits.LARGEST_STEP, records.number, nan)
        new_epoch = _known_or(records.epoch, number)
        new_step = np.where(iterates, _known_or(records.step, np.where(number == np.floor(number), number, nan)), nan)
        epoch, step, inside = np.empty(len(number)), np.empty(len(number)), np.empty(len(number), bool)
        for worker, own in _by_worker(records.worker):
            before = self._in_force.get(worker, (nan, nan, False))
            epoch[own] = _filled(before[0], opens[own], new_epoch[own])
            step[own] = _filled(before[1], (opens | iterates)[own], new_step[own])
            inside[own] = _filled(before[2], (opens | closes | ends_run)[own], opens[own])
            self._in_force[worker] = epoch[own][-1], step[own][-1], inside[own][-1]
        return Scopes(_known_or(records.epoch, epoch), _known_or(records.step, step), inside | closes)


def _by_worker(workers: Array) -> list[tuple[int, Array | slice]]:
    if workers.min() == workers.max():
        return [(int(workers[0]), slice(None))]
    order = np.argsort(workers, kind="stable")
    return [(int(workers[own[0]]), own) for own in np.split(order, np.flatnonzero(np.diff(workers[order])) + 1)]


def _filled(before: float, sets: Array, values: Array) -> Array:
    """At each place, the value that was last set."""
    filled: Array = np.concatenate([[before], values[sets]])[np.cumsum(sets)]
    return filled


def _known_or(values: Array, fallback: Array) -> Array:
    return np.where(np.isnan(values), fallback, values)
