"""`hang`, where a rank is named."""

from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.model.findings import Finding, SourceLine, Target, rows_of
from parsers.core.quantities import quantity
from parsers.core.words import counted, listed
from parsers.hangs.analysis.cases import Case
from parsers.hangs.analysis.model import Job, Rank
from parsers.hangs.analysis.verdict import MISMATCHES, Culprit, Deed
from parsers.hangs.analysis.waits import held_up_by
from parsers.hangs.findings.evidence import RECORD_STACKS, gaps_in_the_dumps, only_a_snapshot, waits_in_words
from parsers.hangs.records.signs import KILLED, Seen
from parsers.hangs.wording import call_in_its_group, call_name, capitalised, ranks_in_words, verb

_SAME_CALLS = "Every rank must make the same calls in the same order: look for a branch on the rank or on its data."


class _Words(NamedTuple):
    brief: str  # after the rank's name
    details: str
    advice: str


def culprit_finding(case: Case, culprit: Culprit) -> Finding:
    job = case.job
    rank = job.ranks[culprit.rank]
    words = _words_for(case, culprit, rank)
    name = f"Rank {rank.number} on {rank.host}" if rank.host else f"Rank {rank.number}"
    sentences = [f"{name} {words.details}."]
    if culprit.deed not in MISMATCHES:
        sentences += _who_waits(case, culprit)
    sentences += [words.advice, *gaps_in_the_dumps(job, apart_from=[rank.number])]
    if culprit.deed is Deed.ABSENT:
        sentences += _silent_ranks(job)
    if culprit.deed in (Deed.ABSENT, Deed.STALLED, Deed.ELSEWHERE):
        sentences += only_a_snapshot(job)
    return Finding(
        severity="warning" if culprit.deed is Deed.ELSEWHERE and not job.has_failed else "error",
        run=job.run,
        rule="hang",
        subject=str(rank.number),
        message=" ".join(sentences),
        evidence=_evidence(job, culprit),
        title=f"{name} {words.brief}",
        rank=rank.number,
        host=rank.host,
        likeness=f"{job.run} {culprit.deed}",
    )


def _evidence(job: Job, culprit: Culprit) -> Target:
    if culprit.ras and culprit.ras["line"]:
        return SourceLine(culprit.ras["file"], culprit.ras["line"])
    call = culprit.call
    if call and culprit.deed in MISMATCHES and job.ranks[culprit.rank].dump:
        return rows_of(
            "hangs.collectives", {"rank": culprit.rank}, run=job.run, group=call.group, sequence=call.sequence
        )
    return rows_of("hangs.ranks", {"rank": culprit.rank}, run=job.run)


def _who_waits(case: Case, culprit: Culprit) -> Iterator[str]:
    if waits := held_up_by(case.waits, culprit.rank):
        yield from waits_in_words(waits)
    elif victims := case.victims:
        places = {stack.location for stack in case.job.stacks if stack.rank in victims}
        where = f" in {listed(sorted(places), 2)}" if places else ""
        yield f"{capitalised(ranks_in_words(victims))} {verb(len(victims), 'wait')}{where}."


def _silent_ranks(job: Job) -> Iterator[str]:
    silent = [number for number, rank in job.ranks.items() if not (rank.signs or rank.stack)]
    if silent and not job.has_dumps:
        yield f"{capitalised(ranks_in_words(silent))} left no sign, and may be at fault too."


def _words_for(case: Case, culprit: Culprit, rank: Rank) -> _Words:
    if culprit.deed in MISMATCHES:
        return _disagreed(culprit)
    if culprit.deed is Deed.DIED:
        return _died(case, culprit)
    call = call_name(culprit.call) if culprit.call else "its collective"
    in_full = call_in_its_group(culprit.call) if culprit.call else call
    match culprit.deed:
        case Deed.ABSENT:
            advice = "Look at what it does there." if rank.stack else f"Look at its own output. {RECORD_STACKS}"
            return _Words(f"never arrived at {call}", f"never arrived at {in_full}{_whereabouts(rank)}", advice)
        case Deed.LATE:
            details = f"arrived at {in_full} only after the others had timed out{_at(culprit)}"
            return _Words(f"arrived too late at {call}", details, "Look at what it does before, or allow more time.")
        case Deed.STALLED:
            details = f"never finished {in_full}, although all its peers did, so its GPU or its link stopped"
            return _Words(f"never finished {call}", details, "Look for an Xid in dmesg on its host.")
        case Deed.BLOCKED:
            seconds = quantity(culprit.sign.timeout_s or 0, "s") if culprit.sign else ""
            details = f"is blocked in a CUDA call or holds the GIL: its watchdog could not run for {seconds}"
            return _Words("is blocked", details, f"Look for an Xid in dmesg on its host. {RECORD_STACKS}")
        case Deed.BEHIND:
            ras = culprit.ras or {}
            counts = f"{ras['launched']:,} {ras['op'] or 'collective'} calls, and its peers {ras['usual']:,}"
            return _Words("stays behind", f"has launched {counts}, in two reports of RAS", RECORD_STACKS)
    where = rank.stack.location if rank.stack else ""
    return _Words(f"is stuck in {where}", f"is in {where}, outside any collective", "Look at what it does there.")


def _whereabouts(rank: Rank) -> str:
    if rank.stack:
        return f": it is in {rank.stack.location}"
    exit = rank.first(Seen.EXIT)
    ending = f", and it exited with code {exit.exit_code}" if exit and (exit.exit_code or 0) > 0 else ""
    if rank.last and rank.last.location:
        return f": its last call was {call_name(rank.last)} in {rank.last.location}{ending}"
    return ending


def _at(culprit: Culprit) -> str:
    return f", in {culprit.call.location}" if culprit.call and culprit.call.location else ""


def _died(case: Case, culprit: Culprit) -> _Words:
    victims = len(case.victims)
    where = f" in {call_name(culprit.call)}" if culprit.call else ""
    is_alone = case.verdict is not None and len(case.verdict.culprits) == 1
    brief = f"died, and {counted(victims, 'rank')} waited for it{where}" if victims and is_alone else "died"
    sign = culprit.sign
    if sign is None:
        return _Words(brief, "is dead, as NCCL's RAS reports", "Look at its own output, and at dmesg on its host.")
    if sign.seen is Seen.ERROR:
        place = f" in {sign.location}" if sign.location else ""
        return _Words(brief, f'died{place} of "{sign.text}"', "Mend that error: the hang only follows from it.")
    advice = "Look for the OOM killer in dmesg on its host." if sign.exit_code == KILLED else "Look at its own output."
    return _Words(brief, f"died of signal {-(sign.exit_code or 0)}", advice)


def _disagreed(culprit: Culprit) -> _Words:
    assert culprit.mismatch
    assert culprit.call
    own, usual = culprit.mismatch.calls[culprit.rank], culprit.call
    others = [rank for rank in culprit.mismatch.calls if rank not in culprit.mismatch.odd]
    peers = ranks_in_words(others)
    here = f" in {own.location}" if own.location else ""
    there = f" in {usual.location}" if usual.location not in (None, own.location) else ""
    call, in_full = call_name(usual), call_in_its_group(usual)
    match culprit.deed:
        case Deed.SKIPPED:
            details = f"skipped {in_full}, which {peers} issued{there}, and went on to the {own.op}{here}"
            return _Words(f"skipped {call}", details, _SAME_CALLS)
        case Deed.OTHER_OP:
            details = f"issued {own.op}{here}, where {peers} issued {in_full}{there}"
            advice = f"{_SAME_CALLS} It may also have skipped an earlier call, unseen among calls that are alike."
            return _Words(f"issued {own.op} in place of {call}", details, advice)
        case Deed.OTHER_SIZE:
            details = f"passed {own.elements or 0:,} elements to {in_full}{here}, and {peers} {usual.elements or 0:,}"
            return _Words(f"gave {call} another size", details, "Look for a shape that depends on the rank's data.")
    details = f"passed {own.dtype} to {in_full}{here}, and {peers} {usual.dtype}"
    return _Words(f"gave {call} another dtype", details, "Look for a cast that only some ranks make.")
