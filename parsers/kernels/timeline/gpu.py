"""The lanes of a GPU: its steps, its streams, and its gaps."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from parsers.core.model.figures import Array, Lane
from parsers.core.model.findings import Rows
from parsers.core.model.views import Row
from parsers.core.quantities import quantity
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.busy import PARTS
from parsers.kernels.analysis.categories import category_of
from parsers.kernels.analysis.gaps import gaps_of
from parsers.kernels.analysis.steps import step_times
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, events_of_track, with_collectives, with_fields
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.labels import message_name, short_kernel_names
from parsers.kernels.records import COMM, COMPUTE, COPY
from parsers.kernels.timeline.placing import ANNOTATION, IDLE, Placing


def step_lane(placing: Placing) -> Iterator[Lane]:
    steps = placing.data.derived(step_times)
    steps = steps[(steps["track"] == placing.track) & (steps["span_ms"] > 0)].sort_values("start_ns")
    if steps["step"].notna().any():
        yield placing.lane("GPU steps", *_times(steps), ANNOTATION, _Steps(placing, steps))


def stream_lanes(placing: Placing) -> Iterator[Lane]:
    events = events_of_track(placing.data, placing.track)[["class_code", "start_ns", "end_ns"]]
    events = with_fields(placing.data, events, "stream")
    for stream, own in events.dropna(subset="end_ns").groupby("stream", dropna=False):
        label = "GPU" if pd.isna(stream) else f"stream {stream!s}"
        yield placing.lane(label, *_times(own), own["class_code"].to_numpy(), _Work(placing, own.index))


def idle_lane(placing: Placing) -> Iterator[Lane]:
    gaps = gaps_of(placing.data, placing.track)
    if len(gaps):
        yield placing.lane("GPU idle", *_times(gaps), IDLE, _Gaps(placing, gaps))


def _times(rows: pd.DataFrame) -> tuple[Array, Array]:
    return rows["start_ns"].to_numpy(), rows["end_ns"].to_numpy()


def _row(rows: pd.DataFrame, position: int) -> Row:
    return next(rows_in(rows.iloc[[position]]))


@dataclass(frozen=True)
class _Steps:
    placing: Placing
    steps: pd.DataFrame

    def name(self, position: int) -> str:
        step = _row(self.steps, position)["step"]
        return "before the first step" if step is None else f"step {step}"

    def details(self, position: int) -> list[str]:
        step = _row(self.steps, position)
        return [f"{words} {quantity(step[column], 'ms')}" for column, words in PARTS.items() if step[column]]

    def rows(self, position: int) -> Rows:
        return self.placing.rows("kernels.steps", step=_row(self.steps, position)["step"])


@dataclass(frozen=True)
class _Work:
    placing: Placing
    index: pd.Index  # of its events among all

    def name(self, position: int) -> str:
        data = self.placing.data
        return data.derived(short_kernel_names)[events_of(data)["name"].iloc[self.index[position]]]

    def details(self, position: int) -> list[str]:
        event = self._event(position)
        details = []
        if event["class_code"] == COMPUTE:
            details.append(category_of(event["name"], event["operator"] or ""))
        if event["class_code"] == COMM:
            details.append(message_name(event))
            wait_ns = self.placing.data.derived(arrivals)["wait_ns"].get(self.index[position])
            if pd.notna(wait_ns):
                details.append(f"waits {quantity(wait_ns / NS_PER_MS, 'ms')}" if wait_ns else "the last to arrive")
        if event["operator"]:
            details.append(f"from {event['operator']}")
        if event["step"] is not None:
            details.append(f"step {event['step']}")
        if event["name"] != self.name(position):
            details.append(event["name"])
        return details

    def rows(self, position: int) -> Rows | None:
        event = self._event(position)
        if event["class_code"] == COPY:
            return None
        return self.placing.row_that_starts("kernels.calls", event["start_ns"], stream=event["stream"])

    def _event(self, position: int) -> Row:
        data = self.placing.data
        return _row(with_collectives(data, events_of(data).iloc[[self.index[position]]]), 0)


@dataclass(frozen=True)
class _Gaps:
    placing: Placing
    gaps: pd.DataFrame

    def name(self, position: int) -> str:
        return str(self.gaps["reason"].iloc[position])

    def details(self, position: int) -> list[str]:
        gap = _row(self.gaps, position)
        details = [f"the host is in {gap['host_activity']}"] if gap["host_activity"] else []
        return [*details, f"until {self.placing.data.derived(short_kernel_names)[gap['next_kernel']]}"]

    def rows(self, position: int) -> Rows:
        return self.placing.row_that_starts("kernels.gaps", self.gaps["start_ns"].iloc[position])
