"""What each Xid means. Codes and actions follow NVIDIA's Xid catalogue; the blame is the usual cause, not proof."""

from enum import StrEnum
from typing import NamedTuple

from parsers.core.model.findings import Severity
from parsers.core.model.views import Row
from parsers.gpus.records import LOST, OOM_KILL, SXID


class Blame(StrEnum):
    HARDWARE = "hardware"
    FIRMWARE = "firmware"
    APPLICATION = "application"
    UNCLEAR = "unclear"
    NEITHER = "neither"
    HOST_MEMORY = "host memory"


class Meaning(NamedTuple):
    words: str  # follow the GPU's name
    blame: Blame
    action: str
    severity: Severity = "error"
    follows: bool = False  # it usually comes with another, which is the cause


_RESET = "Reset the GPU (nvidia-smi -r) or reboot the host, and drain it if this recurs."
_DEBUG = "That is usually the program's fault: run it under compute-sanitizer."
_LINKS = "Check its NVLinks with nvidia-smi nvlink -s, and reset the host's GPUs."
_FELL_OFF = Meaning("fell off the bus", Blame.HARDWARE, "Reboot the host, and call the vendor if this recurs.")
_NVLINK_5 = range(144, 151)

_XIDS = {
    13: Meaning("stopped a kernel that faulted", Blame.APPLICATION, _DEBUG, "info"),
    31: Meaning("was given a bad memory address", Blame.APPLICATION, _DEBUG, "info"),
    32: Meaning("got a damaged command stream", Blame.APPLICATION, "Rerun; if it recurs, suspect PCIe.", "info"),
    43: Meaning("stopped a program's work after a fault", Blame.APPLICATION, "The GPU is sound.", "info", True),
    45: Meaning("cleaned up after an error or a kill", Blame.NEITHER, "By itself it needs nothing.", "info", True),
    48: Meaning("had an uncorrectable memory error", Blame.HARDWARE, _RESET),
    54: Meaning("lacks a power cable", Blame.HARDWARE, "Check its cables."),
    62: Meaning("had a controller halt", Blame.HARDWARE, _RESET),
    63: Meaning("set a memory row aside", Blame.HARDWARE, "That takes effect at its next reset.", "info", True),
    64: Meaning("failed to set a memory row aside", Blame.HARDWARE, "Reset the GPU, and call the vendor."),
    74: Meaning("had an NVLink fault", Blame.HARDWARE, f"It may lie at either end. {_LINKS}"),
    79: _FELL_OFF,
    92: Meaning("corrected many memory errors", Blame.HARDWARE, "Watch it for uncorrectable ones.", "warning"),
    94: Meaning("had a memory error that hit one process", Blame.HARDWARE, "Rerun the job.", follows=True),
    95: Meaning("had a memory error that hit all its processes", Blame.HARDWARE, _RESET),
    109: Meaning("took too long to switch contexts", Blame.UNCLEAR, _RESET, "warning"),
    110: Meaning("had a security fault", Blame.HARDWARE, _RESET),
    119: Meaning("got no answer from its GSP firmware", Blame.FIRMWARE, _RESET),
    120: Meaning("had its GSP firmware fail", Blame.FIRMWARE, _RESET),
    136: Meaning("could not bring up a link", Blame.HARDWARE, _RESET),
    140: Meaning("did not recover from a memory error", Blame.HARDWARE, _RESET),
    143: Meaning("did not start", Blame.HARDWARE, _RESET),
    154: Meaning(
        "needs a recovery", Blame.NEITHER, "Do what the line says. It can hit healthy GPUs too.", "info", True
    ),
}
_UNKNOWN = Meaning("reported an error", Blame.UNCLEAR, "Look the code up in NVIDIA's Xid catalogue.", "warning")
_HARMLESS = "It needs nothing, unless it recurs."


def meaning_of(event: Row) -> Meaning:
    """Of a row with `event`, `code` and `is_fatal`."""
    if event["event"] == OOM_KILL:
        return Meaning("was killed for lack of memory", Blame.HOST_MEMORY, "Ask for more memory, or use fewer workers.")
    if event["event"] == LOST:
        return _FELL_OFF._replace(follows=True)
    if event["event"] == SXID and event["is_fatal"]:
        return Meaning("had a fatal error", Blame.HARDWARE, "Reset all GPUs and switches, or reboot the host.")
    if event["event"] == SXID:
        return Meaning("had a non-fatal error", Blame.HARDWARE, _HARMLESS, "info")
    if event["code"] in _NVLINK_5 and event["is_fatal"] is False:
        return Meaning("had a non-fatal NVLink error", Blame.HARDWARE, _HARMLESS, "info")
    if event["code"] in _NVLINK_5:
        return Meaning("had a fatal NVLink error", Blame.HARDWARE, _LINKS)
    return _XIDS.get(event["code"], _UNKNOWN)
