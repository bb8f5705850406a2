"""A run's records as plain arrays. A frame costs milliseconds to make and to ask, which adds up over many jobs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.table_builder import joined


@dataclass(frozen=True)
class Arrays:
    columns: dict[str, Array]
    names: dict[str, list[str]]  # for each column of names, the texts that its codes stand for

    @classmethod
    def of(cls, table: pa.Table) -> "Arrays":
        """Only its floats may be unknown."""
        columns = {}
        names = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_dictionary(column.type):
                coded = column.chunk(0) if column.num_chunks == 1 else joined(column.chunks)
                columns[name] = coded.indices.to_numpy()
                names[name] = coded.dictionary.to_pylist()
            else:
                columns[name] = column.to_numpy()
        return cls(columns, names)

    def __len__(self) -> int:
        return len(self["line"])

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    def has(self, column: str, name: str) -> Array:
        """For each record, whether it has that name in the column."""
        return self.passes(column, lambda each: each == name)

    def passes(self, column: str, test: Callable[[str], object]) -> Array:
        """For each record, whether its name in the column passes the test."""
        passing = np.array([bool(test(name)) for name in self.names[column]], bool)
        found: Array = passing[self[column]]
        return found

    def without(self, rows: "pd.Index[int]") -> "Arrays":
        if rows.empty:
            return self
        return replace(self, columns={name: np.delete(values, rows) for name, values in self.columns.items()})

    def filled(self, **values: float) -> "Arrays":
        """With one value throughout each of some columns."""
        filled = {name: np.full_like(self[name], value) for name, value in values.items()}
        return replace(self, columns=self.columns | filled)

    def categorical(self, column: str) -> pd.Categorical:
        return pd.Categorical.from_codes(self[column], pd.Index(self.names[column], dtype="str"), validate=False)

    def frame(self) -> pd.DataFrame:
        named = {column: self.categorical(column) for column in self.names}
        return pd.DataFrame({**self.columns, **named}, copy=False)
