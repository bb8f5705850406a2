"""Which test failed, which host or link is slow, and which shape to use instead."""

from collections.abc import Iterator
from statistics import median

from parsers.core.model.findings import Finding, Rows, Severity, SourceLine, rows_of
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import byte_size, counted, listed
from parsers.throughput.analysis.hosts import BadHost
from parsers.throughput.analysis.links import Comparison
from parsers.throughput.analysis.neighbours import NO_NEIGHBOUR
from parsers.throughput.records import Failure
from parsers.throughput.rows import DIMENSIONS, blamed_hosts, comparisons, gemm, hosts, tests

_FULLY_ALIGNED = 64  # elements: 128 bytes of a 16-bit type


def findings(data: Data) -> Iterator[Finding]:
    yield from _hosts_and_their_tests(data)
    yield from _separate_copies(data)
    yield from _slow_shapes(data)


def _hosts_and_their_tests(data: Data) -> Iterator[Finding]:
    run_of_host = {row["host"]: row["run"] for row in rows_in(data.derived(hosts))}
    cause_of_test: dict[tuple[str, int], Finding] = {}
    for bad in data.derived(blamed_hosts):
        cause = _slow_host(bad, run_of_host[bad.host])
        yield cause
        for test in bad.tests:
            cause_of_test.setdefault((test["run"], test["line"]), cause)
    for test, finding in _findings_of_tests(data):
        explanation = cause_of_test.get((test["run"], test["line"]))
        yield finding.explained_by(explanation) if explanation else finding


def _findings_of_tests(data: Data) -> Iterator[tuple[Row, Finding]]:
    frame = data.derived(tests)
    for test in rows_in(frame[frame["status"] != "ok"]):
        yield test, _failed(test) if test["status"] == "failed" else _cut_short(test)
    for test in rows_in(frame[frame["is_slow"]]):
        yield test, _slow_link(test, data.derived(comparisons)[test["run"], test["line"]])


def _separate_copies(data: Data) -> Iterator[Finding]:
    """Tests of one log that ran at the same time, each on one host."""
    frame = data.derived(tests).dropna(subset="last_line").query("nodes == 1")
    begins_early = frame["line"] < frame.groupby("run")["last_line"].shift()
    is_copy = (begins_early | begins_early.groupby(frame["run"]).shift(-1)).fillna(False)
    for run, copies in frame[is_copy].groupby("run"):
        title = f"{len(copies):,} copies of a test ran side by side, not as one job"
        message = (
            f"{title}: each has its own rank 0, so nothing between them was measured. "
            "To test them together, build nccl-tests with MPI=1, and start it with mpirun or srun --mpi=pmix."
        )
        if copies["rows_are_guessed"].any():
            message += " Their rows came mixed, and may belong to any of them."
        evidence = rows_of("throughput.tests", run=run)
        yield Finding("info", str(run), "separate_copies", str(run), message, evidence, title=title)


def _slow_host(bad: BadHost, run: str) -> Finding:
    slow = [test for test in bad.tests if test["is_slow"]]
    failed = len(bad.tests) - len(slow)
    verbs, figures = [], []
    if slow:
        verbs.append("is slow")
        share = median(test["peers_frac"] for test in slow)
        figures.append(f"{counted(len(slow), 'slow test')}, at {share:.0%} of the usual bandwidth")
    if failed:
        verbs.append("fails")
        figures.append(counted(failed, "failed test"))
    title = f"{bad.host} {' or '.join(verbs)} {_company(bad)}"
    message = (
        f"{title}: {', and '.join(figures)}. Take it out of service, and check its link speeds and error counters."
    )
    evidence = rows_of("throughput.hosts", {"host": bad.host})
    return Finding("warning", run, "slow_host", bad.host, message, evidence, title=title, host=bad.host)


def _company(bad: BadHost) -> str:
    if not bad.partners:
        return "by itself"
    noun = "pair" if all(len(others) == 1 for others in bad.partners) else "group"
    return f"in {len(bad.bad_partners):,} of {counted(len(bad.partners), noun)}"


def _failed(test: Row) -> Finding:
    if test["failure"] == Failure.WRONG_VALUES:
        advice = "Suspect a GPU or a link, and run it again on each node alone."
    elif test["failure"] == Failure.TOO_SLOW:
        advice = "Check link speeds and error counters there, and that the limit suits this range of sizes."
    elif test["warning"]:
        advice = f'NCCL says why: "{test["warning"]}"'
    else:
        advice = "Run it again with NCCL_DEBUG=WARN to see the cause."
    message = f"{_name_and_hosts(test)} failed at line {test['failure_line']}: {test['detail']}. {advice}"
    evidence = SourceLine(test["run"], test["failure_line"])
    title = f"{_name_and_hosts(test)} failed"
    return Finding("error", test["run"], "failed_test", test["test"] or test["run"], message, evidence, title=title)


def _cut_short(test: Row) -> Finding:
    message = f"{_name_and_hosts(test)} has no end and no error: it is still running, hung, or was killed."
    if test["warning"]:
        message += f' NCCL warned: "{test["warning"]}"'
    evidence = rows_of("throughput.tests", {"line": test["line"]}, run=test["run"])
    title = f"{_name_and_hosts(test)} has no end"
    return Finding("info", test["run"], "failed_test", test["test"] or test["run"], message, evidence, title=title)


def _name_and_hosts(test: Row) -> str:
    name = test["test"] or "The test"
    return f"{name} on {listed(test['hosts'].split())}" if test["hosts"] else name


def _slow_link(test: Row, slow: Comparison) -> Finding:
    advice = "If the settings were the same, check link speeds and error counters there."
    message = f"{_name_and_hosts(test)} {_shortfall(slow)}. {advice}"
    cursor = {"run": test["run"], "line": test["line"]}
    evidence = rows_of("throughput.tests", cursor, test=test["test"], ranks=test["ranks"], nodes=test["nodes"])
    title = f"{_name_and_hosts(test)} is slow"
    return Finding("warning", test["run"], "slow_link", test["run"], message, evidence, title=title)


def _shortfall(slow: Comparison) -> str:
    others = "the one other run" if slow.others == 1 else f"the median of {slow.others} other runs"
    return (
        f"reaches {slow.busbw_gb_s:.4g} GB/s at {byte_size(slow.bytes)}, "
        f"{1 - slow.share:.0%} below {others} of that size ({slow.usual_gb_s:.4g} GB/s)"
    )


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
