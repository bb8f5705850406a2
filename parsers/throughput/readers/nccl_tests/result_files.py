"""The files that the tests write on request: nccl-tests' JSON, and rccl-tests' CSV and JSON."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import json_at, storable
from parsers.core.readers.line_reader import MalformedError
from parsers.core.sources.stream import Stream
from parsers.throughput.readers.nccl_tests.layout import Transfer, wrong_count
from parsers.throughput.readers.nccl_tests.names import collective_in
from parsers.throughput.readers.nccl_tests.runs import Member, Run, Stage
from parsers.throughput.records import TRANSFERS

_LARGEST_FILE = 64 * MB
_LONGEST_TEXT = 200
_LARGEST_COUNT = 2**31 - 1
_LARGEST_SIZE = 2**62
_BAD_FIGURES = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_NO_RESULT = "a result without its size, time or bandwidths"

_NCCL_JSON = re.compile(rb'\s*\{.{0,200}?"args"\s*:\s*\[.*?"env"\s*:\s*\[', re.DOTALL)
_NCCL_JSON_WORDS = re.compile(rb'_perf|"nccl_version"')
_SEPARATOR = re.compile(r"\s*,?\s*")
_RCCL_JSON = re.compile(rb'\s*\[?\s*\{(?=[^{}]*"inPlace")[^{}]*"busBw"')
_RCCL_HEADER = re.compile(rb'(?i)\s*"?(?:numCycle|collective)"?,.*inplace.*busbw')
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}?")


class NcclJson(FileReader):
    """Only the parts that are needed are decoded: a killed test leaves the file open, and it holds the environment."""

    format = "nccl-tests JSON"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_NCCL_JSON.match(head) and _NCCL_JSON_WORDS.search(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = _Text(stream)
        program = next((str(argument) for _, argument in text.items_of("args")), "")
        run = Run(1, Stage.HEADER, collective_in(program) or collective_in(stream.source.name))
        _read_devices(text, run)
        transfers = []
        for line, result in text.items_of("results"):
            try:
                transfers += run.take_row(line, _placements_of(result))
                batch.records += 1
            except _BAD_FIGURES:
                batch.reject(line, _NO_RESULT)
        _read_ending(text, run)
        if run.stage != Stage.FOOTER and not run.failure:
            batch.report(None, "the JSON ends before the test does. Is it still running?")
        batch.add_rows(TRANSFERS, transfers)
        run.add_to(batch)


class RcclResults(FileReader):
    format = "rccl-tests results"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_RCCL_HEADER.match(head) or _RCCL_JSON.match(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = _Text(stream)
        results = _csv_results(text) if _RCCL_HEADER.match(stream.head) else _json_results(text)
        runs: dict[tuple[object, ...], Run] = {}
        transfers = []
        for line, result in results:
            try:
                transfer, identity = _rccl_transfer(result), _rccl_identity(result)
            except _BAD_FIGURES:
                batch.reject(line, _NO_RESULT)
                continue
            if identity not in runs:
                name, ranks, nodes = identity
                own_line = max(line, len(runs) + 1)  # a test is known by its line, and JSON may have only one
                runs[identity] = Run(own_line, Stage.FOOTER, name, stated_ranks=ranks, stated_nodes=nodes)
            transfers += runs[identity].take_row(line, [transfer])
            batch.records += 1
        batch.add_rows(TRANSFERS, transfers)
        for run in runs.values():
            run.add_to(batch)


class _Text:
    """A whole file, which is read from start to end."""

    def __init__(self, stream: Stream) -> None:
        data = bytearray()
        for block in stream:
            data += block
            if len(data) > _LARGEST_FILE:
                raise UnreadableError(f"is larger than the limit of {_LARGEST_FILE // MB} MB for a file of results")
        self.text = data.decode(stream.encoding, errors="replace")
        self._position = 0
        self._line = 1

    def line_at(self, position: int) -> int:
        self._line += self.text.count("\n", self._position, position) - self.text.count("\n", position, self._position)
        self._position = position
        return self._line

    def items_of(self, key: str) -> Iterator[tuple[int, Any]]:
        """The whole items of a list, each with its line."""
        opening = re.search(rf'"{key}"\s*:\s*\[', self.text)
        position = opening.end() if opening else len(self.text)
        with suppress(MalformedError):  # at the list's end too
            while separator := _SEPARATOR.match(self.text, position):
                item, position = json_at(self.text, separator.end())
                yield self.line_at(separator.end()), item

    def object_of(self, key: str) -> tuple[int, dict[str, Any]] | None:
        if opening := re.search(rf'"{key}"\s*:\s*(?=\{{)', self.text):
            with suppress(MalformedError):
                return self.line_at(opening.start()), json_at(self.text, opening.end())[0]
        return None


def _read_devices(text: _Text, run: Run) -> None:
    """The list has only the first GPU of each process."""
    counts = [re.search(rf'"{key}"\s*:\s*(\d{{1,2}})\b', text.text) for key in ("nthreads", "ngpus")]
    threads, gpus = (int(found[1]) if found else 1 for found in counts)
    for _, device in text.items_of("devices"):
        with suppress(*_BAD_FIGURES):
            member = Member(storable(device["hostname"], _LONGEST_TEXT), int(device.get("group", 0)))
            run.members |= {int(device["rank"]) + gpu: member for gpu in range(threads * gpus)}
            run.gpu = run.gpu or storable(device["device_info"], _LONGEST_TEXT)


def _placements_of(result: Mapping[str, Any]) -> list[Transfer]:
    placements = [
        _transfer(
            result,
            in_place=key == "in_place",
            figures=(figures.get("time", figures.get("cpu_time")), figures["alg_bw"], figures["bus_bw"]),
            wrong=figures.get("nwrong"),
        )
        for key in ("out_of_place", "in_place")
        if (figures := result.get(key))
    ]
    if not placements:
        raise ValueError
    return placements


def _read_ending(text: _Text, run: Run) -> None:
    """The writer quotes its booleans."""
    if found := text.object_of("out_of_bounds"):
        line, check = found
        count = storable(str(check.get("count")), _LONGEST_TEXT)
        run.take_check(line, count, has_failed=check.get("okay") in (False, "false"))
    if found := text.object_of("average_bus_bandwidth"):
        line, average = found
        with suppress(*_BAD_FIGURES):
            run.take_average(line, float(average["bandwidth"]), has_failed=average.get("okay") in (False, "false"))
    for line, error in text.items_of("errors"):
        if error:
            run.fail(line, storable(str(error), _LONGEST_TEXT))


def _csv_results(text: _Text) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row that does not fit the header has no fields."""
    names: list[str] = []
    for line, row in enumerate(text.text.split("\n"), 1):
        if not row.strip():
            continue
        try:
            cells = [cell.strip() for cell in next(csv.reader([row.strip()], skipinitialspace=True))]
        except csv.Error:
            cells = []
        if "busbw" in map(str.lower, cells):
            names = [cell.lower() for cell in cells]
            continue
        if len(cells) == len(names) + 1 and "ranks" in names and "nodes" not in names:
            names.insert(names.index("ranks"), "nodes")  # the writer's header lacks it
        yield line, dict(zip(names, cells, strict=True)) if len(cells) == len(names) else {}


def _json_results(text: _Text) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a list, or of a line each. A damaged one has no fields."""
    for found in _FLAT_OBJECT.finditer(text.text):
        result: dict[str, Any] = {}
        with suppress(MalformedError):
            result, _ = json_at(found[0])
        yield text.line_at(found.start()), {key.lower(): value for key, value in result.items()}


def _rccl_transfer(result: Mapping[str, Any]) -> Transfer:
    figures = (result["time"], result["algbw"], result["busbw"])
    return _transfer(result, bool(int(result["inplace"])), figures, wrong=result.get("#wrong", result.get("wrong")))


def _rccl_identity(result: Mapping[str, Any]) -> tuple[str | None, int, int]:
    """The collective, and the numbers of ranks and nodes. A build without MPI has only `gpus`."""
    name = collective_in(str(result.get("collective", result.get("name"))))
    ranks = int(result.get("ranks", 1)) * int(result.get("gpusperrank", result.get("gpus", 1)))
    nodes = int(result.get("nodes", 1))
    if not 0 <= min(ranks, nodes) <= max(ranks, nodes) <= _LARGEST_COUNT:
        raise ValueError
    return name, ranks, nodes


def _transfer(result: Mapping[str, Any], in_place: bool, figures: tuple[Any, Any, Any], wrong: object) -> Transfer:
    size = int(result["size"])
    if not 0 <= size < _LARGEST_SIZE:
        raise ValueError
    time_us, algbw, busbw = map(float, figures)
    return {
        "bytes": size,
        "dtype": storable(result["type"], _LONGEST_TEXT),
        "redop": storable(result.get("redop", ""), _LONGEST_TEXT) or None,
        "in_place": in_place,
        "time_us": time_us,
        "algbw_gb_s": algbw,
        "busbw_gb_s": busbw,
        "wrong": None if wrong in (None, "") else wrong_count(str(wrong)),
    }
