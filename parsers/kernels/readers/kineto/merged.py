"""Takes a trace that was merged from several apart again. Its ids count within each process, and so repeat."""

import re
from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.kernels import limits
from parsers.kernels.readers.kineto.columns import Events
from parsers.kernels.readers.kineto.process import Process

_LABELLED_PID = re.compile(r"(.*\d.*?)[ _:-]+\d+")  # such as SGLang's `[TP02] 4711`
_RANK_IN_LABEL = re.compile(r"(?i)(?:rank|\bTP)[ _-]?(\d{1,6})(?!\d)")
_LONGEST_PID = 200  # characters
_INSEPARABLE = (
    "merged from the traces of {} processes, whose GPU events cannot be told apart and are counted as one rank's. "
    "Open the separate traces"
)


def processes_in(trace: Process, batch: Batch) -> list[Process]:
    """The trace's processes. That is the trace itself unless it was merged."""
    labels = list(dict.fromkeys(map(_label, trace.gpu.distinct_pids)))
    has_labels = len(labels) > 1 and all(labels)
    count = len(labels) if has_labels else len(trace.launches.distinct_pids)
    if count > limits.MERGED_PROCESSES:
        batch.report(None, _INSEPARABLE.format(f"more than {limits.MERGED_PROCESSES:,}"))
        return [trace]
    if has_labels:
        return list(_by_label(trace, labels))
    if not _launched_side_by_side(trace.launches):
        return [trace]
    if not count <= len(trace.gpu.distinct_pids) <= limits.MERGED_PROCESSES:
        batch.report(None, _INSEPARABLE.format(count))
        return [trace]
    return list(_by_launcher(trace))


def _label(pid: object) -> str:
    """What a merger wrote before a process's or a device's number."""
    found = _LABELLED_PID.fullmatch(str(pid)[:_LONGEST_PID])
    return found[1] if found else ""


def _by_label(trace: Process, labels: list[str]) -> Iterator[Process]:
    sorts = (trace.gpu, trace.launches, trace.scopes)
    labels_of_pids = [np.array([_label(pid) for pid in events.distinct_pids], str) for events in sorts]
    for label, rank in zip(labels, _ranks_in(labels), strict=True):
        gpu, launches, scopes = (
            _of_pids(events, own == label) for events, own in zip(sorts, labels_of_pids, strict=True)
        )
        yield Process(gpu, launches, scopes, rank)


def _ranks_in(labels: list[str]) -> list[int | None]:
    """A number that repeats counts within a group, such as a pipeline stage, and is no rank."""
    matches = [_RANK_IN_LABEL.search(label) for label in labels]
    ranks = [int(match[1]) if match else None for match in matches]
    tell_all_apart = len(set(ranks) - {None}) == len(labels)
    return ranks if tell_all_apart else [None] * len(labels)


def _launched_side_by_side(launches: Events) -> bool:
    """Whether several processes launched work at the same time. Successive traces of one rank do not."""
    if len(launches.distinct_pids) < 2:
        return False
    in_order_of_time = launches["pid"][np.argsort(launches["ts"], kind="stable")]
    turns = np.count_nonzero(np.diff(in_order_of_time)) + 1
    return bool(turns > len(launches.distinct_pids))


def _by_launcher(trace: Process) -> Iterator[Process]:
    launchers = _launcher_of_each_gpu(trace)
    for code in dict.fromkeys(launchers.tolist()):
        pid = trace.launches.distinct_pids[code]
        is_own_scope = np.array([other == pid for other in trace.scopes.distinct_pids], bool)
        yield Process(
            gpu=_of_pids(trace.gpu, launchers == code),
            launches=trace.launches.only(trace.launches["pid"] == code),
            scopes=_of_pids(trace.scopes, is_own_scope),
        )


def _launcher_of_each_gpu(trace: Process) -> Array:
    """For each pid of the GPU events, the process that launched most of them.

    Ranks that do the same work use the same ids. Among those the order decides, which merging keeps.
    """
    gpu, launches = trace.gpu, trace.launches
    process_count = len(launches.distinct_pids)
    chosen: list[int] = []
    for code in range(len(gpu.distinct_pids)):
        is_launch_of_it = np.isin(launches["correlation"], gpu["correlation"][gpu["pid"] == code])
        launched = np.bincount(launches["pid"][is_launch_of_it], minlength=process_count)
        is_taken = np.isin(np.arange(process_count), chosen)
        chosen.append(int(np.lexsort((-launched, is_taken))[0]))
    return np.array(chosen)


def _of_pids(events: Events, is_wanted: Array) -> Events:
    return events.only(is_wanted[events["pid"]])
