"""The rows of throughput.gemm."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.throughput import options
from parsers.throughput.analysis.gpus import gpu_named
from parsers.throughput.analysis.neighbours import faster_neighbours
from parsers.throughput.records import MACHINE, PRODUCTS

DIMENSIONS = ("m", "n", "k")
_TILE = (128, 256)  # cuBLAS's most efficient; it may choose smaller ones
_COOKBOOK_DTYPE = "float16"


def gemm(data: Data) -> pd.DataFrame:
    frame = data.records(PRODUCTS)
    b, m, n, k = (frame[name].to_numpy() for name in "bmnk")
    tflops = frame["tflops"].to_numpy()
    frame["time_s"] = 2e-12 * b * m * n * k / np.where(tflops > 0, tflops, np.nan)
    for name, sizes in zip(DIMENSIONS, (m, n, k), strict=True):
        frame[f"align_{name}"] = sizes & -sizes

    machine, machines = _machines(data, frame)
    frame["gpu"], frame["dtype"] = (pd.Categorical(machines[name]).take(machine) for name in ("gpu", "dtype"))
    frame["peak_frac"] = tflops / machines["peak"].to_numpy(float)[machine]
    frame["tile_efficiency"], frame["wave_efficiency"] = _efficiencies(frame, machines["sms"].to_numpy(float), machine)

    sweep = machine * len(frame["op"].cat.categories) + frame["op"].cat.codes.to_numpy()
    faster, axis = faster_neighbours(sweep * (int(b.max(initial=0)) + 1) + b, [m, n, k], tflops)
    frame["faster_shape"] = frame["shape"].array.take(faster, allow_fill=True)
    frame["gain_frac"] = np.divide(tflops[faster], tflops, out=np.full(len(frame), np.nan), where=faster >= 0) - 1
    return frame.assign(sweep=sweep, faster_row=faster, faster_axis=axis)


def _machines(data: Data, products: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
    """Each product's row in a table of the machines that the files' headers describe."""
    facts = dict(iter(data.records(MACHINE).groupby("run")))
    machine = np.zeros(len(products), np.int64)
    lines = products["line"].to_numpy()
    described: list[tuple[object, ...]] = []
    ends = products["run"].cat.codes.searchsorted(range(len(products["run"].cat.categories)), side="right")
    for run, start, end in zip(products["run"].cat.categories, [0, *ends], ends, strict=False):
        own = facts[run].to_dict("records") if run in facts else []
        machine[start:end] = len(described) + np.searchsorted([fact["line"] for fact in own], lines[start:end])
        known: dict[str, str] = {}
        described.append(_machine(data, known))
        for fact in own:
            known[fact["key"]] = fact["value"]
            described.append(_machine(data, known))
    frame = pd.DataFrame(described, columns=["gpu", "dtype", "peak", "sms"])
    return machine, frame.astype({"gpu": "str", "dtype": "str"})


def _machine(data: Data, known: dict[str, str]) -> tuple[str | None, str | None, float | None, int | None]:
    chosen = data.option(options.GPU)
    gpu = chosen or gpu_named(known.get("gpu", ""))
    sms = int(known["sms"]) if "sms" in known and not chosen else gpu.sms if gpu else None
    peak = gpu.peak_tflops(known.get("dtype", _COOKBOOK_DTYPE)) if gpu else None
    return chosen.name if chosen else known.get("gpu"), known.get("dtype"), peak, sms or None


def _efficiencies(frame: pd.DataFrame, sms_of_machines: Array, machine: Array) -> tuple[Array | float, Array | float]:
    """How full the output's tiles are, and how full the waves of tiles keep the SMs."""
    if np.isnan(sms_of_machines).all():
        return np.nan, np.nan
    sms = sms_of_machines[machine]
    b, m, n = (np.maximum(frame[name].to_numpy(float), 1) for name in "bmn")
    # A linear layer folds its batch into the rows of one product.
    folded = frame["shape"].str.contains("b=", regex=False).to_numpy(bool)
    batches, rows = np.where(folded, 1, b), np.where(folded, b * m, m)
    tiles = batches * np.minimum(*(np.ceil(rows / high) * np.ceil(n / wide) for high, wide in (_TILE, _TILE[::-1])))
    tile_efficiency = np.where(np.isnan(sms), np.nan, b * m * n / (tiles * np.prod(_TILE)))
    return tile_efficiency, tiles / (np.ceil(tiles / sms) * sms)
