"""Where more load stops paying, which requests failed, and the best load within a limit on latency."""

from collections.abc import Iterator
from math import inf

import pandas as pd

from parsers.core.model.findings import Finding, Rows, SourceLine, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.throughput.analysis.serving import Sweep, latency_limits, results, settings, sweeps

_LITTLE_GAIN = 1.1  # in throughput
_MUCH_MORE = 1.5  # load, or time to the first token
_FEWEST_SETTINGS_OF_A_SWEEP = 3
_FEWEST_REQUESTS_FOR_P99 = 100
_LATENCIES = {"ttft_p99_ms": "P99 TTFT", "tpot_p99_ms": "P99 TPOT"}


def findings(data: Data) -> Iterator[Finding]:
    frame = data.derived(results)
    yield from map(_failed_requests, rows_in(frame[(frame["failed"].fillna(0) > 0) | (frame["completed"] == 0)]))
    for sweep in data.derived(sweeps):
        if finding := _saturation(sweep) or _still_rising(sweep):
            yield finding
    if limits := latency_limits(data):
        for _, series in data.derived(settings).groupby("group"):
            yield _best_setting(series, limits)


def _failed_requests(row: Row) -> Finding:
    failed, completed = row["failed"], row["completed"]
    title = f"{failed:,} of {failed + completed:,} requests failed" if failed else "No request succeeded"
    message = f"{title} at {row['load']}. The latencies are only those of the others; the server's log has the cause."
    evidence = SourceLine(row["file"], row["line"])
    return Finding(
        "warning" if completed else "error",
        row["run"],
        "failed_requests",
        f"{row['file']}:{row['line']}",
        message,
        evidence,
        title=title,
    )


def _saturation(sweep: Sweep) -> Finding | None:
    points = [row for row in rows_in(sweep.settings) if row["output_tokens_s"] and row["ttft_p50_ms"]]
    for position, knee in enumerate(points):
        later = points[position + 1 :]
        slower = (
            row for row in later if all(row[name] >= _MUCH_MORE * knee[name] for name in ("level", "ttft_p50_ms"))
        )
        if any(row["output_tokens_s"] >= _LITTLE_GAIN * knee["output_tokens_s"] for row in later):
            continue
        if beyond := next(slower, None):
            message = (
                f"{knee['series']} is saturated at {knee['load']}, "
                f"with {knee['output_tokens_s']:,.1f} output tokens/s. "
                f"With {beyond['load']} it gives {beyond['output_tokens_s']:,.1f}, while the median time to the first "
                f"token goes from {knee['ttft_p50_ms']:,.0f} to {beyond['ttft_p50_ms']:,.0f} ms. More load only queues."
            )
            title = f"Saturated at {knee['load']}"
            return Finding(
                "info", knee["run"], "saturation", f"{knee['level']:g}", message, _series_of(knee), title=title
            )
    return None


def _still_rising(sweep: Sweep) -> Finding | None:
    if len(sweep.settings) < _FEWEST_SETTINGS_OF_A_SWEEP:
        return None
    *_, before, last = rows_in(sweep.settings)
    if last["level"] == inf or not 0 < _LITTLE_GAIN * before["output_tokens_s"] <= last["output_tokens_s"]:
        return None
    gain = last["output_tokens_s"] / before["output_tokens_s"] - 1
    message = (
        f"{last['series']} still gains {gain:.0%} from {before['load']} to {last['load']}, where it gives "
        f"{last['output_tokens_s']:,.1f} output tokens/s. Sweep further to find the server's limit."
    )
    title = f"Throughput still rises at {last['load']}"
    return Finding("info", last["run"], "short_sweep", f"{last['level']:g}", message, _series_of(last), title=title)


def _best_setting(series: pd.DataFrame, limits: dict[str, float]) -> Finding:
    limit = " and ".join(f"{_LATENCIES[column]} of {value:g} ms" for column, value in limits.items())
    best = next(rows_in(series[series["best"].fillna(False)]), None)
    row = best or next(rows_in(series))
    if best:
        title = f"Best within the limit: {best['load']}"
        message = f"{best['series']} is fastest within a {limit} at {best['load']}"
        message += f": {best['output_tokens_s']:,.1f} output tokens/s."
        if best["completed"] < _FEWEST_REQUESTS_FOR_P99:
            message += f" With only {best['completed']} requests, its P99 is about the slowest one."
    elif series["within_limit"].isna().any():
        title = "The latency is not recorded"
        message = f"{row['series']} has results without a P99, so it is unknown whether any keeps a {limit}."
    else:
        title = "No setting is within the limit"
        message = f"No setting of {row['series']} keeps a {limit} without failed requests. Try a lighter load."
    return Finding(
        "info",
        row["run"],
        "best_setting",
        f"{row['series']} {row['dataset'] or ''}".strip(),
        message,
        _series_of(row),
        title=title,
    )


def _series_of(row: Row) -> Rows:
    return rows_of("throughput.serving", {"file": row["file"], "line": row["line"]}, group=row["group"])
