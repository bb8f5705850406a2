"""Records real torchrun jobs with planted faults, and counts right, undecided and wrong verdicts.

    python -m tests.parsers.hangs.rates FOLDER --python PYTHON_WITH_TORCH

Jobs that the folder already has are not recorded again.
"""

import argparse
import os
import shutil
import socket
import subprocess
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import parsers

JOB = Path(__file__).with_name("faulty_job.py")
AT_ONCE = 2
VICTIMS = ("Timeout", "Lost connection")
EVIDENCE = {
    "everything": ("job.log", "fr", "stacks"),
    "log and dumps": ("job.log", "fr"),
    "dumps": ("fr",),
    "stacks": ("stacks",),
    "log": ("job.log",),
}


class Plan(NamedTuple):
    layout: str
    ranks: int
    fault: str
    culprits: str
    dump_when: str = "standstill"
    buffer: int = 2000

    @property
    def name(self):
        return "-".join(map(str, self))

    def shifted(self, by):
        """With other culprits, and dumps at the other moment."""
        culprits = ",".join(str((int(rank) + by) % self.ranks) for rank in self.culprits.split(","))
        other_moment = "standstill" if self.dump_when == "failure" or self.fault == "none" else "failure"
        return self._replace(culprits=culprits, dump_when=other_moment if by % 2 else self.dump_when)


PLANS = [
    *(
        Plan("flat", 3, fault, str(number % 3))
        for number, fault in enumerate(["loader", "skip", "op", "size", "dtype"])
    ),
    *(
        Plan("flat", 3, fault, str(number % 3))
        for number, fault in enumerate(["extra", "raise", "kill", "segv", "exit"])
    ),
    Plan("flat", 3, "late", "1", "failure"),
    Plan("flat", 4, "order", "2"),
    Plan("flat", 4, "spin", "3", "failure", buffer=8),
    Plan("flat", 5, "loader", "1,3"),
    *(Plan("flat", 2, fault, "1") for fault in ("loader", "op", "raise")),
    *(Plan("ddp", 3, fault, "2", when) for fault, when in (("loader", "standstill"), ("loader", "failure"))),
    Plan("ddp", 4, "kill", "0", "failure"),
    Plan("ddp", 3, "skip", "0", buffer=16),
    *(Plan("async", 3, fault, "1", when) for fault, when in (("loader", "failure"), ("op", "standstill"))),
    *(Plan("grid", 4, fault, str(number)) for number, fault in enumerate(["loader", "skip", "op", "raise"])),
    *(Plan("grid", 6, fault, str(number + 2)) for number, fault in enumerate(["loader", "size", "skip"])),
    *(Plan("pipeline", 4, fault, str(number)) for number, fault in enumerate(["loader", "kill", "spin"])),
    Plan("pipeline", 6, "loader", "3"),
    *(Plan(layout, 4, "none", "0") for layout in ("flat", "ddp", "async", "grid", "pipeline")),
    Plan("flat", 2, "none", "0"),
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def record(plan, folder, python):
    if (folder / "job.log").exists():
        return
    for part in ("fr", "stacks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    launcher = [python, "-m", "torch.distributed.run", f"--nproc-per-node={plan.ranks}"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    job = [JOB, folder, plan.layout, plan.fault, plan.culprits, plan.dump_when]
    settings = {"TORCH_FR_BUFFER_SIZE": str(plan.buffer), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ran = subprocess.run(
        [*launcher, *address, *job],
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    (folder / "signal").unlink(missing_ok=True)
    (folder / "job.log").write_bytes(ran.stdout)


def outcome(plan, folder, parts):
    """None if the job left no such evidence."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(
            folder,
            scratch,
            dirs_exist_ok=True,
            ignore=lambda at, names: set(names) - set(parts) if Path(at) == folder else (),
        )
        if not any(path.is_file() for path in Path(scratch).rglob("*")):
            return None
        findings = parsers.load(scratch).table("overview.findings")
    alarms = findings[findings["severity"] != "info"]
    if plan.fault == "none":
        return "false alarm" if len(alarms) else "quiet"
    # A job that dies at once has no hang. Then `crash` names a rank, unless it only tells of a victim.
    is_a_death = (alarms["rule"] == "crash") & alarms["caused_by"].isna() & ~alarms["title"].isin(VICTIMS)
    named = set(alarms.loc[(alarms["rule"] == "hang") | is_a_death, "rank"].dropna())
    if not named:
        return "undecided"
    return "right" if named <= set(map(int, plan.culprits.split(","))) else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default="python3")
    parser.add_argument("--shift", type=int, default=0, help="records other jobs")
    arguments = parser.parse_args()
    plans = [plan.shifted(arguments.shift) for plan in PLANS]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda plan: record(plan, arguments.folder / plan.name, arguments.python), plans))
    counts = defaultdict(Counter)
    for plan in plans:
        outcomes = {name: outcome(plan, arguments.folder / plan.name, parts) for name, parts in EVIDENCE.items()}
        print(f"{plan.name:40}", *(f"{each or '-':12}" for each in outcomes.values()))
        for name, each in outcomes.items():
            counts[name][each] += 1
    for name, own in counts.items():
        print(
            f"{name:14}", *(f"{own[each]:3} {each}" for each in ("right", "undecided", "wrong", "quiet", "false alarm"))
        )


if __name__ == "__main__":
    main()
