"""The keys around a trace's events. They are searched for, not parsed, since the text may be cut or damaged."""

import re
from dataclasses import dataclass

from parsers.kernels.records.names import rank_in


@dataclass(frozen=True)
class Header:
    rank: int | None
    world_size: int | None
    host: str | None
    gpus: dict[int | None, str | None]  # by device
    base_ns: int


def header_of(text: bytes, file: str) -> Header:
    job = text.partition(b'"distributedInfo"')[2]
    rank = _number(job, b"rank")
    devices = re.findall(rb"\{[^{}]*\}", text.partition(b'"deviceProperties"')[2].partition(b"]")[0])
    return Header(
        rank=rank_in(file) if rank is None else rank,
        world_size=_number(job, b"world_size"),
        host=_text(text, b"host_name"),
        gpus={_number(device, b"id"): _text(device, b"name") for device in devices},
        base_ns=_number(text, b"baseTimeNanoseconds", digits=19) or 0,
    )


def _number(text: bytes, key: bytes, digits: int = 7) -> int | None:
    # Something must follow the digits, or the file may have been cut among them.
    match = re.search(rb'"%s"\s*:\s*"?(\d{1,%d})[\s,}"]' % (key, digits), text)
    return int(match[1]) if match else None


def _text(text: bytes, key: bytes) -> str | None:
    match = re.search(rb'"%s"\s*:\s*"([^"]{1,200})"' % key, text)
    return match[1].decode(errors="replace") if match else None
