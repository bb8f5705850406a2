"""In the NVLOG syntax the epoch and iteration are state, which each worker's own records set."""

from math import nan
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.training import limits
from parsers.training.readers.nvlog.columns import ParsedChunk

_OPENING_AN_EPOCH = ("train_epoch_start", "train_epoch")
_OPENING_A_STEP = ("train_iter_start", "iteration")
_ENDING_THE_RUN = ("run_stop", "run_final")


class Scopes(NamedTuple):
    """For each record: the epoch and step that it belongs to, and whether it lies within an epoch."""

    epoch: Array
    step: Array
    in_epoch: Array


class _WorkerState(NamedTuple):
    """What is in force after a worker's last record."""

    epoch: float = nan
    step: float = nan
    in_epoch: bool = False


class ScopeTracker:
    """Carries each worker's state from one chunk to the next."""

    def __init__(self) -> None:
        self._states: dict[int, _WorkerState] = {}

    def follow(self, parsed: ParsedChunk) -> Scopes:
        records = parsed.records
        opens_epoch = parsed.tagged(lambda tag: tag in _OPENING_AN_EPOCH)
        opens_step = parsed.tagged(lambda tag: tag in _OPENING_A_STEP)
        closes_epoch = parsed.tagged(lambda tag: tag == "train_epoch_stop")
        ends_run = parsed.tagged(lambda tag: tag in _ENDING_THE_RUN)

        # What each record would set the state to. A new epoch makes the step unknown.
        number = np.where(np.abs(records.number) <= limits.LARGEST_STEP, records.number, nan)
        whole_number = np.where(number == np.floor(number), number, nan)
        new_epoch = _known_or(records.epoch, number)
        new_step = np.where(opens_step, _known_or(records.step, whole_number), nan)
        sets_step = opens_epoch | opens_step
        sets_in_epoch = opens_epoch | closes_epoch | ends_run

        epoch = np.empty(len(records))
        step = np.empty(len(records))
        in_epoch = np.empty(len(records), bool)
        for worker, own in _rows_by_worker(records.worker):
            before = self._states.get(worker, _WorkerState())
            epoch[own] = _last_set(before.epoch, opens_epoch[own], new_epoch[own])
            step[own] = _last_set(before.step, sets_step[own], new_step[own])
            in_epoch[own] = _last_set(before.in_epoch, sets_in_epoch[own], opens_epoch[own])
            self._states[worker] = _WorkerState(epoch[own][-1], step[own][-1], in_epoch[own][-1])
        # A position within the record's own value overrides the state.
        return Scopes(_known_or(records.epoch, epoch), _known_or(records.step, step), in_epoch | closes_epoch)


def _rows_by_worker(workers: Array) -> list[tuple[int, Array | slice]]:
    if workers.min() == workers.max():
        return [(int(workers[0]), slice(None))]  # a slice copies nothing
    order = np.argsort(workers, kind="stable")
    worker_starts = np.flatnonzero(np.diff(workers[order])) + 1
    return [(int(workers[rows[0]]), rows) for rows in np.split(order, worker_starts)]


def _last_set(before: float, sets: Array, values: Array) -> Array:
    """For each record, the value of the last one up to it that `sets` the state; `before` until one does."""
    states = np.concatenate([[before], values[sets]])
    last_set: Array = states[np.cumsum(sets)]
    return last_set


def _known_or(values: Array, fallback: Array) -> Array:
    return np.where(np.isnan(values), fallback, values)
