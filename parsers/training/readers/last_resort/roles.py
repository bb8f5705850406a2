"""What the last-resort readers share: a row of names and values, whose meaning only the names can tell."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import nan

from parsers.core.readers.numbers import number_of
from parsers.core.readers.times import last_stamp
from parsers.training.records import Level, names
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import as_epoch, as_step, flattened

DETAIL = "no specific reader knows this file, so the last-resort reader took its numbers by their names"

_ROLES = {
    "step": r"(?:train(?:er)?[/_])?(?:global[_ ]?|current_|_)?(?:steps?|iter(?:ation)?)",
    "epoch": r"(?:train[/_])?epoch",
    "time": r"_?timestamp|wall[_ ]?time|date_?time|_runtime|time_s|time",
    "worker": r"rank|worker",
    "stage": r"mode|split|phase|stage",
    "metric": r"metric|tag|key|name",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()), re.IGNORECASE)
_STAGED = re.compile(r"(?:eval|val|valid|validation|test)[ _./]", re.IGNORECASE)
_EARLIEST_UNIX_TIME = 1e9
_MOST_WORKERS = 10**7


@lru_cache(4096)
def role_of(name: str) -> str | None:
    found = _ROLE.fullmatch(name)
    return found.lastgroup if found else None


def is_of_training(keys: Iterable[str]) -> bool:
    return any(role_of(key) in ("step", "epoch") or names.is_loss(key) for key in keys)


def add_row(at: Place, row: Mapping[str, object], entries: Entries) -> None:
    """Counts as a record if it holds a number besides its position."""
    roles: dict[str, object] = {}
    numbers: dict[str, float] = {}
    for name, value in flattened("", dict(row)):
        role, number = role_of(name), number_of(value)
        if role and role not in roles and _can_play(role, name, value):
            roles[role] = value
        elif number is not None:
            numbers[name] = number
    if "metric" in roles and "value" in numbers:
        numbers = {str(roles["metric"]): numbers["value"]}
    if not numbers:
        return
    _locate(at, roles, entries)
    stage = f"{roles['stage']}_" if names.is_evaluation(str(roles.get("stage", ""))) else ""
    entries.numbers(at, {name if _STAGED.match(name) else stage + name: n for name, n in numbers.items()})
    entries.batch.records += 1
    entries.batch.detail = DETAIL


def _can_play(role: str, name: str, value: object) -> bool:
    number = number_of(value)
    if role in ("stage", "metric"):
        return isinstance(value, str) and number is None
    # A small number called `time` is as likely to be one step's duration as a clock.
    return name.lower() != "time" or number is None or number >= _EARLIEST_UNIX_TIME


def _locate(at: Place, roles: Mapping[str, object], entries: Entries) -> None:
    at.epoch, at.step = as_epoch(roles.get("epoch")), as_step(roles.get("step"))
    at.level = Level.EPOCH if "epoch" in roles and "step" not in roles else Level.STEP
    if 0 <= (worker := as_step(roles.get("worker", nan))) < _MOST_WORKERS:
        at.worker = int(worker)
    time_s = number_of(roles.get("time"))
    if time_s == 0:
        at.time_s = 0
    elif time_s is None:
        entries.stamp(at, last_stamp(str(roles.get("time"))))
    else:
        entries.stamp(at, time_s / 1000 if time_s >= 1000 * _EARLIEST_UNIX_TIME else time_s)
