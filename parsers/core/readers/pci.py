"""A GPU's PCI address, which each tool spells in its own way."""

import re

ADDRESS = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?"
_ADDRESS = re.compile(ADDRESS)


def bus_id_in(text: str) -> str | None:
    """`0000:9b:00.0` for `00000000:9B:00.0` and for `PCI:0000:9b:00`."""
    found = _ADDRESS.search(text)
    if not found:
        return None
    domain, bus, rest = found[0].lower().split(":")
    device, _, function = rest.partition(".")
    return f"{int(domain, 16):04x}:{bus}:{device}.{function or 0}"


def bus_id_of_nccl(digits: str) -> str:
    """NCCL writes the address as one number: `9b000`."""
    padded = digits.lower().zfill(9)
    return f"{padded[:-5]}:{padded[-5:-3]}:{padded[-3:-1]}.{padded[-1]}"


def short_bus_id(bus_id: str) -> str:
    return bus_id.removeprefix("0000:").removesuffix(".0")
