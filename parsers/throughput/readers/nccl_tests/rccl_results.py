"""The CSV and JSON that rccl-tests writes on request."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import json_at
from parsers.core.readers.line_reader import MalformedError
from parsers.core.sources.stream import Stream
from parsers.throughput.readers.nccl_tests.layout import Transfer
from parsers.throughput.readers.nccl_tests.names import collective_in
from parsers.throughput.readers.nccl_tests.result_files import (
    BAD_FIGURES,
    NO_RESULT,
    ResultText,
    transfer_of,
)
from parsers.throughput.readers.nccl_tests.runs import Stage, TestRun
from parsers.throughput.records import TRANSFERS

_LARGEST_COUNT = 2**31 - 1
_RCCL_JSON = re.compile(rb'\s*\[?\s*\{(?=[^{}]*"inPlace")[^{}]*"busBw"')
_RCCL_HEADER = re.compile(rb'(?i)\s*"?(?:numCycle|collective)"?,.*inplace.*busbw')
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}?")


class RcclResults(FileReader):
    format = "rccl-tests results"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_RCCL_HEADER.match(head) or _RCCL_JSON.match(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = ResultText(stream)
        results = _csv_results(text) if _RCCL_HEADER.match(stream.head) else _json_results(text)
        runs: list[TestRun] = []
        identity_before = None
        measured: set[tuple[object, ...]] = set()  # by the last test
        transfers = []
        for line, result in results:
            try:
                transfer, identity = _rccl_transfer(result), _rccl_identity(result)
            except BAD_FIGURES:
                batch.reject(line, NO_RESULT)
                continue
            case = (result.get("numcycle"), *(transfer[key] for key in ("bytes", "dtype", "redop", "in_place")))
            if identity != identity_before or case in measured:  # the writer appends to its file
                identity_before = identity
                measured.clear()
                name, ranks, nodes = identity
                own_line = max(line, len(runs) + 1)  # a test is known by its line, and JSON may have only one
                runs.append(TestRun(own_line, Stage.FOOTER, name, stated_ranks=ranks, stated_nodes=nodes))
            measured.add(case)
            transfers += runs[-1].take_row(line, [transfer])
            batch.records += 1
        batch.add_rows(TRANSFERS, transfers)
        for run in runs:
            run.add_to(batch)


def _csv_results(text: ResultText) -> Iterator[tuple[int, dict[str, Any]]]:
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


def _json_results(text: ResultText) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a list, or of a line each. A damaged one has no fields."""
    for found in _FLAT_OBJECT.finditer(text.text):
        result: dict[str, Any] = {}
        with suppress(MalformedError):
            result, _ = json_at(found[0])
        yield text.line_at(found.start()), {key.lower(): value for key, value in result.items()}


def _rccl_transfer(result: Mapping[str, Any]) -> Transfer:
    figures = (result["time"], result["algbw"], result["busbw"])
    return transfer_of(result, bool(int(result["inplace"])), figures, wrong=result.get("#wrong", result.get("wrong")))


def _rccl_identity(result: Mapping[str, Any]) -> tuple[str | None, int, int]:
    """The collective, and the numbers of ranks and nodes. A build without MPI has only `gpus`."""
    name = collective_in(str(result.get("collective", result.get("name"))))
    ranks = int(result.get("ranks", 1)) * int(result.get("gpusperrank", result.get("gpus", 1)))
    nodes = int(result.get("nodes", 1))
    if not 0 <= min(ranks, nodes) <= max(ranks, nodes) <= _LARGEST_COUNT:
        raise ValueError
    return name, ranks, nodes
