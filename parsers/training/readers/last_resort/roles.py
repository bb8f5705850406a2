"""What the last-resort readers share: a row of names and values, whose meaning only the names can tell.

A value either plays a role, such as being the step, or is a metric.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.numbers import number_of
from parsers.core.readers.times import last_stamp
from parsers.training.records import FormatTraits, Level, names
from parsers.training.records.adding import Origin, add_points
from parsers.training.records.values import as_epoch, as_step

LAST_RESORT_TRAITS = FormatTraits(has_end_marker=False, is_buffered=True)
POSITION_ROLES = ("step", "epoch")

_DETAIL = "no specific reader knows this file, so the last-resort reader took its numbers by their names"
_ROLES = {
    "step": r"(?:train(?:er)?[/_])?(?:global[_ ]?|current_|_)?(?:steps?|iter(?:ation)?s?)|num_updates",
    "epoch": r"(?:train[/_]|current_)?epoch",
    "time": r"_?timestamp|wall[_ ]?time|date_?time|_runtime|time_s|time",
    "worker": r"rank|worker",
    "stage": r"mode|split|phase|stage",  # such as "train" or "val"
    "metric": r"metric|tag|key|name",  # names the number under "value"
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()), re.IGNORECASE)
# Where nothing is called a step, one of these counts the steps. It stays a metric too, since it may be something else.
_COUNTER = re.compile(
    r"i|it|itr|n_iter|(?:iter|step|batch)_(?:num|idx|id)|(?:total_)?time_?steps?|episode", re.IGNORECASE
)
_EVALUATION_PREFIX = re.compile(r"(?:eval|val|valid|validation|test)[ _./]", re.IGNORECASE)
_EARLIEST_UNIX_TIME = 1e9  # in 2001
_MOST_WORKERS = 10**7


@lru_cache(4096)
def role_of(name: str) -> str | None:
    found = _ROLE.fullmatch(name)
    return found.lastgroup if found else None


def is_of_training(keys: Iterable[str]) -> bool:
    """Whether a step, an epoch or a loss is among the names."""
    return any(role_of(key) in POSITION_ROLES or names.is_loss(key) for key in keys)


def reason_to_withhold(keys: Iterable[str]) -> str:
    """Why a table with these names is not read from a folder, where it may be a data set. Empty if it is read."""
    keys = list(keys)
    roles = {role_of(key) for key in keys}
    if not roles & set(POSITION_ROLES) and not _counter_among(keys):
        return "a table with a loss but no step or epoch, which may be a data set; name it to read it"
    holds_named_values = "value" in map(str.lower, keys)
    if not any(map(names.is_result, keys)) and not holds_named_values:
        return "a table with a step or epoch but no loss or other result, which may be a data set; name it to read it"
    return ""


def add_row(
    rows: RowBuffer, origin: Origin, row: Mapping[str, object], level: Level | None = None, is_record: bool = True
) -> None:
    """Adds the row's metrics and, if it has any, counts it as a record. By default its position gives its level."""
    roles, metrics = _roles_and_metrics(row)
    if not metrics:
        return
    if "step" not in roles and "epoch" not in roles and (counter := _counter_among(metrics)):
        roles["step"] = metrics[counter]
    _set_position(origin, roles)
    origin.level = origin.level if level is None else level
    _set_time(origin, roles.get("time"), rows.batch)
    stage = str(roles.get("stage", ""))
    if names.is_evaluation(stage):
        metrics = {_with_stage(name, stage): number for name, number in metrics.items()}
    add_points(rows, origin, metrics)
    if is_record:
        rows.batch.records += 1
        rows.batch.detail = _DETAIL


def _counter_among(keys: Iterable[str]) -> str | None:
    return next(filter(_COUNTER.fullmatch, keys), None)


def _roles_and_metrics(row: Mapping[str, object]) -> tuple[dict[str, object], dict[str, float]]:
    roles: dict[str, object] = {}
    metrics: dict[str, float] = {}
    for name, value in flattened("", dict(row)):
        role = role_of(name)
        number = value if isinstance(value, float) else number_of(value)
        if role and role not in roles and _can_play(role, name, value):
            roles[role] = value
        elif number is not None:
            metrics[name] = number
    if "metric" in roles and "value" in metrics:
        metrics = {str(roles["metric"]): metrics["value"]}
    return roles, metrics


def _can_play(role: str, name: str, value: object) -> bool:
    number = number_of(value)
    if role in ("stage", "metric"):
        return isinstance(value, str) and number is None
    if name.lower() == "time" and number is not None:
        # A small number called `time` is as likely to be one step's duration as a clock.
        return number >= _EARLIEST_UNIX_TIME
    return True


def _with_stage(name: str, stage: str) -> str:
    return name if _EVALUATION_PREFIX.match(name) else f"{stage}_{name}"


def _set_position(origin: Origin, roles: Mapping[str, object]) -> None:
    origin.epoch = as_epoch(roles.get("epoch"))
    origin.step = as_step(roles.get("step"))
    is_of_whole_epoch = "epoch" in roles and "step" not in roles
    origin.level = Level.EPOCH if is_of_whole_epoch else Level.STEP
    worker = as_step(roles.get("worker"))
    if 0 <= worker < _MOST_WORKERS:
        origin.worker = int(worker)


def _set_time(origin: Origin, time: object, batch: Batch) -> None:
    """From a date, or from a number of seconds or milliseconds."""
    number = number_of(time)
    if number is None:
        origin.set_time(last_stamp(str(time)), batch)
    elif number == 0:
        origin.time_s = 0  # the start of a stopwatch, which `set_time` would take for no time
    elif number >= 1000 * _EARLIEST_UNIX_TIME:
        origin.set_time(number / 1000, batch)
    else:
        origin.set_time(number, batch)
