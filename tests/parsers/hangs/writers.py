"""Evidence of hangs, in the syntax of the programs that write it."""

import pickle

import parsers

START_NS = 1_700_000_000 * 10**9


def call(sequence, op="all_reduce", group="0", done=True, size=32, dtype="Float", line=36, at_s=None, backend="nccl"):
    is_p2p = op.startswith(("send", "recv"))
    return {
        "frames": [
            {
                "name": op,
                "filename": "/venv/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py",
                "line": 9,
            },
            {"name": "step", "filename": "/job/train.py", "line": line},
        ],
        "pg_id": int(group),
        "process_group": (group, "default_pg" if group == "0" else "tp"),
        "collective_seq_id": sequence,
        "is_p2p": is_p2p,
        "profiling_name": f"{backend}:{op}",
        "time_created_ns": START_NS + int((sequence / 100 if at_s is None else at_s) * 1e9),
        "input_sizes": [[size]],
        "input_dtypes": [dtype],
        "state": "completed" if done and backend == "nccl" else "scheduled",
        "retired": done,
        "timeout_ms": 600_000,
    }


def calls(done, open=0, **fields):
    return [call(sequence, done=sequence <= done, **fields) for sequence in range(1, done + open + 1)]


def dump(entries, groups):
    config = {name: {"name": name, "desc": "", "ranks": str(list(ranks))} for name, ranks in groups.items()}
    numbered = [entry | {"record_id": number} for number, entry in enumerate(entries)]
    return {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": numbered}


def write_dumps(folder, entries_of_ranks, groups=None):
    """A rank whose entries are None leaves no dump."""
    folder.mkdir(parents=True, exist_ok=True)
    groups = {"0": range(len(entries_of_ranks))} | (groups or {})
    for rank, entries in enumerate(entries_of_ranks):
        if entries is not None:
            (folder / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(dump(entries, groups), protocol=2))
    return folder


def timeout(rank, sequence=88, op="ALLREDUCE", elements=8, at="10:22:07", group="0(default_pg)", group_rank=None):
    heading = f"[rank{rank}]:[E304 {at}.100 ProcessGroupNCCL.cpp:632]"
    own = rank if group_rank is None else group_rank
    return (
        f"{heading} [Rank {own}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum={sequence}, OpType={op}, "
        f"NumelIn={elements}, NumelOut={elements}, Timeout(ms)=600000) ran for 600011 milliseconds before timing out.\n"
        f"{heading} [PG ID {group[0]} PG GUID {group} Rank {own}]  failure detected by watchdog at work sequence id: "
        f"{sequence} PG status: last enqueued work: {sequence}, last completed work: {sequence - 1}\n"
    )


def dump_signal(rank, issued):
    return (
        f"[rank{rank}]:[E304 10:22:08.100 ProcessGroupNCCL.cpp:1746] [PG ID 0 PG GUID 0(default_pg) Rank {rank}] "
        "Received a dump signal due to a collective timeout from  rank 2 and we will try our best to dump. "
        f"Last enqueued NCCL work: {issued}, last completed NCCL work: {issued}.This is most likely caused by\n"
    )


def raised(rank, error, file="/job/train.py"):
    lines = [
        "Traceback (most recent call last):",
        '  File "/job/train.py", line 90, in <module>',
        f'  File "{file}", line 7, in load',
        "    read()",
        error,
    ]
    return "".join(f"[rank{rank}]: {line}\n" for line in lines)


def summary(rank, code, host="node02", pid=42001, at="10:12:09"):
    return (
        f"E0304 {at}.204 30 api.py:1002] failed (exitcode: {code}) local_rank: {rank % 2} (pid: {pid}) "
        "of binary: python\n"
        f"Root Cause (first observed failure):\n[0]:\n  time      : 2026-03-04_{at}\n  host      : {host}\n"
        f"  rank      : {rank} (local_rank: {rank % 2})\n  exitcode  : {code} (pid: {pid})\n"
    )


def start_up(hosts=("node01", "node02"), network="IB"):
    """Two ranks on each host, at 19:00 and 9b:00."""
    lines = []
    for rank in range(2 * len(hosts)):
        heading = f"{hosts[rank // 2]}:{41000 + rank}:7 [{rank % 2}] NCCL INFO"
        place = f"rank {rank} nranks {2 * len(hosts)} cudaDev {rank % 2} busId {('19', '9b')[rank % 2]}000"
        lines.append(f"{heading} Bootstrap: Using eth0:10.0.0.{11 + rank // 2}<0>\n{heading} Using network {network}\n")
        lines.append(f"{heading} comm 0x55 {place} commId 0x7c - Init COMPLETE\n")
    return "".join(lines)


def py_spy(*frames, pid=400):
    lines = "".join(f"    {frame}\n" for frame in (*frames, "main (train.py:99)", "<module> (train.py:106)"))
    return f'Process {pid}: python train.py\nPython v3.11.7 (/bin/python)\n\nThread {pid} (idle): "MainThread"\n{lines}'


def table(path, view):
    return parsers.load(path).table(view)


def findings(path, rule=None):
    found = table(path, "overview.findings")
    return found[found["rule"] == rule] if rule else found


def verdict(path):
    return findings(path, "hang")["subject"].tolist()


def states(path):
    ranks = table(path, "hangs.ranks")
    return dict(zip(ranks["rank"], ranks["state"], strict=True))
