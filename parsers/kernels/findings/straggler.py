"""The rule `straggler`: a rank that keeps the others waiting, or one that looks late where the data cannot decide."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.words import counted, listed
from parsers.kernels.analysis.causes import DelayCause
from parsers.kernels.analysis.stragglers import LATE_SHARE, Suspect, Verdict, suspects
from parsers.kernels.analysis.traces import NS_PER_MS, tracks_of
from parsers.kernels.findings.wording import (
    cursor_on,
    in_ms,
    in_window,
    opening_name_of,
    subject_of,
    track_row,
)
from parsers.kernels.labels import short_kernel_names

_OFTEN_LAST = 0.25  # of its collectives
_LEAST_EXPLAINED = 0.25  # of the excess, for kernels to be named as the cause where idle time is unknown


def straggler(data: Data) -> Iterator[Finding]:
    return (_finding(data, suspect) for suspect in data.derived(suspects))


def stragglers(data: Data) -> dict[int, Finding]:
    """The warnings, by track."""
    proven = (suspect for suspect in data.derived(suspects) if suspect.verdict is Verdict.STRAGGLER)
    return {suspect.track: _finding(data, suspect) for suspect in proven}


def idle_stragglers(data: Data) -> dict[int, Finding]:
    idle = {suspect.track for suspect in data.derived(suspects) if suspect.cause and suspect.cause.kind == "idle"}
    return {track: finding for track, finding in data.derived(stragglers).items() if track in idle}


def _finding(data: Data, suspect: Suspect) -> Finding:
    track = track_row(data, suspect.track)
    opening = f"{opening_name_of(track)} {_arrival(suspect)}{in_window(data, track)}"
    if suspect.verdict is Verdict.STRAGGLER and suspect.cause:
        message = f"{opening}: {_cost(suspect)} {_cause(data, suspect.cause, suspect, track)}{_root(data, suspect)}"
    else:
        message = f"{opening}, {in_ms(suspect.excess_ns)} later than the others in all{_doubt(data, suspect)}"
    holds_up = "holds" if suspect.verdict is Verdict.STRAGGLER else "may hold"
    return Finding(
        severity="warning" if suspect.verdict is Verdict.STRAGGLER else "info",
        run=track["run"],
        rule="straggler",
        subject=subject_of(track),
        message=message,
        evidence=rows_of("kernels.ranks", cursor_on(track), run=track["run"]),
        title=f"{opening_name_of(track)} {holds_up} the others up",
        rank=track["rank"],
        host=track["host"] or None,
        gain_ms=suspect.lasting_ns / max(1, suspect.steps) / NS_PER_MS,
    )


def _arrival(suspect: Suspect) -> str:
    share = suspect.last_arrivals / suspect.collectives
    collectives = counted(suspect.collectives, "collective")
    if share < _OFTEN_LAST:
        return f"arrives late, though last in only {suspect.last_arrivals:,} of {collectives}"
    return f"arrives last in {share:.0%} of {collectives}"


def _cost(suspect: Suspect) -> str:
    share = suspect.lasting_ns / suspect.span_ns
    return f"it is late by {_per_step(suspect.lasting_ns, suspect.steps)}, {share:.0%} of the trace."


def _cause(data: Data, cause: DelayCause, suspect: Suspect, track: Row) -> str:
    has_no_times = track["span_ns"] is None
    if has_no_times and cause.extra_ns < _LEAST_EXPLAINED * suspect.excess_ns:
        return "Its kernels do not explain that, so its GPU is probably idle, waiting for the host. See its JSON trace."

    extra = _per_step(cause.extra_ns, suspect.steps)
    kernel = data.derived(short_kernel_names).get(cause.kernel or "")
    host = f" on {track['host']}" if track["host"] else ""
    match cause.kind:
        case "slower kernels":
            return (
                f"Cause: slower kernels, {cause.overall_ratio:.2f}× its peers' time ({extra} more), "
                f"above all {kernel} ({cause.kernel_ratio:.2f}×). "
                f"Check that GPU's clocks and temperature{host}, and the size of its inputs."
            )
        case "more kernels":
            return (
                f"Cause: more kernels, {counted(cause.extra_calls, 'call')} that its peers do not make ({extra}), "
                f"above all {kernel}. Check how work is divided among the ranks."
            )
        case "idle":
            return (
                f"Cause: an idle GPU waiting for the host, {extra} longer than its peers. "
                f"Check its data loader, CPU binding and logging{host}."
            )
        case "copies":
            return f"Cause: memory copies, {extra} longer than its peers'. Check its PCIe link and pinned memory{host}."


def _root(data: Data, suspect: Suspect) -> str:
    """A sentence on the ranks that the straggler makes late, if there are any."""
    others = _also_late(data, suspect)
    if not others:
        return ""
    noun = "ranks" if len(suspect.also_late) > 1 else "rank"
    return f" It is the root: it also makes {noun} {others} late."


def _doubt(data: Data, suspect: Suspect) -> str:
    """The rest of the message about a rank that looks late: why it is not called a straggler."""
    start_up = in_ms(suspect.start_up_ns)
    match suspect.verdict:
        case Verdict.TOO_SHORT:
            skew = ""
            if suspect.start_up_ns > suspect.lasting_ns:
                skew = f", {start_up} of it in the first collective, as profiler start-up skew gives"
            length = "One step" if suspect.steps == 1 else "So short a trace"
            return f"{skew}. {length} is too little evidence to name a straggler: profile three steps or more."
        case Verdict.START_UP:
            return (
                f", but {start_up} of that is in the first collective: usually profiler start-up skew. "
                f"The rest is under {LATE_SHARE:.0%} of the trace, so it is no straggler."
            )
        case Verdict.SPORADIC:
            return ", but not steadily: a passing stall, or noise. Look at its collectives, or profile longer."
        case Verdict.DAMAGED:
            return ", but its trace lost events, so there is no verdict. Get an intact trace of it."
        case Verdict.HALF_THE_JOB:
            return (
                f", but {_also_late(data, suspect)} are late too, which is half the job or more. "
                "No one rank is to blame: see whether they share a host, a pipeline stage or a larger part of the work."
            )
        case _:
            return ", but little in its own trace explains it. It may be waiting for a rank that is not here."


def _also_late(data: Data, suspect: Suspect) -> str:
    ranks = tracks_of(data)["member"][list(suspect.also_late)]
    return listed(sorted(ranks.dropna()))


def _per_step(nanoseconds: float, steps: int) -> str:
    return f"{in_ms(nanoseconds / steps)} a step" if steps else in_ms(nanoseconds)
