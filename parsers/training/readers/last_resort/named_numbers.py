"""Last resort: lines such as `step 10 loss=2.3 lr=1e-4` and `iter 10: loss 4.1, time 120ms`."""

import re

from parsers.core.readers.line_reader import INTERRUPTED, LineRecord, RowBuffer
from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.prefixes import PREFIX, rank_in, without_prefix
from parsers.core.readers.times import STAMP, last_stamp
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, POSITION_ROLES, add_row, role_of
from parsers.training.records import names
from parsers.training.records.adding import Origin
from parsers.training.records.base_readers import TrainingLineReader

_POSITION = r"(?i:(?:global[_ ])?step|iter(?:ation)?|epoch)(?:\((?:train|val|test)\))?[\s:=\[]*\d"
_EVALUATION = r"eval(?:uation)?|val(?:id(?:ation)?)?|test"
# `loss=2.3`, `val loss: 2.3`, `Step [10/20]` or `lr 1e-4`
_PAIR = re.compile(
    rf"(?<![\w./@-])(?P<name>(?:(?i:train(?:ing)?|{_EVALUATION}|avg|grad|learning) (?!(?i:step|iter|epoch)))?"
    rf"[A-Za-z][\w./@-]{{0,80}})(?P<sign>\s*[=:]\s*\[?|\s+\[?)(?P<value>{NUMERAL}[^\s|;=]*)",
    re.ASCII,
)
# `Evaluation at step 20: loss 3`, and `step 20 | Eval | loss 3`
_STAGE_BEFORE = re.compile(rf"\b({_EVALUATION})[\s:|\]-]*(?:(?:results?|at|after|for|on|@) )*$", re.IGNORECASE)
_STAGE_WITHIN = re.compile(rf"(?<![\w./-])({_EVALUATION})(?![\w./=-])", re.IGNORECASE)
# `val loss 3`, on a line of its own
_LONE_EVALUATION = rf"^{PREFIX}\s*(?P<name>(?i:(?:{_EVALUATION})[ _]loss))[:= ] *(?P<value>{NUMERAL})\s*$"
# Other ways to say where in an epoch a line is: `Epoch: [3][ 10/500]`, `Epoch 3, Batch 10/500`.
_IN_BRACKETS = re.compile(r"(?i:(epoch|iter))(?:\((\w+)\))?:? *\[ *(\d+)(?:/\d+)?\](?: *\[ *(\d+)/ *\d+\])?")
_BATCH = re.compile(r"(?i:\bbatch):? *\[?(?=\d+ ?/ ?\d)")
_ABBREVIATED = re.compile(r"[\d.]+([kKMB])[,)]?")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
# Names that count without a sign before their number, besides those of positions and results.
_BARE_NAMES = ("lr", "learning rate", "grad norm", "grad_norm", "norm", "time")
_STAMP = re.compile(STAMP)


class NamedNumbers(TrainingLineReader):
    format = "named numbers (last resort)"
    last_resort = True
    signature = rf"(?:^|[^\w\"']){_POSITION}.*[A-Za-z]\s*[=: ]\s*{NUMERAL}|{_LONE_EVALUATION}"
    # One record may name both its epoch and its step, so only the first of those on a line is a token.
    token = re.compile(rf"{_POSITION}.*")
    counts_own_records = True  # much that has the signature is prose
    traits = LAST_RESORT_TRAITS

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        heading = without_prefix(record.lead)
        if heading.lstrip().startswith("{"):  # a line for the JSON reader
            return
        body = _with_plain_position(record.body)
        *interrupted, row = _rows_in(_STAMP.sub(" ", heading) + body)
        for _ in interrupted:
            rows.batch.reject(record.line, INTERRUPTED, record.body)

        has_a_result = any(map(names.is_measured, row))
        follows_other_records = rows.batch.records > 0 and "=" in record.body
        if not has_a_result and not follows_other_records:
            return
        if stage := _evaluation_stage(heading, body):
            row["stage"] = stage
        origin = Origin.of(record)
        origin.set_time(last_stamp(record.lead), rows.batch)
        add_row(rows, origin, row)

    def read_other(self, line: int, text: str, rows: RowBuffer) -> None:
        if not rows.batch.records:
            return
        if found := re.match(_LONE_EVALUATION, text):
            origin = Origin(line, worker=rank_in(text) or 0)
            add_row(rows, origin, {found["name"]: found["value"]})


def _rows_in(text: str) -> list[dict[str, object]]:
    """The names and numbers of a line. A step or epoch that is named again begins another rank's row."""
    found: list[dict[str, object]] = [{}]
    for name, sign, value in _PAIR.findall(text):
        # Without a sign between them, any word before a number would become a metric.
        has_sign = sign.strip(" [")
        if not has_sign and not _is_known_name(name):
            continue
        number = _number(value.rstrip(".:"))
        if number is None:
            continue
        if name in found[-1] and role_of(name) in POSITION_ROLES:
            found.append({})
        found[-1].setdefault(name, number)
    return found


def _is_known_name(name: str) -> bool:
    return role_of(name) is not None or names.is_measured(name) or name.lower() in _BARE_NAMES


def _evaluation_stage(heading: str, body: str) -> str | None:
    """A word such as `val` or `test`, if one stands just before the position or before the first result."""
    result_starts = (pair.start() for pair in _PAIR.finditer(body) if names.is_measured(pair["name"]))
    before_results = body[: next(result_starts, 0)]
    found = _STAGE_BEFORE.search(heading) or _STAGE_WITHIN.search(before_results)
    return found[1].lower() if found else None


def _with_plain_position(body: str) -> str:
    """The text with `Epoch: [3][10/500]` and `Batch 10/500` rewritten as names and numbers."""
    body = _IN_BRACKETS.sub(_brackets_in_words, body)
    names_a_step = re.search(r"(?i:step|iter)", body)
    return body if names_a_step else _BATCH.sub("step ", body)


def _brackets_in_words(found: re.Match[str]) -> str:
    unit, stage, number, step = found.groups("")
    step_in_words = f"step {step}" if step else ""
    return f"{unit} {number} {step_in_words} | {stage} | "


def _number(text: str) -> float | None:
    """The number that the text begins with; 1,200 for `1.2K`."""
    number = leading_number(text)
    abbreviated = _ABBREVIATED.fullmatch(text)
    if not number or not abbreviated:
        return number
    product = number * _MULTIPLES[abbreviated[1]]
    return float(f"{product:.15g}")  # without the rounding error of the product
