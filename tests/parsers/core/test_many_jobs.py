"""A folder of many jobs: what is kept for each, and that nothing stale ever is."""

import os
import subprocess
import threading
import time
import weakref

import numpy as np
import pandas as pd
import pytest

import parsers
from parsers.core.loading import loader as loading
from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings
from parsers.core.tables import judging
from parsers.core.tables.workspace import Workspace
from tests.parsers.tensors.writers import safetensors

JOBS = 60
CRASH = (
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)
NCCL = "n1:40:41 [0] NCCL INFO comm 0x55 rank 0 nranks 2 cudaDev 0 busId 1b000 - Init COMPLETE\n"


def steps(first, last, loss=2.5):
    line = " iteration {}/ 20 | lm loss: {} | grad norm: 1.0 | number of nan iterations: 0 |\n"
    return "".join(line.format(step, loss) for step in range(first, last + 1))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def folder(write, tmp_path):
    """Every tenth job has crashed, and the others are halfway. The higher its number, the newer a job is."""
    for number in range(JOBS):
        log = write(steps(1, 10) + (CRASH if number % 10 == 0 else ""), f"jobs/slurm-{number}.out")
        os.utime(log, (1_700_000_000 + 600 * number,) * 2)
    return tmp_path / "jobs"


@pytest.fixture
def judged(monkeypatch):
    """The kind and the first file of each job that was judged, and not remembered."""
    calls, judge = [], judging._judged

    def noting(part):
        calls.append((part.kind.name, part.results[0].source.name.rpartition("/")[2]))
        return judge(part)

    monkeypatch.setattr(judging, "_judged", noting)
    return calls


def opened(folder, **settings):
    time.sleep(0.03)  # a file that changed just now is not cached
    jobs = parsers.load(folder, jobs=1, **settings).table("overview.jobs")
    for thread in threading.enumerate():
        if thread.name == "gpulens-cache":
            thread.join()
    return jobs.set_index(jobs["job"].str.rpartition("/")[2])


class TestReopening:
    def test_nothing_is_read_or_judged_again(self, folder, judged, monkeypatch):
        first = opened(folder)
        judged.clear()
        monkeypatch.setattr(loading, "read_file", None)
        pd.testing.assert_frame_equal(opened(folder), first)
        assert judged == []
        assert first["status"].value_counts().to_dict() == {"unfinished": 54, "crashed": 6}

    def test_the_cache_has_a_few_private_files(self, folder, private_cache):
        opened(folder)
        assert [file.stat().st_mode & 0o777 for file in private_cache.iterdir()] == [0o600] * 4

    def test_only_a_changed_job_is_judged_again(self, folder, judged):
        opened(folder)
        judged.clear()
        append(folder / "slurm-7.out", steps(11, 20))
        assert opened(folder).loc["slurm-7.out", "status"] == "success"
        assert judged == [("training", "slurm-7.out")]

    def test_a_change_behind_the_same_size_and_mtime_is_seen(self, folder):
        opened(folder)
        log = folder / "slurm-7.out"
        before = log.stat()
        log.write_text(steps(1, 10, loss="nan"))
        os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert log.stat().st_size == before.st_size
        assert opened(folder).loc["slurm-7.out", "errors"] == 1

    def test_a_stderr_that_comes_and_goes_changes_the_verdict(self, folder):
        opened(folder)
        (folder / "slurm-7.err").write_text(CRASH)
        assert opened(folder).loc["slurm-7", "status"] == "crashed"
        (folder / "slurm-7.err").unlink()
        assert opened(folder).loc["slurm-7.out", "status"] == "unfinished"

    def test_findings_follow_the_options(self, demo, monkeypatch):
        monkeypatch.setattr(loading, "_FILES_WORTH_BUNDLES", 0)

        def messages(**settings):
            return parsers.load(demo, **settings).table("overview.findings")["message"].tolist()

        assert messages() != messages(max_ttft_ms=300) == messages(max_ttft_ms=300, cache=False)

    def test_naming_some_of_the_logs_evicts_nothing(self, folder, judged):
        opened(folder)
        opened(sorted(folder.iterdir())[5:])
        judged.clear()
        opened(folder)
        assert judged == []

    def test_a_shard_that_vanishes_is_missed(self, folder, write):
        weights = safetensors({"weight": np.ones((4, 4), np.float32)})
        write(weights, "jobs/model/model-00001-of-00002.safetensors")
        damaged = write(bytes(len(weights)), "jobs/model/model-00002-of-00002.safetensors")
        opened(folder)
        damaged.unlink()
        assert "broken_checkpoint" in parsers.load(folder).table("overview.findings")["rule"].tolist()

    def test_the_working_folder_may_be_gone(self, folder, monkeypatch, tmp_path):
        (tmp_path / "gone").mkdir()
        monkeypatch.chdir(tmp_path / "gone")
        (tmp_path / "gone").rmdir()
        assert len(opened(folder)) == JOBS

    def test_a_corrupt_bundle_is_a_miss(self, folder, private_cache):
        first = opened(folder)
        for bundle in private_cache.glob("*.bundle"):
            bundle.write_bytes(bundle.read_bytes().replace(b"crashed", b"success").replace(b"lm loss", b"lm moss"))
        pd.testing.assert_frame_equal(opened(folder), first)

    def test_without_the_cache_nothing_is_written(self, folder, private_cache):
        opened(folder, cache=False)
        assert list(private_cache.iterdir()) == []


class TestFollowing:
    @pytest.fixture
    def refreshed(self, folder):
        loader = Loader([str(folder)], LoadSettings(jobs=1))
        loader.growing = True
        latest = [None]

        def refresh():
            loader.refresh()
            latest[0] = Workspace(loader.results, previous=latest[0])
            latest[0].table("overview.jobs")
            return latest[0]

        return refresh

    def test_a_new_line_has_one_job_judged_by_one_kind(self, folder, refreshed, judged):
        append(folder / "slurm-7.out", NCCL)
        assert refreshed().kinds == ["training", "hangs"]
        judged.clear()
        append(folder / "slurm-7.out", steps(11, 11, loss="nan"))
        workspace = refreshed()
        assert judged == [("training", "slurm-7.out")]
        afresh = parsers.load(folder, cache=False)
        for view in afresh.views():
            pd.testing.assert_frame_equal(workspace.table(view), afresh.table(view))

    def test_a_long_dead_jobs_last_line_does_not_wait_for_its_end(self, folder, refreshed):
        (folder / "slurm-7.err").write_text(CRASH.rstrip())
        os.utime(folder / "slurm-7.err", (1_800_000, 1_800_000))
        jobs = refreshed().table("overview.jobs")
        assert jobs.loc[jobs["job"].str.endswith("slurm-7"), "headline"].tolist() == ["Out of memory"]

    def test_running_jobs_keep_their_rows(self, folder, refreshed):
        before = refreshed().table("overview.jobs")["job"].tolist()
        append(folder / "slurm-7.out", steps(11, 11))
        assert refreshed().table("overview.jobs")["job"].tolist() == before

    def test_a_deleted_job_is_freed(self, folder, refreshed):
        part = weakref.ref(refreshed().data("training").parts()[0])
        (folder / "slurm-0.out").unlink()
        assert len(refreshed().table("overview.jobs")) == JOBS - 1
        assert part() is None


def test_the_newest_job_with_an_error_leads_whatever_else_older_ones_have(folder):
    old = folder / "slurm-0.out"
    old.write_text(steps(1, 10) + CRASH + " iteration 11/ 20 | lm lo")
    os.utime(old, (1_700_000_000,) * 2)
    jobs = opened(folder)
    assert jobs.loc["slurm-0.out", "warnings"] == 1
    assert jobs.index[0] == "slurm-50.out"


def test_check_says_that_a_named_logs_stderr_was_left_out(folder, gpulens):
    (folder / "slurm-7.err").write_text(CRASH)
    assert "not checked: jobs/slurm-7.err" in gpulens("check", "jobs/slurm-7.out").err
    assert "not checked" not in gpulens("check", "jobs/slurm-7.out", "jobs/slurm-7.err").err


class TestWhileReading:
    def snapshots(self, folder):
        """The jobs after each file."""
        loader = Loader([str(folder)], LoadSettings(jobs=1, cache=False))
        results = []
        loader.on_progress = lambda: results.append(loader.results)
        loader.refresh()
        return [[(row.job.rpartition("/")[2], row.headline) for row in self.jobs(each)] for each in results[:3]]

    def jobs(self, results):
        return Workspace(results).table("overview.jobs").fillna({"headline": ""}).itertuples()

    def test_the_newest_come_first(self, folder):
        assert self.snapshots(folder)[-1] == [("slurm-59.out", ""), ("slurm-58.out", ""), ("slurm-57.out", "")]

    def test_a_job_has_no_verdict_until_all_its_logs_are_read(self, folder):
        (folder / "slurm-59.err").write_text(CRASH)
        first, second, _ = self.snapshots(folder)
        assert first == [("slurm-59", "Still being read")]
        assert second == [("slurm-59", "Out of memory")]

    @pytest.mark.parametrize(
        ("log", "other"), [("run/train.log", "run/dumps/rank_0"), ("slurm-48213.out", "health/journal-48213.txt")]
    )
    def test_nor_while_a_file_that_may_join_it_waits(self, folder, write, log, other):
        write(steps(1, 10) + CRASH, f"jobs/{log}")
        os.utime(write("anything", f"jobs/{other}"), (0, 0))
        assert dict(self.snapshots(folder)[1]) == {log.rpartition("/")[2]: "Still being read", "slurm-59.out": ""}

    def test_files_that_a_fault_kept_from_being_read_are_said_to_be(self, folder, monkeypatch):
        monkeypatch.setattr(loading, "read_file", None)
        loader = Loader([str(folder)], LoadSettings(jobs=1))
        with pytest.raises(TypeError):
            loader.refresh()
        assert len(Workspace(loader.results).unread) == JOBS

    def test_the_times_of_a_copy_leave_jobs_in_the_order_of_their_names(self, folder):
        for number in range(JOBS):
            os.utime(folder / f"slurm-{number}.out", (1_700_000_000 + number / 10,) * 2)
        assert opened(folder).index[:2].tolist() == ["slurm-0.out", "slurm-10.out"]


class TestWorkers:
    @pytest.fixture(autouse=True)
    def in_lots(self, monkeypatch):
        monkeypatch.setattr(loading, "_WORTH_WORKERS", 0)
        monkeypatch.setattr("parsers.core.loading.workers._FILES_IN_A_LOT", 7)

    def test_jobs_that_were_judged_early_are_not_judged_again(self, folder, gpulens, judged, monkeypatch):
        monkeypatch.setattr("tui.cli.early_judge._FEWEST_NEW_LOGS", 5)
        late = folder / "slurm-59.err"
        late.write_text(CRASH)
        os.utime(late, (0, 0))
        together = gpulens("export", "overview.jobs", folder, "--jobs", 2, "--no-cache").out
        assert len(judged) == JOBS
        assert judged[0] != ("training", "slurm-0.out")
        assert together == gpulens("export", "overview.jobs", folder, "--jobs", 1, "--no-cache").out

    def test_the_files_of_a_killed_workers_lot_are_read_again(self, folder, monkeypatch):
        started, popen = [], subprocess.Popen

        def start_and_kill_the_first(*arguments, **keywords):
            process = popen(*arguments, **keywords)
            started.append(process)
            if process is started[0]:
                process.kill()
            return process

        monkeypatch.setattr(subprocess, "Popen", start_and_kill_the_first)
        assert parsers.load(folder, jobs=2).table("overview.files")["status"].tolist() == ["ok"] * JOBS
        assert len(started) == 3
