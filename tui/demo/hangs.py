"""A job of eight ranks on two hosts that hangs, because one GPU falls off the bus."""

import pickle
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from tui.demo import LABEL

FOLDER = "hung-job"
HOSTS = ("node01", "node02")
BUSES = ("19", "3b", "9b", "bb")
RANKS = range(len(HOSTS) * len(BUSES))
CULPRIT = 6
FAILED_AT = datetime(2026, 3, 4, 10, 12, 6, tzinfo=UTC)
_STEPS = 40
_STEP = timedelta(seconds=2)
_TIMEOUT = timedelta(minutes=10)
_TORCH = "/opt/venv/lib/python3.12/site-packages/torch/distributed"
_GRADIENTS = 6_553_600


def write(folder: Path, random: np.random.Generator) -> None:
    job = folder / FOLDER
    for part in ("dumps", "stacks"):
        (job / part).mkdir(parents=True, exist_ok=True)
    lines = [f"# {LABEL}", *_start_up(), *_steps(random), *_death(), *_timeouts(), ""]
    (job / "job.log").write_text("\n".join(lines))
    for rank in RANKS:
        (job / "dumps" / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(_dump(rank), protocol=2))
        if rank != CULPRIT:
            (job / "stacks" / f"rank{rank}.txt").write_text(_stack(rank))


def _pid(rank: int) -> int:
    return 41_000 + rank


def _start_up() -> Iterator[str]:
    for rank in RANKS:
        host, device = divmod(rank, len(BUSES))
        heading = f"{HOSTS[host]}:{_pid(rank)}:{_pid(rank) + 90} [{device}] NCCL INFO"
        place = f"rank {rank} nranks {len(RANKS)} cudaDev {device} nvmlDev {device} busId {BUSES[device]}000"
        yield f"{heading} Using network IB"
        yield f"{heading} ncclCommInitRankConfig comm 0x55d0c0de {place} - Init COMPLETE"


def _time_of(step: int) -> datetime:
    return FAILED_AT - (_STEPS + 1 - step) * _STEP


def _steps(random: np.random.Generator) -> Iterator[str]:
    for step in range(1, _STEPS + 1):
        yield f"{_time_of(step):%Y-%m-%d %H:%M:%S} step {step} loss {2.5 + 8 / (step + 1) + random.normal(0, 0.01):.4f}"


def _death() -> Iterator[str]:
    yield f"[rank{CULPRIT}]: Traceback (most recent call last):"
    yield f'[rank{CULPRIT}]:   File "/job/train.py", line 88, in train_step'
    yield f"[rank{CULPRIT}]:     loss.backward()"
    yield f"[rank{CULPRIT}]: RuntimeError: CUDA error: unspecified launch failure"


def _timeouts() -> Iterator[str]:
    milliseconds = _TIMEOUT // timedelta(milliseconds=1)
    work = f"SeqNum={_STEPS + 1}, OpType=ALLREDUCE, NumelIn={_GRADIENTS}, NumelOut={_GRADIENTS}"
    for rank in RANKS:
        if rank != CULPRIT:
            heading = f"[rank{rank}]:[E304 {FAILED_AT + _TIMEOUT:%H:%M:%S}.51 ProcessGroupNCCL.cpp:632] [Rank {rank}]"
            yield (
                f"{heading} Watchdog caught collective operation timeout: WorkNCCL({work}, "
                f"Timeout(ms)={milliseconds}) ran for {milliseconds + 11} milliseconds before timing out."
            )


def _dump(rank: int) -> dict[str, object]:
    frames = [
        {"name": "all_reduce", "filename": f"{_TORCH}/distributed_c10d.py", "line": 2935},
        {"name": "average_gradients", "filename": "/job/train.py", "line": 61},
        {"name": "train_step", "filename": "/job/train.py", "line": 89},
        {"name": "<module>", "filename": "/job/train.py", "line": 140},
    ]
    issued = _STEPS if rank == CULPRIT else _STEPS + 1
    entries = [
        {
            "frames": frames,
            "record_id": step - 1,
            "pg_id": 0,
            "process_group": ("0", "default_pg"),
            "collective_seq_id": step,
            "profiling_name": "nccl:all_reduce",
            "time_created_ns": int(_time_of(step).timestamp()) * 10**9,
            "input_sizes": [[_GRADIENTS]],
            "input_dtypes": ["BFloat16"],
            "state": "completed" if step <= _STEPS else "scheduled",
            "retired": step <= _STEPS,
            "timeout_ms": _TIMEOUT // timedelta(milliseconds=1),
        }
        for step in range(1, issued + 1)
    ]
    group = {"name": "0", "desc": "default_pg", "ranks": str(list(RANKS))}
    return {"version": "2.10", "note": LABEL, "pg_config": {"0": group}, "pg_status": {}, "entries": entries}


def _stack(rank: int) -> str:
    frames = "    log_loss (train.py:74)\n    train_step (train.py:91)\n    <module> (train.py:140)\n"
    return f'# {LABEL}\nProcess {_pid(rank)}: python train.py\n\nThread {_pid(rank)} (active): "MainThread"\n{frames}'
