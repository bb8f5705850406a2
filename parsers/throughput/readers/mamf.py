"""mamf-finder: a row for each shape, printed as M×N×K with K the contraction."""

import re

import pyarrow as pa

from parsers.core.reading.batch import Batch
from parsers.core.reading.lines import Chunk, to_numbers
from parsers.core.reading.reader import TextReader
from parsers.throughput.records import PRODUCTS

_FIGURE = r"\d+\.\d+"
# The first version prints one figure. What follows the shape is the best so far, and not this shape's result.
_ROW = (
    rf"(?:^|[\s:\]])\d+ +\|\s+"
    rf"(?:(?P<mean>{_FIGURE})\(mean\)\s+(?P<median>{_FIGURE})\(median\)\s+(?P<max>{_FIGURE})\(max\)"
    rf"|(?P<only>{_FIGURE}) TFLOPS) @ (?P<shape>(?P<m>\d{{1,9}})x(?P<n>\d{{1,9}})x(?P<k>\d{{1,9}}))\s*\|"
)


class MamfFinder(TextReader):
    format = "mamf-finder"
    signature = rf"\d +\|\s+{_FIGURE}(?:\(mean\)| TFLOPS @)"

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        rows = chunk.lines.matching(self.signature).parted(r"(TFLOPS)( +\d+ \|)")
        fields, rest = rows.extract(_ROW)
        batch.reject_all(rest, "not a mamf-finder row: expected a counter, TFLOP/s figures and a shape")
        batch.add(
            PRODUCTS,
            line=fields["line"],
            op="mm",
            shape=fields["shape"],
            b=1,
            **{name: to_numbers(fields[name], pa.int32()) for name in "mnk"},
            tflops=to_numbers(fields["median"]).fill_null(to_numbers(fields["only"])),
            mean_tflops=to_numbers(fields["mean"]),
            max_tflops=to_numbers(fields["max"]),
        )
        batch.records += len(fields["line"])
        return False

    def is_whole(self, line: str) -> bool:
        return bool(re.search(_ROW, line) or re.search(r"\(MxNxK\)|Elapsed time: \d+:\d\d:\d\d", line))
