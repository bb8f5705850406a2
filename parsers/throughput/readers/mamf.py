"""mamf-finder: a row for each shape, printed as M×N×K with K the contraction."""

import re

import pyarrow as pa

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import to_numbers
from parsers.throughput.records import PRODUCTS

_FIGURE = r"\d+\.\d+"
_PHASE = r"(?:[\[A-Za-z][^|]*\s)?"
_SHAPE = r"(?P<shape>(?P<m>\d{1,9})x(?P<n>\d{1,9})x(?P<k>\d{1,9}))"
# The newest versions print a table. Its fourth figure is the best so far, and the tables that confirm it have fewer.
_TABLE_ROW = rf"(?:^|\s)\d+ +{_SHAPE} +(?P<mean>{_FIGURE}) +(?P<median>{_FIGURE}) +(?P<max>{_FIGURE}) +{_FIGURE}"
_TABLE_HEADER = r"# +MxNxK +mean +median +max +best"
# The first version prints one figure. What follows the shape is the best so far, and not this shape's result.
_ROW = (
    rf"(?:^|[\s:\]])\d+ +\|\s+{_PHASE}"
    rf"(?:(?P<mean>{_FIGURE})\(mean\)\s+(?P<median>{_FIGURE})\(median\)\s+(?P<max>{_FIGURE})\(max\)"
    rf"|(?P<only>{_FIGURE}) TFLOPS) @ {_SHAPE}\s*\|"
)
_ROW_START = rf"\d +\|\s+{_PHASE}{_FIGURE}(?:\(mean\)| TFLOPS @)"
_TABLE_ROW_HINT = r"x\d+ +\d+\.\d+ "
_ROWS_RUN_TOGETHER = r"(TFLOPS)( +\d+ \|)"
_SUMMARY = r"\(MxNxK\)|Elapsed time: \d+:\d\d:\d\d"


class MamfFinder(TextReader):
    format = "mamf-finder"
    signature = f"{_ROW_START}|{_TABLE_HEADER}"

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        rows = chunk.lines.matching(_ROW_START).parted(_ROWS_RUN_TOGETHER)
        fields, unreadable = rows.extract(_ROW)
        batch.reject_all(unreadable, "not a mamf-finder row: expected a counter, TFLOP/s figures and a shape")
        tflops = to_numbers(fields["median"]).fill_null(to_numbers(fields["only"]))
        self._add(fields, tflops, batch)

        table_fields, _ = chunk.lines.matching(_TABLE_ROW_HINT).extract(_TABLE_ROW)
        self._add(table_fields, to_numbers(table_fields["median"]), batch)
        return False

    def _add(self, fields: dict[str, pa.Array], tflops: pa.Array, batch: Batch) -> None:
        batch.add(
            PRODUCTS,
            line=fields["line"],
            op="mm",
            shape=fields["shape"],
            b=1,
            **{name: to_numbers(fields[name], pa.int32()) for name in "mnk"},
            tflops=tflops,
            mean_tflops=to_numbers(fields["mean"]),
            max_tflops=to_numbers(fields["max"]),
        )
        batch.records += len(fields["line"])

    def is_whole(self, line: str) -> bool:
        return any(re.search(pattern, line) for pattern in (_ROW, _TABLE_ROW, _SUMMARY))
