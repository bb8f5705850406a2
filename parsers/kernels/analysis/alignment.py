"""Pairs one rank's communication kernels with another's, whatever their clocks say and whichever calls one lacks.

Ranks enter a collective at different times but leave it together. So the right offset between two clocks is the
one under which the kernels' ends coincide, and under it the two kernels of a pair must overlap.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from parsers.core.model.figures import Array

NONE = -1

_TOGETHER_NS = 20e3  # ends this close count as coinciding
_SLACK_NS = 50e3  # the error allowed in a clock's offset
_MOST_DRIFT = 200e-6
_TRUSTED_SHARE = 0.8
_PREFERENCE_FOR_ORDER = 1.25
_SHIFTS = np.arange(-8, 9)
_SAMPLE = 64
_NAME_STRIDE = 2**51  # more nanoseconds than any trace spans, so that one number can sort by name and time


@dataclass(frozen=True)
class Strand:
    """One track's calls in one process group, in order."""

    rows: Array
    starts: Array
    ends: Array
    names: Array  # small whole numbers
    sizes: Array  # NaN where unknown, or where ranks may differ
    rooted: Array  # need not overlap: see names.ROOTED
    sequences: Array  # the trace's own numbers; NaN where it has none

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Array) -> "Strand":
        return Strand(*(getattr(self, field.name)[places] for field in fields(self)))

    def moved(self, by: Array | float) -> "Strand":
        return replace(self, starts=self.starts + by, ends=self.ends + by)

    @property
    def timed(self) -> bool:
        return not np.isnan(self.starts).all()


@dataclass(frozen=True)
class Pairing:
    strand: Strand  # on the reference's clock
    partners: Array  # for each of its calls, a place in the reference
    expected: int  # the pairs that there would be if nothing were amiss
    by_sequence: bool = False

    @property
    def pairs(self) -> int:
        return int(np.count_nonzero(self.partners != NONE))

    @property
    def trusted(self) -> bool:
        return self.pairs >= _TRUSTED_SHARE * self.expected or self.pairs == self.expected - 1 > 2


def pair(reference: Strand, other: Strand) -> Pairing:
    if not (np.isnan(reference.sequences).any() or np.isnan(other.sequences).any()):
        pairing = _audited(reference, other, _same_keys(reference.sequences, other.sequences))
        if pairing.trusted:
            return replace(pairing, by_sequence=True)
    if reference.timed and other.timed:
        return _by_time(reference, other)
    # Without times, nothing could show where a call is missing.
    alike = np.array_equal(np.sort(reference.names), np.sort(other.names))
    return Pairing(other, _same_keys(reference.names, other.names) if alike else np.full(len(other), NONE), len(other))


def overlapping(reference: Strand, other: Strand) -> Array:
    """Partners on one clock: calls of one name whose ends are nearest to each other, if they overlap."""
    forth, back = _nearest(reference, other.names, other.ends)[0], _nearest(other, reference.names, reference.ends)[0]
    mutual = back[forth] == np.arange(len(other))
    return np.where(mutual & _alike(reference.take(forth), other) & _overlap(reference.take(forth), other), forth, NONE)


def _by_time(reference: Strand, other: Strand) -> Pairing:
    in_order, to_beat = None, -1.0
    if np.array_equal(reference.names, other.names):
        in_order = _audited(reference, other, np.arange(len(other)))
        if in_order.pairs == len(other):
            misfits = reference.ends - in_order.strand.ends
            if np.median(np.abs(misfits)) <= _TOGETHER_NS / 4:
                return in_order
            to_beat = float(_closeness(misfits).mean()) * _PREFERENCE_FOR_ORDER
    offset, closeness = _best_offset(reference, other)
    if in_order and closeness <= to_beat:
        return in_order
    other = other.moved(offset)
    other = _on_clock_of(reference, other, overlapping(reference, other))
    return _audited(reference, other, _with_rooted(reference, other, overlapping(reference, other)))


def _best_offset(reference: Strand, other: Strand) -> tuple[float, float]:
    """Tries a few calls against those near the same place, counted from either end of the reference."""
    anchors = len(other) * np.arange(1, 4) // 4
    shifts = np.union1d(_SHIFTS, _SHIFTS + len(reference) - len(other))
    places = np.clip(anchors[:, None] + shifts, 0, len(reference) - 1)
    offsets = np.union1d(reference.ends[places] - other.ends[anchors, None], 0)[:, None]
    sample = other.take(np.linspace(0, len(other) - 1, min(len(other), _SAMPLE)).astype(int))
    misfits = _nearest(reference, sample.names, sample.ends + offsets)[1]
    # An anchor's own end may be off, which the typical misfit corrects.
    corrections = np.median(misfits, axis=1, keepdims=True)
    offsets, misfits = np.append(offsets, offsets + corrections), np.vstack([misfits, misfits - corrections])
    scores = np.where(np.abs(offsets) < _NAME_STRIDE / 4, _closeness(misfits).mean(axis=1), 0)
    best = np.lexsort((np.abs(offsets), -scores.round(3)))[0]
    return float(offsets[best]), float(scores[best])


def _closeness(misfits: Array) -> Array:
    closeness: Array = 1 / (1 + np.abs(misfits) / _TOGETHER_NS)
    return closeness


def _nearest(strand: Strand, names: Array, ends: Array) -> tuple[Array, Array]:
    """The strand's call of each name that ends nearest to each time, and how much later it ends."""
    keys = strand.names * _NAME_STRIDE + strand.ends.astype(np.int64)
    wanted = names * _NAME_STRIDE + ends.astype(np.int64)
    order = np.argsort(keys)
    keys = keys[order]
    places = np.searchsorted(keys[:-1] + np.diff(keys) // 2, wanted)
    return order[places], keys[places] - wanted


def _same_keys(reference: Array, other: Array) -> Array:
    """The nth call with a key pairs with the reference's nth with that key."""
    theirs, ours = np.argsort(reference, kind="stable"), np.argsort(other, kind="stable")
    keys = other[ours]
    places = np.searchsorted(reference[theirs], keys) + np.arange(len(keys)) - np.searchsorted(keys, keys)
    found = places < np.searchsorted(reference[theirs], keys, side="right")
    partners = np.full(len(other), NONE)
    partners[ours[found]] = theirs[places[found]]
    return partners


def _with_rooted(reference: Strand, other: Strand, partners: Array) -> Array:
    """A broadcast's root may be gone before the others come, so such calls pair by the places of their neighbours."""
    paired, lonely = np.flatnonzero(partners != NONE), np.flatnonzero((partners == NONE) & other.rooted)
    if len(paired):
        shifts, after = partners[paired] - paired, np.searchsorted(paired, lonely)
        places = lonely + shifts[np.maximum(after - 1, 0)]
        undisputed = places == lonely + shifts[np.minimum(after, len(paired) - 1)]
        free = undisputed & (places >= 0) & (places < len(reference)) & ~np.isin(places, partners)
        partners[lonely[free]] = places[free]
    return partners


def _on_clock_of(reference: Strand, other: Strand, partners: Array) -> Strand:
    """Takes out the offset between the clocks and, in a long trace, their drift."""
    paired = partners != NONE
    if not paired.any():
        return other
    times, gaps = other.ends[paired], reference.ends[partners[paired]] - other.ends[paired]
    drift, half = 0.0, len(times) // 2
    if half >= 8 and (elapsed := times[half + half // 2] - times[half // 2]) > 0:
        drift = np.clip((np.median(gaps[half:]) - np.median(gaps[:half])) / elapsed, -_MOST_DRIFT, _MOST_DRIFT)
    return other.moved(np.median(gaps - drift * times) + drift * other.ends)


def _audited(reference: Strand, other: Strand, partners: Array) -> Pairing:
    other = _on_clock_of(reference, other, partners)
    theirs = reference.take(partners)
    sound = (partners != NONE) & _alike(theirs, other) & (_overlap(theirs, other) | other.rooted)
    # Traces may begin and end at different calls, but most of the shorter one must lie within the longer.
    shared = max(_count_during(reference, other), _count_during(other, reference))
    return Pairing(other, np.where(sound, partners, NONE), max(shared, (2 * min(len(other), len(reference)) + 2) // 3))


def _count_during(counted: Strand, span: Strand) -> int:
    during = (counted.ends >= span.starts.min() - _SLACK_NS) & (counted.starts <= span.ends.max() + _SLACK_NS)
    return int(np.count_nonzero(during))


def _alike(ours: Strand, theirs: Strand) -> Array:
    alike: Array = (ours.names == theirs.names) & ~(np.abs(ours.sizes - theirs.sizes) > 0)
    return alike


def _overlap(ours: Strand, theirs: Strand) -> Array:
    overlap: Array = np.maximum(ours.starts, theirs.starts) <= np.minimum(ours.ends, theirs.ends) + _SLACK_NS
    return overlap
