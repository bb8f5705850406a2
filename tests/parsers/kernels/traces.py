"""Small traces, written as the PyTorch profiler writes them. Times are in µs."""

import json

import parsers

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
BROADCAST = "ncclDevKernel_Broadcast_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"


def event(cat, name, ts, dur, args=None, tid=1):
    return {"ph": "X", "cat": cat, "name": name, "pid": 0, "tid": tid, "ts": ts, "dur": dur, "args": args or {}}


def kernel(name, ts, dur, args=None, **more):
    return event("kernel", name, ts, dur, {"device": 0, "stream": 7} | (args or {}) | more, tid=7)


def launch(ts, correlation, tid=1):
    return event("cuda_runtime", "cudaLaunchKernel", ts, 2, {"correlation": correlation}, tid)


def step(number, ts, dur):
    return event("user_annotation", f"ProfilerStep#{number}", ts, dur)


def described(collective="allreduce", elements=1000, group="0", size=2, dtype="Float"):
    return {
        "Collective name": collective,
        "In msg nelems": elements,
        "Out msg nelems": elements,
        "dtype": dtype,
        "Group size": size,
        "Process Group Name": group,
    }


def document(events, rank=0, world_size=None, **header):
    job = {"backend": "nccl", "rank": rank} | ({"world_size": world_size} if world_size else {})
    return {"schemaVersion": 1} | ({} if rank is None else {"distributedInfo": job}) | header | {"traceEvents": events}


def write(path, events, rank=0, world_size=None, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document(events, rank, world_size, **header)))
    return path


def write_job(folder, events_of_ranks, **header):
    for rank, events in enumerate(events_of_ranks):
        write(folder / f"trace{rank}.json", events, rank, len(events_of_ranks), **header)
    return folder


def load(path):
    return parsers.load(path, jobs=1, cache=False)


def table(path, view):
    return load(path).table(f"kernels.{view}")


def findings(path, rule):
    return [finding for finding in load(path).findings("kernels") if finding.rule == rule]
