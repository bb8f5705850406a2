"""Annotations, and the kernels that were launched within them.

Any thread of the process counts: the backward pass launches from the autograd thread, and its range lies on the main
one.
"""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.contents import has_ranges
from parsers.kernels.analysis.host import Host, host_of
from parsers.kernels.analysis.intervals import shortest_holders
from parsers.kernels.analysis.traces import NS_PER_MS, PLACE, events_of, events_of_track, tracks_of
from parsers.kernels.records import COPY, Role
from parsers.kernels.records.linking import NOT_FOUND, values_at

_SUMS = ["calls", "kernels", "total_ms", "host_ms"]


def totals_by_range(data: Data) -> pd.DataFrame:
    """A row for each run and name, with the place of its longest call."""
    tracks = tracks_of(data)
    if not data.derived(has_ranges):
        return pd.DataFrame(columns=["run", "range", *_SUMS, *PLACE])
    calls = pd.concat([_calls_of_ranges(data, track) for track in tracks.index], ignore_index=True)
    # A process that drives several GPUs is the host of each.
    repeats_a_host = tracks.duplicated(["file", "host_first", "host_events"]).to_numpy()[calls["track"]]
    calls.loc[repeats_a_host, ["calls", "host_ms"]] = 0
    by_name = calls.join(tracks["run"], on="track").groupby(["run", "range"])
    totals = by_name[_SUMS].sum()
    longest = calls.loc[by_name["host_ms"].idxmax(), PLACE]
    return totals.join(longest.set_axis(totals.index)).reset_index()


def _calls_of_ranges(data: Data, track: int) -> pd.DataFrame:
    host = host_of(data, track)
    rows = host.rows(Role.RANGE)
    calls = pd.DataFrame({"range": host.names_at(rows), "start_ns": host.starts[rows], "end_ns": host.ends[rows]})
    calls = calls.sort_values("start_ns")
    # What an earlier call of the same name already holds is not counted again.
    reach = calls.groupby("range")["end_ns"].cummax().groupby(calls["range"]).shift()
    new_starts = np.minimum(np.fmax(calls["start_ns"], reach), calls["end_ns"])

    events = events_of_track(data, track)
    kernels = _in_order_of_launch(host)
    kernels = kernels[events["class_code"].to_numpy()[kernels] != COPY]
    firsts, stops = np.searchsorted(host.launch_times[kernels], np.array([new_starts, calls["end_ns"]]))
    time_before = np.append(0, events["dur_ns"].to_numpy()[kernels].cumsum())
    return calls.assign(
        track=track,
        calls=1,
        kernels=stops - firsts,
        total_ms=(time_before[stops] - time_before[firsts]) / NS_PER_MS,
        host_ms=(calls["end_ns"] - new_starts) / NS_PER_MS,
    )


def range_of_each_event(data: Data, preferred: str = "") -> pd.Categorical:
    """The innermost range around each event's launch, or the `preferred` one wherever that is around it."""
    codes = np.full(len(events_of(data)), NOT_FOUND, np.int32)
    code_of_name: dict[str, int] = {}
    for track in tracks_of(data).index if data.derived(has_ranges) else ():
        host = host_of(data, track)
        own_codes = values_at(host.codes, _ranges_around_launches(host, preferred), NOT_FOUND)
        common_codes = np.full(len(host.names), NOT_FOUND)
        for code in np.unique(own_codes[own_codes != NOT_FOUND]):
            common_codes[code] = code_of_name.setdefault(host.names[code], len(code_of_name))
        codes[events_of_track(data, track).index] = values_at(common_codes, own_codes, NOT_FOUND)
    return pd.Categorical.from_codes(codes, pd.Index(list(code_of_name), dtype="str"))


def _ranges_around_launches(host: Host, preferred: str) -> Array:
    """A range of the launching thread goes before any other thread's."""
    ranges = host.rows(Role.RANGE)
    lengths = host.ends[ranges] - host.starts[ranges]
    is_preferred = host.names_at(ranges) == preferred
    launched = _in_order_of_launch(host)
    threads = host.threads[host.launches[launched]]
    found = np.full(len(host.launches), NOT_FOUND)
    for thread in np.unique(threads):
        own = launched[threads == thread]
        firsts, stops = np.searchsorted(host.launch_times[own], [host.starts[ranges], host.ends[ranges]])
        ranking = np.where(host.threads[ranges] == thread, lengths, lengths + lengths.max(initial=0))
        ranking[is_preferred] = 0
        found[own] = values_at(ranges, shortest_holders(firsts, stops, ranking, len(own)), NOT_FOUND)
    return found


def _in_order_of_launch(host: Host) -> Array:
    """The positions of the track's events whose launch is known."""
    times = host.launch_times
    launched = np.flatnonzero(~np.isnan(times))
    return launched[np.argsort(times[launched], kind="stable")]
