"""`gpu_fault`, where nvidia-smi or DCGM shows one: memory errors, a narrow link, or a reading that failed."""

from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.model.findings import SEVERITIES, Finding, Severity, SourceLine
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted, listed
from parsers.gpus.analysis.devices import polled_gpus
from parsers.gpus.analysis.xids import meaning_of
from parsers.gpus.findings.found import Found
from parsers.gpus.records import XID
from parsers.gpus.wording import gpu_name, subject_of

_RESET = "Reset the GPU (nvidia-smi -r), and look for Xids in dmesg."


class Symptom(NamedTuple):
    severity: Severity
    words: str  # follow the GPU's name
    action: str


def faulty_readings(data: Data) -> Iterator[Found]:
    for gpu in rows_in(data.derived(polled_gpus)):
        symptoms = sorted(symptoms_of(gpu), key=lambda symptom: SEVERITIES.index(symptom.severity))
        if not symptoms:
            continue
        worst, name = symptoms[0], gpu_name(gpu)
        finding = Finding(
            worst.severity,
            gpu["run"],
            "gpu_fault",
            subject_of(gpu),
            message=f"{name} {listed(symptom.words for symptom in symptoms)}. {worst.action}",
            evidence=SourceLine(gpu["file"], int(gpu["fault_line"] or gpu["line"])),
            title=f"{name} {worst.words}",
            host=gpu["host"],
            likeness=f"{gpu['run']} {worst.words}",
        )
        yield Found(finding)


def symptoms_of(gpu: Row) -> Iterator[Symptom]:
    if gpu["remap_failed"]:
        yield Symptom("error", "failed to remap a memory row", "Take it out of service, and call the vendor.")
    if gpu["uncorrected"]:
        yield Symptom("error", f"has had {counted(int(gpu['uncorrected']), 'uncorrectable memory error')}", _RESET)
    if gpu["failure"] == "fan ERR!":
        yield Symptom("warning", "cannot read its fan (ERR!)", "Check the fan, and reset the GPU if it still shows.")
    elif gpu["failure"]:
        yield Symptom("error", f'answers "{gpu["failure"]}"', _RESET)
    if gpu["remap_pending"]:
        yield Symptom("warning", "has a memory row waiting to be remapped", "That takes a reset (nvidia-smi -r).")
    if gpu["last_xid"]:
        code = int(gpu["last_xid"])
        meaning = meaning_of({"event": XID, "code": code, "is_fatal": None})
        severity: Severity = "info" if meaning.severity == "info" else "warning"
        yield Symptom(severity, f"{meaning.words} (Xid {code})", f"That may be old: see dmesg. {meaning.action}")
    if gpu["link_width"] and gpu["max_link_width"] and gpu["link_width"] < gpu["max_link_width"]:
        yield _narrow_link(gpu)


def _narrow_link(gpu: Row) -> Symptom:
    words = f"has a PCIe link of {gpu['link_width']:.0f}x where it could have {gpu['max_link_width']:.0f}x"
    if gpu["peers"] and gpu["link_width"] == gpu["widest_link"]:
        return Symptom("info", words, "So have all GPUs of its host, whose slots may be no wider.")
    return Symptom("warning", words, "Reseat it and its riser, or check that its slot is wide enough.")
