"""The rule `exposed_comm`: communication that no compute kernel hides, and why it takes so long."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, rows_of
from parsers.core.quantities import SIZE, number, quantity
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.kernels.analysis.exposure import SMALL_BYTES, Limit
from parsers.kernels.analysis.losses import LEAST_SHARE, Loss, communication_losses, largest_messages
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.findings.straggler import stragglers
from parsers.kernels.findings.wording import how_much, in_ms, on_which_rank, subject_of, track_row
from parsers.kernels.labels import message_name

_WARNING_SHARE = 0.2  # of the steps' time; healthy sharded jobs expose up to that much
_MOST_NAMED = 2
_WORTH_NAMING = 0.1  # of the exposed time
_UNKNOWN = "unknown"
_DOUBT = " It may also be waiting for ranks whose traces are not here."

_BRIEF: dict[str, str] = {
    Limit.WAITING: "waiting for ranks",
    Limit.SMALL: "small messages",
    Limit.SLOW: "slow for its size",
}


def exposed_comm(data: Data) -> Iterator[Finding]:
    for loss in communication_losses(data):
        if loss.certain_share < LEAST_SHARE:
            continue
        track = track_row(data, loss.track)
        messages = largest_messages(loss)
        limit = str(messages["share"].groupby(messages["limit"].fillna(_UNKNOWN)).sum().idxmax())
        may_wait = limit not in (Limit.WAITING, _UNKNOWN) and _lacks_ranks(data, loss)
        on_rank = on_which_rank(data, track)
        opening = f"Communication that no compute hides takes {how_much(loss)}{on_rank}"
        doubt = _DOUBT if may_wait else ""
        finding = Finding(
            severity="warning" if loss.certain_share >= _WARNING_SHARE else "info",
            run=track["run"],
            rule="exposed_comm",
            subject=subject_of(track),
            message=f"{opening}{_largest(messages)}. {_why(data, loss, messages, limit)}{doubt}",
            evidence=rows_of("kernels.communication", run=track["run"]),
            title=f"{loss.share:.0%} of the time{on_rank} is exposed communication{_brief(limit, may_wait)}",
            rank=track["rank"],
            host=track["host"] or None,
            gain_ms=loss.gain_ms,
        )
        straggler = _straggler_beside(data, loss)
        yield finding.explained_by(straggler) if straggler else finding


def _brief(limit: str, may_wait: bool) -> str:
    if limit not in _BRIEF:
        return ""
    return f": {_BRIEF[limit]}, or waiting" if may_wait else f": {_BRIEF[limit]}"


def _largest(messages: pd.DataFrame) -> str:
    named = messages.dropna(subset="op").head(_MOST_NAMED)
    if not (named["share"] >= _WORTH_NAMING).any():  # many sizes
        shares = messages.groupby("op")["share"].sum().nlargest(_MOST_NAMED)
        parts = [f"{op} ({share:.0%})" for op, share in shares.items() if share >= _WORTH_NAMING]
    else:
        parts = [f"{message_name(row)} ({row['share']:.0%})" for row in rows_in(named) if row["share"] >= _WORTH_NAMING]
    return f", above all {' and '.join(parts)}" if parts else ""


def _why(data: Data, loss: Loss, messages: pd.DataFrame, limit: str) -> str:
    if limit == _UNKNOWN:
        return "The trace has no message sizes: profile with record_shapes=True to see whether they are small or slow."
    alike = messages[messages["limit"] == limit]
    largest = next(rows_in(alike))
    speed = "" if largest["busbw_gb_s"] is None else f" at {number(largest['busbw_gb_s'], 3)} GB/s of bus bandwidth"
    match limit:
        case Limit.WAITING if _has_peers(data, loss):
            return (
                "Most of it is waiting for other ranks to arrive. See in Ranks which come last, and even out the work."
            )
        case Limit.WAITING:
            quickest, mean = in_ms(largest["transfer_ns"]), in_ms(largest["dur_ns"] / largest["calls"])
            return (
                f"Most of it is probably waiting for other ranks: {message_name(largest)} takes {quickest} at best, "
                f"but {mean} on average. Add their traces to see which is late."
            )
        case Limit.SMALL:
            calls = counted(round(loss.per_step(alike["calls"].sum())), "call")
            return (
                f"Most of it is latency, in {calls} of under {quantity(SMALL_BYTES, SIZE)}. "
                "Send fewer and larger messages: fuse them, or use larger buckets or batches."
            )
        case Limit.SLOW:
            return (
                f"It is slow for its size: {message_name(largest)} runs{speed}. "
                "Check the links with nccl-tests, and the transport with NCCL_DEBUG=INFO."
            )
        case _:
            return (
                f"The messages are large: {message_name(largest)} runs{speed or ' for long'}. "
                "Overlap them with compute, or send fewer bytes: bf16 gradients, or gradient accumulation."
            )


def _has_peers(data: Data, loss: Loss) -> bool:
    calls = data.derived(arrivals)
    return bool(((calls["track"] == loss.track) & (calls["ranks"] > 1)).any())


def _lacks_ranks(data: Data, loss: Loss) -> bool:
    """Whether most of the exposed time is in collectives of which some member's call is not here."""
    calls = loss.parts
    found = data.derived(arrivals)["ranks"].reindex(calls.index, fill_value=1)
    is_incomplete = found < calls["group_size"].astype(float)
    return bool(calls["exposed_ns"][is_incomplete].sum() > calls["exposed_ns"].sum() / 2)


def _straggler_beside(data: Data, loss: Loss) -> Finding | None:
    """The worst of its window, if without the waiting there would be no warning, or if that is most of it."""
    waiting_ns = loss.parts[["exposed_ns", "wait_ns"]].min(axis=1, skipna=False).sum()
    waiting = waiting_ns / loss.parts["exposed_ns"].sum()
    if waiting <= 1 / 2 and (1 - waiting) * loss.share >= _WARNING_SHARE:
        return None
    windows = tracks_of(data)["window_id"]
    found = (finding for track, finding in data.derived(stragglers).items() if windows[track] == windows[loss.track])
    return next(found, None)
