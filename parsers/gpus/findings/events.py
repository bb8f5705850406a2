"""What the kernel's log tells: `gpu_fault` and `host_oom`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding, SourceLine
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import byte_size, counted, listed
from parsers.gpus.analysis.incidents import SAME_FAULT_S, Incident, all_incidents, timed_events
from parsers.gpus.analysis.xids import meaning_of
from parsers.gpus.findings.found import Found, span
from parsers.gpus.records import LOST, OOM_KILL, SXID
from parsers.gpus.wording import gpu_name

_NVLINK_CODES = (45, 74, *range(144, 151))  # with which GPUs report their switch's failure
_OF_A_JOB = re.compile(r"(?i)python|^pt_|torch|ray::|train|vllm|sglang|deepspeed|\.py")  # a process's name
_BYTES_PER_KB = 1024


def driver_faults(data: Data) -> Iterator[Found]:
    incidents = data.derived(all_incidents)
    fatal = [each for each in incidents if each.last["event"] == SXID and each.last["is_fatal"]]
    for incident in incidents:
        finding = _driver_fault(incident)
        if switch := next((each for each in fatal if _follows(incident.last, each.last)), None):
            finding = finding.explained_by(_driver_fault(switch))
        causes = incident.causes if finding.severity == "error" else []
        yield Found(finding, [_fact(Happening.GPU_FAILED, cause, finding) for cause in causes])


def _follows(event: Row, switchs: Row) -> bool:
    is_there = (event["run"], event["host"]) == (switchs["run"], switchs["host"])
    if not is_there or event["event"] == SXID or event["code"] not in _NVLINK_CODES:
        return False
    return None not in (event["time_s"], switchs["time_s"]) and 0 <= event["time_s"] - switchs["time_s"] <= SAME_FAULT_S


def _driver_fault(incident: Incident) -> Finding:
    last, meaning = incident.last, incident.meaning
    name = gpu_name(last, "NVSwitch" if last["event"] == SXID else "GPU")
    title = f"{name} {meaning.words}" if last["event"] == LOST else f"{name} {meaning.words} ({_code_of(last)})"
    repeats = _earlier(incident.causes[:-1])
    process = f", in {last['process']} (pid {last['pid']})" if last["pid"] else ""
    sentences = [f"{title}{_when(last)}{repeats}{process}.", *_other_lines(incident), meaning.action]
    evidence = SourceLine(last["file"], last["line"])
    return Finding(
        meaning.severity,
        last["run"],
        "gpu_fault",
        last["bus_id"] or "",
        " ".join(sentences),
        evidence,
        title=title,
        host=last["host"],
        likeness=f"{last['run']} {last['host']} {_code_of(last)}",
    )


def _code_of(event: Row) -> str:
    return f"{event['event']} {event['code']}"


def _when(event: Row) -> str:
    return f" at {event['time']}" if event["time"] else ""


def _earlier(causes: list[Row]) -> str:
    times = [cause["time"] for cause in reversed(causes) if cause["time"]]
    return f", and before at {listed(times, 2)}" if times else ""


def _other_lines(incident: Incident) -> Iterator[str]:
    counts = {f"{event} {code}": count for (event, code), count in incident.counts.items() if code is not None}
    if sum(counts.values()) > len(incident.causes):
        yield f"The log has {listed(f'{count:,} of {code}' for code, count in counts.items())}."


def oom_kills(data: Data) -> Iterator[Found]:
    """One finding for each host and name of process."""
    events = data.derived(timed_events)
    alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for kill in rows_in(events[events["event"] == OOM_KILL]):
        alike[kill["run"], kill["host"], kill["process"]].append(kill)
    for kills in alike.values():
        finding = _oom_kill(kills[-1], earlier=len(kills) - 1)
        yield Found(
            finding, [_fact(Happening.OOM_KILLED, kill, finding) for kill in kills if _OF_A_JOB.search(kill["process"])]
        )


def _oom_kill(kill: Row, earlier: int) -> Finding:
    where = f" on {kill['host']}" if kill["host"] else ""
    title = f"The kernel{where} killed {kill['process']} for lack of memory"
    held = f", which held {byte_size(kill['memory_kb'] * _BYTES_PER_KB)}" if kill["memory_kb"] is not None else ""
    limit = "Its job or container reached its limit (cgroup)" if kill["is_of_a_cgroup"] else "The whole host ran out"
    before = f" It had killed {counted(earlier, 'other')} of that name before." if earlier else ""
    message = (
        f"The kernel{where} killed {kill['process']} (pid {kill['pid']}){_when(kill)}{held}. "
        f"{limit}; this is not GPU memory.{before} {meaning_of(kill).action}"
    )
    evidence = SourceLine(kill["file"], kill["line"])
    return Finding("error", kill["run"], "host_oom", kill["process"], message, evidence, title=title, host=kill["host"])


def _fact(what: Happening, event: Row, finding: Finding) -> Fact:
    """A switch serves every GPU of its host."""
    return Fact(
        what,
        event["run"],
        event["host"],
        finding=finding.key,
        bus_id=None if event["event"] == SXID else event["bus_id"],
        pid=event["pid"],
        wall_s=span(event["wall_s"], event["wall_s"]),
    )
