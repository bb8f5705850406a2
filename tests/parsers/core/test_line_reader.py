"""What a format gets from LineReader, shown on one that uses only its defaults."""

import re

import numpy as np
import pyarrow as pa
import pytest

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import INTERRUPTED, LineReader, MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.records import LINE_NUMBER, NAME, RecordType

SAMPLES = RecordType("samples", line=LINE_NUMBER, rank=pa.int32(), temp_c=pa.float64(), remark=NAME)


class Probe(LineReader):
    format = "temperature probe"
    signature = r"TEMP "

    def read_record(self, record, rows):
        found = re.fullmatch(r"TEMP (\d+)C?", record.body)
        if not found:
            raise MalformedError("expected a temperature")
        rows.add(SAMPLES, line=record.line, rank=record.rank, temp_c=float(found[1]))


class ProbeWithUnit(Probe):
    def is_closed(self, body):
        return body.endswith("C")


class ProbeWithRemarks(Probe):
    signature = r"TEMP |REMARK "
    token = re.compile(r"TEMP ")

    def read_other(self, line, text, rows):
        rows.add(SAMPLES, line=line, remark=text)


def read(reader, *lines):
    batch = Batch()
    chunk = Chunk("".join(f"{line}\n" for line in lines).encode(), np.arange(1, len(lines) + 1))
    reader("probe.log").read(chunk, batch)
    return batch


def column(batch, name):
    return batch.tables()["samples"][name].to_pylist()


def test_records_are_found_among_other_output_with_their_line_and_rank():
    batch = read(Probe, "Starting", "TEMP 61", "[rank3]: INFO TEMP 75  ")
    assert column(batch, "line") == [2, 3]
    assert column(batch, "rank") == [None, 3]
    assert column(batch, "temp_c") == [61, 75]
    assert (batch.records, batch.skipped) == (2, 0)


def test_a_malformed_record_is_skipped_and_listed():
    batch = read(Probe, "0: TEMP hot", "TEMP 61")
    assert (batch.records, batch.skipped) == (1, 1)
    (problem,) = batch.problems
    assert (problem.line, problem.problem, problem.text) == (1, "expected a temperature", "0: TEMP hot")


def test_by_default_a_record_that_may_have_lost_its_end_is_not_read():
    batch = read(Probe, "[rank1]: TEMP 6[rank2]: TEMP 75")
    assert column(batch, "rank") == [2]
    assert [problem.problem for problem in batch.problems] == [INTERRUPTED]
    assert not Probe("probe.log").is_whole("TEMP 61")


def test_a_closed_record_is_read_wherever_it_stands():
    batch = read(ProbeWithUnit, "[rank1]: TEMP 61C[rank2]: TEMP 75C")
    assert column(batch, "rank") == [1, 2]
    assert column(batch, "temp_c") == [61, 75]
    assert ProbeWithUnit("probe.log").is_whole("TEMP 61C")
    assert not ProbeWithUnit("probe.log").is_whole("TEMP 61C TEMP 7")


def test_a_line_without_the_token_is_no_record():
    batch = read(ProbeWithRemarks, "REMARK fan replaced", "TEMP 61")
    assert column(batch, "remark") == ["REMARK fan replaced", None]
    assert batch.records == 1


def test_a_misspelt_field_is_refused():
    with pytest.raises(KeyError, match="samples has no field"):
        RowBuffer(Batch()).add(SAMPLES, line=1, temp=61)
