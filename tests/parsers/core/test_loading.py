import gc
import gzip
import os
import signal
import stat
import subprocess
import tarfile
import threading
import time
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import parsers
from parsers.core.errors import CancelledError
from parsers.core.loading.cache import storage
from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings, usable_cpus
from parsers.core.tables.query import Query
from parsers.core.tables.workspace import Workspace
from tests.logs import scale_line, scale_log
from tests.parsers.tensors.writers import safetensors
from tui.explorer.state.sheet import Sheet

BIG = scale_log(layers=20, calls=100)


def layers_of(loader):
    return Workspace(loader.results).table("scales.records")["layer"].tolist()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


class TestFollowing:
    @pytest.fixture
    def log(self, write):
        return write(scale_line("a", 1), "job/out.txt")

    @pytest.fixture
    def loader(self, log):
        loader = Loader([str(log.parent)], LoadSettings())
        loader.growing = True
        loader.refresh()
        return loader

    def test_nothing_new_is_no_change(self, loader):
        assert not loader.refresh()

    def test_only_what_was_appended_is_read(self, write):
        log = write(BIG)
        loader = Loader([str(log)], LoadSettings(cache=False))
        loader.refresh()
        with log.open("r+") as file:  # a reader that started over would see this
            file.write("XXXXX")
        append(log, scale_line("new", 1))
        loader.refresh()
        records = Workspace(loader.results).table("scales.records")
        assert records[["line", "format", "layer"]].iloc[[0, -1]].to_numpy().tolist() == [
            [1, "nvfp4", "blocks.0.ffn"],
            [2001, "nvfp4", "new"],
        ]

    def test_a_half_written_line_waits(self, loader, log):
        line = scale_line("b", 2)
        append(log, line[:25])
        loader.refresh()
        assert (layers_of(loader), loader.results[0].status) == (["a"], "ok")
        append(log, line[25:])
        loader.refresh()
        assert layers_of(loader) == ["a", "b"]

    def test_a_half_written_line_is_reported_once_following_stops(self, loader, log):
        append(log, scale_line("b", 2)[:25])
        loader.refresh()
        loader.growing = False
        loader.refresh()
        assert loader.results[0].status == "partial"

    @pytest.mark.parametrize("layers", [["z"], ["longer", "than", "before"]])
    def test_truncation_starts_over(self, loader, log, layers):
        time.sleep(0.02)  # one tick of the file system's clock
        log.write_text("".join(scale_line(layer, 1) for layer in layers))
        loader.refresh()
        assert layers_of(loader) == layers

    def test_a_specific_reader_takes_over_from_the_last_resort(self, write):
        log = write("".join(f"step {step} loss=9.{step} lr=1e-4\n" for step in range(5)))
        loader = Loader([str(log)], LoadSettings())
        loader.refresh()
        assert [result.kind for result in loader.results] == ["training"]
        append(log, scale_log())
        loader.refresh()
        assert [(result.kind, result.records) for result in loader.results] == [("scales", 12)]

    def test_a_log_without_a_record_yet_is_not_read_again(self, write):
        log = write("NCCL INFO channel 00 connected\n" * 10_000)
        loader = Loader([str(log)], LoadSettings(cache=False))
        loader.refresh()
        with log.open("r+") as file:  # a reader that started over would see this
            file.write(scale_line("old", 1))
        append(log, scale_line("new", 1))
        loader.refresh()
        assert layers_of(loader) == ["new"]

    def test_an_earlier_workspace_is_freed_at_once(self, loader):
        workspace = Workspace(loader.results)
        sheet = Sheet(workspace.whole("scales.layers", Query()), Query())
        workspace.table("overview.findings")
        alive = [weakref.ref(held) for held in (workspace, workspace.data("scales"), sheet)]
        gc.disable()
        del workspace, sheet
        freed = [held() is None for held in alive]
        gc.enable()
        assert freed == [True] * 3

    def test_a_reload_tries_a_failed_file_again(self, write, monkeypatch):
        def stale(*_):
            raise OSError(116, "Stale file handle")

        loader = Loader([str(write(scale_log()))], LoadSettings())
        with monkeypatch.context() as patch:
            patch.setattr("parsers.core.loading.files.open_source", stale)
            loader.refresh()
        assert not loader.refresh()
        assert loader.results[0].detail == "stale file handle"
        loader.retry_failures = True
        assert loader.refresh()
        assert loader.results[0].status == "ok"

    def test_rotation_and_new_files(self, loader, log):
        log.rename(log.with_suffix(".txt.1"))
        log.write_text(scale_line("b", 1))
        loader.refresh()
        assert sorted(layers_of(loader)) == ["a", "b"]


class TestCache:
    @pytest.fixture
    def reads(self, monkeypatch):
        """The files that were parsed, and not taken from the cache."""
        from parsers.core.loading import loader

        names, read_file = [], loader.read_file
        monkeypatch.setattr(
            loader, "read_file", lambda task, *rest: names.append(task.source.name) or read_file(task, *rest)
        )
        return names

    def load(self, path, **settings):
        time.sleep(0.03)  # a file that changed just now is not cached
        workspace = parsers.load(path, **settings)
        for thread in threading.enumerate():
            if thread.name == "gpulens-cache":
                thread.join()
        return {view: workspace.table(view) for view in workspace.views()}

    @pytest.mark.parametrize("threshold", ["cache.reports._WORTH_AN_ENTRY", "loader._FILES_WORTH_BUNDLES"])
    def test_every_view_of_every_kind_is_the_same_from_the_cache(self, demo, reads, monkeypatch, threshold):
        monkeypatch.setattr(f"parsers.core.loading.{threshold}", 0)
        first = self.load(demo, jobs=1)
        reads.clear()
        for view, table in self.load(demo, jobs=1).items():
            pd.testing.assert_frame_equal(table, first[view])
        assert reads == []

    def test_problems_survive_and_entries_are_private(self, write, reads, private_cache):
        path = write(BIG + "nvfp4\tdynamic\tbroken\n")
        problems = [self.load(path)["overview.problems"]["line"].tolist() for _ in range(2)]
        assert (problems, len(reads)) == ([[2001], [2001]], 1)
        assert [stat.S_IMODE(entry.stat().st_mode) for entry in private_cache.iterdir()] == [0o600, 0o600]
        assert list(path.parent.iterdir()) == [path]

    def test_a_checkpoint_follows_the_configuration_beside_it(self, write):
        scales = {f"layers.{n}.input_scale": np.float32(0.5) for n in range(1000)}
        path = write(safetensors(scales), "model.safetensors")
        for algorithm, amax in (("FP8", 224), ("NVFP4", 1344)):
            write(f'{{"quantization": {{"quant_algo": "{algorithm}"}}}}', "hf_quant_config.json")
            assert set(self.load(path)["scales.quantisers"]["amax"]) == {amax}

    def test_a_change_that_hides_behind_the_same_size_and_mtime_is_seen(self, write):
        path = write(BIG)
        self.load(path)
        before = path.stat()
        path.write_text(BIG.replace("ffn", "mlp"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert self.load(path)["scales.records"]["layer"][0] == "blocks.0.mlp"

    @pytest.mark.parametrize(
        "spoil",
        [
            lambda b: b"",
            lambda b: b[: len(b) // 2],
            lambda b: b[:20_000] + bytes(8) + b[20_008:],
            lambda b: b[:-8] + b"\xff" * 8,
        ],
    )
    def test_a_corrupt_entry_is_a_miss(self, write, reads, private_cache, spoil):
        path = write(BIG)
        first = self.load(path)["scales.records"]
        (entry,) = private_cache.glob("*.arrow")
        entry.write_bytes(spoil(entry.read_bytes()))
        pd.testing.assert_frame_equal(self.load(path)["scales.records"], first)
        assert len(reads) == 2

    @pytest.mark.parametrize("checksum", [None, "", "12", "not a number"])
    def test_an_entry_without_its_checksum_is_a_miss(self, write, reads, private_cache, checksum):
        path = write(BIG)
        self.load(path)
        (file,) = private_cache.glob("*.crc")
        file.unlink()
        if checksum is not None:
            file.write_text(checksum)
        assert len(self.load(path)["scales.records"]) == 2000
        assert len(reads) == 2

    def test_arrow_opens_an_entry_as_it_is(self, write, private_cache):
        self.load(write(BIG))
        (entry,) = private_cache.glob("*.arrow")
        (records,) = pa.ipc.open_file(entry).read_all().to_pylist()[0].values()
        assert [record["line"] for record in records] == list(range(1, 2001))

    def test_the_members_of_an_archive_keep_their_own_records(self, write, reads, tmp_path):
        with tarfile.open(tmp_path / "job.tar", "w") as archive:
            for name, text in {"a.txt": BIG, "notes.txt": "no records", "b.txt": scale_line("b", 1)}.items():
                archive.add(write(text, name), name)
        first, second = (self.load(tmp_path / "job.tar") for _ in range(2))
        assert len(reads) == 1
        for view in ("overview.files", "scales.records"):
            pd.testing.assert_frame_equal(second[view], first[view])

    def test_another_version_is_a_miss(self, write, reads, monkeypatch):
        path = write(BIG)
        self.load(path)
        monkeypatch.setattr(storage, "version", lambda: "next")
        self.load(path)
        assert len(reads) == 2

    def test_an_unwritable_folder_is_a_miss(self, write, monkeypatch):
        monkeypatch.setenv("GPULENS_CACHE_DIR", str(write("", "a file") / "cache"))
        assert len(self.load(write(BIG))["scales.records"]) == 2000

    def test_it_can_be_bypassed(self, write, private_cache, monkeypatch):
        path = write(BIG)
        self.load(path, cache=False)
        monkeypatch.setenv("GPULENS_NO_CACHE", "1")
        self.load(path)
        assert list(private_cache.iterdir()) == []

    def test_the_least_recently_used_go_first(self, write, reads, private_cache, monkeypatch):
        paths = {name: write(BIG, name) for name in "abc"}
        self.load(paths["a"])
        monkeypatch.setattr(storage, "MOST_BYTES", next(private_cache.glob("*.arrow")).stat().st_size * 2.5)
        for name in "bacab":
            self.load(paths[name])
        assert [name[-1] for name in reads] == list("abcb")

    def test_the_command_shows_and_clears_only_its_own_files(self, gpulens, write, private_cache):
        (private_cache / "train.records.csv").touch()
        os.utime(private_cache / "train.records.csv", (0, 0))
        self.load(write(BIG))
        assert f"{private_cache}: 2 files" in gpulens("cache").out
        gpulens("cache", "--clear")
        assert [entry.name for entry in private_cache.iterdir()] == ["train.records.csv"]


class TestWorkers:
    @pytest.fixture
    def started(self, monkeypatch):
        monkeypatch.setattr("parsers.core.loading.loader._WORTH_WORKERS", 0)
        processes, popen = [], subprocess.Popen
        monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1])
        return processes

    def test_they_give_the_same_tables(self, demo, started):
        alone, together = (parsers.load(demo, jobs=jobs, cache=False) for jobs in (1, 2))
        for view in alone.views():
            pd.testing.assert_frame_equal(together.table(view), alone.table(view))
        assert [process.poll() is not None for process in started] == [True, True]

    def test_a_killed_one_fails_only_its_own_file(self, write, started, monkeypatch):
        start = subprocess.Popen

        def start_and_kill_the_first(*arguments, **keywords):
            process = start(*arguments, **keywords)
            if process is started[0]:
                process.send_signal(signal.SIGKILL)
            return process

        monkeypatch.setattr(subprocess, "Popen", start_and_kill_the_first)
        files = parsers.load([write(scale_log(), name) for name in "abcd"], jobs=2).table("overview.files")
        assert files["status"].tolist() == ["failed", "ok", "ok", "ok"]
        assert "killed by SIGKILL" in files["detail"][0]

    def test_cancelling_leaves_none_behind(self, write, started):
        loader = Loader([str(write(gzip.compress(BIG.encode()) * 50, name)) for name in "abcd"], LoadSettings(jobs=2))
        loader.on_progress = loader.monitor.cancel
        with pytest.raises(CancelledError):
            loader.refresh()
        assert all(process.wait(10) is not None for process in started)
        assert len(started) == 2


@pytest.mark.parametrize(
    ("files", "membership", "cpus"),
    [
        ({"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, "0::/job/step", 3),
        (
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "200000", "cpu,cpuacct/a/cpu.cfs_period_us": "100000"},
            "4:cpu,cpuacct:/a",
            2,
        ),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "", 16),
    ],
)
def test_cpus_respect_affinity_and_cgroups(write, tmp_path, monkeypatch, files, membership, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    for name, text in files.items():
        write(text, name)
    assert usable_cpus(tmp_path, write(membership, "membership")) == cpus
