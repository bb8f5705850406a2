"""The scale log in its current, legacy and console forms, and as spreadsheets and terminals re-save it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk, Lines, as_mask
from parsers.core.readers.numbers import NUMERAL, to_numbers
from parsers.core.readers.prefixes import PREFIX
from parsers.core.readers.records import NAME
from parsers.scales.records import SCALES

_COLUMNS = ("format", "mode", "layer", "scale", "amax", "shape")
_LEGACY_FORMAT = "nvfp4"
_MODE = r"(?i:dynamic|provided)"
_SHAPE = r"\([\d, ]*\)|\[[\d, ]*\]|torch\.Size\(\[[\d, ]*\]\)"
_LOCAL_NUMBER = rf"{NUMERAL}|[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?"
_CLEAN = {"format": r"[a-z][a-z0-9_.+-]*", "mode": "dynamic|provided", "layer": r'[^\s"]+', "shape": _SHAPE}


def _row(separator: str, layer: str, number: str, format: str = r"[A-Za-z][\w.+-]*", before: str = "") -> str:
    gap = f'"? *{separator} *"?'
    return (
        rf'^{before}\s*"?(?:(?P<format>{format}){gap})?(?P<mode>{_MODE}){gap}(?P<layer>{layer}){gap}'
        rf'(?P<scale>{number}){gap}(?P<amax>-|{number}|){gap}(?P<shape>{_SHAPE})"?[\s,;]*$'
    )


_FORMS = (
    _row(r"\t", r'[^\s"](?:[^\t]*?[^\s"])??', _LOCAL_NUMBER),
    rf"(?:\[(?P<format>[\w.+-]+)\] +)?layer=(?P<layer>\S+) +(?P<mode>{_MODE}) +input_scale=(?P<scale>{NUMERAL})"
    rf"(?: +amax=(?P<amax>-|{NUMERAL}))?(?: +shape=(?P<shape>{_SHAPE})|\s*$)",
    _row(r"[ \t]+", r"\S+", _LOCAL_NUMBER, format=r"[A-Za-z][\w.+-]*\d[\w.+-]*"),
    _row(";", r'[^;"]+?', _LOCAL_NUMBER),
    _row(",", r'[^,"]+?', NUMERAL),
    # Among commas, a number may have a comma of its own only inside quotes.
    _row(",", r'[^,"]+?', rf'{NUMERAL}|"(?:{_LOCAL_NUMBER})"'),
    _row(r"\t", r"\S+", NUMERAL, before=r"[^\t]*[ \]]"),
)
_AFTER_A_WHOLE_RECORD = r"(\(\d[\d, ]*\))([\w\[ ][^\n]*?(?:\t|layer=))"
_EXPECTED = "not a scale record: expected format, mode, layer, scale, amax and shape"
_AMBIGUOUS = "cannot tell a decimal comma from a thousands separator here; save the numbers with a decimal point"


def _clean_table(chunk: Chunk) -> dict[str, object] | None:
    """The fast route, for a chunk that is nothing but well-formed rows."""
    width = chunk.data.count(b"\t", 0, chunk.data.find(b"\n")) + 1
    if width not in (5, 6):
        return None
    types = {name: NAME if name in _CLEAN else pa.float64() for name in _COLUMNS[-width:]}
    try:
        table = csv.read_csv(
            pa.py_buffer(chunk.data),
            csv.ReadOptions(column_names=list(types), block_size=1 << 20, use_threads=False),
            csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, null_values=["-"], check_utf8=False),
        ).combine_chunks()
    except pa.ArrowInvalid:
        return None
    for name in _CLEAN.keys() & types.keys():
        if not pc.all(pc.match_substring_regex(table[name].chunk(0).dictionary, f"^(?:{_CLEAN[name]})$")).as_py():
            return None
    if table["scale"].null_count or len(table) != len(chunk.numbers):
        return None
    return {"line": chunk.numbers, "format": _LEGACY_FORMAT} | {name: table[name] for name in types}


class ScaleLog(TextReader):
    format = "scale log"
    signature = "|".join(
        (
            rf'{_MODE}"? *\t',
            r"\t\d+\.\d+\t[^\t\n]*\t\(\d",
            rf"layer=\S+ +{_MODE} +input_scale=",
            rf'^{PREFIX} *"?(?:[\w.]+"? *[,;] *"?)?{_MODE}"? *[,;] *[^\s,;]+ *[,;]',
            rf"^{PREFIX} *(?:[\w.]+ +)?{_MODE} +\S+ +\d+[.,]\d",
        )
    )

    ahead = (_clean_table,)

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if columns := chunk.result_of(_clean_table):
            batch.add(SCALES, **columns)
            batch.records += len(chunk.numbers)
            return True
        _read_carefully(chunk.lines.matching(self.signature), batch)
        return False

    def is_whole(self, line: str) -> bool:
        return bool(re.search(rf'(?:{_SHAPE})"?[\s,;]*$', line) and re.search(_MODE, line))


def _read_carefully(candidates: Lines, batch: Batch) -> None:
    if not candidates:
        return
    rest = candidates.parted(_AFTER_A_WHOLE_RECORD).bare()
    tables = []
    for form in _FORMS:
        if rest:
            fields, rest = rest.extract(form)
            tables.append(pa.table({name: fields[name] for name in ("line", *_COLUMNS)}))
    batch.reject_all(rest, _EXPECTED)
    table = pa.concat_tables(tables).sort_by("line").combine_chunks()
    if not len(table):
        return
    texts = {name: table[name].chunk(0) for name in _COLUMNS}
    scale, amax, clear = _numbers(texts["scale"], texts["amax"])
    numbers = table["line"].to_numpy()
    batch.reject_all(Lines(texts["amax"], numbers).where(~clear), _AMBIGUOUS)
    columns = {
        "line": pa.array(numbers),
        "format": pc.if_else(pc.equal(texts["format"], ""), _LEGACY_FORMAT, pc.utf8_lower(texts["format"])),
        "mode": pc.utf8_lower(texts["mode"]),
        "layer": texts["layer"],
        "scale": scale,
        "amax": amax,
        "shape": pc.if_else(pc.equal(texts["shape"], ""), None, texts["shape"]),
    }
    batch.add(SCALES, **{name: values.filter(clear) for name, values in columns.items()})
    batch.records += int(clear.sum())


def _numbers(scale: pa.Array, amax: pa.Array) -> tuple[pa.Array, pa.Array, np.ndarray]:
    """Both numbers, and where they are beyond doubt. A scale is small, so its separator is the decimal one."""
    scale, amax = (pc.replace_substring_regex(texts, '^-$|"', "") for texts in (scale, amax))
    with_point, with_comma = (as_mask(pc.match_substring(scale, mark)) for mark in ".,")
    grouped = {mark: rf"^[1-9]\d?\d?(?:\{mark}\d\d\d)+(?:\{other}\d+)?$" for mark, other in (",.", ".,")}
    by_commas, by_points = (as_mask(pc.match_substring_regex(amax, grouped[mark])) for mark in ",.")
    amax = pc.if_else(by_commas & with_point, pc.replace_substring(amax, ",", ""), amax)
    amax = pc.if_else(by_points & with_comma, pc.replace_substring(amax, ".", ""), amax)
    scale, amax = (pc.replace_substring(texts, ",", ".") for texts in (scale, amax))
    clear = ~by_commas | with_point | with_comma
    for texts in (scale, amax):
        clear &= as_mask(pc.match_substring_regex(texts, f"^(?:{NUMERAL})?$"))
    return to_numbers(pc.if_else(clear, scale, "")), to_numbers(pc.if_else(clear, amax, "")), clear
