"""Sets the clocks of a window's tracks against each other."""

from parsers.core.tables.data import Data
from parsers.kernels.analysis.ops import ROOTED
from parsers.kernels.analysis.waiting import arrivals


def clock_shifts(data: Data, reference: int) -> dict[int, float]:
    """What to add to a track's times to get the reference's, for the tracks that collectives link to it.

    Ranks leave a collective together. Those that share none with the reference are reached through others.
    """
    calls = data.derived(arrivals).dropna(subset="end_ns")
    calls = calls.loc[(calls["ranks"] > 1) & ~calls["op"].isin(ROOTED), ["track", "id", "end_ns"]]
    shifts = {reference: 0.0}
    while True:
        aligned_ends = calls["end_ns"] + calls["track"].map(shifts)
        common_ends = aligned_ends.groupby(calls["id"]).transform("median")
        misfits = (common_ends - calls["end_ns"])[aligned_ends.isna()]
        reached = misfits.groupby(calls["track"]).median().dropna()
        if reached.empty:
            return shifts
        shifts |= zip(reached.index.tolist(), reached.tolist(), strict=True)
