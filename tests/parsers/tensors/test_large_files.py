"""Listing first, filling in behind, bounded memory, and going back to a file."""

import os
import tracemalloc

import numpy as np
import pytest

import parsers
from parsers.core.errors import CancelledError, GpulensError
from parsers.core.model.terms import parse_terms
from parsers.core.monitor import Monitor
from parsers.core.readers.base import ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.archives import open_source
from parsers.core.tables.data import watched_by
from parsers.core.tables.query import Query
from parsers.core.tables.workspace import Workspace
from parsers.tensors import limits
from parsers.tensors.readers.safetensors import SafetensorsReader
from tests.parsers.tensors import writers

ARRAYS = {"a": np.eye(100), "b": np.eye(100), "c": np.diag([np.nan] * 100)}


@pytest.fixture
def everything_is_large(monkeypatch):
    monkeypatch.setattr(limits, "READ_AT_ONCE_BYTES", 100)


@pytest.mark.usefixtures("everything_is_large")
def test_a_checkpoint_in_a_folder_is_only_listed_until_asked_for(tmp_path):
    (tmp_path / "model.pt").write_bytes(writers.torch_zip(ARRAYS))
    (tmp_path / "dump.pt").write_bytes(writers.dump(np.ones(3)))
    workspace = parsers.load(tmp_path)
    assert list(workspace.table("overview.files")["status"]) == ["ok", "skipped"]
    assert workspace.findings("tensors") == []
    listed = workspace.query("tensors.stats", Query()).row(1)
    assert [listed[name] for name in ("name", "dtype", "shape", "nan")] == ["a", "float64", "(100, 100)", None]
    assert list(workspace.table("tensors.stats")["nan"]) == [0, 0, 0, 100]
    assert workspace.table("overview.findings").empty  # as before: no table depends on which came first


@pytest.mark.usefixtures("everything_is_large")
def test_each_preview_lists_every_tensor_and_progress_reaches_the_end(load):
    source, monitor, previews = load(writers.safetensors(ARRAYS)).file.source, Monitor(), []
    job = ReadJob(True, True, lambda so_far: previews.append(so_far().tables()["tensors"]["nan"].to_pylist()))
    with open_source(source, monitor) as stream:
        monitor.start("", 0)
        SafetensorsReader().read(stream, Batch(), job)
    assert previews == [[0, None, None], [0, 0, None], [0, 0, 100]]
    assert monitor.done == sum(array.nbytes for array in ARRAYS.values())


@pytest.mark.parametrize("fortran_order", [False, True])
def test_memory_does_not_follow_a_tensors_size(load, tmp_path, fortran_order):
    load(writers.npy(np.ones(3))).rows("tensors.formats")  # so that imports do not count
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float64, (1024, 4096), fortran_order)[5, 7] = 3
    tracemalloc.start()
    workspace = parsers.load(tmp_path / "x.npy")
    found = [workspace.table(f"tensors.{view}") for view in ("stats", "channels", "formats")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found[0]["max"][0], found[1]["channel"][0], len(found[2])) == (3, 7, 8)
    assert peak < 16e6  # of 34 MB


def test_a_filter_spares_the_other_tensors(load):
    workspace, monitor = load(writers.safetensors(ARRAYS)).workspace, Monitor()
    with watched_by(monitor):
        rows = workspace.query("tensors.formats", Query(parse_terms("name=B")))
    assert (len(rows), monitor.total) == (8, ARRAYS["b"].nbytes)


def test_another_target_reads_nothing_again(load):
    loaded = load(writers.safetensors(ARRAYS))
    before = loaded.workspace.table("tensors.formats")
    loaded.path.unlink()
    after = Workspace(loaded.workspace.results, {"target_sqnr": "10"}).table("tensors.formats")
    np.testing.assert_array_equal(after["sqnr_db"], before["sqnr_db"])


def test_a_view_can_be_cancelled(load):
    workspace, monitor = load(writers.safetensors(ARRAYS)).workspace, Monitor()
    monitor.cancel()
    with watched_by(monitor), pytest.raises(CancelledError):
        workspace.table("tensors.formats")


def test_a_file_that_changed_or_vanished_is_not_read_with_old_offsets(load):
    loaded = load(writers.safetensors(ARRAYS))
    os.utime(loaded.path, (0, 0))
    with pytest.raises(GpulensError, match=r"x\.pt: has changed since it was read"):
        loaded.rows("tensors.channels")
    loaded.path.unlink()
    with pytest.raises(GpulensError, match=r"x\.pt: no such file"):
        loaded.rows("tensors.channels")
