"""The hung job's second host: its kernel's log. And nvidia-smi's polls of a host with a GPU that overheats."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np

from tui.demo import LABEL
from tui.demo.hangs import BUSES, CULPRIT, FAILED_AT, FOLDER, HOSTS

_HEADER = (
    "timestamp, index, pci.bus_id, utilization.gpu [%], temperature.gpu, clocks.current.sm [MHz], power.draw [W], "
    "clocks_event_reasons.active"
)
_POLLS = 90
_HOT_GPU = 1
_THROTTLES_AT_C = 87
_FULL_MHZ = 1980
_POWER_CAP, _HEAT = 0x4, 0x20


def write(folder: Path, random: np.random.Generator) -> None:
    host, device = divmod(CULPRIT, len(BUSES))
    heading = f"{FAILED_AT:%b %d %H:%M:%S} {HOSTS[host]} kernel: NVRM:"
    xid = f"{heading} Xid (PCI:0000:{BUSES[device]}:00):"
    journal = [
        f"{xid} 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.",
        f"{heading} GPU 0000:{BUSES[device]}:00.0: GPU has fallen off the bus.",
        f"{xid} 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)",
    ]
    files = {
        folder / FOLDER / f"{HOSTS[host]}-journal.txt": journal,
        folder / "nvidia-smi.csv": [_HEADER, *_polls(random)],
    }
    for path, lines in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join([f"# {LABEL}", *lines, ""]))


def _polls(random: np.random.Generator) -> Iterator[str]:
    for poll in range(_POLLS):
        time = FAILED_AT - timedelta(days=1) + timedelta(seconds=10 * poll)
        for index, bus in enumerate(BUSES):
            rise = 44 if index == _HOT_GPU else 22 + index
            unchecked_c = 48 + rise * (1 - np.exp(-poll / 15))
            lost_share = np.clip((unchecked_c - _THROTTLES_AT_C) / 10, 0, 0.4)
            temperature = min(unchecked_c, _THROTTLES_AT_C) + random.integers(0, 2)
            clock = _FULL_MHZ * (1 - lost_share) - 15 * random.integers(0, 3)
            power = 690 * (1 - lost_share) + random.normal(0, 4)
            yield (
                f"{time:%Y/%m/%d %H:%M:%S}.10{index}, {index}, 00000000:{bus.upper()}:00.0, 100 %, {temperature:.0f}, "
                f"{clock:.0f} MHz, {power:.2f} W, 0x{_HEAT if lost_share else _POWER_CAP:016x}"
            )
