"""One result's figures, from the keys of a saved result or the labels of a printed one. Nothing else is kept."""

from collections.abc import Mapping
from contextlib import suppress
from math import inf

import pyarrow as pa

from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import storable
from parsers.throughput.records import RESULTS

_LONGEST_NAME = 200
_LARGEST_FIGURE = 1e15
_TEXTS = {
    "model": ("model_id", "model", "model_path"),
    "dataset": ("dataset_name",),
    "label": ("label", "tag", "deployment", "framework"),
}
_FIGURES = {
    "concurrency": ("max_concurrency", "maximum request concurrency", "max request concurrency"),
    "request_rate": ("request_rate", "request rate configured (rps)", "traffic request rate"),
    "completed": ("completed", "successful requests"),
    "failed": ("failed", "failed requests"),
    "duration_s": ("duration", "benchmark duration (s)"),
    "input_tokens": ("total_input_tokens", "total input tokens"),
    "output_tokens": ("total_output_tokens", "total generated tokens"),
    "output_tokens_s": ("output_throughput", "output token throughput (tok/s)"),
    "total_tokens_s": ("total_token_throughput", "total_throughput", "total token throughput (tok/s)"),
    "ttft_p50_ms": ("median_ttft_ms", "median ttft (ms)"),
    "ttft_p99_ms": ("p99_ttft_ms", "p99 ttft (ms)"),
    "tpot_p50_ms": ("median_tpot_ms", "median tpot (ms)"),
    "tpot_p99_ms": ("p99_tpot_ms", "p99 tpot (ms)"),
    "e2e_p50_ms": ("median_e2el_ms", "median_e2e_latency_ms", "median e2el (ms)", "median e2e latency (ms)"),
}


def add_result(batch: Batch, line: int, stated: Mapping[str, object]) -> None:
    figures = {column: _figure(column, stated) for column in _FIGURES}
    if figures["completed"] is None or figures["output_tokens_s"] is None:
        batch.reject(line, "the result lacks its successful requests or its output throughput")
        return
    sent = _number(stated.get("num_prompts"))
    if figures["failed"] is None and sent is not None and figures["completed"] <= sent < inf:
        figures["failed"] = _failed(sent, figures["completed"], stated)
    texts = {column: next((stated[key] for key in keys if stated.get(key)), None) for column, keys in _TEXTS.items()}
    names = {column: storable(text, _LONGEST_NAME) for column, text in texts.items() if isinstance(text, str)}
    batch.add_rows(RESULTS, [{"line": line, **names, **figures}])
    batch.records += 1


def _failed(sent: float, completed: float, stated: Mapping[str, object]) -> int | None:
    """A data set that is read from a file may have fewer prompts than were asked for."""
    is_generated = stated.get("dataset_name") in (None, "random")
    return int(sent - completed) if is_generated or sent == completed else None


def _figure(column: str, stated: Mapping[str, object]) -> float | None:
    number = next((_number(stated[key]) for key in _FIGURES[column] if key in stated), None)
    if number is None or (number == inf and column != "request_rate"):
        return None
    if column.endswith("_ms"):
        return number or None  # 0 means no streaming, or no success
    return int(number) if RESULTS.schema.field(column).type == pa.int64() else number


def _number(value: object) -> float | None:
    if isinstance(value, str | int | float):
        with suppress(ValueError, OverflowError):
            number = float(value)
            return number if 0 <= number < _LARGEST_FIGURE or number == inf else None
    return None
