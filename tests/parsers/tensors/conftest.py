import numpy as np
import pytest

import parsers
from parsers.core.tables.table import rows_in
from parsers.tensors.analysis import finite_values, matrix, what_if


class Loaded:
    def __init__(self, path, **options):
        self.path = path
        self.workspace = parsers.load(path, cache=False, **options)

    @property
    def file(self):
        (result,) = self.workspace.results
        return result

    @property
    def problems(self):
        return " | ".join(problem.problem for problem in self.file.problems)

    @property
    def stats(self):
        return self.by("name", "tensors.stats") if self.workspace.kinds else {}

    def rows(self, view):
        return list(rows_in(self.workspace.table(view)))

    def by(self, column, view):
        return {row[column]: row for row in self.rows(view)}


@pytest.fixture
def load(tmp_path):
    """Writes bytes to a file and reads it."""

    def written_and_read(content, name="x.pt", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return Loaded(path, **options)

    return written_and_read


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def tiny_tiles(monkeypatch):
    """Small tensors then take every path that large ones do."""
    monkeypatch.setattr(matrix, "TILE_VALUES", 53)
    monkeypatch.setattr(matrix, "LONGEST_READ", 300)
    monkeypatch.setattr(finite_values, "COUNTED_AT_ONCE", 101)
    monkeypatch.setattr(what_if, "REGION_BLOCKS", 7)
