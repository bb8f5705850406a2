"""Tells apart the GPUs of a job whose traces give no ranks: every host, or every process, may have a device 0."""

from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from parsers.core.natural_order import naturally_sorted

_LEAST_OVERLAP = 0.5  # of the shorter of two tracks, for them to have been recorded together
_CLOCK_ERROR_NS = 2e9  # between two hosts


class _Recording(NamedTuple):
    track: int
    host: str
    file: str
    device: int
    start_ns: float
    end_ns: float


def numbered_members(tracks: pd.DataFrame) -> pd.DataFrame:
    """The `window` and `member` of the tracks of each run in which one device's number is used twice at a time.

    Members are counted in order of host, file and device, which is the usual order of ranks.
    """
    places: dict[int, tuple[int, int]] = {}
    is_of_rankless_run = tracks.groupby("run")["rank"].transform("count") == 0
    for _, run in tracks[is_of_rankless_run].groupby("run"):
        windows = _windows_of_all_hosts(_recordings(run))
        if any(map(_repeats_a_device, windows)):
            for window, recordings in enumerate(windows):
                places |= {track: (window, member) for member, track in enumerate(_in_order_of_place(recordings))}
    return pd.DataFrame(list(places.values()), index=list(places), columns=["window", "member"], dtype=int)


def labels(tracks: pd.DataFrame, numbered: "pd.Index[int]") -> "pd.Series[str]":
    """What to call each track. One that was `numbered` gets as much of its place as tells it from the others."""
    devices = ("device " + tracks["device"].astype("str")).fillna("an unnamed rank")
    chosen = ("rank " + tracks["rank"].astype("str")).fillna(devices)
    for _, window in tracks.loc[numbered].groupby(["run", "window"]):
        device = devices[window.index]
        file_names = [PurePath(file).name for file in window["file"]]
        candidates = (
            device + " on " + window["host"],
            device + " of " + pd.Series(file_names, window.index),
            device + " (member " + window["member"].astype("str") + ")",
        )
        chosen[window.index] = next(names for names in candidates if names.nunique() == len(window))
    return chosen


def _recordings(run: pd.DataFrame) -> list[_Recording]:
    """The tracks that have times, in order of start."""
    timed = run.dropna(subset=["origin_ns", "span_ns"]).sort_values("origin_ns", kind="stable")
    starts = (timed["origin_ns"] - timed["origin_ns"].min()).astype(float)
    columns = (timed["host"].fillna(""), timed["file"], timed["device"].fillna(-1), starts, starts + timed["span_ns"])
    return [_Recording(*values) for values in zip(timed.index, *columns, strict=True)]


def _windows_of_all_hosts(recordings: list[_Recording]) -> list[list[_Recording]]:
    """Hosts that recorded the same number of windows are paired by order: their clocks may be a whole window apart."""
    hosts = {recording.host for recording in recordings}
    of_each_host = [_windows([each for each in recordings if each.host == host]) for host in hosts]
    counts = {len(windows) for windows in of_each_host}
    if len(counts) == 1 and counts != {1}:
        return [list(chain(*nth_windows)) for nth_windows in zip(*of_each_host, strict=True)]
    return _windows(recordings)


def _windows(recordings: list[_Recording]) -> list[list[_Recording]]:
    windows: list[list[_Recording]] = []
    first_of_host: dict[str, _Recording] = {}  # in the last window
    for recording in recordings:
        if not windows or not _are_simultaneous(first_of_host.get(recording.host, windows[-1][0]), recording):
            windows.append([])
            first_of_host = {}
        windows[-1].append(recording)
        first_of_host.setdefault(recording.host, recording)
    return windows


def _are_simultaneous(earlier: _Recording, later: _Recording) -> bool:
    overlap_ns = min(earlier.end_ns, later.end_ns) - later.start_ns
    if earlier.host != later.host:
        overlap_ns += _CLOCK_ERROR_NS
    shorter_ns = min(earlier.end_ns - earlier.start_ns, later.end_ns - later.start_ns)
    return overlap_ns > _LEAST_OVERLAP * shorter_ns


def _repeats_a_device(window: list[_Recording]) -> bool:
    return len({recording.device for recording in window}) < len(window)


def _in_order_of_place(window: list[_Recording]) -> list[int]:
    tracks = {f"{each.host} {each.file} {each.device} {each.track}": each.track for each in window}
    return [tracks[place] for place in naturally_sorted(tracks)]
