"""What the host was doing while its GPU waited for it.

Each gap is judged on the thread that launches the work which ends it. Other threads, such as a data loader's helpers,
may wait all the time without holding anything up.
"""

import re
from enum import StrEnum

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.kernels.analysis.host import Host
from parsers.kernels.analysis.intervals import Cover, shortest_holders
from parsers.kernels.records import Role
from parsers.kernels.records.linking import NOT_FOUND, values_at


class Reason(StrEnum):
    COMPILATION = "compilation"
    DATA_LOADER = "data loader"
    ALLOCATION = "allocation"
    PROFILER = "profiler"
    SYNCHRONISATION = "synchronisation"
    NO_REQUESTS = "no requests"
    HOST_CODE = "host code"
    LAUNCHES = "launches"
    # Not the host's doing, or not known to be.
    UNSEEN_WORK = "unseen work"
    QUEUED = "queued"
    UNKNOWN = "unknown"


# Where several of these lie around the same moment, the first one counts.
_NAMES = {
    Reason.COMPILATION: re.compile(
        r"\(dynamo_timed\)|compile_inner|entire_frame_compile|backend_compile|^compile_fx|^dynamo$|"
        r"convert_frame\.py\(\d+\): _compile$|triton/.*: (?:compile|_do_compile|_bench)$|"
        r"^(?:cu|cuda|hip)(?:ModuleLoad|LibraryLoad|Link|GraphInstantiate)|(?:Function|Module) Loading|^JIT Comp"
    ),
    Reason.DATA_LOADER: re.compile(
        r"data_?loader\.py\(\d+\): (?:__next__|__iter__|_next_data)$|\): (?:get|next|load|fetch)_batch$|"
        r"(?i:^(?!.*\.py\().*(?:data[ _-]?load|(?:load|get|next|fetch)[ _-]?(?:data|batch)\b|batch[ _-]generator))"
    ),
    Reason.ALLOCATION: re.compile(
        r"^(?:cu|cuda|hip)(?:Host)?(?:Malloc|Free|Alloc|Register|Mem(?:Alloc|Free|Create|Map|Unmap|Release|SetAccess))"
    ),
    Reason.PROFILER: re.compile(
        r"^(?:Activity Buffer Request|Buffer Flush|Instrumentation)$|profiler\.py\(\d+\): step$"
    ),
}
_WAITS_FOR_THE_GPU = re.compile(r"^(?:cu|cuda|hip)(?:Device|Stream|Event|Ctx)Synchronize")
_LAUNCHES = re.compile(r"^(?:cu|cuda|hip)\w*Launch\w*Kernel")
_COPIES = re.compile(r"^(?:cu|cuda|hip)Memcpy")
_BEGINS_A_CAPTURE = re.compile(r"StreamBeginCapture")
_ENDS_A_CAPTURE = re.compile(r"StreamEndCapture")
_SERVES = re.compile(r"(?i)vllm|sglang|sgl_kernel|trtllm|tensorrt_llm|flashinfer|paged_?att|reshape_and_cache")
_TRAINS = re.compile(r"^autograd::engine|^Optimizer\.step|Backward\d*$")

_SHORTEST_BLOCKING_COPY_NS = 50e3  # a call that only queues its copy takes about 10 µs
LONGEST_LATENCY_NS = 2e6  # work that is queued, or waited for, would have shown up by then
_LONGEST_LAUNCH_GAP_NS = 1e6  # no single operator takes longer than this to dispatch
_QUEUE_DEPTH = 1024  # launches that CUDA accepts before the host must wait
_SHORTEST_LULL_NS = 50e6  # far more than a server needs to schedule a batch
_MOST_BUSY_IN_A_LULL = 0.1  # the share of it in operators
_MOST_LAUNCHES_IN_A_LOADER = 0.5  # with a larger share, its range lies around the whole loop


def is_serving(host: Host, events: pd.DataFrame) -> bool:
    """Whether the process is an inference server, going by its libraries."""
    names = [*host.names, *events["name"].unique()]
    return any(map(_SERVES.search, names)) and not any(map(_TRAINS.search, host.names))


def reasons_of(gaps: pd.DataFrame, host: Host, gpu_busy: Cover, serves: bool) -> pd.DataFrame:
    """For gaps that have `start_ns`, `end_ns` and the `launch` that ends them, a column of times for each Reason.

    `reason` is the one that takes most of the gap, and `host_activity` the event that stands for it.
    """
    found = pd.DataFrame(0.0, gaps.index, list(Reason))
    found[["reason", "host_activity"]] = None
    for thread, own in gaps.groupby(host.threads[gaps["launch"]]):
        judge = _ThreadGaps(host, host.threads == thread, own["start_ns"].to_numpy(), own["end_ns"].to_numpy())
        times = pd.DataFrame(judge.times_by_reason(gpu_busy, serves), own.index)
        largest = times.idxmax(axis=1).to_numpy(object)
        found.loc[own.index, times.columns] = times
        found.loc[own.index, "reason"] = largest
        found.loc[own.index, "host_activity"] = host.names_at(judge.activities(largest))
    return found


class _ThreadGaps:
    """The gaps that one thread ends, in order."""

    def __init__(self, host: Host, is_on_thread: Array, starts: Array, ends: Array) -> None:
        self._host = host
        self._is_on_thread = is_on_thread | (host.roles == Role.OVERHEAD)  # which names no thread
        self._starts = starts
        self._ends = ends
        self._lengths = ends - starts

    def times_by_reason(self, gpu_busy: Cover, serves: bool) -> dict[Reason, Array]:
        """Shares each gap out. Each reason takes from what the ones before it have left."""
        times: dict[Reason, Array] = {}
        left = self._lengths.copy()

        def take(reason: Reason, time: Array) -> None:
            times[reason] = np.minimum(left, time)
            left[:] -= times[reason]

        for reason in _NAMES:
            take(reason, self._cover_of(reason).within(self._starts, self._ends))
        if serves:
            take(Reason.NO_REQUESTS, np.where(self._is_a_lull(), left, 0))
        waits = self._waits_for_the_gpu()
        waiting_for_nothing = np.minimum(left, self._host.cover(waits).within(self._starts, self._ends))
        take(Reason.UNSEEN_WORK, np.where(waiting_for_nothing > LONGEST_LATENCY_NS, waiting_for_nothing, 0))
        take(Reason.SYNCHRONISATION, self._lost_to_waits(waits, gpu_busy, left))
        take(Reason.LAUNCHES, np.where(self._lengths <= _LONGEST_LAUNCH_GAP_NS, left, 0))
        take(Reason.HOST_CODE, left)
        return times

    def activities(self, reasons: Array) -> Array:
        """For each gap, the host's event that stands for its reason."""
        examples = {reason: self._latest_begun(self._named(reason)) for reason in _NAMES}
        examples[Reason.SYNCHRONISATION] = self._operators_around(self._latest_begun(self._waits_for_the_gpu()))
        found = self._main_activities()
        for reason, events in examples.items():
            found = np.where((reasons == reason) & (events != NOT_FOUND), events, found)
        return found

    def _own(self, *roles: Role) -> Array:
        rows = self._host.rows(*roles)
        own: Array = rows[self._is_on_thread[rows]]
        return own

    def _named(self, reason: Reason) -> Array:
        host = self._host
        rows = host.named_like(_NAMES[reason], self._own(Role.RANGE, Role.CALL, Role.FRAME, Role.OVERHEAD))
        if (
            reason is Reason.DATA_LOADER
            and host.cover(rows).holds(host.launch_times).mean() > _MOST_LAUNCHES_IN_A_LOADER
        ):
            return rows[:0]
        if reason is Reason.COMPILATION:  # with nothing queued, a launch only takes this long to load its kernel
            launches = host.named_like(_LAUNCHES, self._own(Role.CALL))
            return np.append(rows, launches[host.ends[launches] - host.starts[launches] > _LONGEST_LAUNCH_GAP_NS])
        return rows

    def _cover_of(self, reason: Reason) -> Cover:
        """Capturing a CUDA graph counts as compiling: nothing runs until it is replayed."""
        host, rows = self._host, self._named(reason)
        if reason is not Reason.COMPILATION:
            return host.cover(rows)
        calls = self._own(Role.CALL)
        begins = host.starts[host.named_like(_BEGINS_A_CAPTURE, calls)]
        ends = np.sort(host.ends[host.named_like(_ENDS_A_CAPTURE, calls)])
        ends = np.append(ends, np.nan)[np.searchsorted(ends, begins)]
        return Cover.of(np.append(host.starts[rows], begins), np.append(host.ends[rows], ends))

    def _is_a_lull(self) -> Array:
        in_operators = self._host.cover(self._own(Role.OPERATOR, Role.CALL)).within(self._starts, self._ends)
        is_a_lull: Array = (self._lengths >= _SHORTEST_LULL_NS) & (in_operators < _MOST_BUSY_IN_A_LULL * self._lengths)
        return is_a_lull

    def _waits_for_the_gpu(self) -> Array:
        host, calls = self._host, self._own(Role.CALL)
        copies = host.named_like(_COPIES, calls)
        blocking_copies = copies[host.ends[copies] - host.starts[copies] >= _SHORTEST_BLOCKING_COPY_NS]
        return np.append(host.named_like(_WAITS_FOR_THE_GPU, calls), blocking_copies)

    def _lost_to_waits(self, waits: Array, gpu_busy: Cover, unexplained: Array) -> Array:
        """The part of each gap that the host's waiting for the GPU explains.

        The GPU is busy during such a wait, and idles after it, while the host catches up. Had the host not waited, it
        would be that much ahead. So the time that it waited explains as much of the idle time that follows.
        """
        waiting = self._host.cover(waits)
        inside = np.minimum(unexplained, waiting.within(self._starts, self._ends))
        outside = unexplained - inside
        leads = np.minimum(gpu_busy.within(waiting.starts, waiting.ends), self._within_a_queue(waiting.ends, outside))
        lead_so_far = np.append(0, leads.cumsum())[np.searchsorted(waiting.starts, self._ends)]
        # The running total that is explained can never get ahead of the lead.
        beyond_the_lead = np.maximum.accumulate(np.maximum(0, outside.cumsum() - lead_so_far))
        lost: Array = unexplained - np.diff(beyond_the_lead, prepend=0)
        return lost

    def _within_a_queue(self, moments: Array, times: Array) -> Array:
        """The sum of the gaps' times from each moment until the host has launched a full queue: its greatest lead."""
        launches = np.sort(self._host.launch_times)
        launches = np.append(launches[~np.isnan(launches)], np.inf)
        full_at = launches[np.minimum(np.searchsorted(launches, moments) + _QUEUE_DEPTH, len(launches) - 1)]
        firsts, stops = np.searchsorted(self._ends, [moments, full_at])
        time_before = np.append(0, times.cumsum())
        total: Array = time_before[stops] - time_before[firsts]
        return total

    def _latest_begun(self, rows: Array) -> Array:
        """For each gap, the outermost of these events that began last before its end."""
        host = self._host
        rows = rows[np.lexsort((-host.ends[rows], host.starts[rows]))]
        rows = rows[host.ends[rows] >= np.maximum.accumulate(host.ends[rows])]
        return values_at(rows, np.searchsorted(host.starts[rows], self._ends) - 1, NOT_FOUND)

    def _operators_around(self, calls: Array) -> Array:
        """The outermost operator around each call, such as `aten::item`, or else the call."""
        host, operators = self._host, self._own(Role.OPERATOR)
        distinct, which = np.unique(calls, return_inverse=True)
        times = values_at(host.starts, distinct, -np.inf)
        order = np.argsort(times)
        firsts, stops = np.searchsorted(times[order], [host.starts[operators], host.ends[operators]])
        outermost = shortest_holders(firsts, stops, host.starts[operators] - host.ends[operators], len(times))
        found = values_at(operators, outermost, NOT_FOUND)[np.argsort(order)]
        return np.where(found == NOT_FOUND, distinct, found)[which]

    def _main_activities(self) -> Array:
        """For each gap, the innermost event that takes half of it or more. A range of another thread will do."""
        own = self._holders_of_half(self._own(Role.RANGE, Role.OPERATOR, Role.CALL, Role.FRAME))
        return np.where(own == NOT_FOUND, self._holders_of_half(self._host.rows(Role.RANGE)), own)

    def _holders_of_half(self, rows: Array) -> Array:
        starts, ends = self._host.starts[rows], self._host.ends[rows]
        firsts, stops = np.searchsorted(self._starts + self._lengths / 2, [starts, ends])

        def holds_too_little_of(gaps: Array) -> Array:
            gaps = gaps.clip(0, len(self._starts) - 1)
            shared = np.minimum(ends, self._ends[gaps]) - np.maximum(starts, self._starts[gaps])
            too_little: Array = shared < self._lengths[gaps] / 2
            return too_little

        # Of the gaps whose middle an event holds, only the first and the last can reach beyond it.
        firsts, stops = firsts + holds_too_little_of(firsts), stops - holds_too_little_of(stops - 1)
        return values_at(rows, shortest_holders(firsts, stops, ends - starts, len(self._starts)), NOT_FOUND)
