"""Which test failed, which link is slow, and which shape to use instead."""

from collections import Counter
from collections.abc import Iterator

from parsers.core.model.findings import Finding, Rows, Severity, SourceLine, rows_of
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import byte_size, counted, listed
from parsers.throughput.analysis.links import SlowTest, slow_tests
from parsers.throughput.analysis.neighbours import NO_NEIGHBOUR
from parsers.throughput.rows import DIMENSIONS, gemm, nccl, tests

_FULLY_ALIGNED = 64  # elements: 128 bytes of a 16-bit type


def findings(data: Data) -> Iterator[Finding]:
    yield from _failed_tests(data)
    yield from _slow_links(data)
    yield from _slow_shapes(data)


def _failed_tests(data: Data) -> Iterator[Finding]:
    frame = data.derived(tests)
    for test in rows_in(frame[frame["status"] != "ok"]):
        yield _failed(test) if test["status"] == "failed" else _cut_short(test)


def _failed(test: Row) -> Finding:
    if test["wrong_values"]:
        advice = "Suspect a GPU or a link, and run it again on each node alone."
    else:
        advice = "Run it again with NCCL_DEBUG=WARN to see the cause."
    message = f"{_name_and_hosts(test)} failed at line {test['failure_line']}: {test['detail']}. {advice}"
    evidence = SourceLine(test["run"], test["failure_line"])
    title = f"{_name_and_hosts(test)} failed"
    return Finding("error", test["run"], "failed_test", test["test"] or test["run"], message, evidence, title=title)


def _cut_short(test: Row) -> Finding:
    message = f"{_name_and_hosts(test)} has no end and no error: it is still running, hung, or was killed."
    evidence = rows_of("throughput.tests", {"line": test["line"]}, run=test["run"])
    title = f"{_name_and_hosts(test)} has no end"
    return Finding("info", test["run"], "failed_test", test["test"] or test["run"], message, evidence, title=title)


def _name_and_hosts(test: Row) -> str:
    name = test["test"] or "The test"
    return f"{name} on {listed(test['hosts'].split())}" if test["hosts"] else name


def _slow_links(data: Data) -> Iterator[Finding]:
    test_at = {(test["run"], test["test_line"]): test for test in rows_in(data.derived(tests))}
    for slow_ones in slow_tests(data.derived(nccl)):
        their_rows = [test_at[slow.run, slow.line] for slow in slow_ones]
        advice = _link_advice(their_rows)
        for slow, test in zip(slow_ones, their_rows, strict=True):
            message = f"{_name_and_hosts(test)} {_shortfall(slow)}. {advice}"
            cursor = {"run": test["run"], "line": test["line"]}
            evidence = rows_of("throughput.tests", cursor, test=test["test"], ranks=test["ranks"], nodes=test["nodes"])
            title = f"{_name_and_hosts(test)} is slow"
            yield Finding("warning", test["run"], "slow_link", test["run"], message, evidence, title=title)


def _shortfall(slow: SlowTest) -> str:
    others = "the one other run" if slow.others == 1 else f"the median of {slow.others} other runs"
    share = 1 - slow.busbw_gb_s / slow.usual_gb_s
    return (
        f"reaches {slow.busbw_gb_s:.4g} GB/s at {byte_size(slow.bytes)}, "
        f"{share:.0%} below {others} of that size ({slow.usual_gb_s:.4g} GB/s)"
    )


def _link_advice(slow: list[Row]) -> str:
    """Names a host if there are several slow tests, and it is the only one that they all include."""
    tests_of_host = Counter(host for test in slow for host in (test["hosts"] or "").split())
    in_all = [host for host, count in tests_of_host.items() if count == len(slow)]
    if len(slow) > 1 and len(in_all) == 1:
        return f"All {len(slow)} slow runs include {in_all[0]}: check link speeds and error counters there."
    return "If the settings were the same, check link speeds and error counters there."


def _slow_shapes(data: Data) -> Iterator[Finding]:
    """One finding for each run, operation and dimension, about the shape that gains most."""
    frame = data.derived(gemm)
    slow = frame[frame["faster_row"] != NO_NEIGHBOUR]
    for _, rows in slow.groupby(["run", "op", "faster_axis"]):
        worst = next(rows_in(rows.nlargest(1, "gain_frac")))
        better = next(rows_in(frame.iloc[[worst["faster_row"]]]))
        dimension = DIMENSIONS[worst["faster_axis"]]
        severity, cause = _why_slower(worst, better, dimension)
        message = (
            f"Use {better['shape']} instead of {worst['shape']}: {better['tflops']:.4g} against "
            f"{worst['tflops']:.4g} TFLOP/s, a gain of {worst['gain_frac']:.0%}. {cause}"
        )
        if len(rows) > 1:
            message += f" {counted(len(rows) - 1, 'more shape')} would gain from another {dimension}."
        where = (*equalities({"run": worst["run"], "op": worst["op"]}), Term("gain_frac", ">", "0"))
        evidence = Rows("throughput.gemm", where, cursor=equalities({"line": worst["line"]}))
        title = f"{better['shape']} is {worst['gain_frac']:.0%} faster than {worst['shape']}"
        yield Finding(severity, worst["run"], "slow_shape", worst["shape"], message, evidence, title=title)


def _why_slower(worse: Row, better: Row, dimension: str) -> tuple[Severity, str]:
    """A warning and its cause if alignment explains the difference, and otherwise an info."""
    alignment = worse[f"align_{dimension}"]
    better_alignment = better[f"align_{dimension}"]
    if alignment >= min(better_alignment, _FULLY_ALIGNED):
        return "info", f"They differ in {dimension}, but alignment does not explain it, so measure both again first."
    flaw = "odd" if alignment == 1 else f"a multiple of only {alignment}"
    cause = f"{dimension}={worse[dimension]} is {flaw}, and {better[dimension]} a multiple of {better_alignment}."
    return "warning", cause
