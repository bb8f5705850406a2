"""The scale log in its current, legacy and console forms, and as spreadsheets and terminals re-save it."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from parsers.core.limits import MB
from parsers.core.model.figures import Array
from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk, Lines, as_mask
from parsers.core.readers.numbers import NUMERAL, to_numbers
from parsers.core.readers.prefixes import PREFIX
from parsers.core.readers.records import NAME
from parsers.scales.records import SCALES

_COLUMNS = ("format", "mode", "layer", "scale", "amax", "shape")
_LEGACY_COLUMNS = _COLUMNS[1:]
_LEGACY_FORMAT = "nvfp4"

_MODE = r"(?i:dynamic|provided)"
_SHAPE = r"\([\d, ]*\)|\[[\d, ]*\]|torch\.Size\(\[[\d, ]*\]\)"
_LOCAL_NUMBER = rf"{NUMERAL}|[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?"  # with a decimal comma or thousands separators
_ROW_END = r'"?[\s,;]*$'
# The text columns, exactly as the log's writer spells them.
_WELL_FORMED = {"format": r"[a-z][a-z0-9_.+-]*", "mode": "dynamic|provided", "layer": r'[^\s"]+', "shape": _SHAPE}


def _row(*, separator: str, layer: str, number: str, format: str = r"[A-Za-z][\w.+-]*", before: str = "") -> str:
    """The pattern of a row, from those of its parts. Any field may be quoted, and the format may be missing."""
    gap = f'"? *{separator} *"?'
    return (
        rf'^{before}\s*"?(?:(?P<format>{format}){gap})?(?P<mode>{_MODE}){gap}(?P<layer>{layer}){gap}'
        rf"(?P<scale>{number}){gap}(?P<amax>-|{number}|){gap}(?P<shape>{_SHAPE}){_ROW_END}"
    )


_WITH_TABS = _row(separator=r"\t", layer=r'[^\s"](?:[^\t]*?[^\s"])??', number=_LOCAL_NUMBER)
_CONSOLE = (
    rf"(?:\[(?P<format>[\w.+-]+)\] +)?layer=(?P<layer>\S+) +(?P<mode>{_MODE}) +input_scale=(?P<scale>{NUMERAL})"
    rf"(?: +amax=(?P<amax>-|{NUMERAL}))?(?: +shape=(?P<shape>{_SHAPE})|\s*$)"
)
# Here the format must have a digit, or any word before the mode would pass for one.
_WITH_SPACES = _row(separator=r"[ \t]+", layer=r"\S+", number=_LOCAL_NUMBER, format=r"[A-Za-z][\w.+-]*\d[\w.+-]*")
_WITH_SEMICOLONS = _row(separator=";", layer=r'[^;"]+?', number=_LOCAL_NUMBER)
_WITH_COMMAS = _row(separator=",", layer=r'[^,"]+?', number=NUMERAL)
# Among commas, a number may have a comma of its own only inside quotes.
_WITH_QUOTED_NUMBERS = _row(separator=",", layer=r'[^,"]+?', number=rf'{NUMERAL}|"(?:{_LOCAL_NUMBER})"')
_AFTER_OTHER_TEXT = _row(separator=r"\t", layer=r"\S+", number=NUMERAL, before=r"[^\t]*[ \]]")
# A line is read in the first form that fits it.
_FORMS = (_WITH_TABS, _CONSOLE, _WITH_SPACES, _WITH_SEMICOLONS, _WITH_COMMAS, _WITH_QUOTED_NUMBERS, _AFTER_OTHER_TEXT)

# The shape that ends one record, and the start of another on the same line.
_TWO_RECORDS = r"(\(\d[\d, ]*\))([\w\[ ][^\n]*?(?:\t|layer=))"
_THOUSANDS_BY_COMMAS = r"^[1-9]\d?\d?(?:,\d\d\d)+(?:\.\d+)?$"  # 1,234.5
_THOUSANDS_BY_POINTS = r"^[1-9]\d?\d?(?:\.\d\d\d)+(?:,\d+)?$"  # 1.234,5

_NOT_A_RECORD = "not a scale record: expected format, mode, layer, scale, amax and shape"
_AMBIGUOUS = "cannot tell a decimal comma from a thousands separator here; save the numbers with a decimal point"


def _well_formed_columns(chunk: Chunk) -> dict[str, object] | None:
    """The records of a chunk that is nothing but well-formed rows; None for any other. This is the fast route."""
    first_line_end = chunk.data.find(b"\n")
    fields = chunk.data.count(b"\t", 0, first_line_end) + 1
    if fields not in (len(_COLUMNS), len(_LEGACY_COLUMNS)):
        return None
    names = _COLUMNS if fields == len(_COLUMNS) else _LEGACY_COLUMNS
    types = {name: NAME if name in _WELL_FORMED else pa.float64() for name in names}
    try:
        table = csv.read_csv(
            pa.py_buffer(chunk.data),
            csv.ReadOptions(column_names=list(names), block_size=MB, use_threads=False),
            csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, null_values=["-"], check_utf8=False),
        ).combine_chunks()
    except pa.ArrowInvalid:
        return None
    if not _texts_are_well_formed(table) or table["scale"].null_count or len(table) != len(chunk.numbers):
        return None
    return {"line": chunk.numbers, "format": _LEGACY_FORMAT} | {name: table[name] for name in names}


def _texts_are_well_formed(table: pa.Table) -> bool:
    for name in table.column_names:
        if name in _WELL_FORMED:
            distinct = table[name].chunk(0).dictionary
            fits = pc.match_substring_regex(distinct, f"^(?:{_WELL_FORMED[name]})$")
            if not pc.all(fits).as_py():
                return False
    return True


class ScaleLog(TextReader):
    format = "scale log"
    signature = "|".join(
        (
            rf'{_MODE}"? *\t',  # with tabs
            r"\t\d+\.\d+\t[^\t\n]*\t\(\d",  # with tabs, whatever became of the mode
            rf"layer=\S+ +{_MODE} +input_scale=",  # on the console
            rf'^{PREFIX} *"?(?:[\w.]+"? *[,;] *"?)?{_MODE}"? *[,;] *[^\s,;]+ *[,;]',  # with commas or semicolons
            rf"^{PREFIX} *(?:[\w.]+ +)?{_MODE} +\S+ +\d+[.,]\d",  # with spaces
        )
    )

    ahead = (_well_formed_columns,)

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        if columns := chunk.result_of(_well_formed_columns):
            batch.add(SCALES, **columns)
            batch.records += len(chunk.numbers)
            return True
        if candidates := chunk.lines.matching(self.signature):
            _read_any_form(candidates, batch)
        return False

    def is_whole(self, line: str) -> bool:
        ends_with_shape = re.search(f"(?:{_SHAPE}){_ROW_END}", line)
        return bool(ends_with_shape and re.search(_MODE, line))


def _read_any_form(candidates: Lines, batch: Batch) -> None:
    fields, unmatched = _extract_fields(candidates.parted(_TWO_RECORDS).bare())
    batch.reject_all(unmatched, _NOT_A_RECORD)
    if not len(fields):
        return
    texts = {name: fields[name].chunk(0) for name in _COLUMNS}
    line_numbers = fields["line"].to_numpy()
    scale, amax, readable = _parse_numbers(texts["scale"], texts["amax"])
    batch.reject_all(Lines(texts["amax"], line_numbers).where(~readable), _AMBIGUOUS)
    columns = {
        "line": pa.array(line_numbers),
        "format": pc.if_else(pc.equal(texts["format"], ""), _LEGACY_FORMAT, pc.utf8_lower(texts["format"])),
        "mode": pc.utf8_lower(texts["mode"]),
        "layer": texts["layer"],
        "scale": scale,
        "amax": amax,
        "shape": pc.if_else(pc.equal(texts["shape"], ""), None, texts["shape"]),
    }
    batch.add(SCALES, **{name: values.filter(readable) for name, values in columns.items()})
    batch.records += int(readable.sum())


def _extract_fields(lines: Lines) -> tuple[pa.Table, Lines]:
    """The fields, as text, of the lines that are in one of the forms; and the other lines."""
    tables = []
    unmatched = lines
    for form in _FORMS:
        if not unmatched:
            break
        fields, unmatched = unmatched.extract(form)
        tables.append(pa.table({name: fields[name] for name in ("line", *_COLUMNS)}))
    return pa.concat_tables(tables).sort_by("line").combine_chunks(), unmatched


def _parse_numbers(scale: pa.Array, amax: pa.Array) -> tuple[pa.Array, pa.Array, Array]:
    """Both columns as numbers, and a mask of the rows in which they are beyond doubt.

    A scale is small, so its separator is the decimal one. That tells what a separator in the same row's amax means.
    """
    scale, amax = _without_quotes_or_dash(scale), _without_quotes_or_dash(amax)
    decimal_point = as_mask(pc.match_substring(scale, "."))
    decimal_comma = as_mask(pc.match_substring(scale, ","))
    commas_may_be_thousands = _matches(amax, _THOUSANDS_BY_COMMAS)
    points_may_be_thousands = _matches(amax, _THOUSANDS_BY_POINTS)
    ambiguous = commas_may_be_thousands & ~decimal_point & ~decimal_comma

    amax = pc.if_else(commas_may_be_thousands & decimal_point, pc.replace_substring(amax, ",", ""), amax)
    amax = pc.if_else(points_may_be_thousands & decimal_comma, pc.replace_substring(amax, ".", ""), amax)
    scale = pc.replace_substring(scale, ",", ".")
    amax = pc.replace_substring(amax, ",", ".")

    number_or_empty = f"^(?:{NUMERAL})?$"
    readable = ~ambiguous & _matches(scale, number_or_empty) & _matches(amax, number_or_empty)
    return to_numbers(pc.if_else(readable, scale, "")), to_numbers(pc.if_else(readable, amax, "")), readable


def _without_quotes_or_dash(numbers: pa.Array) -> pa.Array:
    """Remove quotes, and turn the `-` of an unknown number into the empty text."""
    return pc.replace_substring_regex(numbers, '^-$|"', "")


def _matches(texts: pa.Array, pattern: str) -> Array:
    return as_mask(pc.match_substring_regex(texts, pattern))
