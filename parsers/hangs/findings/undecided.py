"""`hang`, where the evidence only gives suspects."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from parsers.core.model.findings import Finding, Severity, SourceLine, Target, rows_of
from parsers.core.model.views import Row
from parsers.core.words import counted, listed
from parsers.hangs.analysis.cases import Case
from parsers.hangs.analysis.mismatches import Mismatch, signature_of
from parsers.hangs.analysis.model import Call, Job, Stack
from parsers.hangs.analysis.verdict import Doubt, Verdict
from parsers.hangs.analysis.waits import in_cycles
from parsers.hangs.findings.evidence import (
    RECORD_DUMPS,
    RECORD_STACKS,
    gaps_in_the_dumps,
    only_a_snapshot,
    waits_in_words,
    what_to_record,
)
from parsers.hangs.records import AHEAD, BEHIND
from parsers.hangs.records.frames import Activity
from parsers.hangs.records.names import EVEN_OPS
from parsers.hangs.records.signs import Seen
from parsers.hangs.wording import call_in_its_group, call_name, capitalised, ranks_in_words, verb

UNDECIDED = "undecided"
_CHECK_EVERY_CALL = "TORCH_DISTRIBUTED_DEBUG=DETAIL stops a job at the first such call, with each rank's arguments."


class _Words(NamedTuple):
    title: str
    sentences: Sequence[str]


def undecided_finding(case: Case, verdict: Verdict) -> Finding:
    job = case.job
    words = _words_for(case, verdict)
    suspects = f"Suspect: {_with_hosts(job, verdict.suspects)}." if verdict.suspects else ""
    *evidence, advice = words.sentences
    sentences = [*evidence, suspects, *gaps_in_the_dumps(job), advice]
    if not job.has_failed and verdict.doubt in (Doubt.CYCLE, Doubt.SEVERAL, Doubt.ODD_STACK):
        sentences += only_a_snapshot(job)
    return Finding(
        severity=_severity(job, verdict),
        run=job.run,
        rule="hang",
        subject=UNDECIDED,
        message=" ".join(filter(None, sentences)),
        evidence=_evidence(job, verdict),
        title=words.title,
        host=verdict.host,
    )


def _severity(job: Job, verdict: Verdict) -> Severity:
    if job.has_failed or verdict.doubt is Doubt.TIE:
        return "error"
    # The stacks of a running job can agree by chance too.
    others_wait = any(stack.activity is not Activity.OWN_CODE for stack in job.stacks if stack not in verdict.stacks)
    return "info" if verdict.doubt is Doubt.ODD_STACK and not others_wait else "warning"


def _with_hosts(job: Job, ranks: Sequence[int]) -> str:
    hosts = dict.fromkeys(job.ranks[number].host for number in ranks)
    return ranks_in_words(ranks) if None in hosts else f"{ranks_in_words(ranks)} on {listed(hosts)}"


def _evidence(job: Job, verdict: Verdict) -> Target:
    if verdict.rows and verdict.rows[0]["line"]:
        return SourceLine(verdict.rows[0]["file"], verdict.rows[0]["line"])
    if verdict.doubt is Doubt.ODD_STACK:
        return rows_of("hangs.stacks", run=job.run)
    if not job.ranks:
        return SourceLine(job.signs[0].file, job.signs[0].line)
    return rows_of("hangs.ranks", {"rank": verdict.suspects[0]} if verdict.suspects else None, run=job.run)


def _words_for(case: Case, verdict: Verdict) -> _Words:
    job, suspects = case.job, verdict.suspects
    record = what_to_record(job)
    waits = list(waits_in_words(sorted(case.waits, key=lambda wait: -len(wait.waiting)))) or [_timeouts(job)]
    match verdict.doubt:
        case Doubt.TIE if verdict.mismatch:
            return _tie(verdict.mismatch, job)
        case Doubt.TIE:
            evidence = (
                "Gloo got a message of another size than it expected. The rank that says so need not be at fault."
            )
            return _Words("The ranks disagree on a collective's size or dtype", [evidence, _CHECK_EVERY_CALL])
        case Doubt.LINK:
            return _link(job, verdict)
        case Doubt.ONE_REPORT:
            return _ras(job, verdict.rows)
        case Doubt.ODD_STACK:
            return _odd_stacks(job, verdict.stacks)
        case Doubt.CYCLE:
            advice = f"Look for collectives that ranks issue in different orders, or that one skips. {record}"
            return _Words("Ranks wait for each other in a circle", [*waits_in_words(in_cycles(case.waits)), advice])
        case Doubt.SEVERAL:
            why = "A rank that did not arrive may be waiting too, in a call that is not recorded."
            return _Words(f"{capitalised(ranks_in_words(suspects))} did not arrive", [*waits, why, record])
        case Doubt.SAME_CALL:
            why = "As all have issued it, suspect the network"
            why += "." if job.size_is_known else ", unless the job has higher ranks that left no output."
            advice = f"Test the links with nccl-tests, and look for NET warnings with NCCL_DEBUG=WARN. {record}"
            ranks = f"All {len(job.ranks):,} ranks" if job.size_is_known else counted(len(job.ranks), "rank")
            title = f"{ranks} timed out in {call_name(case.waits[0].call)}"
            return _Words(title, [*waits, why, advice])
        case Doubt.SILENT:
            why = "A rank that reports nothing may be at fault, or may only have been ended before it could."
            title = f"A hang, in which {ranks_in_words(suspects)} {verb(len(suspects), 'are')} silent"
            return _Words(title, [*waits, why, record])
    return _Words("A hang, with no sign of which rank is at fault", [*waits, record])


def _timeouts(job: Job) -> str:
    timeouts = [*job.timeouts, *(sign for sign in job.signs if sign.seen is Seen.NAMED_IN_SIGNAL)]
    ranks = {sign.rank for sign in timeouts if sign.rank is not None}
    if ranks:
        return f"{capitalised(ranks_in_words(ranks))} timed out."
    is_blocked = any(sign.seen is Seen.BLOCKED for sign in job.signs)
    return "A watchdog was blocked by a CUDA call or the GIL." if is_blocked else "A collective timed out."


def _tie(mismatch: Mismatch, job: Job) -> _Words:
    sides = defaultdict(list)
    for rank, call in mismatch.calls.items():
        sides[signature_of(call)].append(rank)
    told = [f"{ranks_in_words(ranks)} issued {_described(mismatch.calls[ranks[0]])}" for ranks in sides.values()]
    first = next(iter(mismatch.calls.values()))
    place = call_in_its_group(Call(first.group, first.sequence, "call", first.description))
    sentences = [
        f"At {place}, {listed(told)}.",
        "No side has a majority.",
        _CHECK_EVERY_CALL if job.has_dumps else RECORD_DUMPS,
    ]
    return _Words(f"The ranks disagree on {place}", sentences)


def _described(call: Call) -> str:
    has_size = call.op in EVEN_OPS and call.elements is not None
    size = f" of {call.elements:,} {call.dtype or 'elements'}" if has_size else ""
    return f"{call.op}{size}{f' in {call.location}' if call.location else ''}"


def _link(job: Job, verdict: Verdict) -> _Words:
    askers: dict[object, dict[str, None]] = defaultdict(dict)
    for error in verdict.rows:
        askers[job.host_of_address.get(error["peer"], error["peer"])][error["host"]] = None
    told = (f"{listed(hosts)} got no answer from {peer}" for peer, hosts in askers.items())
    evidence = f"InfiniBand's retries ran out (status 12): {listed(told, 2)}."
    if not verdict.host:
        advice = "The fault may lie at either end or between them: check both ports with ibstat, and the switch."
        return _Words("An InfiniBand peer stopped answering", [evidence, advice])
    advice = f"Check that {verdict.host} is up and its ranks did not die first, then its ports with ibstat."
    return _Words(f"{verdict.host} or its link stopped answering", [evidence, advice])


def _ras(job: Job, rows: Sequence[Row]) -> _Words:
    first = rows[0]
    rank, state = first["global_rank"], first["state"]
    who = f"Rank {first['rank']} of communicator {first['communicator']}" if rank is None else f"Rank {rank}"
    more = f", and {counted(len(rows) - 1, 'other')} too" if len(rows) > 1 else ""
    if state not in (BEHIND, AHEAD):
        advice = "Run ncclras again in a minute: by then it knows whether the process is dead."
        return _Words(f"{who} is {state}", [f"{who} is {state}, as NCCL's RAS reports{more}.", advice])
    counts = f"{first['launched']:,} {first['op'] or 'collective'} calls against its peers' {first['usual']:,}"
    advice = (
        "A running job shows this too. Run ncclras again, and open both reports: equal counts mean that it is stuck."
    )
    if job.ras_reports > 1:
        advice = f"The counts are the same in two reports, so the job is stuck. {RECORD_STACKS}"
    return _Words(f"{who} is {state} by RAS's counts", [f"{who} is {state} with {counts}{more}.", advice])


def _odd_stacks(job: Job, odd: Sequence[Stack]) -> _Words:
    others = [stack for stack in job.stacks if stack not in odd]
    places = dict.fromkeys(stack.location for stack in others)
    told = listed(f"{_process_name(stack)} in {stack.location}, {stack.activity}" for stack in odd)
    evidence = f"{counted(len(others), 'stack')} {verb(len(others), 'are')} in {listed(places)}, but {told}."
    lacks_ranks = any(stack.rank is None for stack in odd)
    advice = "Put each stack's rank into its file's name: stack_rankN.txt." if lacks_ranks else RECORD_DUMPS
    return _Words(f"{capitalised(_process_name(odd[0]))} is not where the others are", [evidence, advice])


def _process_name(stack: Stack) -> str:
    if stack.rank is not None:
        return f"rank {stack.rank}"
    return f"process {stack.pid}" if stack.pid else f"the stack at {stack.file.rpartition('/')[2]}:{stack.line}"
