"""The EleutherAI cookbook's sizing benchmarks: mm, bmm and transformer logs, in their old and new spellings."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk, as_mask
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import PREFIX
from parsers.core.readers.records import RecordType
from parsers.throughput.records import (
    CONFIGURATIONS,
    LAYER_FIGURES,
    OPERATORS,
    PRODUCTS,
    TFLOP_PER_MULTIPLY_ADD,
    LayerFigure,
)

# The three lines of an mm log, as the benchmark writes them.
_THROUGHPUT = "Throughput (in TFLOP/s) for "
_ELAPSED = "Elapsed time for "
_SEPARATOR = "-" * 80
_PLAIN_PRODUCT = r"^[1-9]\d{0,8}x[1-9]\d{0,8}x[1-9]\d{0,8}: \d+\.\d+$"

# A result is a time or a throughput for one shape, and a figure is a total for a layer or a part of it.
_RESULT_START = r"(?:Throughput +\(in TFLOP/s\)|Elapsed time) +for"
_FIGURE_START = r"(?:Attention|MLP|Transformer) +(?:duration|throughput) +\(in "
_CONFIGURATION_START = r"num_attention_heads: *\d+, *\w+:|hidden_size: *\d+, *\w+:.*train_micro_batch"
_RESULTS_RUN_TOGETHER = rf"(: *\d+\.\d\d\d\d?)({_RESULT_START})"

_RESULT = re.compile(
    r"(?:Throughput +\(in TFLOP/s\)|(?P<is_time>Elapsed time)) +for\s+"
    r"(?P<label>[A-Za-z_][\w.-]*(?=[\s(]))?\s*\(?"
    r"(?P<shape>(?P<sizes>\d{1,9}(?:x\d{1,9}){1,5})(?:, *b=(?P<b>\d{1,9}))?)"
    rf"\)?\s*:\s*(?P<value>{NUMERAL})\s*$"
)
_FIGURE = re.compile(
    r"(?P<part>Attention|MLP|Transformer) +(?:(?P<is_duration>duration)|throughput) +\(in [\w/]+\):"
    rf"\s*(?P<value>{NUMERAL})\s*$"
)
_CONFIGURATION = re.compile(r"(?:^|\s)((?:[A-Za-z_]\w*: *[^\s,:]+, *)+[A-Za-z_]\w*: *[^\s,:]+),?\s*$")
_LONGEST_CONFIGURATION = 2000  # characters; a search from every word of a very long line would take quadratic time
_SECTION = rf"^{PREFIX}\s*(Estimate|Actual|={{20,}})\s*$"
_SECTION_WORD = re.compile(r"(Estimate|Actual|={20})\s*$")

# The benchmark prints a fixed number of decimals, so a line that has them all was not cut.
_WHOLE_LINE = re.compile(
    r"\(in TFLOP/s\).*: *\d+\.\d{3}\s*$"
    r"|(?:Elapsed time|\(in seconds\)).*: *-?\d+\.\d{4}\s*$"
    r"|Elapsed time for [\dx]+: *\d+\.\d{3}$"
    r"|[-=]{4}\s*$"
)

_RowsByType = dict[RecordType, list[dict[str, Any]]]


def _plain_products(chunk: Chunk) -> dict[str, Any] | None:
    """The fast route: the columns of PRODUCTS, if the chunk is of an mm log just as the benchmark wrote it."""
    lines = chunk.lines
    is_result = as_mask(pc.starts_with(lines.text, _THROUGHPUT))
    if not is_result.any():
        return None
    lengths = pc.binary_length(lines.text).to_numpy()
    # A time line this short cannot hold another record that cut into it.
    is_time = as_mask(pc.starts_with(lines.text, _ELAPSED)) & (lengths < 2 * len(_THROUGHPUT))
    is_filler = as_mask(pc.equal(lines.text, _SEPARATOR)) | (lengths == 0)
    if not (is_result | is_time | is_filler).all():
        return None

    results = lines.where(is_result)
    texts = pc.binary_slice(results.text.view(pa.binary()), len(_THROUGHPUT), 1 << 20).view(pa.string())
    if not pc.all(pc.match_substring_regex(texts, _PLAIN_PRODUCT)).as_py():
        return None
    shapes_and_values = pc.split_pattern(texts, ": ").values
    shapes = shapes_and_values.take(np.arange(0, len(shapes_and_values), 2))
    tflops = shapes_and_values.take(np.arange(1, len(shapes_and_values), 2)).cast(pa.float64())
    sizes = pc.split_pattern(shapes, "x").values.cast(pa.int32()).to_numpy()
    m, k, n = sizes.reshape(-1, 3).T.copy()
    return {"line": results.numbers, "op": "mm", "shape": shapes, "b": 1, "m": m, "n": n, "k": k, "tflops": tflops}


class Cookbook(TextReader):
    """A configuration line opens a block, whose results are a layer's operators. Other results are products."""

    format = "cookbook"
    signature = rf"{_RESULT_START}\s+[\w .(-]*\d+x\d|{_FIGURE_START}|{_CONFIGURATION_START}"

    ahead = (_plain_products,)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._configuration_line: int | None = None  # of the open block
        self._section = "estimated"
        self._timed_operator: dict[str, Any] | None = None  # its throughput may follow

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if self._configuration_line is None and self._timed_operator is None:
            products = chunk.result_of(_plain_products)
            if products:
                batch.add(PRODUCTS, **products)
                batch.records += len(products["line"])
                return True

        rows: _RowsByType = {PRODUCTS: [], CONFIGURATIONS: [], LAYER_FIGURES: [], OPERATORS: []}
        lines = chunk.lines.matching(f"{_RESULT_START}|{self.signature}|{_SECTION}")
        for line, text in lines.parted(_RESULTS_RUN_TOGETHER):
            if problem := self._read_line(line, text, rows, batch):
                batch.reject(line, problem, text)
        for record_type, found in rows.items():
            batch.add_rows(record_type, found)
        return False

    def is_whole(self, line: str) -> bool:
        return bool(_WHOLE_LINE.search(line))

    def finish(self, batch: Batch) -> None:
        if self._timed_operator:
            batch.add_rows(OPERATORS, [self._timed_operator])

    def _read_line(self, line: int, text: str, rows: _RowsByType, batch: Batch) -> str | None:
        """Reads one line, and returns what is wrong with it, if anything. So do the methods that it calls."""
        if result := _RESULT.search(text):
            return self._read_result(line, result, rows, batch)
        self._add_timed_operator(rows)
        if figure := _FIGURE.search(text):
            return self._read_figure(figure, rows)
        if section := _SECTION_WORD.search(text):
            self._section = "actual" if section[1] == "Actual" else "estimated"
            if section[1].startswith("="):
                self._configuration_line = None
            return None
        if re.search(_CONFIGURATION_START, text):
            return self._open_block(line, text, rows, batch)
        if re.search(self.signature, text) or _THROUGHPUT in text:
            return "not a benchmark result: expected a shape such as 1024x1280x1024, a colon and a number"
        return None

    def _open_block(self, line: int, text: str, rows: _RowsByType, batch: Batch) -> str | None:
        self._configuration_line = None
        self._section = "estimated"
        configuration = _CONFIGURATION.search(text[-_LONGEST_CONFIGURATION:])
        if not configuration:
            return "not a configuration: expected `key: value` pairs with commas between them"
        pairs = dict(re.findall(r"(\w+): *([^\s,]+)", configuration[1]))
        rows[CONFIGURATIONS] += [{"line": line, "key": key, "value": value} for key, value in pairs.items()]
        self._configuration_line = line
        batch.records += 1
        return None

    def _read_figure(self, match: re.Match[str], rows: _RowsByType) -> str | None:
        if self._configuration_line is None:
            return "a layer's figure without the configuration line before it"
        figure = LayerFigure(self._section, match["part"].lower(), bool(match["is_duration"]))
        value = float(match["value"])
        is_placeholder = value == 1 and not figure.is_duration
        # Zero is a part that was not run, or was too short to print.
        known_value = None if is_placeholder or value <= 0 else value
        rows[LAYER_FIGURES].append(
            {"configuration_line": self._configuration_line, "name": figure.name, "value": known_value}
        )
        return None

    def _read_result(self, line: int, result: re.Match[str], rows: _RowsByType, batch: Batch) -> str | None:
        value = float(result["value"])
        if value < 0 or not math.isfinite(value):
            return "a negative or non-finite result"
        is_operator = self._configuration_line is not None and result["label"] not in (None, "bmm")
        if result["is_time"]:
            self._add_timed_operator(rows)
            if is_operator:
                self._timed_operator = self._operator(line, result) | {"time_s": value or None}
                batch.records += 1
            return None

        product = _product(result)
        if not product:
            return "a throughput for a shape that is no matrix product"
        if is_operator:
            operator = self._operator_of_throughput(line, result, rows, batch)
            operator["tflops"] = value
            if value:
                # The printed time has one or two digits; the throughput has five or six.
                operator["time_s"] = TFLOP_PER_MULTIPLY_ADD * math.prod(product[name] for name in "bmnk") / value
            rows[OPERATORS].append(operator)
        else:
            rows[PRODUCTS].append(product | {"line": line, "shape": result["shape"], "tflops": value})
            batch.records += 1
        return None

    def _operator(self, line: int, result: re.Match[str]) -> dict[str, Any]:
        return {
            "line": line,
            "configuration_line": self._configuration_line,
            "op": result["label"],
            "shape": result["shape"],
        }

    def _operator_of_throughput(
        self, line: int, result: re.Match[str], rows: _RowsByType, batch: Batch
    ) -> dict[str, Any]:
        """The operator that was just timed, if the throughput is its own, or else a new one."""
        timed = self._timed_operator
        if timed and timed["op"] == result["label"] and timed["shape"] == result["shape"]:
            self._timed_operator = None
            return timed
        self._add_timed_operator(rows)
        batch.records += 1
        return self._operator(line, result)

    def _add_timed_operator(self, rows: _RowsByType) -> None:
        """Adds an operator whose time no throughput followed, which makes it a memory-bound one."""
        if self._timed_operator:
            rows[OPERATORS].append(self._timed_operator)
            self._timed_operator = None


def _product(result: re.Match[str]) -> dict[str, Any] | None:
    """The operation and the dimensions of a result, if it is a product. The contraction is printed in the middle."""
    sizes = [int(size) for size in result["sizes"].split("x")]
    if len(sizes) == 3:
        op = "linear" if result["b"] else "mm"
        b = int(result["b"] or 1)
        m, k, n = sizes
    elif len(sizes) == 4 and not result["b"]:
        op = "bmm"
        b, m, k, n = sizes
    else:
        return None
    return {"op": result["label"] or op, "b": b, "m": m, "n": n, "k": k}
