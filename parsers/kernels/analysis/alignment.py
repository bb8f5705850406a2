"""Pairs one rank's communication kernels with another's, whatever their clocks say and whichever calls one lacks.

Ranks enter a collective at different times but leave it together. So the right offset between two clocks is the
one under which the kernels' ends coincide, and under it the two kernels of a pair must overlap.

Throughout, `partners` holds for each call of `other` its position in `reference`, or UNPAIRED. A misfit is the time
between the ends of two calls.
"""

import math
from dataclasses import dataclass, fields, replace
from fractions import Fraction

import numpy as np

from parsers.core.model.figures import Array

UNPAIRED = -1

_TOGETHER_NS = 20e3  # ends this close count as coinciding
_CLOCK_ERROR_NS = 50e3  # the error allowed in a clock's offset
_LEAST_OVERLAP = Fraction(2, 3)  # of the shorter of two traces
_MOST_DRIFT = 200e-6  # of one clock against another, in seconds a second
_FEWEST_PAIRS_FOR_DRIFT = 16

_TRUSTED_SHARE = 0.8  # of the expected pairs
_FEWEST_PAIRS_WITH_ONE_MISSING = 3  # among so few calls, a single missing one is already more than that share allows

# Pairing in order is kept without a search if its median misfit is this small,
_CERTAIN_MISFIT_NS = _TOGETHER_NS / 4
# and otherwise unless the search finds an offset that fits better by this factor.
_PREFERENCE_FOR_ORDER = 1.25

_SHIFTS = np.arange(-8, 9)  # how many calls away from its own position the search looks for a call's partner
_SAMPLED_CALLS = 64  # on which the search scores each offset
_SCORE_DIGITS = 3  # of offsets that score alike to this precision, the smallest wins

_NAME_STRIDE = 2**51  # more nanoseconds than any trace spans, so that one number can sort by name and time
_LARGEST_OFFSET_NS = _NAME_STRIDE / 4  # a larger one could carry a call among those of another name


@dataclass(frozen=True)
class TrackCalls:
    """One track's calls in one process group, in order, as columns."""

    rows: Array  # in the table of all communication kernels
    starts: Array
    ends: Array
    names: Array  # as small whole numbers
    sizes: Array  # NaN where unknown, or where ranks may differ
    rooted: Array  # whether the call need not overlap its partners: see ops.ROOTED
    sequences: Array  # the trace's own numbers; NaN where it has none

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Array) -> "TrackCalls":
        return TrackCalls(*(getattr(self, field.name)[positions] for field in fields(self)))

    def shifted(self, by_ns: Array | float) -> "TrackCalls":
        return replace(self, starts=self.starts + by_ns, ends=self.ends + by_ns)

    @property
    def has_times(self) -> bool:
        return not np.isnan(self.starts).all()

    @property
    def has_sequences(self) -> bool:
        return not np.isnan(self.sequences).any()


@dataclass(frozen=True)
class Pairing:
    calls: TrackCalls  # on the reference's clock
    partners: Array
    expected_pairs: int  # if nothing were amiss
    by_sequence: bool = False

    @property
    def pairs(self) -> int:
        return int(np.count_nonzero(self.partners != UNPAIRED))

    @property
    def trusted(self) -> bool:
        if self.pairs >= _TRUSTED_SHARE * self.expected_pairs:
            return True
        one_is_missing = self.pairs == self.expected_pairs - 1
        return one_is_missing and self.pairs >= _FEWEST_PAIRS_WITH_ONE_MISSING


def pair(reference: TrackCalls, other: TrackCalls) -> Pairing:
    """Pairs by the trace's sequence numbers if they prove right, else by time, and without times by name."""
    if reference.has_sequences and other.has_sequences:
        pairing = _checked(reference, other, _partners_by_key(reference.sequences, other.sequences))
        if pairing.trusted:
            return replace(pairing, by_sequence=True)
    if reference.has_times and other.has_times:
        return _pair_by_time(reference, other)
    return _pair_by_name(reference, other)


def overlapping_partners(reference: TrackCalls, other: TrackCalls) -> Array:
    """Pairs calls of one name whose ends are nearest to each other, if they overlap. Both must be on one clock."""
    nearest_in_reference, _ = _nearest(reference, other.names, other.ends)
    nearest_in_other, _ = _nearest(other, reference.names, reference.ends)
    mutual = nearest_in_other[nearest_in_reference] == np.arange(len(other))
    candidates = reference.take(nearest_in_reference)
    paired = mutual & _same_name_and_size(candidates, other) & _overlap(candidates, other)
    return np.where(paired, nearest_in_reference, UNPAIRED)


def _pair_by_name(reference: TrackCalls, other: TrackCalls) -> Pairing:
    """Pairs all calls or none: without times, nothing could show where a call is missing."""
    if np.array_equal(np.sort(reference.names), np.sort(other.names)):
        partners = _partners_by_key(reference.names, other.names)
    else:
        partners = np.full(len(other), UNPAIRED)
    return Pairing(other, partners, expected_pairs=len(other))


def _pair_by_time(reference: TrackCalls, other: TrackCalls) -> Pairing:
    """Pairs the calls in order, unless another offset between the clocks fits clearly better."""
    in_order = _pair_in_order(reference, other)
    if in_order is None:
        offset, _ = _best_offset(reference, other)
        return _pair_at_offset(reference, other, offset)

    misfits = reference.ends - in_order.calls.ends
    if np.median(np.abs(misfits)) <= _CERTAIN_MISFIT_NS:
        return in_order
    offset, score = _best_offset(reference, other)
    score_in_order = float(_closeness(misfits).mean())
    if score <= score_in_order * _PREFERENCE_FOR_ORDER:
        return in_order
    return _pair_at_offset(reference, other, offset)


def _pair_in_order(reference: TrackCalls, other: TrackCalls) -> Pairing | None:
    """Pairs each call with the one at its own position, or returns None unless every such pair passes the checks."""
    if not np.array_equal(reference.names, other.names):
        return None
    pairing = _checked(reference, other, np.arange(len(other)))
    return pairing if pairing.pairs == len(other) else None


def _pair_at_offset(reference: TrackCalls, other: TrackCalls, offset: float) -> Pairing:
    """Pairs twice: the pairs found under the rough offset give the exact offset and the drift."""
    other = other.shifted(offset)
    other = _on_clock_of(reference, other, overlapping_partners(reference, other))
    partners = overlapping_partners(reference, other)
    _add_rooted_partners(reference, other, partners)
    return _checked(reference, other, partners)


def _best_offset(reference: TrackCalls, other: TrackCalls) -> tuple[float, float]:
    """The offset to add to `other` under which its ends best meet the reference's, and its score from 0 to 1."""
    offsets = _candidate_offsets(reference, other)[:, None]
    sample_size = min(len(other), _SAMPLED_CALLS)
    sample = other.take(np.linspace(0, len(other) - 1, sample_size).astype(int))
    _, misfits = _nearest(reference, sample.names, sample.ends + offsets)  # offsets × sampled calls

    # A candidate comes from one call, whose own end may be off. So each is also tried with its median misfit added.
    corrections = np.median(misfits, axis=1, keepdims=True)
    offsets = np.append(offsets, offsets + corrections)
    misfits = np.vstack([misfits, misfits - corrections])

    scores = np.where(np.abs(offsets) < _LARGEST_OFFSET_NS, _closeness(misfits).mean(axis=1), 0)
    best = np.lexsort((np.abs(offsets), -scores.round(_SCORE_DIGITS)))[0]
    return float(offsets[best]), float(scores[best])


def _candidate_offsets(reference: TrackCalls, other: TrackCalls) -> Array:
    """Zero, and the offsets that make one of three calls end with a call near the same position in the reference."""
    quartiles = len(other) * np.arange(1, 4) // 4
    shifts_from_the_end = _SHIFTS + len(reference) - len(other)
    shifts = np.union1d(_SHIFTS, shifts_from_the_end)
    nearby = np.clip(quartiles[:, None] + shifts, 0, len(reference) - 1)
    return np.union1d(reference.ends[nearby] - other.ends[quartiles, None], 0)


def _closeness(misfits: Array) -> Array:
    """1 for ends that coincide exactly, falling towards 0 as they lie further apart."""
    closeness: Array = 1 / (1 + np.abs(misfits) / _TOGETHER_NS)
    return closeness


def _nearest(calls: TrackCalls, names: Array, ends: Array) -> tuple[Array, Array]:
    """For each name and time, the position of the call of that name that ends nearest, and how much later it ends."""
    keys = calls.names * _NAME_STRIDE + calls.ends.astype(np.int64)
    wanted = names * _NAME_STRIDE + ends.astype(np.int64)
    order = np.argsort(keys)
    sorted_keys = keys[order]
    midpoints = sorted_keys[:-1] + np.diff(sorted_keys) // 2
    nearest = np.searchsorted(midpoints, wanted)
    return order[nearest], sorted_keys[nearest] - wanted


def _partners_by_key(reference_keys: Array, other_keys: Array) -> Array:
    """Pairs the nth call that has a key with the reference's nth call that has the same key."""
    reference_order = np.argsort(reference_keys, kind="stable")
    other_order = np.argsort(other_keys, kind="stable")
    available = reference_keys[reference_order]
    wanted = other_keys[other_order]

    nth = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    positions = np.searchsorted(available, wanted) + nth
    found = positions < np.searchsorted(available, wanted, side="right")

    partners = np.full(len(other_keys), UNPAIRED)
    partners[other_order[found]] = reference_order[positions[found]]
    return partners


def _add_rooted_partners(reference: TrackCalls, other: TrackCalls, partners: Array) -> None:
    """Pairs rooted calls by the positions of the paired calls before and after them, where those two agree.

    Time cannot pair them: a broadcast's root may be gone before the others come.
    """
    paired = np.flatnonzero(partners != UNPAIRED)
    if not len(paired):
        return
    unpaired = np.flatnonzero((partners == UNPAIRED) & other.rooted)
    shifts = partners[paired] - paired
    following = np.searchsorted(paired, unpaired)
    shift_before = shifts[np.maximum(following - 1, 0)]
    shift_after = shifts[np.minimum(following, len(paired) - 1)]

    positions = unpaired + shift_before
    exists = (positions >= 0) & (positions < len(reference))
    is_free = ~np.isin(positions, partners)
    found = (shift_before == shift_after) & exists & is_free
    partners[unpaired[found]] = positions[found]


def _on_clock_of(reference: TrackCalls, other: TrackCalls, partners: Array) -> TrackCalls:
    """Takes out the offset between the clocks and, in a long trace, their drift."""
    paired = partners != UNPAIRED
    if not paired.any():
        return other
    times = other.ends[paired]
    misfits = reference.ends[partners[paired]] - times
    drift = _drift(times, misfits)
    offset = np.median(misfits - drift * times)
    return other.shifted(offset + drift * other.ends)


def _drift(times: Array, misfits: Array) -> float:
    """How fast the misfit grows, from its medians in the first and the second half of the trace."""
    if len(times) < _FEWEST_PAIRS_FOR_DRIFT:
        return 0.0
    half = len(times) // 2
    elapsed = times[half + half // 2] - times[half // 2]
    if elapsed > 0:
        growth = np.median(misfits[half:]) - np.median(misfits[:half])
        return float(np.clip(growth / elapsed, -_MOST_DRIFT, _MOST_DRIFT))
    return 0.0


def _checked(reference: TrackCalls, other: TrackCalls, partners: Array) -> Pairing:
    """Keeps the pairs that agree in name and size, and that overlap once they are on one clock."""
    other = _on_clock_of(reference, other, partners)
    candidates = reference.take(partners)
    times_agree = _overlap(candidates, other) | other.rooted
    valid = (partners != UNPAIRED) & _same_name_and_size(candidates, other) & times_agree
    return Pairing(other, np.where(valid, partners, UNPAIRED), _expected_pairs(reference, other))


def _expected_pairs(reference: TrackCalls, other: TrackCalls) -> int:
    """Counts the calls in the time that both traces cover.

    Traces may begin and end at different calls, but most of the shorter one must lie within the longer.
    """
    in_common = max(_count_during(reference, other), _count_during(other, reference))
    shorter = min(len(other), len(reference))
    return max(in_common, math.ceil(_LEAST_OVERLAP * shorter))


def _count_during(calls: TrackCalls, span: TrackCalls) -> int:
    first = span.starts.min() - _CLOCK_ERROR_NS
    last = span.ends.max() + _CLOCK_ERROR_NS
    return int(np.count_nonzero((calls.ends >= first) & (calls.starts <= last)))


def _same_name_and_size(ours: TrackCalls, theirs: TrackCalls) -> Array:
    sizes_differ = np.abs(ours.sizes - theirs.sizes) > 0  # false where either is NaN
    same: Array = (ours.names == theirs.names) & ~sizes_differ
    return same


def _overlap(ours: TrackCalls, theirs: TrackCalls) -> Array:
    later_start = np.maximum(ours.starts, theirs.starts)
    earlier_end = np.minimum(ours.ends, theirs.ends)
    overlap: Array = later_start <= earlier_end + _CLOCK_ERROR_NS
    return overlap
