"""The rows of each throughput view."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.throughput.analysis import layers
from parsers.throughput.analysis.hosts import BadHost, bad_hosts
from parsers.throughput.analysis.links import SETUP, Comparison, compare_tests
from parsers.throughput.analysis.machines import machines_of
from parsers.throughput.analysis.neighbours import NO_NEIGHBOUR, faster_neighbours
from parsers.throughput.analysis.tiles import efficiencies
from parsers.throughput.records import COLLECTIVE_TESTS, OPERATORS, PRODUCTS, TFLOP_PER_MULTIPLY_ADD, TRANSFERS

DIMENSIONS = ("m", "n", "k")
_TEST_KEY = ["run", "test_line"]
_OF_A_TRANSFERS_TEST = ["test", *SETUP, "hosts", "status", "rows_are_guessed"]


def gemm(data: Data) -> pd.DataFrame:
    """The products, with three columns that the view does not show:

    - `sweep`: a number shared by the products of one run, machine and operation
    - `faster_row`: the row of `faster_shape`, or NO_NEIGHBOUR
    - `faster_axis`: which of the DIMENSIONS that shape differs in
    """
    frame = data.records(PRODUCTS)
    b, m, n, k = (frame[name].to_numpy() for name in "bmnk")
    tflops = frame["tflops"].to_numpy()
    frame["time_s"] = TFLOP_PER_MULTIPLY_ADD * b * m * n * k / np.where(tflops > 0, tflops, np.nan)
    for name, sizes in zip(DIMENSIONS, (m, n, k), strict=True):
        frame[f"align_{name}"] = sizes & -sizes  # the lowest bit that is set

    machines, machine_rows = machines_of(data, frame)
    frame["gpu"] = pd.Categorical(machines["gpu"]).take(machine_rows)
    frame["dtype"] = pd.Categorical(machines["dtype"]).take(machine_rows)
    frame["peak_frac"] = tflops / machines["peak_tflops"].to_numpy(float)[machine_rows]
    sms = machines["sms"].to_numpy(float)
    if np.isnan(sms).all():
        frame["tile_efficiency"] = frame["wave_efficiency"] = np.nan
    else:
        frame["tile_efficiency"], frame["wave_efficiency"] = efficiencies(frame, sms[machine_rows])

    ops = frame["op"].cat
    sweeps = machine_rows * len(ops.categories) + ops.codes.to_numpy()
    sweep_and_batch = sweeps * (int(b.max(initial=0)) + 1) + b
    faster, axes = faster_neighbours(sweep_and_batch, [m, n, k], tflops)
    frame["faster_shape"] = frame["shape"].array.take(faster, allow_fill=True)
    unknown = np.full(len(frame), np.nan)
    frame["gain_frac"] = np.divide(tflops[faster], tflops, out=unknown, where=faster != NO_NEIGHBOUR) - 1
    return frame.assign(sweep=sweeps, faster_row=faster, faster_axis=axes)


def transformer(data: Data) -> pd.DataFrame:
    return data.derived(layers.configurations).merge(layers.figures(data), how="left", on=layers.BLOCK_KEY)


def ops(data: Data) -> pd.DataFrame:
    frame = data.records(OPERATORS).astype({"run": "str"})
    frame["time_frac"] = frame["time_s"] / frame.groupby(layers.BLOCK_KEY)["time_s"].transform("sum")
    configurations = data.derived(layers.configurations)[[*layers.BLOCK_KEY, *layers.KEYS]]
    return frame.merge(configurations, how="left", on=layers.BLOCK_KEY)


def nccl(data: Data) -> pd.DataFrame:
    transfers = data.records(TRANSFERS).astype({"run": "str"})
    their_tests = data.derived(_test_records)[[*_TEST_KEY, *_OF_A_TRANSFERS_TEST]]
    return _in_order_of_lines(transfers).merge(their_tests, how="left", on=_TEST_KEY)


def tests(data: Data) -> pd.DataFrame:
    """Each test with its peak bandwidth: out of place, as is usual, unless it measured in place only."""
    peaks_by_placement = data.derived(nccl).groupby([*_TEST_KEY, "in_place"])["busbw_gb_s"].max()
    peaks = peaks_by_placement.groupby(_TEST_KEY).first().rename("peak_busbw_gb_s")
    frame = data.derived(_test_records).merge(peaks.reset_index(), how="left", on=_TEST_KEY)
    by_test = data.derived(comparisons)
    compared = [by_test.get(key) for key in zip(frame["run"], frame["line"], strict=True)]
    return frame.assign(
        peers_frac=np.array([each.share if each else np.nan for each in compared], float),
        is_slow=np.array([bool(each and each.is_slow) for each in compared], bool),
        host_list=frame["hosts"].map(lambda names: host_list(*names.split()), na_action="ignore"),
    )


def host_list(*names: str) -> str:
    """`,node-1,node-2,`, in which a search for `,node-1,` cannot find `node-10`."""
    return f",{','.join(names)},"


def comparisons(data: Data) -> dict[tuple[str, int], Comparison]:
    return compare_tests(data.derived(nccl))


def blamed_hosts(data: Data) -> list[BadHost]:
    return bad_hosts(rows_in(data.derived(tests)))


def hosts(data: Data) -> pd.DataFrame:
    """Each host over all runs, the blamed ones first. Its `run` is that of its worst test."""
    frame = data.derived(tests).dropna(subset="hosts")
    frame = frame.assign(host=frame["hosts"].str.split(), is_failed=frame["status"] == "failed").explode("host")
    worst_first = frame.sort_values(["is_failed", "peers_frac"], ascending=[False, True], kind="stable")
    summary = worst_first.groupby("host", as_index=False).agg(
        run=("run", "first"),
        tests=("run", "size"),
        slow=("is_slow", "sum"),
        failed=("is_failed", "sum"),
        median_frac=("peers_frac", "median"),
        min_frac=("peers_frac", "min"),
    )
    summary["blamed"] = summary["host"].isin([bad.host for bad in data.derived(blamed_hosts)])
    summary["bad_frac"] = (summary["slow"] + summary["failed"]) / summary["tests"]
    return summary.sort_values(["blamed", "bad_frac", "median_frac"], ascending=[False, False, True], kind="stable")


def _test_records(data: Data) -> pd.DataFrame:
    frame = data.records(COLLECTIVE_TESTS).astype({"run": "str", "test": "str", "gpu": "str"})
    return _in_order_of_lines(frame).assign(test_line=lambda rows: rows["line"])


def _in_order_of_lines(frame: pd.DataFrame) -> pd.DataFrame:
    """Tests that print at the same time are stored as they end."""
    runs, _ = frame["run"].factorize()
    return frame.take(np.lexsort((frame["line"], runs))).reset_index(drop=True)
