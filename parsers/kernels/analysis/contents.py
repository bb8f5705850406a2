"""What the traces hold at all. These answer at once, from the records as they were read."""

import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.readers.records import RecordType
from parsers.core.tables.data import Data
from parsers.kernels.records import COMM, COMPUTE, EVENTS, HOST, Role


def communicates(data: Data) -> bool:
    return _has_value(data, EVENTS, "class_code", COMM)


def computes(data: Data) -> bool:
    return _has_value(data, EVENTS, "class_code", COMPUTE)


def has_ranges(data: Data) -> bool:
    return _has_value(data, HOST, "role", Role.RANGE)


def has_operators(data: Data) -> bool:
    return _has_any(data, EVENTS, "operator")


def has_times(data: Data) -> bool:
    return _has_any(data, EVENTS, "start_ns")


def _has_value(data: Data, type: RecordType, column: str, value: int) -> bool:
    return any(pc.any(pc.equal(values, value)).as_py() for values in _columns(data, type, column))


def _has_any(data: Data, type: RecordType, column: str) -> bool:
    return any(values.null_count < len(values) for values in _columns(data, type, column))


def _columns(data: Data, type: RecordType, column: str) -> list[pa.ChunkedArray]:
    return [result.tables[type.name][column] for result in data.results if type.name in result.tables]
