"""What can be wrong in kernel traces, in words."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, Rows, rows_of
from parsers.core.model.symbols import short_names
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted, listed
from parsers.kernels.analysis.causes import Cause, slow_kernels
from parsers.kernels.analysis.matching import Mismatch, match
from parsers.kernels.analysis.stragglers import LATE, Suspect, Verdict, suspects
from parsers.kernels.analysis.traces import NS_PER_MS, events, tracks

_MOST_OF_A_RULE = 3


def findings(data: Data) -> Iterator[Finding]:
    """Each once for a run, however many windows show it, and no flood of notes however many groups there are."""
    found = (finding for rule in (_stragglers, _slow_kernels, _unmatched, _missing) for finding in rule(data))
    subjects: dict[tuple[str, str], set[str]] = defaultdict(set)
    for finding in sorted(found, key=lambda finding: finding.severity == "info"):
        said = subjects[finding.run, finding.rule]
        if finding.subject not in said and (finding.severity != "info" or len(said) < _MOST_OF_A_RULE):
            said.add(finding.subject)
            yield finding


def straggling_tracks(data: Data) -> set[int]:
    return {suspect.track for suspect in data.derived(suspects) if suspect.verdict is Verdict.STRAGGLER}


def _stragglers(data: Data) -> Iterator[Finding]:
    for suspect in data.derived(suspects):
        owner = _owner(data, suspect.track)
        message = f"{_who(owner).capitalize()} {_arrival(suspect)}{_where(data, owner)}{_verdict(data, suspect, owner)}"
        yield Finding(
            "warning" if suspect.verdict is Verdict.STRAGGLER else "info",
            owner["run"],
            "straggler",
            _subject(owner),
            message,
            _rank_row(owner),
        )


def _arrival(suspect: Suspect) -> str:
    share, collectives = suspect.last_arrivals / suspect.collectives, counted(suspect.collectives, "collective")
    if share < 0.25:
        return f"arrives late, though last in only {suspect.last_arrivals:,} of {collectives}"
    return f"arrives last in {share:.0%} of {collectives}"


def _verdict(data: Data, suspect: Suspect, owner: Row) -> str:
    lead = f"{_ms(suspect.excess_ns)} later than the others in all"
    others = listed(sorted(tracks(data)["member"][list(suspect.knock_on)].dropna()))
    lasting = suspect.excess_ns - suspect.start_up_ns
    match suspect.verdict:
        case Verdict.STRAGGLER if suspect.cause:
            amount = f"{_ms(lasting / suspect.steps)} a step" if suspect.steps else _ms(lasting)
            root = f" It is the root: it also makes {'ranks' if suspect.knock_on[1:] else 'rank'} {others} late."
            cause = _cause(data, suspect.cause, suspect, owner) + (root if others else "")
            return f": it is late by {amount}, {lasting / suspect.span_ns:.0%} of the trace. {cause}"
        case Verdict.TOO_SHORT:
            start_up = f", {_ms(suspect.start_up_ns)} of it in the first collective, as profiler start-up skew gives"
            return (
                f", {lead}{start_up if lasting < suspect.start_up_ns else ''}. "
                f"{'One step' if suspect.steps == 1 else 'So short a trace'} is too little evidence to name a "
                "straggler: profile three steps or more."
            )
        case Verdict.START_UP:
            return (
                f", {lead}, but {_ms(suspect.start_up_ns)} of that is in the first collective: usually profiler "
                f"start-up skew. The rest is under {LATE:.0%} of the trace, so it is no straggler."
            )
        case Verdict.SPORADIC:
            return f", {lead}, but not steadily: a passing stall, or noise. Look at its collectives, or profile longer."
        case Verdict.DAMAGED:
            return f", {lead}, but its trace lost events, so there is no verdict. Get an intact trace of it."
        case Verdict.HALF_THE_JOB:
            return (
                f", {lead}, but {others} are late too, which is half the job or more. No one rank is to blame: "
                "see whether they share a host, a pipeline stage or a larger part of the work."
            )
        case _:
            return f", {lead}, but little in its own trace explains it. It may be waiting for a rank that is not here."


def _cause(data: Data, cause: Cause, suspect: Suspect, owner: Row) -> str:
    extra = f"{_ms(cause.extra_ns / suspect.steps)} a step" if suspect.steps else _ms(cause.extra_ns)
    kernel = data.derived(_short_names).get(cause.kernel or "")
    host = f" on {owner['host']}" if owner["host"] else ""
    if owner["span_ns"] is None and cause.extra_ns < suspect.excess_ns / 4:
        return "Its kernels do not explain that, so its GPU is probably idle, waiting for the host. See its JSON trace."
    match cause.kind:
        case "slower kernels":
            return (
                f"Cause: slower kernels, {cause.overall_ratio:.2f}× its peers' time ({extra} more), above all {kernel} "
                f"({cause.ratio:.2f}×). Check that GPU's clocks and temperature{host}, and the size of its inputs."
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


def _slow_kernels(data: Data) -> Iterator[Finding]:
    """Only a warning on a straggler: ranks may well have inputs of different sizes."""
    for row in rows_in(slow_kernels(data).groupby("cohort").head(_MOST_OF_A_RULE)):
        owner = _owner(data, row["track"])
        message = (
            f"{data.derived(_short_names)[row['name']]} is {row['median'] / row['usual']:.1f}× slower on {_who(owner)}"
            f"{_where(data, owner)}: a median of {_ms(row['median'])} over {counted(row['calls'], 'call')}, against "
            f"{_ms(row['usual'])} on {counted(row['peers'], 'other')}. Compare the sizes of its inputs, then the GPUs."
        )
        evidence = rows_of("kernels.calls", _identity(owner), run=owner["run"], name=row["name"])
        matters = row["track"] in straggling_tracks(data)
        yield Finding("warning" if matters else "info", owner["run"], "slow_kernel", row["name"], message, evidence)


def _unmatched(data: Data) -> Iterator[Finding]:
    for mismatch in data.derived(match).mismatches:
        owner = _owner(data, mismatch.track)
        group = "" if mismatch.group is None else f" in group {mismatch.group}"
        message = (
            f"Only {mismatch.pairs:,} of {_who(owner)}'s {mismatch.calls[0]:,} "
            f"{'SendRecv' if mismatch.send_recv else 'communication'} kernels{group}{_where(data, owner)} line up with "
            f"the {mismatch.calls[1]:,} of {_who(_owner(data, mismatch.reference))}, {_consequence(data, mismatch)}"
        )
        evidence = rows_of("kernels.calls", _identity(owner), run=owner["run"], **{"class": "comm"})
        yield Finding("info", owner["run"], "unmatched_ranks", _subject(owner), message, evidence)


def _consequence(data: Data, mismatch: Mismatch) -> str:
    if not mismatch.everyone:
        members = listed(tracks(data)["member"][list(mismatch.tracks)])
        return f"so wait and lateness leave out {members}. Check that all traces are of the same steps."
    usual = (
        "They are point-to-point, as between pipeline stages, or events are missing"
        if mismatch.send_recv
        else "Events may be missing, the traces may be of different steps, or of groups that they do not name"
    )
    return f"so they give no wait, lateness or straggler. {usual}."


def _missing(data: Data) -> Iterator[Finding]:
    for _, window in tracks(data).dropna(subset="rank").groupby(["run", "window"]):
        size, present = window["world_size"].max(), set(window["rank"])
        if pd.notna(size) and (absent := [rank for rank in range(size) if rank not in present]):
            owner = _owner(data, window.index[0])
            message = (
                f"{size - len(absent):,} of {size:,} ranks {'has' if size - len(absent) == 1 else 'have'} a trace here"
                f"{_where(data, owner)}; absent: {listed(absent)}. A straggler among those cannot be seen. "
                "Put every rank's trace in one folder."
            )
            evidence = rows_of("kernels.ranks", run=owner["run"])
            yield Finding("info", owner["run"], "missing_ranks", listed(absent), message, evidence)


def _owner(data: Data, track: int) -> Row:
    return next(rows_in(tracks(data).loc[[track]]))


def _subject(owner: Row) -> str:
    return "" if owner["member"] is None else str(owner["member"])


def _who(owner: Row) -> str:
    if owner["member"] is None:
        return "an unnamed rank"
    return f"{'device' if owner['rank'] is None else 'rank'} {owner['member']}"


def _where(data: Data, owner: Row) -> str:
    owners = tracks(data)
    return f" in window {owner['window']}" if owners["window"][owners["run"] == owner["run"]].any() else ""


def _identity(owner: Row) -> dict[str, object]:
    return {name: owner[name] for name in ("device" if owner["rank"] is None else "rank", "window")}


def _rank_row(owner: Row) -> Rows:
    return rows_of("kernels.ranks", _identity(owner), run=owner["run"])


def _short_names(data: Data) -> dict[str, str]:
    return short_names(events(data)["name"].cat.categories)


def _ms(nanoseconds: float) -> str:
    milliseconds = nanoseconds / NS_PER_MS
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"
