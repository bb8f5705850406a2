"""The keys around a trace's events. They are searched for, not parsed, since the text may be cut or damaged."""

import re
from dataclasses import dataclass

from parsers.kernels.records.names import rank_in_file_name


@dataclass(frozen=True)
class TraceHeader:
    rank: int | None
    world_size: int | None
    host: str | None
    gpus: dict[int | None, str | None]  # by device
    base_ns: int  # the Unix time from which the events count


def header_of(text: bytes, file: str) -> TraceHeader:
    distributed_info = _after(text, b'"distributedInfo"')
    rank = _number(distributed_info, b"rank")
    device_list = _after(text, b'"deviceProperties"').partition(b"]")[0]
    devices = re.findall(rb"\{[^{}]*\}", device_list)
    return TraceHeader(
        rank=rank_in_file_name(file) if rank is None else rank,
        world_size=_number(distributed_info, b"world_size"),
        host=_text(text, b"host_name"),
        gpus={_number(device, b"id"): _text(device, b"name") for device in devices},
        base_ns=_number(text, b"baseTimeNanoseconds", digits=19) or 0,
    )


def _after(text: bytes, key: bytes) -> bytes:
    return text.partition(key)[2]


def _number(text: bytes, key: bytes, digits: int = 7) -> int | None:
    # Something must follow the digits, or the file may have been cut among them.
    match = re.search(rb'"%s"\s*:\s*"?(\d{1,%d})[\s,}"]' % (key, digits), text)
    return int(match[1]) if match else None


def _text(text: bytes, key: bytes) -> str | None:
    match = re.search(rb'"%s"\s*:\s*"([^"]{1,200})"' % key, text)
    return match[1].decode(errors="replace") if match else None
