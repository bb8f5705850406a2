"""The rule `gpu_idle`: a GPU that waits for its host, and what the host does meanwhile."""

from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.model.findings import Finding, rows_of
from parsers.core.model.views import Row
from parsers.core.quantities import quantity
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.idling import Reason
from parsers.kernels.analysis.losses import LEAST_SHARE, NO_FAULT, Loss, idle_losses, largest_reasons, uncounted_waits
from parsers.kernels.analysis.traces import events_of_track
from parsers.kernels.findings.straggler import idle_stragglers
from parsers.kernels.findings.wording import cursor_on, how_much, in_ms, on_which_rank, subject_of, track_row

_WORTH_NAMING = 0.15  # of the idle time, for a second reason
_ONE_STALL = 0.5  # of the idle time, in a single gap
_FEWEST_STEPS_FOR_A_STALL = 3
_LONGEST_ACTIVITY = 70  # characters


class _Words(NamedTuple):
    brief: str  # for the title
    doing: str
    advice: str


_WORDS = {
    Reason.DATA_LOADER: _Words(
        "the data loader",
        "waiting for the data loader",
        "Try more workers, pin_memory and prefetching, or cheaper decoding.",
    ),
    Reason.LAUNCHES: _Words(
        "many tiny launches",
        "between launches, as the host cannot issue work fast enough",
        "Try CUDA graphs, torch.compile or a larger batch.",
    ),
    Reason.SYNCHRONISATION: _Words(
        "synchronisation",
        "after the host has waited for the GPU",
        "Keep values on the GPU: no .item(), .cpu() or print in the step, and non_blocking copies from pinned memory.",
    ),
    Reason.ALLOCATION: _Words(
        "memory allocation",
        "allocating or freeing memory",
        "Warm up first, drop empty_cache(), and try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
    ),
    Reason.COMPILATION: _Words(
        "compilation",
        "compiling, loading kernels or capturing graphs",
        "Profile after the warm-up. If it goes on, look for changing shapes with TORCH_LOGS=recompiles.",
    ),
    Reason.HOST_CODE: _Words(
        "other work on the host",
        "in longer pauses, while the host runs other code",
        "Move that work out of the step, or overlap it with the GPU's. with_stack=True or a range will name it.",
    ),
    Reason.NO_REQUESTS: _Words(
        "probably no requests",
        "in long lulls with no operator running, as in a server without requests",
        "If it had requests, look at its scheduler. If not, profile it under load.",
    ),
    Reason.PROFILER: _Words(
        "the profiler's own work", "in the profiler's own work", "Add a warm-up step to the profiler's schedule."
    ),
    Reason.UNSEEN_WORK: _Words(
        "work that the trace lacks",
        "waiting for something that the trace does not show, so the GPU may not be idle at all",
        "Look for work from before the trace, another process on this GPU, another GPU's event, or dropped events.",
    ),
    Reason.QUEUED: _Words(
        "latency between kernels",
        "latency between kernels that were already queued",
        "Fuse small kernels, as torch.compile does, or use a larger batch.",
    ),
    Reason.UNKNOWN: _Words(
        "cause not recorded",
        "before work whose launch is not recorded",
        "Profile the CPU as well, to see what the host does.",
    ),
}


def gpu_idle(data: Data) -> Iterator[Finding]:
    waits = uncounted_waits(data)
    for loss in idle_losses(data):
        track = track_row(data, loss.track)
        reasons = largest_reasons(loss)
        main = Reason(reasons.index[0])
        is_certain = loss.certain_share >= LEAST_SHARE
        sentences = [
            f"The GPU{on_which_rank(data, track)} is idle for {how_much(loss)}.",
            f"{reasons.iloc[0]:.0%} of that is {_doing(data, loss, main)}.",
            _WORDS[main].advice,
            *(
                f"Another {share:.0%} is {_doing(data, loss, Reason(str(reason)))}."
                for reason, share in reasons.iloc[1:2].items()
                if share >= _WORTH_NAMING
            ),
            *_one_stall(loss),
            *([_first_wait(waits.pop(track["run"])[1])] if track["run"] in waits else []),
            *_overhead(main, is_certain),
        ]
        finding = Finding(
            severity="warning" if is_certain else "info",
            run=track["run"],
            rule="gpu_idle",
            subject=subject_of(track),
            message=" ".join(sentences),
            evidence=rows_of("kernels.gaps", {"reason": main}, run=track["run"], **cursor_on(track)),
            title=f"The GPU{on_which_rank(data, track)} is idle {loss.share:.0%} of the time: {_WORDS[main].brief}",
            rank=track["rank"],
            host=track["host"] or None,
            gain_ms=loss.gain_ms,
        )
        straggler = data.derived(idle_stragglers).get(loss.track)
        yield finding.explained_by(straggler) if straggler else finding
    for number, wait_ms in waits.values():
        yield _late_start(track_row(data, number), wait_ms)


def _first_wait(wait_ms: float) -> str:
    return f"The first step waits {quantity(wait_ms, 'ms')} for its first GPU work, which is not counted as idle time."


def _late_start(track: Row, wait_ms: float) -> Finding:
    return Finding(
        severity="info",
        run=track["run"],
        rule="gpu_idle",
        subject=subject_of(track),
        message=f"{_first_wait(wait_ms)} Profile three steps or more to see whether every step does, and why.",
        evidence=rows_of("kernels.steps", None, run=track["run"], **cursor_on(track)),
        title=f"The first step's GPU work begins after {quantity(wait_ms, 'ms')}",
        rank=track["rank"],
        host=track["host"] or None,
    )


def _doing(data: Data, loss: Loss, reason: Reason) -> str:
    """The reason, with the figures or the host's activity that stand for it."""
    if reason is Reason.LAUNCHES:
        events = events_of_track(data, loss.track)
        count = round(loss.per_step(events["step"].count() if loss.steps else len(events)))
        launches = f"{count:,} kernels and copies{' a step' if loss.steps else ''}"
        return f"{_WORDS[reason].doing} ({launches}, with a median of {in_ms(events['dur_ns'].median())})"
    gaps = loss.parts[loss.parts["reason"] == reason]
    by_activity = gaps.groupby("host_activity", dropna=False)["dur_ns"].sum()
    activity = by_activity.idxmax() if len(gaps) else None
    if not isinstance(activity, str) or reason in NO_FAULT:
        return _WORDS[reason].doing
    return f"{_WORDS[reason].doing} (above all {activity[-_LONGEST_ACTIVITY:]})"


def _one_stall(loss: Loss) -> Iterator[str]:
    longest = next(rows_in(loss.parts.nlargest(1, "dur_ns")))
    if longest["dur_ns"] <= _ONE_STALL * loss.parts["dur_ns"].sum():
        return
    if not loss.steps:
        yield f"Most of it is one pause of {in_ms(longest['dur_ns'])}."
    elif loss.steps >= _FEWEST_STEPS_FOR_A_STALL:
        yield f"Most of it is one pause of {in_ms(longest['dur_ns'])} in step {longest['step']}, which may be rare."


def _overhead(main: Reason, is_certain: bool) -> Iterator[str]:
    if main in NO_FAULT:
        return
    consequence = "so the untraced job idles less" if is_certain else "which may explain this much"
    yield f"The profiler slows the host, most of all with stacks and shapes, {consequence}."
