"""Profiler traces of two jobs: one with a straggler, and one that waits for its host."""

import gzip
import json
from pathlib import Path

import numpy as np

from tui.demo import LABEL
from tui.demo.kernels import host_bound, straggler


def write(folder: Path, random: np.random.Generator) -> None:
    _write_job(folder / "traces", straggler.events_of_ranks(random))
    _write_job(folder / "traces-one-gpu", [host_bound.events(random)])


def _write_job(folder: Path, events_of_ranks: list[list[dict[str, object]]]) -> None:
    folder.mkdir(exist_ok=True)
    for rank, events in enumerate(events_of_ranks):
        trace = {
            "schemaVersion": 1,
            "note": LABEL,
            "deviceProperties": [{"id": rank, "name": "Generated GPU"}],
            "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": len(events_of_ranks)},
            "traceEvents": events,
        }
        packed = gzip.compress(json.dumps(trace).encode(), compresslevel=4, mtime=0)
        (folder / f"rank{rank}.pt.trace.json.gz").write_bytes(packed)
