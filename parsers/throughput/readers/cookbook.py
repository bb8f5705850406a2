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
from parsers.throughput.records import CONFIGURATIONS, LAYER_FIGURES, OPERATORS, PRODUCTS

_THROUGHPUT = "Throughput (in TFLOP/s) for "
_PLAIN_PRODUCT = r"^[1-9]\d{0,8}x[1-9]\d{0,8}x[1-9]\d{0,8}: \d+\.\d+$"
_RESULT_START = r"(?:Throughput +\(in TFLOP/s\)|Elapsed time) +for"
_FIGURE_START = r"(?:Attention|MLP|Transformer) +(?:duration|throughput) +\(in "
_CONFIGURATION_START = r"num_attention_heads: *\d+, *\w+:|hidden_size: *\d+, *\w+:.*train_micro_batch"

_RESULT = re.compile(
    rf"(?P<what>Throughput +\(in TFLOP/s\)|Elapsed time) +for\s+(?P<label>[A-Za-z_][\w.-]*(?=[\s(]))?\s*\(?"
    rf"(?P<shape>(?P<sizes>\d{{1,9}}(?:x\d{{1,9}}){{1,5}})(?:, *b=(?P<b>\d{{1,9}}))?)\)?\s*:\s*(?P<value>{NUMERAL})\s*$"
)
_FIGURE = re.compile(rf"(Attention|MLP|Transformer) +(duration|throughput) +\(in [\w/]+\):\s*({NUMERAL})\s*$")
_CONFIGURATION = re.compile(r"(?:^|\s)((?:[A-Za-z_]\w*: *[^\s,:]+, *)+[A-Za-z_]\w*: *[^\s,:]+),?\s*$")
_SECTION = rf"^{PREFIX}\s*(Estimate|Actual|={{20,}})\s*$"
_SECTION_WORD = re.compile(r"(Estimate|Actual|={20})\s*$")
_WHOLE = re.compile(
    r"\(in TFLOP/s\).*: *\d+\.\d{3}\s*$|(?:Elapsed time|\(in seconds\)).*: *-?\d+\.\d{4}\s*$|[-=]{4}\s*$"
)

Rows = dict[RecordType, list[dict[str, Any]]]


def _plain_products(chunk: Chunk) -> dict[str, Any] | None:
    """The fast route, for a chunk of an mm log as the benchmark wrote it."""
    lines = chunk.lines
    is_result = as_mask(pc.starts_with(lines.text, _THROUGHPUT))
    # A time line this short has no room for another record that cut into it.
    lengths = pc.binary_length(lines.text).to_numpy()
    is_time = as_mask(pc.starts_with(lines.text, "Elapsed time for ")) & (lengths < 2 * len(_THROUGHPUT))
    if (
        not is_result.any()
        or not (is_result | is_time | as_mask(pc.equal(lines.text, "-" * 80)) | (lengths == 0)).all()
    ):
        return None
    results = lines.where(is_result)
    texts = pc.binary_slice(results.text.view(pa.binary()), len(_THROUGHPUT), 1 << 20).view(pa.string())
    if not pc.all(pc.match_substring_regex(texts, _PLAIN_PRODUCT)).as_py():
        return None
    halves = pc.split_pattern(texts, ": ").values
    shapes, tflops = (halves.take(np.arange(side, len(halves), 2)) for side in (0, 1))
    m, k, n = pc.split_pattern(shapes, "x").values.cast(pa.int32()).to_numpy().reshape(-1, 3).T.copy()
    columns = {"line": results.numbers, "op": "mm", "shape": shapes, "b": 1, "m": m, "n": n, "k": k}
    return columns | {"tflops": tflops.cast(pa.float64())}


class Cookbook(TextReader):
    format = "cookbook"
    signature = rf"{_RESULT_START}\s+[\w .(-]*\d+x\d|{_FIGURE_START}|{_CONFIGURATION_START}"

    ahead = (_plain_products,)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._configuration: int | None = None  # the line of the open block
        self._section = "estimated"
        self._timed: dict[str, Any] | None = None  # an operator whose throughput may follow

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if self._configuration is None and self._timed is None and (plain := chunk.result_of(_plain_products)):
            batch.add(PRODUCTS, **plain)
            batch.records += len(plain["line"])
            return True
        rows: Rows = {type: [] for type in (PRODUCTS, CONFIGURATIONS, LAYER_FIGURES, OPERATORS)}
        lines = chunk.lines.matching(f"{_RESULT_START}|{self.signature}|{_SECTION}")
        for line, text in lines.parted(rf"(: *\d+\.\d\d\d\d?)({_RESULT_START})"):
            if problem := self._read_line(line, text, rows, batch):
                batch.reject(line, problem, text)
        for type, found in rows.items():
            batch.add_rows(type, found)
        return False

    def is_whole(self, line: str) -> bool:
        return bool(_WHOLE.search(line) or re.search(r"Elapsed time for [\dx]+: *\d+\.\d{3}$", line))

    def finish(self, batch: Batch) -> None:
        if self._timed:
            batch.add_rows(OPERATORS, [self._timed])

    def _read_line(self, line: int, text: str, rows: Rows, batch: Batch) -> str | None:
        """Returns what is wrong with the line, if anything."""
        if result := _RESULT.search(text):
            return self._read_result(line, result, rows, batch)
        self._settle(rows)
        if figure := _FIGURE.search(text):
            if self._configuration is None:
                return "a layer's figure without the configuration line before it"
            rows[LAYER_FIGURES].append({"configuration_line": self._configuration, **self._named(figure)})
        elif section := _SECTION_WORD.search(text):
            self._section = "actual" if section[1] == "Actual" else "estimated"
            self._configuration = None if section[1].startswith("=") else self._configuration
        elif re.search(_CONFIGURATION_START, text):
            return self._open_block(line, text, rows, batch)
        elif re.search(self.signature, text) or _THROUGHPUT in text:
            return "not a benchmark result: expected a shape such as 1024x1280x1024, a colon and a number"
        return None

    def _open_block(self, line: int, text: str, rows: Rows, batch: Batch) -> str | None:
        self._configuration, self._section = None, "estimated"
        # A search from every word of a very long line would take quadratic time.
        if not (configuration := _CONFIGURATION.search(text[-2000:])):
            return "not a configuration: expected `key: value` pairs with commas between them"
        pairs = dict(re.findall(r"(\w+): *([^\s,]+)", configuration[1]))
        rows[CONFIGURATIONS] += [{"line": line, "key": key, "value": value} for key, value in pairs.items()]
        self._configuration = line
        batch.records += 1
        return None

    def _named(self, figure: re.Match[str]) -> dict[str, Any]:
        part, what, value = figure[1].lower(), figure[2], float(figure[3])
        # 1.000 is the benchmark's placeholder; zero is a part that was not run, or too short to print.
        unknown = value <= 0 or (what == "throughput" and value == 1)
        words = [self._section, part, "duration_s" if what == "duration" else "tflops"]
        return {"name": "_".join(word for word in words if word != "transformer"), "value": None if unknown else value}

    def _read_result(self, line: int, result: re.Match[str], rows: Rows, batch: Batch) -> str | None:
        label, shape, value = result["label"], result["shape"], float(result["value"])
        operator = {"line": line, "configuration_line": self._configuration, "op": label, "shape": shape}
        in_layer = self._configuration is not None and label not in (None, "bmm")
        if value < 0 or not math.isfinite(value):
            return "a negative or non-finite result"
        if result["what"].startswith("Elapsed"):
            self._settle(rows)
            if in_layer:
                self._timed = operator | {"time_s": value or None}
                batch.records += 1
            return None
        if not (product := _product(result)):
            return "a throughput for a shape that is no matrix product"
        if not in_layer:
            rows[PRODUCTS].append(product | {"line": line, "shape": shape, "tflops": value})
            batch.records += 1
            return None
        if self._timed and (self._timed["op"], self._timed["shape"]) == (label, shape):
            operator, self._timed = self._timed, None
        else:
            self._settle(rows)
            batch.records += 1
        # The printed time has one or two digits; the throughput has five or six.
        derived = {"time_s": 2e-12 * math.prod(product[name] for name in "bmnk") / value} if value else {}
        rows[OPERATORS].append(operator | {"tflops": value} | derived)
        return None

    def _settle(self, rows: Rows) -> None:
        """A time that no throughput follows is a memory-bound operator's."""
        if self._timed:
            rows[OPERATORS].append(self._timed)
            self._timed = None


def _product(result: re.Match[str]) -> dict[str, Any] | None:
    """The cookbook prints the contraction in the middle."""
    sizes = [int(size) for size in result["sizes"].split("x")]
    if len(sizes) == 3:
        op, sizes = "linear" if result["b"] else "mm", [int(result["b"] or 1), *sizes]
    elif len(sizes) == 4 and not result["b"]:
        op = "bmm"
    else:
        return None
    return {"op": result["label"] or op, **dict(zip("bmkn", sizes, strict=True))}
