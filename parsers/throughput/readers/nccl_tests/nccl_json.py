"""The JSON that nccl-tests writes on request."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import storable
from parsers.core.sources.stream import Stream
from parsers.throughput.readers.nccl_tests.layout import Transfer
from parsers.throughput.readers.nccl_tests.names import collective_in
from parsers.throughput.readers.nccl_tests.result_files import (
    BAD_FIGURES,
    LONGEST_TEXT,
    NO_RESULT,
    ResultText,
    transfer_of,
)
from parsers.throughput.readers.nccl_tests.runs import Member, Stage, TestRun
from parsers.throughput.records import TRANSFERS

_NCCL_JSON = re.compile(rb'\s*\{.{0,200}?"args"\s*:\s*\[.*?"env"\s*:\s*\[', re.DOTALL)
_NCCL_JSON_WORDS = re.compile(rb'_perf|"nccl_version"')


class NcclJson(FileReader):
    """Only the parts that are needed are decoded: a killed test leaves the file open, and it holds the environment."""

    format = "nccl-tests JSON"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_NCCL_JSON.match(head) and _NCCL_JSON_WORDS.search(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = ResultText(stream)
        program = next((str(argument) for _, argument in text.items_of("args")), "")
        run = TestRun(1, Stage.HEADER, collective_in(program) or collective_in(stream.source.name))
        _read_devices(text, run)
        transfers = []
        for line, result in text.items_of("results"):
            try:
                transfers += run.take_row(line, _placements_of(result))
                batch.records += 1
            except BAD_FIGURES:
                batch.reject(line, NO_RESULT)
        _read_ending(text, run)
        if run.stage != Stage.FOOTER and not run.failure:
            batch.report(None, "the JSON ends before the test does. Is it still running?")
        batch.add_rows(TRANSFERS, transfers)
        run.add_to(batch)


def _read_devices(text: ResultText, run: TestRun) -> None:
    """The list has only the first GPU of each process."""
    counts = [re.search(rf'"{key}"\s*:\s*(\d{{1,2}})\b', text.text) for key in ("nthreads", "ngpus")]
    threads, gpus = (int(found[1]) if found else 1 for found in counts)
    for _, device in text.items_of("devices"):
        with suppress(*BAD_FIGURES):
            member = Member(storable(device["hostname"], LONGEST_TEXT), int(device.get("group", 0)))
            run.members |= {int(device["rank"]) + gpu: member for gpu in range(threads * gpus)}
            run.gpu = run.gpu or storable(device["device_info"], LONGEST_TEXT)


def _placements_of(result: Mapping[str, Any]) -> list[Transfer]:
    placements = [
        transfer_of(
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


def _read_ending(text: ResultText, run: TestRun) -> None:
    """The writer quotes its booleans."""
    if found := text.object_of("out_of_bounds"):
        line, check = found
        count = storable(str(check.get("count")), LONGEST_TEXT)
        run.take_check(line, count, has_failed=check.get("okay") in (False, "false"))
    if found := text.object_of("average_bus_bandwidth"):
        line, average = found
        with suppress(*BAD_FIGURES):
            run.take_average(line, float(average["bandwidth"]), has_failed=average.get("okay") in (False, "false"))
    for line, error in text.items_of("errors"):
        if error:
            run.fail(line, storable(str(error), LONGEST_TEXT))
