"""Which GPU and dtype each matrix product was measured with, from the logs' headers and `--gpu`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.throughput import options
from parsers.throughput.analysis.gpus import Gpu, gpu_named
from parsers.throughput.records import MACHINE

_DEFAULT_DTYPE = "float16"  # the cookbook's


class _BenchmarkMachine(NamedTuple):
    gpu: str | None
    dtype: str | None
    peak_tflops: float | None
    sms: int | None


def machines_of(data: Data, products: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """A table of machines, and each product's row in it.

    A run has one row for the time before its header says anything, and one more for each fact that a header adds.
    """
    chosen = data.option(options.GPU)
    facts_by_run = {run: facts.to_dict("records") for run, facts in data.records(MACHINE).groupby("run")}
    runs = products["run"].cat
    run_ends = runs.codes.searchsorted(range(len(runs.categories)), side="right")
    lines = products["line"].to_numpy()

    machines: list[_BenchmarkMachine] = []
    machine_rows = np.zeros(len(products), np.int64)
    for run, start, end in zip(runs.categories, [0, *run_ends], run_ends, strict=False):
        facts = facts_by_run.get(run, [])
        facts_so_far = np.searchsorted([fact["line"] for fact in facts], lines[start:end])
        machine_rows[start:end] = len(machines) + facts_so_far
        header: dict[str, str] = {}
        machines.append(_machine(header, chosen))
        for fact in facts:
            header[fact["key"]] = fact["value"]
            machines.append(_machine(header, chosen))
    table = pd.DataFrame(machines, columns=list(_BenchmarkMachine._fields))
    return table.astype({"gpu": "str", "dtype": "str"}), machine_rows


def _machine(header: dict[str, str], chosen: Gpu | None) -> _BenchmarkMachine:
    """The GPU that the user chose wins over the header, and the header's SM count over the table of GPUs."""
    gpu = chosen or gpu_named(header.get("gpu", ""))
    sms = gpu.sms if gpu else None
    if "sms" in header and not chosen:
        sms = int(header["sms"]) or None
    return _BenchmarkMachine(
        gpu=chosen.name if chosen else header.get("gpu"),
        dtype=header.get("dtype"),
        peak_tflops=gpu.peak_tflops(header.get("dtype", _DEFAULT_DTYPE)) if gpu else None,
        sms=sms,
    )
