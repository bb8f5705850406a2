"""Which shape to use instead, which link is slow, and which test failed."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.findings import Finding, Rows, SourceLine, rows_of
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import byte_size, counted, listed
from parsers.throughput.collectives import nccl, tests
from parsers.throughput.products import DIMENSIONS, gemm

_FULLY_ALIGNED = 64  # elements: 128 bytes of a 16-bit type
_SLOW_SHARE = 0.8
_BANDWIDTH_BOUND_BYTES = 1 << 20  # below this, latency decides, and it is noisy
_LARGEST_SIZES = 3


def findings(data: Data) -> Iterator[Finding]:
    for rule in (_failed_tests, _slow_links, _slow_shapes):
        yield from rule(data)


def _slow_shapes(data: Data) -> Iterator[Finding]:
    """One finding for each run, operation and dimension, about the shape that gains most."""
    frame = data.derived(gemm)
    slow = frame[frame["faster_row"] >= 0]
    for _, rows in slow.groupby(["run", "op", "faster_axis"]):
        worst = next(rows_in(rows.nlargest(1, "gain_frac")))
        better = next(rows_in(frame.iloc[[worst["faster_row"]]]))
        name = DIMENSIONS[worst["faster_axis"]]
        own, other = worst[f"align_{name}"], better[f"align_{name}"]
        misaligned = own < min(other, _FULLY_ALIGNED)
        cause = (
            f"{name}={worst[name]} is {'odd' if own == 1 else f'a multiple of only {own}'}, "
            f"and {better[name]} a multiple of {other}."
            if misaligned
            else f"They differ in {name}, but alignment does not explain it, so measure both again first."
        )
        message = (
            f"Use {better['shape']} instead of {worst['shape']}: {better['tflops']:.4g} against "
            f"{worst['tflops']:.4g} TFLOP/s, a gain of {worst['gain_frac']:.0%}. {cause}"
            + (f" {counted(len(rows) - 1, 'more shape')} would gain from another {name}." if len(rows) > 1 else "")
        )
        where = (*equalities({"run": worst["run"], "op": worst["op"]}), Term("gain_frac", ">", "0"))
        evidence = Rows("throughput.gemm", where, equalities({"line": worst["line"]}))
        yield Finding(
            "warning" if misaligned else "info", worst["run"], "slow_shape", worst["shape"], message, evidence
        )


def _described(test: Row) -> str:
    name = test["test"] or "The test"
    return f"{name} on {listed(test['hosts'].split())}" if test["hosts"] else name


def _failed_tests(data: Data) -> Iterator[Finding]:
    frame = data.derived(tests)
    for test in rows_in(frame[frame["status"] != "ok"]):
        subject = test["test"] or test["run"]
        if test["status"] == "failed":
            advice = (
                "Suspect a GPU or a link, and run it again on each node alone."
                if test["detail"].startswith("wrong")
                else "Run it again with NCCL_DEBUG=WARN to see the cause."
            )
            message = f"{_described(test)} failed at line {test['failure_line']}: {test['detail']}. {advice}"
            evidence = SourceLine(test["run"], test["failure_line"])
            yield Finding("error", test["run"], "failed_test", subject, message, evidence)
        else:
            message = f"{_described(test)} has no end and no error: it is still running, hung, or was killed."
            rows = rows_of("throughput.tests", {"line": test["line"]}, run=test["run"])
            yield Finding("info", test["run"], "failed_test", subject, message, rows)


def _slow_links(data: Data) -> Iterator[Finding]:
    described = {(test["run"], test["test_line"]): test for test in rows_in(data.derived(tests))}
    for peers in _comparable_tests(data.derived(nccl)):
        slow = dict(_below_the_others(peers))
        hosts = Counter(host for key in slow for host in (described[key]["hosts"] or "").split())
        shared = [host for host, count in hosts.items() if count == len(slow) > 1]
        for key, (size, own, usual) in slow.items():
            test = described[key]
            others = "the one other run" if len(peers) == 2 else f"the median of {len(peers) - 1} other runs"
            message = (
                f"{_described(test)} reaches {own:.4g} GB/s at {byte_size(size)}, {1 - own / usual:.0%} below "
                f"{others} of that size ({usual:.4g} GB/s). "
                + (
                    f"All {len(slow)} slow runs include {shared[0]}: "
                    if len(shared) == 1
                    else "If the settings were the same, "
                )
                + "check link speeds and error counters there."
            )
            job = {name: test[name] for name in ("test", "ranks", "nodes")}
            evidence = rows_of("throughput.tests", {"run": test["run"], "line": test["line"]}, **job)
            yield Finding("warning", test["run"], "slow_link", test["run"], message, evidence)


def _comparable_tests(transfers: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Bus bandwidth by test and size, for each set of tests of one collective on one size of job and kind of GPU."""
    usable = (transfers["bytes"] >= _BANDWIDTH_BOUND_BYTES) & (transfers["status"] != "failed")
    large = transfers[usable]
    # Collectives differ by more than a bad link does. Without a name, busbw ÷ algbw tells only the reductions apart.
    factor = (large["busbw_gb_s"] / large["algbw_gb_s"]).groupby([large["run"], large["test_line"]]).transform("median")
    reduces = large["redop"].notna() & (large["redop"] != "none")
    large = large.assign(test=large["test"].fillna(factor.round(1).astype("str").where(reduces)))
    for _, rows in large.dropna(subset=["test", "ranks"]).groupby(["test", "ranks", "nodes", "gpu"], dropna=False):
        peers = rows.pivot_table(values="busbw_gb_s", index=["run", "test_line"], columns="bytes", aggfunc="max")
        if len(peers) > 1:
            yield peers


def _below_the_others(peers: pd.DataFrame) -> Iterator[tuple[tuple[str, int], tuple[int, float, float]]]:
    """Slow at all of its largest sizes: one dip is noise."""
    values = peers.to_numpy()
    for place, key in enumerate(peers.index):
        others = np.delete(values, place, axis=0)
        sizes = np.flatnonzero(np.isfinite(values[place]) & np.isfinite(others).any(axis=0))[-_LARGEST_SIZES:]
        if len(sizes):
            own, usual = values[place, sizes], np.nanmedian(others[:, sizes], axis=0)
            if (own < _SLOW_SHARE * usual).all():
                yield key, (int(peers.columns[sizes[-1]]), own[-1], usual[-1])
