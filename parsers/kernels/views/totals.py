"""The views that add up kernels: by name, category, operator, range and message."""

from dataclasses import replace
from functools import partial

from parsers.core.model.columns import COUNT, INTEGER, SYMBOL, TEXT, Column
from parsers.core.model.views import Gate, View, descending, into
from parsers.kernels import charts, rows
from parsers.kernels.analysis import contents
from parsers.kernels.analysis.categories import CATEGORIES as CATEGORY_NAMES
from parsers.kernels.analysis.comparison import sums_per_step, totals_per_step
from parsers.kernels.views.columns import BUSBW, GROUP_SIZE, MESSAGE, OP, OR_MEMBER, duration, share

_CALLS = Column("calls", COUNT, "Launches on all ranks.")
_TOTAL = duration("total_ms", "Sum of their durations.")
_MEAN = duration("mean_ms", "Mean duration.", pooled="mean")
_SHARE = share("Of the time of all the run's kernels, compute and communication.", shown_after="total_ms")
_TOTALS = (
    _CALLS,
    _TOTAL,
    _MEAN,
    duration("max_ms", "Longest duration.", pooled="max"),
    duration(
        "std_ms",
        "Sample standard deviation, across the ranks that run it, of each rank's total.",
        pooled="mean",
        label="σ of rank totals",
    ),
    Column("slowest_rank", INTEGER, f"The rank with the largest total{OR_MEMBER}", label="most on rank"),
    _SHARE,
)
_TOTAL_GATE = Gate("total_ms", noise=0.01, error="total_error_ms", least_share=0.01)

NCCL = View(
    "nccl",
    "Communication kernels, slowest first. Their time includes waiting for other ranks.",
    title="NCCL",
    rows=rows.nccl,
    columns=(Column("name", SYMBOL, "The kernel.", key=True, label="kernel"), *_TOTALS),
    sort=descending("total_ms"),
    charts=(charts.durations, charts.totals_by_rank),
    drill=into("kernels.calls", on="name"),
    empty="These traces have no communication kernels. The view Compute has the others.",
    comparable=totals_per_step(rows.communication_kernels, "name"),
    gate=_TOTAL_GATE,
    noun="communication kernel",
    has_rows=contents.communicates,
    in_report=True,
)

COMPUTE = replace(
    NCCL,
    name="compute",
    help="All other kernels, slowest first.",
    title="",
    rows=rows.compute,
    empty="These traces have no compute kernels. Was the GPU profiled?",
    comparable=totals_per_step(rows.compute_kernels, "name"),
    noun="compute kernel",
    has_rows=contents.computes,
)

CATEGORIES = View(
    "categories",
    "Kernels by the sort of work, going by their names and their operators' names.",
    rows=rows.categories,
    columns=(Column("category", TEXT, f"One of: {', '.join(CATEGORY_NAMES)}.", key=True), *_TOTALS),
    sort=descending("total_ms"),
    charts=(partial(charts.largest_kernels, key="category"), partial(charts.totals_by_rank, key="category")),
    drill=into("kernels.calls", on="category"),
    empty="These traces have no kernels. Was the GPU profiled?",
    comparable=totals_per_step(rows.categorised_kernels, "category"),
    gate=replace(_TOTAL_GATE, by_default=False),
    noun="category",
    has_rows=contents.computes,
    in_report=True,
)

OPERATORS = replace(
    CATEGORIES,
    name="operators",
    help="Kernels by the innermost PyTorch operator that launched them.",
    rows=rows.operators,
    columns=(Column("operator", TEXT, "Empty for kernels without one, as in a CUDA graph.", key=True), *_TOTALS),
    charts=tuple(
        partial(chart, key="operator") for chart in (charts.durations, charts.largest_kernels, charts.totals_by_rank)
    ),
    drill=into("kernels.calls", on="operator"),
    comparable=totals_per_step(rows.all_kernels, "operator"),
    noun="operator",
    has_rows=contents.has_operators,
    in_report=False,
)

RANGES = View(
    "ranges",
    "Annotations (record_function, NVTX) and the kernels launched inside them. They nest, so their totals overlap.",
    rows=rows.ranges,
    columns=(
        Column("range", TEXT, "The annotation.", key=True),
        Column("calls", COUNT, "Times that it was entered, on all ranks."),
        duration(
            "total_ms", "Time of the kernels launched inside it, by any thread.", pooled="max", label="kernel time"
        ),
        duration("host_ms", "Time that the host spent inside it.", pooled="max", label="host time"),
        Column("kernels", COUNT, "Kernels launched inside it.", pooled="max"),
        replace(_SHARE, pooled="max"),
    ),
    sort=descending("total_ms"),
    charts=(partial(charts.largest_kernels, key="range"), charts.timeline_around),
    drill=into("kernels.calls", on="range"),
    empty="These traces have no annotations. Wrap parts of the step in record_function or an NVTX range.",
    comparable=sums_per_step(rows.ranges, ("calls", "kernels", "total_ms", "host_ms")),
    noun="range",
    has_rows=contents.has_ranges,
)

COMMUNICATION = View(
    "communication",
    "Communication by collective and message size: how much of it is exposed, and what it waits for.",
    title="Messages",
    rows=rows.communication,
    columns=(
        replace(OP, key=True),
        replace(MESSAGE, key=True, pooled=None),
        replace(GROUP_SIZE, key=True),
        _CALLS,
        _TOTAL,
        _SHARE,
        duration("exposed_ms", "The part that no compute kernel hides."),
        Column(
            "limit", TEXT, "What takes the time. waiting: for other ranks. small: latency. slow: the link. size: bytes."
        ),
        replace(BUSBW, help="Bus bandwidth of the median call, without its waiting."),
        duration("wait_ms", "Waiting for the last rank or, with one rank's trace, time beyond the quickest such call."),
        _MEAN,
    ),
    sort=descending("total_ms"),
    charts=(charts.message_bars, charts.timeline_around),
    drill=into("kernels.calls", on=("class", "op", "bytes", "group_size")),
    empty="These traces have no communication kernels.",
    comparable=sums_per_step(rows.communication, ("calls", "total_ms", "exposed_ms", "wait_ms")),
    noun="message size",
    has_rows=contents.communicates,
)
