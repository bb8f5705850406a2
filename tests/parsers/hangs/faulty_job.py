"""A torchrun job over Gloo with a planted fault. `rates.py` runs it; it needs torch.

Usage: faulty_job.py FOLDER LAYOUT FAULT CULPRIT DUMP_WHEN
"""

import datetime
import faulthandler
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import _set_pg_timeout

FOLDER, LAYOUT, FAULT, CULPRIT, DUMP_WHEN = Path(sys.argv[1]), *sys.argv[2:]
RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
CULPRITS = [int(rank) for rank in CULPRIT.split(",")]
TIMEOUT = datetime.timedelta(seconds=7)
STANDSTILL_S = 3.5
FAULTY_STEP, STEPS = 9, 60
progress = {"time": None, "step": 0}


def dump():
    (FOLDER / "fr" / f"trace_rank_{RANK}").write_bytes(torch._C._distributed_c10d._dump_fr_trace())
    if DUMP_WHEN != "failure":
        with (FOLDER / "stacks" / f"rank{RANK}.txt").open("w") as file:
            faulthandler.dump_traceback(file)


def watch():
    """As NCCL's monitor would. A healthy job is dumped while it runs, each rank at a moment of its own."""
    while True:
        time.sleep(random.uniform(0.002, 0.02))
        if DUMP_WHEN == "failure":
            is_due = (FOLDER / "signal").exists()
        elif FAULT == "none":
            is_due = progress["step"] >= FAULTY_STEP
        else:
            is_due = time.monotonic() - progress["time"] > STANDSTILL_S
        if is_due:
            return dump()


def strikes(fault):
    return fault == FAULT and RANK in CULPRITS and progress["step"] == FAULTY_STEP


def load_batch():
    if strikes("loader"):
        threading.Event().wait()
    while strikes("spin"):
        pass
    if strikes("late"):
        time.sleep(TIMEOUT.seconds + 0.3)
    if strikes("raise"):
        raise ValueError("a corrupt sample")
    if strikes("exit"):
        os._exit(0)
    for fault, number in (("kill", signal.SIGKILL), ("segv", signal.SIGSEGV)):
        if strikes(fault):
            os.kill(os.getpid(), number)
    time.sleep(random.uniform(0.005, 0.02))
    return torch.randn(8, 16)


def average(tensor, group):
    if strikes("skip"):
        return
    if strikes("op"):
        dist.broadcast(tensor, dist.get_global_rank(group, 0), group=group)
    elif strikes("size"):
        dist.all_reduce(torch.zeros(tensor.numel() + 64), group=group)
    elif strikes("dtype"):
        dist.all_reduce(tensor.double(), group=group)
    else:
        if strikes("extra"):
            dist.barrier(group)
        dist.all_reduce(tensor, group=group)


def gather_loss(group):
    dist.all_gather([torch.zeros(1) for _ in range(group.size())], torch.ones(1), group=group)


def pass_on(tensor):
    """Stages of a pipeline, two ranks apart."""
    if RANK >= 2:
        dist.recv(tensor, RANK - 2)
    if RANK + 2 < WORLD:
        dist.send(tensor, RANK + 2)


def train():
    world = dist.group.WORLD
    pair = across = world
    if LAYOUT in ("grid", "pipeline"):
        pair, _ = dist.new_subgroups(2)
        across, _ = dist.new_subgroups_by_enumeration([list(range(first, WORLD, 2)) for first in (0, 1)])
    model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(4)))
    if LAYOUT == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.001)
    model(torch.zeros(1, 16)).sum().backward()
    dist.barrier()
    torch._C._distributed_c10d._dump_fr_trace()  # the first one takes seconds, for its imports
    dist.barrier()
    for group in {world, pair, across}:
        _set_pg_timeout(TIMEOUT, group)
    progress["time"] = time.monotonic()
    threading.Thread(target=watch, daemon=True).start()
    for step in range(1, STEPS):
        progress.update(step=step, time=time.monotonic())
        batch = load_batch()
        model(batch).sum().backward()
        if LAYOUT == "pipeline":
            pass_on(batch)
        if LAYOUT == "async":
            for work in [dist.all_reduce(torch.ones(size), async_op=True) for size in (8, 16, 32)]:
                work.wait()
        if strikes("order"):
            gather_loss(pair)
        average(batch, pair if LAYOUT == "pipeline" else across)
        if not strikes("order"):
            gather_loss(pair)
        if RANK == 0:
            print(f"step {step} loss {1 / step:.4f}", flush=True)


dist.init_process_group("gloo")
try:
    train()
except RuntimeError:
    (FOLDER / "signal").touch()
    time.sleep(1)
    raise
dist.destroy_process_group()
