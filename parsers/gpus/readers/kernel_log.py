"""Kernel logs, in every form of dmesg, syslog and journalctl: Xid, SXid and the OOM killer."""

import re
from typing import Any

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.json_values import storable
from parsers.core.readers.lines import Lines
from parsers.core.readers.patterns import without_names
from parsers.core.readers.pci import ADDRESS, bus_id_in
from parsers.core.readers.prefixes import host_in
from parsers.core.readers.wall_clock import wall_time
from parsers.gpus.records import EVENTS, LOST, OOM_KILL, SXID, XID

_EVENTS = [
    (XID, rf"NVRM: Xid \((?:PCI:)?(?P<address>{ADDRESS})[^)]{{0,40}}\): (?P<code>\d{{1,6}}),"),
    (SXID, rf"SXid \((?:PCI:)?(?P<address>{ADDRESS})\): (?P<code>\d{{1,6}}), (?:Fatal|Non-fatal)"),
    (SXID, rf"detected NVSwitch (?:non-)?fatal error (?P<code>\d{{1,6}})\b(?:.*bus id (?P<address>{ADDRESS}))?"),
    (LOST, rf"NVRM: GPU (?:at )?(?P<address>{ADDRESS}):? (?:GPU )?has fallen off the bus"),
    (LOST, rf"Unable to determine the device handle for GPU ?(?:\d+: )?(?P<address>{ADDRESS})"),
    (OOM_KILL, r"Killed process (?P<pid>\d{1,9}),? (?:UID \d+, )?\((?P<process>.{1,40}?)\),? total-vm"),
    (OOM_KILL, r"of memory: Killed process (?P<pid>\d{1,9}),? (?:UID \d+, )?\((?P<process>[^)]{1,40})\)"),
]
_PATTERNS = [(event, re.compile(pattern, re.ASCII)) for event, pattern in _EVENTS]
_ANNOUNCES_A_KILL = r"[Oo]ut of memory: Kill process"  # old kernels say here whose limit it was
_TELLING = without_names("|".join((*(pattern for _, pattern in _EVENTS), _ANNOUNCES_A_KILL)))
_KERNELS_LINE = (
    r"^(?:\w+ *:\w+ *: |<\d>)?(?:\d+,\d+,\d+,[-c];|\[ *\d+\.\d{6}\] |"
    r"\[\S+ \S+ +\d+ [\d:]+ \d{4}\] |\S+T[\d:]+,\d{6}\S+ )| kernel: "
)
_OF_A_BOOT = (
    r"^kern +:[a-z]+ *: |^(?:<\d>\[|\d+,\d+,\d+,[-c];)|"
    r"\] (?:NVRM|nvidia[\w-]*|Linux version|pci \S+|ACPI|audit|EXT4-fs \S+|systemd\[1\]):? | kernel: "
)

_UPTIME = re.compile(r"\[ *(\d{1,10}\.\d{6})\]")
_SYSLOGS_HOST = re.compile(r"\d ([A-Za-z][\w.-]{0,252}) (?:kernel|nv-fabricmanager\S*):")
_PROCESS = re.compile(r"pid=(\d{1,9}), name=([^,]{1,40})", re.ASCII)
_MEMORY = re.compile(r"anon-rss:(\d{1,15})kB", re.ASCII)
_FATALITY = re.compile(r"\b([Nn]on-?)?[Ff]atal\b")
_LONGEST_TEXT = 300
_LONGEST_LEAD = 200


class KernelLog(GuestReader):
    format = "kernel log"
    signature = f"{_TELLING}|{_OF_A_BOOT}"
    least_own_share = 0  # syslog has every program's lines, and a copy may have lost its times

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_cgroups_kill = False
        self._kernels_lines = 0

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        rows = [row for line, text in lines.matching(_TELLING) if (row := self._event_in(line, text))]
        batch.add_rows(EVENTS, rows)
        batch.records += len(rows)
        self._kernels_lines += len(lines.matching(_KERNELS_LINE))
        return 0

    def is_whole(self, line: str) -> bool:
        return "anon-rss" not in line or bool(_MEMORY.search(line))

    def finish(self, batch: Batch) -> None:
        """A kernel log without any event is an answer too."""
        if not batch.records and self._kernels_lines > self.lines_seen / 2:
            batch.records = self._kernels_lines
            batch.detail = "it has no Xid, SXid or OOM kill"

    def _event_in(self, line: int, text: str) -> dict[str, Any] | None:
        event, found = next(
            ((event, found) for event, pattern in _PATTERNS if (found := pattern.search(text))), ("", None)
        )
        if found is None:
            self._is_cgroups_kill = "cgroup" in text
            return None
        lead, body = text[: found.start()][-_LONGEST_LEAD:], text[found.start() :]
        fields = found.groupdict()
        row = {
            "line": line,
            "event": event,
            "bus_id": bus_id_in(fields.get("address") or ""),
            "code": int(fields["code"]) if "code" in fields else None,
            "text": storable(body, _LONGEST_TEXT),
        }
        if event == OOM_KILL:
            row |= self._kill(lead, body) | {"pid": int(fields["pid"]), "process": fields["process"]}
        elif process := _PROCESS.search(body):
            row |= {"pid": int(process[1]), "process": process[2]}
        if fatality := _FATALITY.search(body):
            row["is_fatal"] = not fatality[1]
        return row | _time_and_host(lead)

    def _kill(self, lead: str, body: str) -> dict[str, Any]:
        memory = _MEMORY.search(body)
        is_of_a_cgroup, self._is_cgroups_kill = "cgroup" in lead or self._is_cgroups_kill, False
        return {"memory_kb": int(memory[1]) if memory else None, "is_of_a_cgroup": is_of_a_cgroup}


def _time_and_host(lead: str) -> dict[str, Any]:
    wall, uptime, host = wall_time(lead), _UPTIME.search(lead), _SYSLOGS_HOST.search(lead)
    fields: dict[str, Any] = {"host": host[1] if host else host_in(lead)}
    if uptime:
        fields |= {"uptime_s": float(uptime[1]), "time": f"{uptime[1]} s after boot"}
    if wall:
        fields |= {"wall_s": wall.seconds, "time": wall.text}
    return fields
