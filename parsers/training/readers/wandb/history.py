"""A run's rows of numbers. Which of them counts the steps is only known at the end."""

from array import array
from typing import Any

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.training.records import POINTS, Level
from parsers.training.records.adding import Origin, add_points
from parsers.training.records.trackers import GPU_USE, level_of
from parsers.training.records.values import as_step

# The better first. W&B's own `_step` often just counts calls.
_GLOBAL_STEPS = ("train/global_step", "trainer/global_step", "training/global_step", "global_step")
_STEPS = (*_GLOBAL_STEPS, "iter", "iteration", "step")
_LEAST_SHARE_WITH_A_STEP = 0.5  # of the rows
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # as old versions write them
_LARGEST_NUMBER = 1e308


class History:
    def __init__(self) -> None:
        self.points = Batch()  # with `_step` for their step
        self._step_name: str | None = None
        self._own_steps = array("d")  # of each row of the history, under that name
        self._row_of_point = array("q")  # −1 for a reading of a GPU

    def add_row(self, origin: Origin, values: dict[str, Any], rows: RowBuffer) -> None:
        numbers = numbers_in(values)
        self._step_name = self._step_name or next((name for name in _STEPS if name in numbers), None)
        origin.step = as_step(numbers.get("_step"))
        # Histograms, tables and media are flattened into paths, of which one ends in `_type`.
        media = tuple(name.removesuffix("_type") for name in values if name.endswith("._type"))
        metrics = [name for name in numbers if not name.startswith(("_", *media)) and name != self._step_name]
        for level in dict.fromkeys(map(level_of, metrics)):
            origin.level = level
            add_points(rows, origin, {name: numbers[name] for name in metrics if level_of(name) is level})
        self._row_of_point.extend([len(self._own_steps)] * len(metrics))
        self._own_steps.append(as_step(numbers.get(self._step_name or "")))

    def add_readings(self, origin: Origin, values: dict[str, Any], rows: RowBuffer) -> None:
        use = {name: value for name, value in numbers_in(values).items() if GPU_USE.fullmatch(name)}
        origin.level = Level.SUMMARY
        add_points(rows, origin, use)
        self._row_of_point.extend([-1] * len(use))

    def fill(self, batch: Batch) -> None:
        points = self.points.tables().get(POINTS.name)
        if not points:
            return
        columns = {name: points[name].combine_chunks() for name in points.column_names}
        own = np.array(self._own_steps)
        if self._counts_steps(own):
            # A row without one has that of the row before. The last place is the readings'.
            last_known = np.maximum.accumulate(np.where(np.isnan(own), 0, np.arange(len(own))))
            columns["step"] = np.append(own[last_known], np.nan)[np.array(self._row_of_point)]
        batch.add(POINTS, **columns)

    def _counts_steps(self, own: Array) -> bool:
        """One file is one process, so a `step` that goes back counts within an epoch."""
        known = own[~np.isnan(own)]
        runs_through = self._step_name in _GLOBAL_STEPS or bool((np.diff(known) >= 0).all())
        return runs_through and len(known) >= _LEAST_SHARE_WITH_A_STEP * len(own)


def numbers_in(values: dict[str, Any]) -> dict[str, float]:
    """Nested ones too."""
    numbers: dict[str, float] = {}
    for name, value in values.items():
        is_integer = type(value) is int and abs(value) < _LARGEST_NUMBER
        if isinstance(value, dict) and "_type" not in value:
            numbers |= numbers_in({f"{name}.{key}": inner for key, inner in value.items()})
        elif is_integer or type(value) is float or value in _NOT_FINITE:
            numbers[name] = float(value)
    return numbers
