"""Which files make one job, and how its findings are folded."""

import json

import numpy as np
import pytest

import parsers
from tests.parsers.training.test_deaths import OOM, slurm, torchrun, traceback
from tests.parsers.training.writers import steady, text_of, torchtitan

STEPS = text_of(torchtitan, steady(5))
DONE = STEPS + "INFO - Training completed\n"
LOST_PEER = "RuntimeError: Connection closed by peer [10.0.0.4]:4711"


def text(*lines):
    return "\n".join([*lines, ""])


def trainer_state(steps):
    history = [{"loss": 3 - step / 10, "step": step} for step in range(1, steps + 1)]
    return json.dumps({"global_step": steps, "log_history": history, "max_steps": 6})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes the files, and reads the folder that holds them."""

    def write_and_load(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        monkeypatch.chdir(tmp_path)
        return parsers.load(".", cache=False)

    return write_and_load


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        (["slurm-12.out", "slurm-12.err", "slurm-13.out"], ["slurm-12", "slurm-13.out"]),
        (["train.o12", "train.e12"], ["train.12"]),
        (["a/stdout.log", "a/stderr.log", "b/stdout.log"], ["a", "b/stdout.log"]),
        (["logs/out/7.log", "logs/err/7.log"], ["logs/7"]),
        (["logs_out/7.out", "logs_err/7.err"], ["logs/7"]),
        (["output_7.txt", "error_7.txt"], ["7"]),
        (["rank0.log", "rank1.log", "rank1.err"], ["rank*"]),
        (["rank_0/train.log", "rank_1/train.log"], ["rank_*/train"]),
        (["output/log.txt", "output/log.txt.rank1"], ["output/log.txt.rank*"]),
        (["attempt_0/0/stderr.log", "attempt_0/1/stderr.log"], ["attempt_0/*"]),
        (["node07.log", "node12.log"], ["node*"]),
        (["wandb/run-20260302_090000-ab12/files/output.log"], ["wandb/run-20260302_090000-ab12"]),
        (["lora_rank8.log", "lora_rank16.log"], ["lora_rank16.log", "lora_rank8.log"]),
        (["node1.log", "node2.log", "node4.log"], ["node1.log", "node2.log", "node4.log"]),
        (["node0_gpu0.log", "node0_gpu1.log", "node1_gpu0.log"], ["node*_gpu*"]),
        (["rank0_pid40.log", "rank1_pid43.log"], ["rank*_pid*"]),
        (["num_worker0.log", "num_worker1.log"], ["num_worker0.log", "num_worker1.log"]),
        (["gpu0.log", "gpu1.log"], ["gpu0.log", "gpu1.log"]),
        (["a/rank0.log", "a/rank1.log", "b/rank0.log", "b/rank1.log"], ["a/rank*", "b/rank*"]),
    ],
)
def test_the_files_of_one_launch(folder, files, jobs):
    found = folder(dict.fromkeys(files, STEPS)).table("overview.jobs")
    assert sorted(found["job"]) == jobs
    assert found["files"].sum() == len(files)


def test_recordings_join_the_only_job_above_them(folder, tmp_path):
    for parent in ("one", "two"):
        (tmp_path / parent / "dumps").mkdir(parents=True)
        np.save(tmp_path / parent / "dumps/x.npy", np.ones(4))
    files = folder({"one/a.log": STEPS, "two/a.log": STEPS, "two/b.log": STEPS}).table("overview.files")
    job_of = dict(zip(files["path"], files["job"], strict=True))
    assert (job_of["one/dumps/x.npy"], job_of["two/dumps/x.npy"]) == ("one/a.log", "two/dumps/x.npy")


def test_stdout_and_stderr_share_their_status(folder):
    workspace = folder({"7.out": STEPS, "7.err": text(slurm(" DUE TO TIME LIMIT"))})
    assert workspace.table("training.runs")["status"].tolist() == ["aborted", "aborted"]
    assert "after step 5" in workspace.table("overview.findings")["message"].item()
    job = workspace.table("overview.jobs").iloc[0]
    assert job[["files", "duration_s", "warnings", "headline"]].tolist() == [2, 8, 1, "Time limit"]


def test_an_error_in_stderr_does_not_undo_a_declared_end(folder):
    workspace = folder({"7.out": DONE, "7.err": text(*traceback("ImportError: tracker"))})
    assert workspace.table("overview.jobs")[["status", "errors"]].values.tolist() == [["success", 0]]


def test_checkpoints_are_copies(folder):
    workspace = folder(
        {"out/checkpoint-3/trainer_state.json": trainer_state(3), "out/trainer_state.json": trainer_state(6)}
    )
    assert workspace.table("overview.jobs")["job"].tolist() == ["out"]
    assert workspace.table("training.runs")["status"].tolist() == ["success", "success"]


def test_one_faulty_rank_explains_the_others(folder):
    logs = {f"rank{rank}.log": STEPS + text(*traceback(OOM if rank == 17 else LOST_PEER)) for rank in range(24)}
    workspace = folder(logs)
    findings = workspace.table("overview.findings")
    assert findings.loc[findings["caused_by"].isna(), "rank"].tolist() == [17]
    assert findings["caused_by"].dropna().tolist() == ["crash out of memory"] * 23
    cause = workspace.table("overview.causes").iloc[0]
    assert cause[["findings", "explains"]].tolist() == [24, "23 ranks: Lost connection"]


def test_the_only_silent_rank_explains_the_others(folder):
    logs = {f"rank{rank}.log": STEPS + text(*traceback(LOST_PEER)) for rank in range(4)}
    causes = folder(logs | {"rank2.log": STEPS}).table("overview.causes")
    assert causes[["title", "rank", "findings"]].values.tolist() == [["Rank 2 fell silent", 2, 4]]


def test_a_log_that_finished_is_not_of_the_launch_that_died_halfway(folder):
    died = text_of(torchtitan, steady(2)) + text(*traceback(OOM))
    runs = folder({"node03.log": died, "node11.log": DONE}).table("training.runs")
    assert runs["status"].tolist() == ["crashed", "success"]


def test_a_job_scripts_words_do_not_undo_a_crash(folder):
    workspace = folder({"7.out": STEPS + "Training finished\n", "7.err": text(*traceback("KeyError: 1"), *"abc")})
    assert workspace.table("overview.jobs")["status"].item() == "crashed"


def test_a_log_without_steps_is_not_the_trainers(folder):
    workspace = folder({"trainer_state.json": trainer_state(6), "eval.log": text(*traceback(OOM))})
    assert workspace.table("overview.jobs")["status"].tolist() == ["crashed", "success"]


def test_jobs_that_died_alike_are_one_cause(folder):
    errors = ["ImportError: no flash"] * 12 + ["ImportError: no apex"]
    workspace = folder({f"{job}.err": text(*traceback(error)) for job, error in enumerate(errors)})
    assert workspace.table("overview.causes")["job"].tolist() == ["12 jobs", "12.err"]
    assert workspace.table("overview.findings")["caused_by"].isna().tolist() == [True] * 13


def test_a_rank_gets_its_host_from_another_file(folder):
    workspace = folder({"7.out": STEPS + text(*traceback(OOM, "[rank2]: ")), "7.err": text(*torchrun(1))})
    root = workspace.table("overview.causes").iloc[0]
    assert root[["run", "rank", "host", "findings"]].tolist() == ["7.out", 2, "gpu-7", 2]


def test_a_kill_explains_a_cut_line(folder):
    findings = folder({"7.out": STEPS[:-30], "7.err": text(slurm(""))}).table("overview.findings")
    assert findings.loc[findings["rule"] == "damaged_file", "caused_by"].tolist() == ["crash cancelled"]


def test_a_nan_explains_the_check_that_refused_it(folder):
    log = text("step 1 loss 2.5", "step 2 loss nan", *traceback("ValueError: the loss is NaN"))
    assert folder({"a.log": log}).table("overview.causes")[["rule", "findings"]].values.tolist() == [["non_finite", 2]]


def test_hidden_folders_of_logs_are_read(folder):
    names = [".logs/a.txt", ".mine/7.out", ".cache/a.log", ".old/run/a.log"]
    workspace = folder(dict.fromkeys(names, STEPS))
    assert sorted(workspace.table("overview.jobs")["job"]) == names[:2]
    assert workspace.table("overview.files").query("unread")["path"].tolist() == [".old"]
    assert ".old/run/a.log" in parsers.load([".", ".old"]).table("overview.jobs")["job"].tolist()


def test_what_was_left_unread(folder):
    files = {
        "7.out": STEPS,
        "7.err": "a warning\n",
        "other.log": "a format of its own\n",
        "events.out.tfevents.1": "\1\2\3" * 99,
        "claims.csv": "insurer,loss\n1,2.5\n",
        "requirements.txt": "torch\n",
    }
    found = folder(files).table("overview.files")
    assert sorted(found.loc[found["unread"], "path"]) == ["claims.csv", "events.out.tfevents.1", "other.log"]


def test_a_first_record_beyond_the_search_limit(folder, monkeypatch):
    monkeypatch.setattr("parsers.core.limits.SEARCH_BYTES", 1000)
    noise = "n1:7:7 [0] NCCL INFO Channel 00\n" * 4000
    found = folder({"slurm-7.out": noise + STEPS, "run.txt": noise + STEPS, "corpus.txt": "words\n" * 20_000})
    statuses = found.table("overview.files").set_index("path")["status"]
    assert statuses.to_dict() == {"run.txt": "ok", "slurm-7.out": "ok", "corpus.txt": "skipped"}


def test_a_table_does_not_depend_on_earlier_calls(folder, tmp_path):
    np.save(tmp_path / "large.npy", np.full(6_000_000, np.nan, np.float32))
    workspace = folder({})
    before = workspace.table("overview.files")
    assert workspace.table("tensors.stats")["nan"].item() == 6_000_000
    assert workspace.table("overview.files").equals(before)
    assert before["unread"].item()
