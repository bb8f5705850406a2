"""Steps, epochs and named numbers as training logs spell them."""

import re
from collections.abc import Iterable
from math import nan

from parsers.core.readers.numbers import leading_number, number_of
from parsers.training import limits

# `'loss': 2.5`, `'loss': '2.5'`, `'loss': np.float32(2.5)` or `'loss': tensor(2.5, ...)`
_DICT_PAIR = re.compile(r"'([^']+)':\s*(?:np\.float\d+\(|tensor\(|')?([^,'{}()]*)(?=[,'})])")


def numbers_in_dict(text: str) -> dict[str, str]:
    """The keys and numbers of a dict as Python prints it. `literal_eval` would refuse a bare `nan` or a tensor."""
    return {name: value for name, value in _DICT_PAIR.findall(text) if number_of(value) is not None}


def leading_numbers(pairs: Iterable[tuple[str, str]]) -> dict[str, float]:
    """For each name whose text begins with a number, that number."""
    numbers = {}
    for name, text in pairs:
        number = leading_number(text)
        if number is not None:
            numbers[name] = number
    return numbers


def as_epoch(value: object) -> float:
    """The value as an epoch, which may be fractional; NaN if it cannot be one."""
    number = number_of(value)
    if number is not None and abs(number) <= limits.LARGEST_STEP:
        return number
    return nan


def as_step(value: object) -> float:
    """The value as a step, which is a whole number; NaN if it cannot be one."""
    number = as_epoch(value)
    return number if number.is_integer() else nan
