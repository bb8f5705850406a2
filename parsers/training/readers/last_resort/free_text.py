"""What one line of free text says: where in the run it is, and which numbers it names."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.times import ANY_STAMP
from parsers.training.readers.last_resort.roles import POSITION_ROLES, role_of
from parsers.training.records import names

_EVALUATION = r"eval(?:uation|uating|uate)?|val(?:id(?:ation|ating|ate)?)?|test(?:ing)?|dev"
_QUALIFIER = (
    rf"(?i:train(?:ing)?|{_EVALUATION}|avg|best|grad|learning|global) (?!(?i:iter|epoch))(?!(?<!lobal )(?i:step))"
)
# Up to two words before `loss` say which one it is, unless they are a logger's, a unit or mere grammar.
_NO_QUALIFIER = r"(?:INFO|DEBUG|WARNING|[Tt]he|and|is|m?s|secs?|seconds|min|[MG]i?B|nan|inf|done|completed?|finished) "
_KIND_OF_LOSS = rf"(?:(?!{_NO_QUALIFIER})(?:[A-Za-z][A-Za-z_-]{{0,30}}\.?|[Ll][12]) ){{1,2}}(?=(?i:loss|acc))"
_RATE_OR_SIZE = rf"(?:{_QUALIFIER})?(?:[A-Za-z]{{1,20}} per |(?i:batch (?=size)))"  # `Tokens per second`
_WRAPPER = r"(?:tensor\(\[?|np\.float\d+\(|\[\s*)?"
# `loss=2.3`, `val loss: 2.3`, `Step [10/20]` or `lr 1e-4`
_PAIR = re.compile(
    rf"(?<![\w./@-])(?P<name>(?:{_RATE_OR_SIZE}|{_KIND_OF_LOSS}|{_QUALIFIER})?"
    rf"[A-Za-z][\w./@-]{{0,80}}+(?: ?\([A-Za-z%][\w/]{{0,9}}\))?)"
    rf"(?P<sign>\s*[=:]\s*| is:? +|\s+){_WRAPPER}(?P<value>{NUMERAL}(?:[^\s|;=,\]]|,(?=\d{{3}}(?!\d)))*)"
    r"(?: ?(?:/|of) ?(?P<total>\d[\d,]*))?",
    re.ASCII,
)
# Names that count without a sign before their number, besides those of positions and results.
_BARE_NAMES = ("lr", "learning rate", "grad norm", "grad_norm", "gnorm", "norm", "time")
_TOTAL = re.compile(r"/(\d[\d,]*)")
_ABBREVIATED = re.compile(r"[\d.]+([kKMB])[,)]?")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}

_TQDM = re.compile(
    r"(?:\d{1,3}%\|[^|]*\| *(?P<done>\d{1,15})/(?P<total>\d{1,15})|(?<![\d.])(?P<count>\d{1,15})(?:it|/\?|batch)) "
    r"\[[^,\]]{0,40},[^,\]]*(?P<postfix>.*?)(?:\]|$)"
)
_KERAS = re.compile(r"\s*(?P<done>\d{1,15})/(?P<total>\d{1,15}) (?:\[[=>.]+\]|━+|- \d+m?s )(?P<postfix>.*)")
_LINK = r"(?:at|for|after|in|on|of|per) "
# Other ways to say where a line is, each with its plain spelling.
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"\b(epoch|iter|step)\((\w+)\)", r"| \2 | \1"),  # mmengine
        (r"\b(epoch|iter|step)(?:_(?:num|idx|id)[:= ]+| ?(?:#|num(?:ber)?:?|no\.) ?|)(?=\d)", r"\1 "),
        (r"\b(epoch|iter|step)\[", r"\1 ["),
        (rf"loss {_LINK}(?:[a-z]+ ){{0,3}}?(\w+ \d+(?:/\d+)?) ?(?:[:=]|is) *(\S+)", r"loss: \2 | \1 |"),
        (rf"\bloss {_LINK}(?:the |this )?([a-z]+(?: [a-z]+)?) ?(?=[:=])", r"| \1 loss"),  # `Loss on test set:`
        (r"Metric (\S+) improved\b.{0,80}New best score:", r"best \1:"),  # Lightning's early stopping
        (r"\bloss (train|val)(?=:)", r"\1 loss"),  # LitGPT
        (r"\b(?:ep|epo)\b(?=[:= \[]+\d)", "epoch"),
        (r"^\W*(train|val|test): (\d+) \[", r"| \1 | epoch \2 ["),  # timm
        (r"^\s*\[(\d+), *(\d+)\]", r"epoch \1 step \2 "),  # PyTorch's tutorial
    )
]
_ANY_SPELLING = re.compile("|".join(pattern.pattern for pattern, _ in _SPELLINGS), re.IGNORECASE)
# These stand in where no step is named.
_OTHER_STEP_WORDS = re.compile(r"(?<![\w/])(?:batch(?:[_ ]?(?:idx|id))?|it|itr|episode|update)(?=[:= \[(#]+\d)", re.I)
_FRACTION = re.compile(r"(?<![\w./:=-])(?<![:=] )(\d{1,15}) ?/ *(\d{1,15})(?![\w./])")
_BRACKETED_FRACTION = re.compile(r"[\[(] *(\d{1,15}) ?/ *(\d{1,15})(?![\w./])")

# `Evaluation at step 20: loss 3`, and `step 20 | Eval | loss 3`
_STAGE = re.compile(rf"(?<![\w./-])({_EVALUATION})(?![\w./=-])", re.IGNORECASE)
_LONGEST_STAGE_LEAD = 24  # characters before the first number; further back stands a logger's name
_STAMP = re.compile(ANY_STAMP)
_NARROW_PUNCTUATION = str.maketrans("\uff1a\uff0c", ":,")
_BOXED_PAIR = re.compile(r"\| +([A-Za-z][\w/]*) +\| +(\S+) +\|\s*")  # as in Stable Baselines' tables


@dataclass
class Reading:
    """The numbers of one line. Its position is among `numbers`, under the names that the line gives it."""

    numbers: dict[str, float] = field(default_factory=dict)
    stage: str | None = None  # such as `val`, for an evaluation
    total_steps: float | None = None
    total_epochs: float | None = None
    counts_a_loop: bool = False  # the step has no name, and may count within an epoch or an evaluation
    is_bar: bool = False  # the line is drawn again and again
    interrupted: int = 0  # other ranks' records before it on the line
    last_field: tuple[str, str] = ("", "")  # the last name, and all that follows it

    def position(self, role: str) -> float | None:
        return next((number for name, number in self.numbers.items() if role_of(name) == role), None)

    @property
    def results(self) -> list[str]:
        return [name for name in self.numbers if names.is_result(name)]


def reading_of(text: str) -> Reading:
    """Reads a line without its launcher's prefix."""
    _, _, text = text.rpartition("\b")  # Keras redraws its line with backspaces
    text = _STAMP.sub(" ", text.translate(_NARROW_PUNCTUATION))
    if boxed := _BOXED_PAIR.fullmatch(text):
        return _named_numbers(f"{boxed[1]}: {boxed[2]}")
    if keras := _KERAS.match(text):
        # Before its epoch ends, Keras shows only the mean so far.
        has_ended = keras["done"] == keras["total"] and "ETA" not in text
        reading = _named_numbers(keras["postfix"]) if has_ended else Reading()
        return replace(reading, total_steps=float(keras["total"]), is_bar=True)
    bar = _TQDM.search(text) if " [" in text else None
    if not bar:
        return _sentence(text)
    # A bar leaves its line open, so that whatever is printed next stands behind it.
    printed_behind = _sentence(text[bar.end() :].removeprefix("[A"))
    if printed_behind.results:
        return printed_behind
    return _progress_bar(text[: bar.start()].rstrip(": "), bar)


def position_in(heading: str) -> dict[str, object]:
    """The step and epoch that some words name, such as those before a dict, and their stage if it is an evaluation."""
    if not heading:
        return {}
    numbers = reading_of(heading).numbers
    position: dict[str, object] = {name: number for name, number in numbers.items() if role_of(name) in POSITION_ROLES}
    if stage := _STAGE.search(heading, max(0, len(heading) - _LONGEST_STAGE_LEAD)):
        position["stage"] = stage[1].lower()
    return position


def _progress_bar(description: str, bar: re.Match[str]) -> Reading:
    reading = _sentence(f"{description} | {bar['postfix']}")
    reading.numbers.pop("v_num", None)  # Lightning's name for the run
    reading.is_bar = True
    if reading.position("step") is not None:
        return reading
    done = float(bar["done"] or bar["count"])
    total = float(bar["total"]) if bar["total"] else None
    counts_epochs = re.fullmatch(r"(?:training )?epochs?", description, re.IGNORECASE)
    if counts_epochs:
        reading.numbers["epoch"] = done
    else:
        _set_loop_step(reading, done, total)
    return reading


def _sentence(text: str) -> Reading:
    if _ANY_SPELLING.search(text):
        for pattern, plain in _SPELLINGS:
            text = pattern.sub(plain, text)
    reading = _named_numbers(text)
    if reading.position("step") is None and _OTHER_STEP_WORDS.search(text):
        reading = _named_numbers(_OTHER_STEP_WORDS.sub("step", text, count=1))
        reading.counts_a_loop = True
    if reading.position("step") is None and reading.results:
        _read_bare_fractions(reading, text)
    return reading


def _named_numbers(text: str) -> Reading:
    reading = Reading()
    first_start = None
    first_result_start = None
    for pair in _PAIR.finditer(text):
        name = pair["name"]
        number = _number_of(pair)
        if number is None:
            continue
        if _begins_another_record(reading, name, text[pair.end() :]):
            reading = Reading(interrupted=reading.interrupted + 1)
        reading.numbers.setdefault(name, number)
        reading.last_field = (name, text[pair.start("value") :])
        _read_total(reading, pair)
        first_start = pair.start() if first_start is None else first_start
        if first_result_start is None and names.is_result(name):
            first_result_start = pair.start()
    if first_start is not None and first_result_start is not None:
        stage = _STAGE.search(text, max(0, first_start - _LONGEST_STAGE_LEAD), first_result_start)
        reading.stage = stage[1].lower() if stage else None
    return reading


def _number_of(pair: re.Match[str]) -> float | None:
    """The number that the value begins with; 1,200 for `1.2K`. None if the pair is only prose."""
    name = pair["name"]
    # Without a sign between them, any word before a number would become a metric.
    if pair["sign"].strip() not in ("=", ":") and not _is_known(name):
        return None
    text = pair["value"].rstrip(".:")
    with suppress(ValueError):
        return float(text)  # as most are
    number = leading_number(text)
    abbreviated = _ABBREVIATED.fullmatch(text)
    if not number or not abbreviated:
        return number
    product = number * _MULTIPLES[abbreviated[1]]
    return float(f"{product:.15g}")  # without the rounding error of the product


def _is_known(name: str) -> bool:
    return role_of(name) is not None or names.is_result(name) or name.lower() in _BARE_NAMES


def _begins_another_record(reading: Reading, name: str, rest: str) -> bool:
    """Whether a step is named again, and then a result too. Ranks that write at once leave several on a line."""
    is_named_again = name in reading.numbers and role_of(name) in POSITION_ROLES
    return is_named_again and all(result in rest for result in reading.results)


def _read_total(reading: Reading, pair: re.Match[str]) -> None:
    role = role_of(pair["name"])
    if role not in POSITION_ROLES:
        return
    in_value = _TOTAL.search(pair["value"])
    total = leading_number(in_value[1] if in_value else pair["total"] or "")
    if role == "step":
        reading.total_steps = reading.total_steps or total
    else:
        reading.total_epochs = reading.total_epochs or total


def _read_bare_fractions(reading: Reading, text: str) -> None:
    """Takes `[10/500]` for the step, and `[3/90][10/500]` for the epoch and the step."""
    before_results = text[: text.find(reading.results[0])]
    found = _FRACTION.findall(before_results) or _BRACKETED_FRACTION.findall(text)
    fractions = [(float(done), float(total)) for done, total in found if int(done) <= int(total)]
    epoch = reading.position("epoch")
    if fractions and fractions[0] == (epoch, reading.total_epochs):
        del fractions[0]
    elif len(fractions) > 1 and epoch is None:
        reading.numbers["epoch"], reading.total_epochs = fractions.pop(0)
    if fractions:
        _set_loop_step(reading, *fractions[0])


def _set_loop_step(reading: Reading, done: float, total: float | None) -> None:
    reading.numbers["step"] = done
    reading.total_steps = total
    reading.counts_a_loop = True
