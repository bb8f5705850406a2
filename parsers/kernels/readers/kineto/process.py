"""One process's events, and the links from its GPU work to its steps, operators and collectives."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.kernels.readers.kineto.columns import Events
from parsers.kernels.readers.kineto.events import EventArgs, collective_of, id_array
from parsers.kernels.records import EVENTS
from parsers.kernels.records.communication import communicates
from parsers.kernels.records.linking import NOT_FOUND, enclosing_ranges, rows_with_ids, steps_of, values_at
from parsers.kernels.records.tracks import NO_TIME, TrackEvents, durations_ns, ids_or_nulls

_COLLECTIVE_FIELDS = pa.schema(EVENTS.schema.field(name) for name in collective_of(EventArgs()))
_STEP_MARK = re.compile(r"ProfilerStep ?#(\d{1,15})")
_LATEST_US = 2**62 / 1000  # a later time would not fit 64 bits as nanoseconds


@dataclass(frozen=True)
class Process:
    gpu: Events
    launches: Events
    operators: Events
    rank: int | None = None  # where a merged trace gives it

    def linked_events(self) -> TrackEvents:
        """The GPU events, each with its step, its operator and its collective's description."""
        gpu, launches, operators = self.gpu, self.launches, self.operators
        launch_rows = rows_with_ids(gpu["correlation"], launches["correlation"])
        launch_times = values_at(launches["ts"], launch_rows, np.nan)

        step_numbers = _step_numbers(operators)
        is_step_mark = (step_numbers != NOT_FOUND) & ~np.isnan(operators["ts"])
        marked_steps = step_numbers[is_step_mark]
        steps = steps_of(launch_times, gpu["ts"], operators["ts"][is_step_mark], marked_steps)

        operator_rows = self._operator_rows(launch_times, values_at(launches["thread"], launch_rows, NOT_FOUND))
        # A step mark lies around launches as an operator does, but is none.
        operator_rows[values_at(is_step_mark, operator_rows, False)] = NOT_FOUND

        names = gpu.names()
        operator_names = operators.names().take(ids_or_nulls(operator_rows))
        details = {
            "step": ids_or_nulls(steps),
            "operator": operator_names,
            **self._collective_fields(names, operator_names),
        }
        return TrackEvents(
            names=names,
            is_copy=gpu["is_copy"],
            dur_ns=durations_ns(gpu["dur"]),
            start_ns=_nanoseconds(gpu["ts"]),
            devices=gpu["device"],
            streams=gpu["stream"],
            launches=gpu["correlation"],
            details=details,
            steps=np.unique(marked_steps).tolist(),
        )

    def _operator_rows(self, launch_times: Array, launch_threads: Array) -> Array:
        """Each GPU event's operator: the one with its external id, or else the innermost one around its launch."""
        operators = self.operators
        external_ids = self.gpu["external_id"]
        rows = rows_with_ids(np.where(external_ids == 0, NOT_FOUND, external_ids), operators["external_id"])
        # Some versions merely repeat the correlation as the external id, where it may hit an unrelated operator.
        ids_are_meaningless = np.array_equal(external_ids, self.gpu["correlation"])
        unlinked = (rows == NOT_FOUND) | ids_are_meaningless
        enclosing = enclosing_ranges(
            times=launch_times[unlinked],
            threads=launch_threads[unlinked],
            starts=operators["ts"],
            ends=operators["ts"] + operators["dur"],
            range_threads=operators["thread"],
        )
        if (enclosing != NOT_FOUND).any():
            rows[unlinked] = enclosing
        return rows

    def _collective_fields(self, names: pa.DictionaryArray, operators: pa.DictionaryArray) -> dict[str, pa.Array]:
        """The fields of EVENTS that describe a collective, from each kernel's own arguments or else its operator's."""
        is_communication = communicates(names, operators, ops=None)
        descriptions = self._descriptions_from_operators(is_communication) | self.gpu.descriptions
        if not descriptions:
            return {}
        table = pa.Table.from_pylist([collective_of(args) for args in descriptions.values()], _COLLECTIVE_FIELDS)
        described_rows = np.array(list(descriptions))
        table_rows = ids_or_nulls(rows_with_ids(np.arange(len(names)), described_rows))
        return {name: table[name].chunk(0).take(table_rows) for name in table.column_names}

    def _descriptions_from_operators(self, is_communication: Array) -> dict[int, EventArgs]:
        """By the row of each communication kernel, the description on the operator that has its external id."""
        comm_rows = np.flatnonzero(is_communication)
        descriptions = [args for args in self.operators.descriptions.values() if args.collective]
        operator_ids = id_array([args.external_id for args in descriptions])
        positions = rows_with_ids(self.gpu["external_id"][comm_rows], operator_ids)
        return {
            row: descriptions[position]
            for row, position in zip(comm_rows.tolist(), positions.tolist(), strict=True)
            if position != NOT_FOUND
        }


def _step_numbers(operators: Events) -> Array:
    """For each operator, the number of the step that it marks, or NOT_FOUND."""
    marks = map(_STEP_MARK.fullmatch, operators.distinct_names)
    number_of_each_name = np.array([int(mark[1]) if mark else NOT_FOUND for mark in marks], np.int64)
    numbers: Array = number_of_each_name[operators["name"]]
    return numbers


def _nanoseconds(microseconds: Array) -> Array:
    """Converts times to whole nanoseconds, or to NO_TIME.

    Unix time in nanoseconds does not fit a float, so the whole and the fraction are converted apart.
    """
    readable = np.abs(microseconds) < _LATEST_US
    fraction, whole = np.modf(np.where(readable, microseconds, 0))
    nanoseconds = whole.astype(np.int64) * 1000 + np.round(fraction * 1000).astype(np.int64)
    return np.where(readable, nanoseconds, NO_TIME)
