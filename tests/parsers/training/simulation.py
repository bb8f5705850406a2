"""Seeded runs with heavy-tailed noise and at most one planted fault.

`python -m tests.parsers.training.simulation FIRST_SEED COUNT` prints how often each fault is found.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import parsers
from tests.parsers.training.writers import START, WRITERS, Step, text_of

FAULTS = ("loss_spike", "non_finite", "restart", "stall", "slowdown", "crash")
# Harder cases: a healthy loss whose noise only goes upward, and a moderate spike that lasts one step.
SKEWED, ONE_STEP = "skewed", "one_step"
_OUT_OF_MEMORY = "[rank2]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 4.53 GiB."


@dataclass
class Run:
    text: str
    subjects: set[str]  # those of a finding at the right place


def simulate(seed, fault=None):
    random = np.random.default_rng(seed)
    count = int(np.exp(random.uniform(np.log(100), np.log(2000))))
    interval = int(random.choice([1, 1, 10, 50]))
    loss, took_s = _loss(random, count, fault == SKEWED), _step_seconds(random, count)
    pause_every, pause_s = int(random.integers(25, 200)), random.uniform(20, 300)
    at = int(random.integers(count // 4, count * 3 // 4))
    at += 2 * (at % pause_every in (0, 1))  # a stall during an announced pause is not meant to be found
    steps, subjects = interval * np.arange(1, count + 1), [at]
    if fault == "loss_spike":
        decay = np.exp(-np.arange(count - at) / random.uniform(0.2, 8))
        loss[at:] *= 1 + random.uniform(0.5, 3) * decay
    elif fault == ONE_STEP:
        loss[at] *= random.uniform(1.3, 1.6)
    elif fault == "non_finite":
        loss[at:] = np.nan
    elif fault == "stall":
        took_s[at] += max(60, 4 * interval * np.median(took_s)) * random.uniform(1, 10) / interval
    elif fault == "slowdown":
        took_s[at : at + int(random.integers(count // 5, count))] *= random.uniform(1.3, 3)
        subjects = range(at - 5, at + 6)
    items, now = [], START
    order = [*range(count)]
    if fault == "restart":
        order = [*range(at + int(random.integers(3, 20))), *range(at, count)]
    for before, index in zip([-1, *order], order[: at if fault == "crash" else None], strict=False):
        now += took_s[index] * interval + 200 * (index <= before)
        items.append(Step(int(steps[index]), round(float(loss[index]), 5), now, took_s[index]))
        if (index + 1) % pause_every == 0:
            items.append("Saving checkpoint to out/latest")
            now += pause_s
    items += [_OUT_OF_MEMORY] * (fault == "crash")
    named = {"non_finite": {"loss"}, "crash": {"out of memory"}}.get(fault)
    return Run(text_of(WRITERS[seed % len(WRITERS)], items), named or {str(steps[index]) for index in subjects})


def _loss(random, count, skewed=False):
    """A power law with wander, and noise of 0.3% to 6% that is Student's t with 3 to 8 degrees of freedom."""
    floor, start = random.uniform(0.2, 3), random.uniform(2, 9)
    trend = floor + start / (1 + np.arange(count) / (count * random.uniform(0.01, 0.2))) ** random.uniform(0.5, 1.5)
    size = np.exp(random.uniform(np.log(0.003), np.log(0.06)))
    wander = np.convolve(random.normal(0, size / 8, count + 29), np.ones(30), "valid")
    if skewed:
        return trend * np.exp(wander) * (1 + size * random.lognormal(0, random.uniform(0.4, 0.9), count))
    return trend * np.exp(wander + size * random.standard_t(random.uniform(3, 8), count))


def _step_seconds(random, count):
    """Jitter of 1% to 10% with heavy tails, one step in a hundred up to three times as long, and a slow first one."""
    jitter = random.uniform(0.01, 0.1) * random.standard_t(4, count)
    hiccups = np.where(random.random(count) < 0.01, random.uniform(1.2, 3, count), 1)
    took_s = random.uniform(0.5, 6) * np.exp(jitter.clip(-0.5, 1)) * hiccups
    took_s[0] *= 20
    return took_s


def judge(folder, seed, fault=None):
    """Whether the fault was found at its place, and the rules of all other warnings and errors."""
    run = simulate(seed, fault)
    path = folder / "run.log"
    path.write_text(run.text)
    findings = parsers.load(path, cache=False).table("overview.findings").query("severity != 'info'")
    right = (findings["rule"] == ("loss_spike" if fault == ONE_STEP else fault)) & findings["subject"].isin(
        run.subjects
    )
    return bool(right.any()), findings.loc[~right, "rule"].tolist()


def main(first_seed, count):
    with tempfile.TemporaryDirectory() as folder:
        for fault in (None, SKEWED, ONE_STEP, *FAULTS):
            seeds = range(first_seed, first_seed + (count if fault else 3 * count))
            results = [judge(Path(folder), seed, fault) for seed in seeds]
            found, noisy = sum(right for right, _ in results), sum(bool(others) for _, others in results)
            rules = dict(Counter(rule for _, others in results for rule in others))
            print(f"{fault or 'healthy':11} {len(results)} runs, {found} found, {noisy} with other warnings {rules}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
