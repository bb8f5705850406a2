"""On a real Dask cluster, all of it on loopback."""

import os
import signal
import socket

import pandas as pd
import pytest

import parsers
from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings
from parsers.core.tables.workspace import Workspace

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        yield cluster


def assert_same(ours, demo):
    local = parsers.load(demo, cache=False)
    for view in local.views():
        pd.testing.assert_frame_equal(ours.table(view), local.table(view))


def test_tables_are_identical(cluster, demo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("parsers.core.loading.loader.read_file")
        workspace = parsers.load(demo, cluster=cluster.scheduler_address, cache=False)
    assert_same(workspace, demo)


def test_a_killed_worker_is_survived(cluster, demo):
    doomed = [next(iter(cluster.workers.values())).pid]
    loader = Loader([str(demo)], LoadSettings(cache=False, cluster=cluster.scheduler_address))
    loader.on_progress = lambda: doomed and os.kill(doomed.pop(), signal.SIGKILL)
    loader.refresh()
    assert doomed == []
    assert_same(Workspace(loader.results), demo)


def test_a_worker_with_other_code_is_refused(cluster, gpulens, demo, monkeypatch):
    monkeypatch.setattr("parsers.core.loading.cluster.code_hash", lambda: "another version")
    ran = gpulens("export", "kernels.ranks", demo, "--cluster", cluster.scheduler_address)
    assert (ran.code, ran.out) == (2, "")
    assert "runs other gpulens code" in ran.err


def test_an_unreachable_scheduler_is_reported(gpulens, demo):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        ran = gpulens("export", "kernels.ranks", demo, "--cluster", address)
    assert (ran.code, ran.out) == (2, "")
    assert f"no Dask scheduler answers at {address}" in ran.err
