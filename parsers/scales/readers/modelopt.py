"""ModelOpt's summary of a model's quantisers, in its own file or in a job's output."""

import re
from contextlib import suppress

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Lines
from parsers.scales.records import FP8, FP8_E5M2, NVFP4, QUANTISERS

_LONGEST_LINE = 2000
_QUANTISER = re.compile(
    r"(?<!\S)(?P<layer>\S+)\.(?P<role>\w+?)_quantizers?(?P<part>\.\d+)?\s+\w*Quantizer\((?P<state>.*)\)\s*$"
)
_AMAX = re.compile(r"(?<![\w-])amax=(?:\[[^,\]]*, *)?([-+.\w]+)")  # for channels, the largest
_FLOAT_BITS = re.compile(r"\((\d), (\d)\) bit")
_INTEGER_BITS = re.compile(r"(?<!\d)(\d{1,2}) ?bit")
_FLOATS = {"e4m3": FP8, "e5m2": FP8_E5M2, "e2m1": "fp4_e2m1"}
_MICROSCALING = {"e4m3": "mxfp8", "e5m2": "mxfp8_e5m2", "e2m1": "mxfp4"}


class QuantiserSummary(GuestReader):
    format = "ModelOpt summary"
    signature = r"_quantizers?(?:\.\d+)?\s+\w*Quantizer\("
    reads_numbers = True

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(self.signature)
        with RowBuffer(batch) as rows:
            for line, text in own:
                found = _quantiser_in(text)
                if not found:
                    batch.reject(line, "the quantiser's description is damaged or cut short", text)
                    continue
                state, role = found["state"], found["role"] + (found["part"] or "")
                amax = _amax_in(state)
                rows.add(
                    QUANTISERS,
                    line=line,
                    layer=found["layer"],
                    role=role,
                    format=_format_in(state),
                    enabled=not state.startswith("disabled"),
                    amax=amax,
                    has_amax=amax is not None,
                )
                batch.records += 1
        return len(own)

    def is_whole(self, line: str) -> bool:
        return "Quantizer(" not in line or _quantiser_in(line) is not None


def _quantiser_in(text: str) -> re.Match[str] | None:
    found = _QUANTISER.search(text[-_LONGEST_LINE:])
    return found if found and found["state"].count("(") == found["state"].count(")") else None


def _amax_in(state: str) -> float | None:
    """None for a word such as `dynamic`."""
    if found := _AMAX.search(state):
        with suppress(ValueError):
            return float(found[1])
    return None


def _format_in(state: str) -> str | None:
    if found := _FLOAT_BITS.match(state):
        bits = f"e{found[1]}m{found[2]}"
        if "'scale_bits': (8, 0)" in state:
            return _MICROSCALING.get(bits, f"mx_{bits}")
        return NVFP4 if bits == "e2m1" and "block_sizes" in state else _FLOATS.get(bits, bits)
    found = _INTEGER_BITS.search(state)
    return f"int{found[1]}" if found else None
