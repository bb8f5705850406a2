"""One process's events, and the links from its GPU work to its steps, operators and collectives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.table_builder import joined
from parsers.kernels.readers.kineto.columns import Events
from parsers.kernels.readers.kineto.events import EventArgs, collective_of, id_array
from parsers.kernels.records import EVENTS, Role
from parsers.kernels.records.communication import communicates
from parsers.kernels.records.host import HostEvents
from parsers.kernels.records.linking import NOT_FOUND, enclosing_ranges, rows_with_ids, steps_of, values_at
from parsers.kernels.records.tracks import NO_TIME, TrackEvents, durations_ns, ids_or_nulls

_COLLECTIVE_FIELDS = pa.schema(EVENTS.schema.field(name) for name in collective_of(EventArgs()))
_STEP_MARK = re.compile(r"ProfilerStep ?#(\d{1,15})")
_ANNOTATION = re.compile(r"(?:[nrx]ccl|gloo):\w|DistributedDataParallel\.|[^:]*#")
_LATEST_US = 2**62 / 1000  # a later time would not fit 64 bits as nanoseconds


@dataclass(frozen=True)
class Process:
    gpu: Events
    launches: Events
    scopes: Events  # what lies around launches: steps, annotations, operators and Python frames
    rank: int | None = None  # where a merged trace gives it

    def host_events(self) -> HostEvents:
        """The launches first, so that they keep their rows."""
        launches, scopes = self.launches, self.scopes
        return HostEvents(
            names=joined([launches.names(), scopes.names()]),
            roles=np.concatenate([np.full(len(launches["ts"]), Role.CALL, np.int8), self._roles]),
            threads=np.concatenate([launches["thread"], scopes["thread"]]),
            start_ns=_nanoseconds(np.concatenate([launches["ts"], scopes["ts"]])),
            dur_ns=durations_ns(np.concatenate([launches["dur"], scopes["dur"]])),
        )

    def linked_events(self) -> TrackEvents:
        """The GPU events, each with its launch, its step, its operator and its collective's description."""
        gpu, launches, scopes = self.gpu, self.launches, self.scopes
        launch_rows = rows_with_ids(gpu["correlation"], launches["correlation"])
        launch_times = values_at(launches["ts"], launch_rows, np.nan)

        marks = np.flatnonzero((self._roles == Role.STEP) & ~np.isnan(scopes["ts"]))
        marked_steps = _step_numbers(scopes.distinct_names)[scopes["name"][marks]]
        steps = steps_of(launch_times, gpu["ts"], scopes["ts"][marks], marked_steps)

        issuer_rows = self._issuer_rows(launch_rows)
        operator_rows = issuer_rows.copy()
        is_annotation = values_at(self._roles, issuer_rows, Role.OPERATOR) != Role.OPERATOR
        operator_rows[is_annotation] = self._scopes_around(launch_rows[is_annotation], [Role.OPERATOR])

        names = gpu.names()
        issuers = scopes.names().take(ids_or_nulls(issuer_rows))
        details = {
            "step": ids_or_nulls(steps),
            "launch": ids_or_nulls(launch_rows),
            "operator": scopes.names().take(ids_or_nulls(operator_rows)),
            "issuer": issuers,
            **self._collective_fields(names, issuers),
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

    @cached_property
    def _roles(self) -> Array:
        """Each scope's role. Older versions record steps and annotations as operators, so names decide too."""
        names, codes = self.scopes.distinct_names, self.scopes["name"]
        roles = self.scopes["role"].copy()
        looks_like_annotation = np.array([bool(_ANNOTATION.match(name)) for name in names], bool)
        roles[looks_like_annotation[codes] & (roles == Role.OPERATOR)] = Role.RANGE
        roles[(_step_numbers(names) != NOT_FOUND)[codes]] = Role.STEP
        return roles

    def _issuer_rows(self, launch_rows: Array) -> Array:
        """Each GPU event's scope: the one with its external id, or else the innermost one around its launch."""
        external_ids = self.gpu["external_id"]
        rows = rows_with_ids(np.where(external_ids == 0, NOT_FOUND, external_ids), self.scopes["external_id"])
        # Some versions merely repeat the correlation as the external id, where it may hit an unrelated operator.
        ids_are_meaningless = np.array_equal(external_ids, self.gpu["correlation"])
        unlinked = (rows == NOT_FOUND) | ids_are_meaningless
        enclosing = self._scopes_around(launch_rows[unlinked], [Role.OPERATOR, Role.RANGE])
        if (enclosing != NOT_FOUND).any():
            rows[unlinked] = enclosing
        return rows

    def _scopes_around(self, launch_rows: Array, roles: list[Role]) -> Array:
        """For each launch, the innermost scope of these roles on its thread."""
        if (launch_rows == NOT_FOUND).all():
            return launch_rows
        rows = np.flatnonzero(np.isin(self._roles, roles))
        starts = self.scopes["ts"][rows]
        enclosing = enclosing_ranges(
            times=values_at(self.launches["ts"], launch_rows, np.nan),
            threads=values_at(self.launches["thread"], launch_rows, NOT_FOUND),
            starts=starts,
            ends=starts + self.scopes["dur"][rows],
            range_threads=self.scopes["thread"][rows],
        )
        return values_at(rows, enclosing, NOT_FOUND)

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
        descriptions = [args for args in self.scopes.descriptions.values() if args.collective]
        operator_ids = id_array([args.external_id for args in descriptions])
        positions = rows_with_ids(self.gpu["external_id"][comm_rows], operator_ids)
        return {
            row: descriptions[position]
            for row, position in zip(comm_rows.tolist(), positions.tolist(), strict=True)
            if position != NOT_FOUND
        }


def _step_numbers(names: Sequence[str]) -> Array:
    """For each name, the number of the step that it marks, or NOT_FOUND."""
    marks = map(_STEP_MARK.fullmatch, names)
    return np.array([int(mark[1]) if mark else NOT_FOUND for mark in marks], np.int64)


def _nanoseconds(microseconds: Array) -> Array:
    """Converts times to whole nanoseconds, or to NO_TIME.

    Unix time in nanoseconds does not fit a float, so the whole and the fraction are converted apart.
    """
    readable = np.abs(microseconds) < _LATEST_US
    fraction, whole = np.modf(np.where(readable, microseconds, 0))
    nanoseconds = whole.astype(np.int64) * 1000 + np.round(fraction * 1000).astype(np.int64)
    return np.where(readable, nanoseconds, NO_TIME)
