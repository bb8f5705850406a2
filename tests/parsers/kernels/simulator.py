"""Distributed training jobs with known faults. It shares no code with gpulens.

Each rank has a host thread that launches work, a compute stream and a communication stream. A kernel starts when it
is launched and its stream is free; a collective ends only after every member has started it. Waiting, and the
knock-on lateness of a slow rank's peers, follow from that alone. Times are in µs.
"""

import math
import random
from dataclasses import dataclass, field, replace

from tests.parsers.kernels import traces

CAUSES = {"slow GPU": "slower kernels", "slow host": "waiting for the host", "extra work": "more kernels"}
_KERNELS = {"layer_norm": 60, "gemm_qkv": 700, "attention": 500, "gemm_mlp": 1200}
_COLLECTIVES = {
    "allreduce": traces.ALL_REDUCE,
    "_allgather_base": "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
}
_RANKS_ON_A_HOST = 8


@dataclass
class Job:
    seed: int = 0
    ranks: int = 8
    shape: tuple[int, ...] = ()  # sizes of the inner groups; what remains is data parallel
    steps: int = 5
    layers: int = 4
    fault: str | None = None
    culprit: int = 0
    severity: float = 0.3  # the culprit's extra time, as a share of a step's compute
    faulty_steps: float = 1  # the share of the steps that have the fault
    leaving_apart: float = 0  # the most by which ranks leave a collective apart, beyond a few µs
    overlap: bool = False  # gradients are reduced while compute goes on
    metadata: str = "groups"  # or "sequence", or "none"
    marks: bool = True
    dropped: list[int] = field(default_factory=list)  # each of these ranks' traces lacks one collective
    clock_error: float = 1e6
    start_skew: float = 0

    def events(self):
        return _Run(self).events()

    def write(self, folder):
        return traces.write_job(folder, self.events())


def hard_job(seed):
    """A job whose fault may be slight or in some steps only, and whose ranks may leave a collective far apart."""
    dice = random.Random(f"hard {seed}")
    return replace(
        random_job(seed),
        severity=math.exp(dice.uniform(math.log(0.02), math.log(0.8))),
        faulty_steps=dice.choice([1, 1, 0.5, 0.25]),
        leaving_apart=dice.choice([0, 50, 200]),
    )


def random_job(seed, most_ranks=64):
    """A job whose fault, if it has one, is large and in every step."""
    dice = random.Random(seed)
    ranks = dice.choice([size for size in (2, 2, 3, 4, 4, 6, 8, 8, 8, 12, 16, 16, 32, 64) if size <= most_ranks])
    shapes = [shape for shape in ((2,), (4,), (8,), (2, 2), (4, 2)) if _fits(shape, ranks)]
    shape = dice.choice(shapes) if shapes and dice.random() < 0.6 else ()
    # Groups that the traces do not name cannot be matched, so only a job with one group may lack their names.
    metadata = ["groups", "sequence"] if shape else ["groups", "sequence", "none"]
    return Job(
        seed=seed,
        ranks=ranks,
        shape=shape,
        steps=dice.randint(3, 8),
        layers=dice.randint(3, 6),
        fault=dice.choice([None, None, "slow GPU", "slow GPU", "slow host", "slow host", "extra work"]),
        culprit=dice.randrange(ranks),
        severity=dice.uniform(0.15, 0.8),
        overlap=dice.random() < 0.4,
        metadata=dice.choice(metadata),
        dropped=_sometimes_one_rank(dice, ranks),
        clock_error=dice.choice([0, 5e3, 1e6]),
        start_skew=dice.choice([0, 0, 2e4]),
    )


def _sometimes_one_rank(dice, ranks):
    rank = dice.randrange(ranks)
    return [rank] if dice.random() < 0.4 else []


def _fits(shape, ranks):
    inner = math.prod(shape)
    return ranks % inner == 0 and ranks > inner


class _Rank:
    def __init__(self, start, speed):
        self.host = self.compute = self.comm = start
        self.speed = speed
        self.events = []

    def launch(self, name, ready, **args):
        """Returns the kernel, whose duration is yet to be set."""
        correlation = len(self.events)
        self.host += 12
        kernel = traces.kernel(name, max(ready, self.host + 5), 0, args, correlation=correlation)
        self.events += [traces.launch(self.host, correlation), kernel]
        return kernel


class _Run:
    def __init__(self, job):
        self.job, self.dice = job, random.Random(f"run {job.seed}")
        self.ranks = [
            _Rank(1e7 + self.dice.uniform(0, job.start_skew), self.dice.gauss(1, 0.004)) for _ in range(job.ranks)
        ]
        self.sequences = {}
        # These have dice of their own, so that a seed gives the same job with and without them.
        self.other_dice = random.Random(f"other {job.seed}")
        self.lags = [self.other_dice.random() for _ in self.ranks]  # a rank's place in a ring delays it every time
        self.faulty_steps = self.other_dice.sample(range(job.steps), math.ceil(job.faulty_steps * job.steps))
        self.is_faulty_step = False
        self.extra = job.severity * job.layers * sum(_KERNELS.values())

    def events(self):
        for number in range(self.job.steps):
            self.is_faulty_step = number in self.faulty_steps
            self.step(100 + number)
        for rank in self.job.dropped:
            events = self.ranks[rank].events
            events.remove(self.dice.choice([event for event in events if event["name"].startswith("nccl")]))
        self.skew_clocks()
        return [rank.events for rank in self.ranks]

    def skew_clocks(self):
        on_a_host = self.dice.choice([1, _RANKS_ON_A_HOST])
        for first in range(0, self.job.ranks, on_a_host):
            offset = self.dice.uniform(-0.5, 0.5) * self.job.clock_error
            drift = self.dice.uniform(-20e-6, 20e-6) * bool(self.job.clock_error)
            for rank in self.ranks[first : first + on_a_host]:
                for event in rank.events:
                    event["ts"], event["dur"] = round(event["ts"] * (1 + drift) + offset, 3), round(event["dur"], 3)

    def has(self, number, fault):
        return self.is_faulty_step and self.job.fault == fault and self.job.culprit == number

    def step(self, number):
        began = [rank.host for rank in self.ranks]
        paces = [self.dice.gauss(1, 0.01) for _ in self.ranks]
        for index, rank in enumerate(self.ranks):
            rank.host += 200 + self.dice.expovariate(1 / 100)
            rank.host += self.extra * self.dice.uniform(0.7, 1.3) * self.has(index, "slow host")
        *inner, data_parallel = self.groups()
        for layer in range(self.job.layers):
            for groups in inner or [[]]:
                self.compute(paces, 1 / max(1, len(inner)))
                for name, members in groups:
                    self.collective("allreduce" if layer % 2 else "_allgather_base", name, members, 2**20, True)
            for name, members in data_parallel:
                self.collective("allreduce", name, members, 2**20 * (1 + layer), not self.job.overlap)
        for rank, start in zip(self.ranks, began, strict=True):
            rank.compute = max(rank.compute, rank.comm)
            self.run(rank, "adam", 400)
            rank.host = rank.compute  # reading the loss
            if self.job.marks:
                rank.events.append(traces.step(number, start, rank.host - start))

    def groups(self):
        """For each dimension of the mesh, its groups' names and members."""
        stride, everyone = 1, range(self.job.ranks)
        for dimension, size in enumerate([*self.job.shape, None]):
            size = size or self.job.ranks // stride
            firsts = [rank for rank in everyone if rank // stride % size == 0]
            yield [(f"{dimension}{first}", range(first, first + size * stride, stride)) for first in firsts]
            stride *= size

    def compute(self, paces, share):
        for index, (rank, pace) in enumerate(zip(self.ranks, paces, strict=True)):
            slowdown = 1 + self.job.severity * self.has(index, "slow GPU")
            for name, usual in _KERNELS.items():
                self.run(rank, name, usual * share * pace * slowdown)
            if self.has(index, "extra work"):
                self.run(rank, "gemm_expert", self.extra * share / self.job.layers)

    def run(self, rank, name, usual):
        kernel = rank.launch(name, rank.compute)
        kernel["dur"] = usual * rank.speed * self.dice.lognormvariate(0, 0.03)
        rank.compute = kernel["ts"] + kernel["dur"] + 1

    def collective(self, op, group, members, elements, blocking):
        self.sequences[group] = self.sequences.get(group, 0) + 1
        args = {"stream": 20 + int(group[0])}
        if self.job.metadata != "none":
            args |= traces.described(op, elements, group, len(members))
        if self.job.metadata == "sequence":
            args["Seq"] = self.sequences[group]
        ranks = [self.ranks[member] for member in members]
        kernels = [r.launch(_COLLECTIVES[op], r.compute if blocking else max(r.compute, r.comm), **args) for r in ranks]
        done = max(kernel["ts"] for kernel in kernels) + (20 + elements / 8000) * self.dice.lognormvariate(0, 0.05)
        for member, rank, kernel in zip(members, ranks, kernels, strict=True):
            lag = (self.lags[member] + self.other_dice.random()) / 2 * self.job.leaving_apart
            end = done + self.dice.expovariate(1 / 8) + lag
            kernel["dur"] = end - kernel["ts"]
            if blocking:
                rank.compute = end + 1
            else:
                rank.comm = end + 1
