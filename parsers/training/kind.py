"""The training views."""

import numpy as np

from parsers.core.model.columns import AT_SECOND, COUNT, INTEGER, LINE, NUMBER, PROSE, SECONDS, TEXT, Column
from parsers.core.model.figures import MOST_SERIES
from parsers.core.model.findings import Rows, Target, rows_of
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Gate, Kind, Row, View, into, to_source
from parsers.core.tables.charts import bars
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.training import charts, records, rows
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.comparison import compared
from parsers.training.facts import facts, progress
from parsers.training.findings import findings
from parsers.training.findings.score import mlperf_scores
from parsers.training.records.trackers import run_of

_CURVES = (charts.against_step, charts.against_time, charts.histogram)
_METRIC = "The log's own name for it, except that the training loss is always `loss`."
_WORKER = "The worker or rank that logged it; 0 where only one process logs."

# The settings that must agree for a fair comparison, under each format's name for them.
_SETUP = {
    "GPU": ("gpu", "gpu_info_name", "submission_platform"),
    "world size": ("world_size", "parallelism", "device mesh", "gpu_info_num"),
    "global batch size": (
        "global_batch_size",
        "global batch size",
        "Total train batch size (w. parallel, distributed & accumulation)",
        "input_batch_size",
    ),
    "tokens a step": ("tokens per step",),
    "sequence length": ("seq_length", "sequence length", "max_sequence_length"),
    "benchmark": ("submission_benchmark",),
}

METRICS = View(
    "metrics",
    "Every metric that the job logged, with its curve.",
    rows=rows.metrics,
    columns=(
        Column("metric", TEXT, _METRIC, key=True),
        Column("worker", INTEGER, _WORKER, key=True),
        Column("count", COUNT, "Values logged, NaN included."),
        Column(
            "first", NUMBER, "The first value in the log's order.", keeps_nan=True, is_mixed=True, named_by="metric"
        ),
        Column("last", NUMBER, "The last value.", keeps_nan=True, is_mixed=True, named_by="metric", trend="trend"),
        Column("min", NUMBER, "The smallest finite value.", is_mixed=True, named_by="metric", pooled="min"),
        Column("max", NUMBER, "The largest finite value.", is_mixed=True, named_by="metric", pooled="max"),
        Column("mean", NUMBER, "Mean of the finite values.", is_mixed=True, named_by="metric"),
        Column(
            "recent",
            NUMBER,
            "Median of the last tenth of the values.",
            worse="higher",
            keeps_nan=True,
            is_mixed=True,
            named_by="metric",
        ),
        Column("non_finite", COUNT, "Values that are NaN or infinite.", worse="higher"),
    ),
    charts=_CURVES,
    drill=into("training.points", on=("metric", "worker")),
    empty="The log holds settings and events, but no metric yet.",
    comparable=lambda data, baseline: data.derived(rows.comparable_metrics),
    gate=Gate("recent", error="recent_error", only=lambda metrics: metrics["worse"].notna()),
    noun="metric",
    has_rows=lambda data: data.count(records.POINTS),
    in_report=True,
)

RUNS = View(
    "runs",
    "How each run ended, and how far it got.",
    rows=rows.runs,
    columns=(
        Column(
            "status",
            TEXT,
            "Its job's: success, aborted (stopped, or missed its target), crashed, or unfinished (no end is shown).",
            order=("crashed", "aborted", "unfinished", "success"),
        ),
        Column("steps", COUNT, "Steps up to the last one logged, counted through all epochs."),
        Column(
            "final_loss",
            NUMBER,
            "The last training loss; empty if there is none, or it is NaN.",
            worse="higher",
            trend="loss_trend",
        ),
        Column(
            "duration_s", SECONDS, "From run_start to run_stop, or else over all records.", worse="higher", pooled="sum"
        ),
        Column("format", TEXT, "The reader that took the log."),
        Column("score_s", SECONDS, "The MLPerf score of the folder of results that the run is in.", worse="higher"),
        Column("ending", TEXT, "What ended its job early, such as time limit, planned stop or out of memory."),
    ),
    charts=_CURVES,
    drill=into("training.metrics", on=()),
    comparable=lambda data, baseline: data.derived(rows.comparable_runs),
    # Only a benchmark's run ends at a fixed goal, so that its length is a result.
    gate=Gate("duration_s", only=lambda runs: runs["is_mlperf"]),
    noun="run",
    in_report=True,
)


def _has_epochs(data: Data) -> bool:
    return any(not np.isnan(log.points["epoch"]).all() for log in all_logs(data)) or len(data.derived(rows.epochs)) > 0


def _into_epoch(row: Row) -> Target:
    run, epoch = row["run"], row["epoch"]
    if not row["fractional"]:
        return rows_of("training.points", run=run, epoch=epoch)
    # Fractional epochs were rounded up, and 0 belongs to the first.
    after_start = Term("epoch", ">" if epoch > 1 else ">=", str(epoch - 1))
    up_to_end = Term("epoch", "<=", str(epoch))
    return Rows("training.points", (*equalities({"run": run}), after_start, up_to_end))


EPOCHS = View(
    "epochs",
    "Each epoch's length, loss and accuracy.",
    rows=rows.epochs,
    columns=(
        Column("epoch", INTEGER, "As the log numbers it. Fractional epochs are rounded up.", key=True),
        Column(
            "duration_s",
            SECONDS,
            "From its start to its stop, or else between last points.",
            worse="higher",
            pooled="sum",
        ),
        Column("steps", COUNT, "Steps up to the last one logged in it."),
        Column("mean_loss", NUMBER, "Mean of its training losses, over all workers.", worse="higher"),
        Column("accuracy", NUMBER, "Its last evaluation accuracy, in the log's unit.", worse="lower"),
        Column("throughput", NUMBER, "Its mean training throughput, in the log's unit.", worse="lower"),
    ),
    charts=(charts.by_epoch,),
    drill=_into_epoch,
    empty="This log counts steps, and names no epoch.",
    noun="epoch",
    has_rows=_has_epochs,
)

PHASES = View(
    "phases",
    "Where the time went, by the blocks that the log times from X_start to X_stop.",
    rows=rows.phases,
    columns=(
        Column("phase", TEXT, "The block's name. Blocks lie within each other, so totals do not add up.", key=True),
        Column("worker", INTEGER, _WORKER, key=True),
        Column("count", COUNT, "Blocks that began."),
        Column("total_s", SECONDS, "Time in those that stopped.", worse="higher", pooled="sum"),
        Column("mean_s", SECONDS, "Their mean length.", worse="higher"),
        Column("open", COUNT, "Blocks that began and never stopped."),
    ),
    charts=(bars("total_s", by="phase"),),
    drill=to_source,
    empty="Only NVLOG and MLPerf logs time blocks, and these have none.",
    noun="phase",
    has_rows=lambda data: len(data.derived(rows.phases)),
)

SETTINGS = View(
    "settings",
    "The arguments and hyperparameters that the job printed.",
    rows=rows.settings,
    columns=(
        Column("key", TEXT, "The setting; a nested one is `tag_key`.", key=True),
        Column("value", PROSE, "Its last value."),
    ),
    drill=to_source,
    empty="The log prints no settings in a form that gpulens knows.",
    noun="setting",
    has_rows=lambda data: data.count(records.SETTINGS),
)

POINTS = View(
    "points",
    "Every logged number, in the log's order.",
    rows=rows.points,
    columns=(
        LINE,
        Column("metric", TEXT, _METRIC),
        Column("step", INTEGER, "As logged: in some formats it begins again in each epoch."),
        Column("value", NUMBER, "The number.", keeps_nan=True, is_mixed=True, named_by="metric"),
        Column("epoch", NUMBER, "As logged, or as in force."),
        Column("time_s", AT_SECOND, "Since the run's first record.", pooled="min"),
        Column("worker", INTEGER, _WORKER),
    ),
    charts=_CURVES,
    drill=to_source,
    has_rows=METRICS.has_rows,
)

HISTOGRAMS = View(
    "histograms",
    "TensorBoard's histograms, each as five quantiles.",
    rows=rows.histograms,
    columns=(
        Column("metric", TEXT, "The histogram's tag."),
        Column("step", INTEGER, "As logged."),
        Column("min", NUMBER, "The smallest value.", is_mixed=True, pooled="min"),
        Column("p16", NUMBER, "The 16th percentile, interpolated within its bucket.", is_mixed=True),
        Column("median", NUMBER, "The median, likewise.", is_mixed=True),
        Column("p84", NUMBER, "The 84th percentile, likewise.", is_mixed=True),
        Column("max", NUMBER, "The largest value.", is_mixed=True, pooled="max"),
    ),
    charts=(charts.quantiles,),
    drill=to_source,
    empty="Only TensorBoard's event files have histograms, and these have none.",
    noun="histogram",
    has_rows=lambda data: data.count(records.HISTOGRAMS),
)


def _opening_view(data: Data) -> str:
    """The metrics of many runs are too many rows to begin with."""
    has_many_runs = len(set(data.runs.values())) > MOST_SERIES
    return RUNS.name if has_many_runs or not data.count(records.POINTS) else METRICS.name


def _summary(data: Data) -> str:
    """`torchtitan · 760 steps · success`, if there is only one run."""
    if len(all_logs(data)) != 1:
        return ""
    run = data.derived(rows.runs).iloc[0].dropna()
    parts = [run["format"]]
    if "steps" in run:
        parts.append(counted(int(run["steps"]), "step"))
    if "status" in run:
        parts.append(run["status"])
    return " · ".join(parts)


def _setup(data: Data) -> dict[str, str]:
    setup = {}
    for log in all_logs(data):
        for name, keys in _SETUP.items():
            if value := _first_setting(log, keys):
                setup[name] = value
    # A loss is only comparable at the same step. A benchmark's runs end where they reach their target.
    runs_with_loss = data.derived(rows.runs).dropna(subset=["steps", "final_loss"])
    if len(runs_with_loss) and "benchmark" not in setup:
        setup["steps"] = f"{runs_with_loss['steps'].max():,.0f}"
    return setup


def _first_setting(log: Log, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if value := log.setting(key):
            return value
    return None


KIND = Kind(
    "training",
    views=(METRICS, RUNS, EPOCHS, PHASES, SETTINGS, POINTS, HISTOGRAMS),
    inputs="training logs: TensorBoard, W&B, Megatron, torchtitan, Hugging Face, or any text, CSV or JSON with a loss",
    run_of=run_of,
    findings=findings,
    facts=facts,
    progress=progress,
    judges_jobs_apart=True,
    findings_across_jobs=mlperf_scores,
    summary=_summary,
    setup=_setup,
    opening_view=_opening_view,
    compared=compared,
    grid=charts.main_curves,
)
