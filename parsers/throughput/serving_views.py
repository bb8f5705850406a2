"""The views of serving benchmarks and servers, with their charts."""

from dataclasses import replace
from functools import partial

from parsers.core.model.columns import (
    AT_SECOND,
    BOOLEAN,
    COUNT,
    FRACTION,
    INTEGER,
    LINE,
    MILLISECONDS,
    NUMBER,
    PATH,
    SECONDS,
    TEXT,
    Column,
)
from parsers.core.model.figures import MOST_SERIES, Figure, LineChart, Mark, Series
from parsers.core.model.views import Focus, Gate, View, to_source
from parsers.core.tables.sorting import as_floats
from parsers.throughput import options
from parsers.throughput.analysis import serving
from parsers.throughput.analysis.server import server_lines
from parsers.throughput.findings.server import FULL_CACHE
from parsers.throughput.records import RESULTS, SERVER_LINES

_NOISE_SHARE = 0.02  # between two runs of one setting, where there are no repeats to tell
_OVER_TIME = ("waiting", "cache_frac", "preemptions", "output_tokens_s", "running", "prompt_tokens_s")


def _latency_against_throughput(focus: Focus) -> Figure | None:
    """A curve for each series, through the medians of its settings. The cursor's column chooses the latency."""
    choices = [name for name in (focus.column.name, "ttft_p99_ms", "ttft_p50_ms") if name.endswith("_ms")]
    latency = next((name for name in choices if focus.row[name] is not None), None)
    if latency is None:
        return None
    settings = focus.data.derived(serving.settings)
    series = []
    for group in list(dict.fromkeys([focus.row["group"], *focus.rows["group"]]))[:MOST_SERIES]:
        own = settings[settings["group"] == group].sort_values("output_tokens_s")
        label = " ".join(own[["series", "dataset"]].iloc[0].dropna())
        series.append(Series(label, as_floats(own["output_tokens_s"]), as_floats(own[latency])))
    limit = serving.latency_limits(focus.data).get(latency)
    words = next(column.words for column in SERVING.columns if column.name == latency)
    return LineChart(
        f"{words} against throughput",
        series,
        "output tokens/s",
        unit="ms",
        marks=[Mark(focus.row["output_tokens_s"], focus.row["load"], "cursor")],
        thresholds=[] if limit is None else [Mark(limit, "limit", "warning")],
    )


def _over_time(name: str, focus: Focus) -> Figure | None:
    """One column of the cursor's engine, unless it is always 0."""
    is_own = (focus.rows["run"] == focus.row["run"]) & (focus.rows["engine"] == focus.row["engine"])
    lines = focus.rows[is_own].dropna(subset=[name]).sort_values("line")
    if not lines[name].any():
        return None
    has_times = lines["time_s"].notna().all() and focus.row["time_s"] is not None
    axis, label, unit = ("time_s", "time", "s") if has_times else ("line", "line", "")
    column = next(column for column in SERVER.columns if column.name == name)
    series = Series(column.words, as_floats(lines[axis]), as_floats(lines[name]))
    marks = [Mark(focus.row[axis], "this row", "cursor")]
    return LineChart(column.title, [series], label, marks=marks, unit=column.type.unit, x_unit=unit)


SERVING: View = View(
    "serving",
    "Each result of vLLM's or SGLang's serving benchmark: throughput against latency.",
    rows=serving.judged_results,
    columns=(
        Column("model", TEXT, "The model, where the result or the arguments above it name one."),
        Column("concurrency", INTEGER, "The most requests at once; empty for no limit.", key=True),
        Column("request_rate", NUMBER, "Requests sent each second; inf for all at once.", key=True, label="rate"),
        Column("completed", COUNT, "Successful requests.", label="done"),
        Column(
            "output_tokens_s",
            NUMBER,
            "Output tokens per second, over the whole benchmark.",
            worse="lower",
            label="output tok/s",
        ),
        Column(
            "ttft_p50_ms",
            MILLISECONDS,
            "Median time to the first token, queueing included.",
            worse="higher",
            label="TTFT p50",
        ),
        Column("ttft_p99_ms", MILLISECONDS, "Its 99th percentile.", worse="higher", label="TTFT p99"),
        Column("tpot_p50_ms", MILLISECONDS, "Median time per further output token.", worse="higher", label="TPOT p50"),
        Column("tpot_p99_ms", MILLISECONDS, "Its 99th percentile.", worse="higher", label="TPOT p99"),
        Column("failed", COUNT, "Failed requests, where the result shows them.", worse="higher"),
        Column("within_limit", BOOLEAN, "Whether its setting keeps --max-ttft-ms and --max-tpot-ms, with no failure."),
        Column("best", BOOLEAN, "Whether its setting is the fastest of those in its series."),
        Column("total_tokens_s", NUMBER, "Prompt and output tokens per second.", worse="lower", label="total tok/s"),
        Column("e2e_p50_ms", MILLISECONDS, "Median time for a whole request.", worse="higher", label="E2E p50"),
        Column("duration_s", SECONDS, "Of the benchmark.", pooled="sum"),
        Column("dataset", TEXT, "The data set, where it is named.", key=True),
        Column(
            "series", TEXT, "The file's name and the result's label, with * for its load, repeat and date.", key=True
        ),
        Column(
            "group", INTEGER, "Numbers the series: results with one such name, model, data set and length.", hidden=True
        ),
        Column("file", PATH, "The file that holds the result.", hidden=True),
        replace(LINE, hidden=True),
    ),
    charts=(_latency_against_throughput,),
    drill=to_source,
    empty="No results of vllm bench serve or sglang.bench_serving here.",
    options=(options.MAX_TTFT, options.MAX_TPOT),
    comparable=lambda data, baseline: serving.comparable_settings(data),
    gate=Gate("output_tokens_s", error="error", noise_share=_NOISE_SHARE),
    noun="setting",
    has_rows=lambda data: data.count(RESULTS),
    in_report=True,
)

SERVER: View = View(
    "server",
    "Each periodic line of a vLLM or SGLang server.",
    rows=server_lines,
    columns=(
        Column("time_s", AT_SECOND, "Since the log's first such line.", pooled="min"),
        Column("prompt_tokens_s", NUMBER, "Prompt tokens per second, since the line before.", label="prompt tok/s"),
        Column("output_tokens_s", NUMBER, "Output tokens per second, likewise.", label="output tok/s"),
        Column("running", COUNT, "Requests that run now.", pooled="max"),
        Column("waiting", COUNT, "Requests in the queue.", worse="higher", pooled="max"),
        Column("cache_frac", FRACTION, "The share of the KV cache in use.", threshold=FULL_CACHE, pooled="max"),
        Column("preemptions", COUNT, "Since the line before; empty where the log may not show them.", worse="higher"),
        Column("engine", INTEGER, "The engine, or the data-parallel rank."),
        Column("phase", TEXT, "For SGLang: prefill or decode."),
        LINE,
    ),
    charts=tuple(partial(_over_time, name) for name in _OVER_TIME),
    drill=to_source,
    empty="No periodic lines of a vLLM or SGLang server here.",
    noun="line",
    has_rows=lambda data: data.count(SERVER_LINES),
)
