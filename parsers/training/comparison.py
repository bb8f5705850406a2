"""Two training runs in a few sentences: their losses, and the settings that differ."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Series
from parsers.core.quantities import number
from parsers.core.tables.data import Data
from parsers.core.tables.overlay import differences
from parsers.core.words import counted, listed
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log, all_logs

_MOST_SETTINGS_NAMED = 3
_LONGEST_VALUE = 24
_LOSS_DIGITS = 5


def compared(before: Data, after: Data, names: tuple[str, str]) -> Iterator[str]:
    (old,), (new,) = all_logs(before), all_logs(after)
    if not (old.loss_curve and new.loss_curve):
        return
    yield _final_losses(old.loss_curve, new.loss_curve, names) + _along_the_way(old.loss_curve, new.loss_curve)
    yield from _settings(old, new)


def _final_losses(old: Curve, new: Curve, names: tuple[str, str]) -> str:
    old_loss, new_loss = (number(curve.value[-1], _LOSS_DIGITS) for curve in (old, new))
    old_place, new_place = (curve.place(len(curve) - 1) for curve in (old, new))
    other_place = "" if old_place == new_place else f" at {old_place}"
    return f"{names[1]} ends with a loss of {new_loss} at {new_place}, and {names[0]} with {old_loss}{other_place}."


def _along_the_way(old: Curve, new: Curve) -> str:
    _, above = differences(Series("", old.position, old.value), Series("", new.position, new.value))
    if old.axis != new.axis or old.axis == "record" or len(above) < 2:
        return ""
    places = counted(len(above), f"logged {new.axis}")
    if not above.any():
        return f" They are equal at all {places}."
    lower, higher = int(np.sum(above < 0)), int(np.sum(above > 0))
    side = f"lower at {lower:,}" if lower >= higher else f"higher at {higher:,}"
    return f" It is {side} of {places}, with a median difference of {np.median(above):+.3g}."


def _settings(old: Log, new: Log) -> Iterator[str]:
    before, after = (log.settings.set_index("key")["value"].to_dict() for log in (old, new))
    if not (before and after):
        return
    changed = [key for key in before if key in after and before[key] != after[key]]
    on_one_side = len(before.keys() ^ after.keys())
    aside = f"; {on_one_side:,} more are printed by only one" if on_one_side else ""
    if not changed:
        yield f"None of the {counted(len(before.keys() & after.keys()), 'setting')} that both print differs{aside}."
        return
    changes = (f"{key} {_brief(before[key])} → {_brief(after[key])}" for key in changed)
    yield f"Settings that differ: {listed(changes, _MOST_SETTINGS_NAMED)}{aside}."


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[1 - _LONGEST_VALUE :]}"
