"""One run's records, with the decisions made that need all of them: which metric is the loss, and the like."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from parsers.core.loading.results import FileResult
from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.training.analysis.curves import Curve, EpochStarts
from parsers.training.records import EVENTS, POINTS, SETTINGS, Event, Level, Note, names


def logs(data: Data) -> dict[str, "Log"]:
    return {result.source.name: Log(result, Data(data.kind, [result], data.options)) for result in data.results}


def all_logs(data: Data) -> list["Log"]:
    return list(data.derived(logs).values())


class Log:
    def __init__(self, result: FileResult, data: Data) -> None:
        self.run = result.source.name
        self.format = result.format or ""
        self.data = data

    @cached_property
    def events(self) -> pd.DataFrame:
        events = self.data.records(EVENTS, *EVENTS.schema.names)
        return events.assign(worker=np.int32(0)) if self._has_one_writer else events

    def events_of(self, *kinds: Event) -> pd.DataFrame:
        return self.events[self.events["event"].isin(kinds)]

    def lines_of(self, kind: Event) -> Array:
        return self.events_of(kind)["line"].to_numpy()

    def notes(self, note: Note) -> bool:
        events = self.data.records(EVENTS, "event", "name")
        return bool(((events["event"] == Event.NOTE) & (events["name"] == note)).any())

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The last value of each."""
        settings = self.data.records(SETTINGS, *SETTINGS.schema.names)
        return settings.drop_duplicates("key", keep="last").astype({"key": "str"})

    def setting(self, key: str) -> str | None:
        return next(iter(self.settings.loc[self.settings["key"] == key, "value"].dropna()), None)

    @cached_property
    def points(self) -> pd.DataFrame:
        points = _without_constant_settings(self.data.records(POINTS, *POINTS.schema.names))
        points["metric"] = _final_names(points)
        if self._has_one_writer:
            points["worker"] = np.int32(0)
        return points.assign(step=np.nan, time_s=np.nan) if self.notes(Note.OUT_OF_ORDER) else points

    @cached_property
    def time_span(self) -> tuple[float, float]:
        """The first and the last time in the log's order: a wild one in between would spoil the extremes."""
        stamps = []
        for records in (self.points, self.events[:0] if self.notes(Note.OUT_OF_ORDER) else self.events):
            line, time_s = records["line"].to_numpy(), records["time_s"].to_numpy()
            known = np.flatnonzero(~np.isnan(time_s))
            stamps += [(line[at], time_s[at]) for at in (*known[:1], *known[-1:])]
        return (float(min(stamps)[1]), float(max(stamps)[1])) if stamps else (np.nan, np.nan)

    @cached_property
    def curves(self) -> list[Curve]:
        """The loss first, and the others as they first appear."""
        columns = {name: self.points[name].to_numpy() for name in ("line", "epoch", "step", "time_s", "value")}
        curves = [Curve(metric, worker, rows, columns) for metric, worker, rows in self._series()]
        curves.sort(key=lambda curve: (curve.metric != names.LOSS, curve.rows[0]))
        stepped = [curve for curve in curves if not np.isnan(columns["step"][curve.rows[0]])]
        lead = _lead_of(stepped)
        starts = EpochStarts.of(lead.epoch, lead.step) if lead else None
        return [replace(curve, epoch_starts=starts) for curve in curves]

    def curves_of(self, metric: str | None) -> list[Curve]:
        return [curve for curve in self.curves if curve.metric == metric]

    @cached_property
    def lead(self) -> Curve | None:
        """The curve that best shows the run's progress."""
        level = self.points["level"].to_numpy()
        return _lead_of([curve for curve in self.curves if level[curve.rows[0]] < Level.SUMMARY])

    def _series(self) -> Iterator[tuple[str, int, Array]]:
        metric = self.points["metric"].cat
        worker, workers = pd.factorize(self.points["worker"].to_numpy())
        key = metric.codes.to_numpy().astype(np.int64) * len(workers) + worker
        # NumPy sorts 16-bit integers by radix.
        order = np.argsort(key.astype(np.min_scalar_type(key.max(initial=0))), kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(order) else ():
            code, which = divmod(int(key[rows[0]]), len(workers))
            yield metric.categories[code], int(workers[which]), rows

    @cached_property
    def _has_one_writer(self) -> bool:
        """Then the rank in a launcher's prefix only says which process does the printing."""
        workers = self.data.records(POINTS, "worker")["worker"]
        return bool(workers.min() == workers.max()) and not self.notes(Note.OWN_WORKERS)


def _lead_of(curves: list[Curve]) -> Curve | None:
    return max(curves, key=lambda c: (c.metric == names.LOSS, not names.is_evaluation(c.metric), len(c)), default=None)


def _without_constant_settings(points: pd.DataFrame) -> pd.DataFrame:
    candidates = points[points["level"] == Level.SETTING]
    if candidates.empty:
        return points
    # A hyperparameter with several values at one position is each layer's, and has not changed.
    layered = candidates["metric"].isin(filter(names.is_hyperparameter, candidates["metric"].unique()))
    superseded = layered & candidates.duplicated(["metric", "worker", "epoch", "step"], keep="last")
    values = candidates["value"].mask(superseded).groupby([candidates["metric"], candidates["worker"]])
    return points.drop(index=candidates.index[values.transform("nunique") < 2]).reset_index(drop=True)


def _final_names(points: pd.DataFrame) -> pd.Categorical:
    """A name that recurs at several levels is several metrics, and the training loss is `loss`."""
    logged = points["metric"].cat.categories
    key = points["metric"].cat.codes.to_numpy().astype(np.int32) * len(Level) + points["level"].to_numpy()
    present = np.flatnonzero(np.bincount(key))
    pairs = [(logged[found // len(Level)], Level(found % len(Level))) for found in present.tolist()]
    loss = _training_loss(pairs)
    plain_level = dict(reversed(pairs))

    def final_name(name: str, level: Level) -> str:
        if (name, level) == loss:
            return names.LOSS
        return name if level == plain_level[name] and name != names.LOSS else f"{name} ({level.name.lower()})"

    final = [final_name(*pair) for pair in pairs]
    codes, categories = pd.factorize(pd.Index(final, dtype="str"))
    renumbered = np.zeros(len(logged) * len(Level), np.int32)
    renumbered[present] = codes
    return pd.Categorical.from_codes(renumbered[key], categories, validate=False)


def _training_loss(pairs: list[tuple[str, Level]]) -> tuple[str, Level] | None:
    for wanted in (Level.STEP, Level.EPOCH):
        if name := names.training_loss([name for name, level in pairs if level == wanted]):
            return name, wanted
    return None
