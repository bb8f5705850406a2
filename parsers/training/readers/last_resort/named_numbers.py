"""Last resort: lines such as `step 10 loss=2.3 lr=1e-4` and `iter 10: loss 4.1, time 120ms`."""

import re

from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.prefixes import PREFIX, rank_in, without_prefix
from parsers.core.readers.times import STAMP, last_stamp
from parsers.training.readers.last_resort.roles import add_row, role_of
from parsers.training.records import names
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import INTERRUPTED, LineReader

_POSITION = r"(?i:(?:global[_ ])?step|iter(?:ation)?|epoch)(?:\((?:train|val|test)\))?[\s:=\[]*\d"
_EVALUATION = r"eval(?:uation)?|val(?:id(?:ation)?)?|test"
_PAIR = re.compile(
    rf"(?<![\w./@-])(?P<name>(?:(?i:train(?:ing)?|{_EVALUATION}|avg|grad|learning) (?!(?i:step|iter|epoch)))?"
    rf"[A-Za-z][\w./@-]{{0,80}})(?P<sign>\s*[=:]\s*\[?|\s+\[?)(?P<value>{NUMERAL}[^\s|;=]*)",
    re.ASCII,
)
_STAGE_BEFORE = re.compile(rf"\b({_EVALUATION})[\s:|\]-]*(?:(?:results?|at|after|for|on|@) )*$", re.IGNORECASE)
_STAGE_WITHIN = re.compile(rf"(?<![\w./-])({_EVALUATION})(?![\w./=-])", re.IGNORECASE)
_LONE_EVALUATION = rf"^{PREFIX}\s*(?P<name>(?i:(?:{_EVALUATION})[ _]loss))[:= ] *(?P<value>{NUMERAL})\s*$"
# Other ways to say where in an epoch a line is: `Epoch: [3][ 10/500]`, `Epoch 3, Batch 10/500`.
_IN_BRACKETS = re.compile(r"(?i:(epoch|iter))(?:\((\w+)\))?:? *\[ *(\d+)(?:/\d+)?\](?: *\[ *(\d+)/ *\d+\])?")
_BATCH = re.compile(r"(?i:\bbatch):? *\[?(?=\d+ ?/ ?\d)")
_ABBREVIATED = re.compile(r"[\d.]+([kKMB])[,)]?")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_BARE_NAMES = ("lr", "learning rate", "grad norm", "grad_norm", "norm", "time")
_STAMP = re.compile(STAMP)


class NamedNumbers(LineReader):
    format = "named numbers (last resort)"
    last_resort = True
    signature = rf"(?:^|[^\w\"']){_POSITION}.*[A-Za-z]\s*[=: ]\s*{NUMERAL}|{_LONE_EVALUATION}"
    # One record may name both its epoch and its step, so only the first of those on a line is a token.
    token = re.compile(rf"{_POSITION}.*")

    def is_closed(self, body: str) -> bool:
        return False

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        heading = without_prefix(lead)
        if heading.lstrip().startswith("{"):
            return
        rows: list[dict[str, object]] = [{}]
        plain = _with_plain_position(body)
        for name, sign, text in _PAIR.findall(_STAMP.sub(" ", heading) + plain):
            # Without a sign between them, any word before a number would become a metric.
            telling = sign.strip(" [") or role_of(name) or names.is_measured(name) or name.lower() in _BARE_NAMES
            if telling and (number := _number(text.rstrip(".:"))) is not None:
                if name in rows[-1] and role_of(name) in ("step", "epoch"):
                    rows.append({})
                rows[-1].setdefault(name, number)
        for _ in rows[:-1]:
            entries.batch.reject(at.line, INTERRUPTED, body)
        row = rows[-1]
        if any(map(names.is_measured, row)) or (entries.batch.records and "=" in body):
            entries.stamp(at, last_stamp(lead))
            first = next((pair.start() for pair in _PAIR.finditer(plain) if names.is_measured(pair["name"])), 0)
            stage = _STAGE_BEFORE.search(heading) or _STAGE_WITHIN.search(plain[:first])
            add_row(at, row | ({"stage": stage[1].lower()} if stage else {}), entries)

    def read_other(self, line: int, text: str, entries: Entries) -> None:
        if entries.batch.records and (found := re.match(_LONE_EVALUATION, text)):
            add_row(Place(line, rank_in(text) or 0), {found["name"]: found["value"]}, entries)


def _with_plain_position(body: str) -> str:
    def in_words(found: re.Match[str]) -> str:
        unit, stage, number, step = found.groups("")
        return f"{unit} {number} {f'step {step}' * bool(step)} | {stage} | "

    body = _IN_BRACKETS.sub(in_words, body)
    return body if re.search(r"(?i:step|iter)", body) else _BATCH.sub("step ", body)


def _number(text: str) -> float | None:
    number, short = leading_number(text), _ABBREVIATED.fullmatch(text)
    return float(f"{number * _MULTIPLES[short[1]]:.15g}") if number and short else number
