"""The kernel views."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from parsers.core.model.columns import (
    AT_MILLISECOND,
    BYTES,
    COUNT,
    GB_PER_SECOND,
    INTEGER,
    MILLISECONDS,
    PATH,
    SYMBOL,
    TEXT,
    Column,
    Pooling,
)
from parsers.core.model.findings import Target, rows_of
from parsers.core.model.views import Gate, Kind, Row, View, descending, into
from parsers.core.tables.data import Data, folder_of
from parsers.core.words import counted
from parsers.kernels import charts, rows
from parsers.kernels.analysis import comparison
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.findings import findings
from parsers.kernels.records import COMM, EVENTS

_FOLDER_OF_ONE_RANK = re.compile(r"(?:^|/)(?:rank|worker)[-_]?\d+$")

_RANK = Column("rank", INTEGER, "From the trace, else from the file's name.", key=True)
_DEVICE = Column("device", INTEGER, "The GPU's number on its host.", key=True)
_MEMBER = Column(
    "member",
    INTEGER,
    "The rank, or else the device. Where that repeats, it counts the GPUs in order of host, file and device.",
    key=True,
    hidden=True,
    shown_after="device",
)
_WINDOW = Column("window", INTEGER, "Counts a rank's traces in order of time, from 0.", key=True)
_STEP = Column("step", INTEGER, "The profiler step that launched the work; empty if that is not recorded.")
_BYTES = Column("bytes", BYTES, "The larger of the message's input and output.", pooled="sum")
_ALGBW = Column("algbw_gb_s", GB_PER_SECOND, "Algorithm bandwidth: bytes ÷ time.", worse="lower")
_BUSBW = Column("busbw_gb_s", GB_PER_SECOND, "Bus bandwidth, as nccl-tests defines it.", worse="lower")
_OR_MEMBER = "; its `member` where ranks are unknown."


def _time(name: str, help: str, pooled: Pooling = "sum", label: str = "") -> Column:
    return Column(name, MILLISECONDS, help, worse="higher", pooled=pooled, label=label)


_BY_NAME = (
    Column("name", SYMBOL, "The kernel.", key=True, label="kernel"),
    Column("calls", COUNT, "Launches on all ranks."),
    _time("total_ms", "Sum of their durations."),
    _time("mean_ms", "Mean duration.", pooled="mean"),
    _time("max_ms", "Longest duration.", pooled="max"),
    _time(
        "std_ms",
        "Sample standard deviation, across the ranks that run it, of each rank's total.",
        pooled="mean",
        label="spread",
    ),
    Column("slowest_rank", INTEGER, f"The rank with the largest total{_OR_MEMBER}"),
)
_TOTAL_GATE = Gate("total_ms", noise=0.01, error="total_error_ms", least_share=0.01)

NCCL = View(
    "nccl",
    "Communication kernels, slowest first. Their time includes waiting for other ranks.",
    title="NCCL",
    rows=rows.nccl,
    columns=_BY_NAME,
    sort=descending("total_ms"),
    charts=(charts.durations, charts.totals_by_rank),
    drill=into("kernels.calls", on="name"),
    empty="These traces have no communication kernels. The view Compute has the others.",
    comparable=comparison.nccl_per_step,
    gate=_TOTAL_GATE,
    noun="communication kernel",
    has_rows=lambda data: len(data.derived(rows.nccl)),
    in_report=True,
)

COMPUTE = replace(
    NCCL,
    name="compute",
    help="All other kernels, slowest first.",
    title="",
    rows=rows.compute,
    empty="These traces have no compute kernels. Was the GPU profiled?",
    comparable=comparison.compute_per_step,
    noun="compute kernel",
    has_rows=lambda data: len(data.derived(rows.compute)),
)


def _into_rank(row: Row) -> Target:
    """Opens the collectives in which the rank came last or, if there are none, its calls."""
    if row["last_arrivals"]:
        return rows_of("kernels.collectives", run=row["run"], window=row["window"], last_rank=row["member"])
    return rows_of("kernels.calls", **{name: row[name] for name in ("run", "rank", "device", "member", "window")})


RANKS = View(
    "ranks",
    "Where each rank's GPU time went, and who kept the others waiting.",
    rows=rows.ranks,
    columns=(
        _RANK,
        _time("lateness_ms", "How much later than the median rank it arrived, summed over its collectives."),
        _time("wait_ms", "How long it waited for the last rank, summed over its collectives."),
        _time("comm_ms", "Time in communication kernels, waiting included. A late rank has the least."),
        _time("compute_ms", "Time in all other kernels."),
        Column("last_arrivals", COUNT, "Collectives at which it arrived last.", worse="higher"),
        _DEVICE,
        _WINDOW,
        Column("kernels", COUNT, "Kernel launches."),
        Column("comm_calls", COUNT, "Those that communicate."),
        Column("file", PATH, "The trace."),
        Column("host", TEXT, "Where it ran, if the trace says."),
        replace(_MEMBER, hidden=False, repeats="rank"),
    ),
    sort=descending("lateness_ms"),
    charts=(charts.rank_bars, charts.lateness_heatmap),
    drill=_into_rank,
    comparable=comparison.ranks_per_step,
    noun="rank",
    in_report=True,
)

STEPS = View(
    "steps",
    "Each step's time in four parts that add up to its span.",
    rows=rows.steps,
    columns=(
        _RANK,
        replace(_STEP, key=True),
        _time("span_ms", "From the end of the previous step's GPU work to the end of its own."),
        _time("busy_compute_ms", "Time with a compute kernel running."),
        _time("exposed_comm_ms", "Communication that no compute kernel hides."),
        _time("copy_ms", "Copies and memsets that no kernel hides."),
        _time("idle_ms", "Time with none of the step's work running."),
        _DEVICE,
        _WINDOW,
        _MEMBER,
    ),
    charts=(charts.step_bars, charts.timeline),
    drill=into("kernels.calls", on=("rank", "device", "member", "window", "step")),
    empty="Steps need GPU events with start times, and these files have none.",
    comparable=comparison.mean_steps,
    noun="rank",
    in_report=True,
)


def _into_collective(row: Row) -> Target:
    """Opens the collective's calls, with the cursor on the last to arrive: the one that did not wait."""
    cursor = {} if row["last_rank"] is None else {"wait_ms": 0}
    return rows_of("kernels.calls", cursor, run=row["run"], window=row["window"], collective=row["collective"])


COLLECTIVES = View(
    "collectives",
    "Each collective, matched across ranks: who came last, and how fast the data moved.",
    rows=rows.collectives,
    columns=(
        Column("collective", INTEGER, "Counts a window's collectives in order, from 0.", key=True),
        Column("op", TEXT, "Such as all_reduce. send_recv on more than two ranks is an all-to-all."),
        Column("last_rank", INTEGER, f"The last to arrive, whose kernel is the shortest{_OR_MEMBER}"),
        _time("wait_ms", "How long the first to arrive waited for the last."),
        _time("transfer_ms", "The shortest duration. If ranks' traces are absent, it may still hold waiting."),
        _BYTES,
        _BUSBW,
        _ALGBW,
        Column("group", TEXT, "The process group."),
        Column("ranks", COUNT, "Ranks whose kernel was found.", pooled="max"),
        _STEP,
        Column("matched_by", TEXT, "sequence: the trace's numbers. order: within the group. name: order of name."),
        _WINDOW,
    ),
    sort=descending("wait_ms"),
    charts=(charts.arrival_bars, charts.lateness_heatmap, charts.bandwidth_by_size),
    drill=_into_collective,
    empty="There are no collectives, or they could not be matched across ranks: the findings say why.",
    noun="collective",
    has_rows=NCCL.has_rows,
)

CALLS = View(
    "calls",
    "Every kernel launch, rank after rank, in order of start.",
    rows=rows.calls,
    columns=(
        replace(_RANK, key=False),
        _STEP,
        Column("name", SYMBOL, "The kernel.", label="kernel"),
        _time("dur_ms", "Its duration.", label="duration"),
        Column(
            "start_ms",
            AT_MILLISECOND,
            "Since the window's first GPU event. Clocks of different hosts may disagree.",
            pooled="min",
        ),
        Column("class", TEXT, "comm or compute."),
        Column("stream", INTEGER, "The GPU stream."),
        Column("operator", TEXT, "The PyTorch operator that launched it."),
        Column("collective", INTEGER, "Its row in kernels.collectives."),
        _time("wait_ms", "How long it waited for the last rank."),
        _BYTES,
        _ALGBW,
        _BUSBW,
        replace(_DEVICE, key=False),
        replace(_WINDOW, key=False),
        replace(_MEMBER, key=False),
    ),
    charts=(charts.durations, charts.timeline),
    empty="These traces have no kernels. Was the GPU profiled?",
)


def _run_of(file: str) -> str:
    """The folder or, where each rank has a folder of its own, the one above."""
    folder = folder_of(file)
    return folder_of(folder) if _FOLDER_OF_ONE_RANK.search(folder) else folder


def _communicates(data: Data) -> bool:
    tables = (result.tables[EVENTS.name] for result in data.results if EVENTS.name in result.tables)
    return any(pc.any(pc.equal(table["category"], COMM)).as_py() for table in tables)


def _summary(data: Data) -> str:
    tracks = tracks_of(data)
    count = len(tracks[["run", "member"]].drop_duplicates())
    summary = counted(count, "rank" if tracks["rank"].notna().any() else "GPU")
    if tracks["window"].any():
        summary += f", {tracks['window'].max() + 1} windows"
    return summary


KIND = Kind(
    "kernels",
    views=(NCCL, RANKS, COMPUTE, STEPS, COLLECTIVES, CALLS),
    inputs="PyTorch profiler traces (JSON), Nsight Systems SQLite exports and xformers' kernels_*.csv",
    findings=findings,
    opening_view=lambda data: (NCCL if _communicates(data) else COMPUTE).name,
    run_of=_run_of,
    summary=_summary,
    setup=comparison.setup,
)
