"""The throughput views."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from parsers.core.model.columns import (
    BOOLEAN,
    BYTES,
    COUNT,
    FRACTION,
    GB_PER_SECOND,
    INTEGER,
    LINE,
    MICROSECONDS,
    SECONDS,
    TEXT,
    TFLOPS,
    Column,
)
from parsers.core.model.findings import Rows, SourceLine, Target, rows_of
from parsers.core.model.terms import Term
from parsers.core.model.views import Gate, Kind, Row, View, descending, to_source
from parsers.core.tables.data import Data
from parsers.core.words import listed
from parsers.throughput import charts, options, rows
from parsers.throughput.analysis import layers
from parsers.throughput.analysis.links import BANDWIDTH_BOUND_BYTES, SLOW_SHARE
from parsers.throughput.facts import facts
from parsers.throughput.findings import findings
from parsers.throughput.records import (
    COLLECTIVE_TESTS,
    CONFIGURATIONS,
    MACHINE,
    OPERATORS,
    PRODUCTS,
    RESULTS,
    SAVED_RESULTS,
    SERVER_LINES,
    TRANSFERS,
    LayerFigure,
)
from parsers.throughput.serving_views import SERVER, SERVING

# What `compare --fail-over` ignores.
_NOISE_SHARE = 0.02  # a benchmark's repeats differ by about this much
_NOISE_TFLOPS = 1.0
_NOISE_GB_S = 0.1
_SHORTEST_PRODUCT_S = 50e-6  # a shorter one measures the launch and the timer
_LEAST_OPERATOR_SHARE = 0.02  # of its layer's time

_LINE = replace(LINE, hidden=True)
_TFLOPS = Column("tflops", TFLOPS, "Throughput; for mamf-finder, the median over its iterations.", worse="lower")
_SHAPE = Column("shape", TEXT, "The shape as the log prints it.")
_HIDDEN_SIZE, *_OTHER_KEYS = (
    Column(name, INTEGER, help, key=True, label=layers.LABELS.get(name, "")) for name, help in layers.KEYS.items()
)
_CONFIGURATION_LINE = Column("configuration_line", INTEGER, "Line of the configuration.", hidden=True)
_TEST = Column("test", TEXT, "The collective, from the log or else the file's name.", key=True)
_RANKS = Column("ranks", COUNT, "Ranks in the test, or in each of its groups.", key=True, pooled="max")
_TEST_LINE = Column("test_line", INTEGER, "Line at which the test begins.", hidden=True)

GEMM = View(
    "gemm",
    "Each measured matrix product, and a faster shape near it.",
    rows=rows.gemm,
    columns=(
        _SHAPE,
        Column("op", TEXT, "mm, bmm, linear, or the log's own label.", key=True),
        _TFLOPS,
        Column("faster_shape", TEXT, "The nearest measured shape, within 1/8 in one dimension, that is 15% faster."),
        Column("gain_frac", FRACTION, "How much more throughput that shape has."),
        Column("time_s", SECONDS, "2·b·m·n·k ÷ throughput; the printed time is often 0.000.", worse="higher"),
        Column("b", INTEGER, "Batch: how many (m × k) · (k × n) products.", key=True),
        Column("m", INTEGER, "Rows of the result.", key=True),
        Column("n", INTEGER, "Columns of the result.", key=True),
        Column("k", INTEGER, "The contraction, wherever the log prints it.", key=True),
        *(Column(f"align_{name}", INTEGER, f"Largest power of two that divides {name}.") for name in "mnk"),
        Column(
            "peak_frac", FRACTION, "Share of the GPU's dense peak, if the GPU is known.", worse="lower", label="of peak"
        ),
        Column("tile_efficiency", FRACTION, "How full 128 × 256 output tiles would be, if the GPU is known."),
        Column("wave_efficiency", FRACTION, "How full the waves of those tiles would keep the SMs."),
        Column("mean_tflops", TFLOPS, "mamf-finder's mean.", worse="lower", hidden=True),
        Column("max_tflops", TFLOPS, "mamf-finder's best iteration.", worse="lower", hidden=True, pooled="max"),
        Column("gpu", TEXT, "From --gpu, or else the log's header.", hidden=True),
        Column("dtype", TEXT, "From the log's header.", hidden=True),
        _LINE,
    ),
    sort=descending("tflops"),
    charts=(charts.product_sweep, charts.product_map),
    drill=to_source,
    title="GEMM",
    empty="No mm, bmm or mamf-finder results here. The other views show layers and nccl-tests.",
    gate=Gate(
        "tflops",
        noise=_NOISE_TFLOPS,
        noise_share=_NOISE_SHARE,
        only=lambda frame: frame["time_s"] >= _SHORTEST_PRODUCT_S,
    ),
    noun="shape",
    has_rows=lambda data: data.count(PRODUCTS),
    in_report=True,
)


def _figure_column(figure: LayerFigure) -> Column:
    what = {"transformer": "the layer", "attention": "attention", "mlp": "the MLP"}[figure.part]
    how = "summed from its operators" if figure.section == "estimated" else "timed whole"
    if figure.is_duration:
        return Column(figure.name, SECONDS, f"Time of {what}, {how}.", worse="higher")
    return Column(figure.name, TFLOPS, f"Throughput of {what}, {how}; empty for a placeholder.", worse="lower")


def _into_configuration(row: Row) -> Target:
    """Opens the configuration's operators or, since only an estimate times those, else its line in the log."""
    if row["estimated_duration_s"] is None:
        return SourceLine(row["run"], row["configuration_line"])
    return rows_of("throughput.ops", run=row["run"], configuration_line=row["configuration_line"])


TRANSFORMER = View(
    "transformer",
    "Each transformer layer configuration that was benchmarked.",
    rows=rows.transformer,
    columns=(
        _HIDDEN_SIZE,
        *(_figure_column(figure) for figure in layers.FIGURES if figure.part == "transformer"),
        *_OTHER_KEYS,
        *(_figure_column(figure) for figure in layers.FIGURES if figure.part != "transformer"),
        Column("*", TEXT, "Any other key of the configuration."),
        _CONFIGURATION_LINE,
    ),
    charts=(charts.layer_sweep, charts.layer_map, charts.operator_shares),
    drill=_into_configuration,
    empty="No transformer configurations here.",
    gate=Gate("actual_tflops", noise=_NOISE_TFLOPS, noise_share=_NOISE_SHARE),
    noun="configuration",
    has_rows=lambda data: data.count(CONFIGURATIONS),
    in_report=True,
)

OPS = View(
    "ops",
    "Each operator of each layer configuration.",
    rows=rows.ops,
    columns=(
        _HIDDEN_SIZE,
        Column("op", TEXT, "The operator, as the log names it.", key=True),
        Column(
            "time_frac",
            FRACTION,
            "Its share of the time of the configuration's operators.",
            pooled="mean",
            label="share",
        ),
        replace(_TFLOPS, help="Throughput; empty for a memory-bound operator."),
        Column("time_s", SECONDS, "From the throughput; for a memory-bound operator, as printed.", worse="higher"),
        _SHAPE,
        *_OTHER_KEYS,
        _CONFIGURATION_LINE,
        _LINE,
    ),
    charts=(charts.operator_shares, charts.operator_sweep),
    drill=to_source,
    empty="No operator timings here: only the Estimate part of a transformer log has them.",
    gate=Gate(
        "tflops",
        noise=_NOISE_TFLOPS,
        noise_share=_NOISE_SHARE,
        only=lambda frame: frame["time_frac"] >= _LEAST_OPERATOR_SHARE,
    ),
    noun="operator",
    has_rows=lambda data: data.count(OPERATORS),
)

_GROUPS = Column(
    "groups",
    COUNT,
    "Groups of that many ranks that ran side by side, under NCCL_TESTS_SPLIT.",
    shown_after="ranks",
    pooled="max",
)

NCCL = View(
    "nccl",
    "Each message size of each nccl-tests or rccl-tests run.",
    rows=rows.nccl,
    columns=(
        _TEST,
        Column("bytes", BYTES, "Size of the whole buffer.", key=True),
        Column("in_place", BOOLEAN, "Whether input and output share the buffer.", key=True),
        Column("busbw_gb_s", GB_PER_SECOND, "Bus bandwidth: algbw × the collective's factor.", worse="lower"),
        Column("algbw_gb_s", GB_PER_SECOND, "Size ÷ time.", worse="lower"),
        Column("time_us", MICROSECONDS, "Mean time of one operation.", worse="higher"),
        Column("wrong", COUNT, "Wrong elements; empty if unchecked, and in logs before 2022.", worse="higher"),
        Column("dtype", TEXT, "Element type.", key=True),
        Column("redop", TEXT, "Reduction."),
        replace(_RANKS, key=False),
        _TEST_LINE,
        _LINE,
        _GROUPS,
    ),
    charts=(charts.bandwidth_by_size,),
    drill=to_source,
    title="NCCL",
    empty="No nccl-tests rows here. A run that failed before its first row is under Tests.",
    gate=Gate(
        "busbw_gb_s",
        noise=_NOISE_GB_S,
        noise_share=_NOISE_SHARE,
        only=lambda frame: frame["bytes"] >= BANDWIDTH_BOUND_BYTES,
    ),
    noun="message size",
    has_rows=lambda data: data.count(TRANSFERS),
)


def _into_test(row: Row) -> Target:
    """Opens the test's rows, or the log if it failed or has none."""
    if row["failure_line"] or row["peak_busbw_gb_s"] is None:
        return SourceLine(row["run"], row["failure_line"] or row["line"])
    return rows_of("throughput.nccl", run=row["run"], test_line=row["line"])


TESTS = View(
    "tests",
    "Each nccl-tests or rccl-tests run, and how it ended.",
    rows=rows.tests,
    columns=(
        _TEST,
        Column(
            "status",
            TEXT,
            "ok, failed (an error, wrong values, too slow) or cut short.",
            order=("failed", "cut short", "ok"),
        ),
        Column("peak_busbw_gb_s", GB_PER_SECOND, "Highest out-of-place bus bandwidth.", worse="lower", pooled="max"),
        replace(_RANKS, key=False),
        Column("nodes", COUNT, "Distinct hosts.", pooled="max"),
        Column("avg_busbw_gb_s", GB_PER_SECOND, "As printed: the mean over all sizes swept.", worse="lower"),
        Column("hosts", TEXT, "The hosts, with spaces between them."),
        Column("gpu", TEXT, "The first rank's GPU."),
        Column("detail", TEXT, "The first error."),
        _LINE,
        Column(
            "peers_frac",
            FRACTION,
            "Its bandwidth as a share of the median of the tests like it.",
            hidden=True,
            label="of peers",
            threshold=SLOW_SHARE,
        ),
        Column("host_list", TEXT, "The hosts between commas: `host_list~,node-1,` spares node-10.", hidden=True),
        _GROUPS,
        Column("warning", TEXT, "The NCCL WARN that is likeliest to explain why it failed or hung."),
    ),
    charts=(charts.bandwidth_by_size,),
    drill=_into_test,
    empty="No nccl-tests runs here.",
    gate=Gate("peak_busbw_gb_s", noise=_NOISE_GB_S, noise_share=_NOISE_SHARE),
    noun="test",
    has_rows=lambda data: data.count(COLLECTIVE_TESTS),
    in_report=True,
)


def _into_tests_of_host(row: Row) -> Target:
    return Rows("throughput.tests", (Term("host_list", "~", rows.host_list(row["host"])),))


HOSTS = View(
    "hosts",
    "Each host over all nccl-tests runs, the worst first. Its run is that of its worst test.",
    rows=rows.hosts,
    columns=(
        Column("host", TEXT, "The host, as the tests name it.", key=True),
        Column("tests", COUNT, "Tests that it took part in."),
        Column("slow", COUNT, "Those that were slow, whichever of their hosts is at fault.", worse="higher"),
        Column("failed", COUNT, "Those that failed.", worse="higher"),
        Column(
            "median_frac",
            FRACTION,
            "The median of its tests' shares of their peers' bandwidth.",
            worse="lower",
            label="median of peers",
            threshold=SLOW_SHARE,
        ),
        Column(
            "min_frac",
            FRACTION,
            "The lowest of those shares.",
            worse="lower",
            pooled="min",
            label="lowest of peers",
            threshold=SLOW_SHARE,
        ),
        Column("blamed", BOOLEAN, "Whether it has a slow_host finding."),
    ),
    charts=(charts.bandwidth_of_hosts, charts.bandwidth_of_pairs),
    drill=_into_tests_of_host,
    empty="No nccl-tests runs that name their hosts here.",
    noun="host",
    has_rows=lambda data: data.count(COLLECTIVE_TESTS),
    in_report=True,
)


def _opening_view(data: Data) -> str:
    views = {
        "gemm": PRODUCTS,
        "transformer": CONFIGURATIONS,
        "tests": COLLECTIVE_TESTS,
        "serving": RESULTS,
        "server": SERVER_LINES,
    }
    return next((name for name, records in views.items() if data.count(records)), GEMM.name)


def _setup(data: Data) -> dict[str, str]:
    facts = data.records(MACHINE)
    tests = data.records(COLLECTIVE_TESTS)
    values: dict[str, Collection[Any]] = {
        "GPU model": [*facts.loc[facts["key"] == "gpu", "value"], *tests["gpu"].dropna()],
        "dtype": facts.loc[facts["key"] == "dtype", "value"],
        "world size": tests["ranks"].dropna(),
        "number of nodes": tests["nodes"].dropna(),
        "model": data.records(RESULTS, "model")["model"].dropna(),
        "benchmark": [result.format for result in data.results],
    }
    return {name: listed(sorted(set(found))) for name, found in values.items() if len(found)}


def _summary(data: Data) -> str:
    chosen = data.option(options.GPU)
    return chosen.name if chosen else _setup(data).get("GPU model", "")


KIND = Kind(
    "throughput",
    views=(GEMM, TRANSFORMER, OPS, NCCL, HOSTS, TESTS, SERVING, SERVER),
    inputs="cookbook sizing logs, mamf-finder logs, nccl-tests or rccl-tests output, and vLLM's or SGLang's",
    folder_formats=(SAVED_RESULTS,),
    findings=findings,
    facts=facts,
    opening_view=_opening_view,
    summary=_summary,
    setup=_setup,
)
