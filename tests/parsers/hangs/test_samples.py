"""Recorded jobs whose faults are known."""

import pytest

from tests.parsers.hangs.writers import findings, states, table, verdict


@pytest.mark.parametrize(
    ("job", "culprit", "call", "entries", "words"),
    [
        ("loader_stuck", 2, 17, [17, 17, 16, 17], "read_shard"),
        ("dumped_on_failure", 1, 17, [17, 16, 17, 17], "never arrived"),
        ("ring_wrapped", 0, 207, [16] * 4, "never arrived"),
        ("cascade_2x2", 3, 7, [39, 39, 38, 37], "rank 0 waits for rank 2"),
        ("pipeline_p2p", 1, "", [21] * 4, "read_shard"),
        ("skipped_collective", 1, 21, [21] * 4, "skipped all_gather"),
        ("skip_same_shape", 2, 13, [13] * 4, "barrier"),
        ("op_mismatch", 2, 24, [24] * 4, "broadcast"),
        ("size_mismatch", 1, 23, [23] * 4, "40 elements"),
        ("dtype_mismatch", 3, 12, [12] * 4, "BFloat16"),
        ("rank_raised", 1, 37, [37, 36, 37, 37], "shapes cannot be multiplied"),
        ("rank_killed", 3, 32, [32] * 3, "on node02 died of signal 9"),
    ],
)
def test_gloo_jobs(samples, job, culprit, call, entries, words):
    folder = samples / "hangs" / job
    found = findings(folder)
    (hang,) = found[found["rule"] == "hang"].itertuples()
    assert hang.subject == str(culprit)
    assert f" {call}" in hang.message
    assert words in hang.message
    assert found["caused_by"].isna().sum() == 1
    assert table(folder, "hangs.collectives").groupby("rank").size().tolist() == entries


@pytest.mark.parametrize(
    ("path", "subjects"),
    [
        ("healthy", []),
        ("nccl_info_healthy", []),
        ("nccl_gil_held", ["10", "15"]),
        ("nccl_gpu_error", ["12", "14"]),
        ("loader_stuck/fr_json", ["2"]),
        ("loader_stuck/stacks", ["2"]),
        ("loader_stuck/stacks_json", ["2"]),
        ("loader_stuck/job.log", ["undecided"]),
        ("cascade_2x2/fr", ["3"]),
        ("pipeline_p2p/fr", []),
        ("written/one_rank_behind.log", ["5"]),
        ("written/op_differs.log", ["0"]),
        ("written/subgroup.log", ["undecided"]),
        ("written/all_ranks_socket.log", ["undecided"]),
        ("written/ib_error.log", ["undecided"]),
        ("written/ras_mismatch.txt", ["undecided"]),
        ("written/ras_dead.txt", ["6"]),
    ],
)
def test_verdicts(samples, path, subjects):
    assert verdict(samples / "hangs" / path) == subjects


def test_figures(samples):
    hangs = samples / "hangs"
    assert len(table(hangs / "nccl_gil_held", "hangs.collectives")) == 216
    assert len(table(hangs / "nccl_gpu_error", "hangs.collectives")) == 289
    ninth = table(hangs / "nccl_info_healthy", "hangs.ranks").set_index("rank").loc[9]
    assert (ninth["host"][-8:], ninth["bus_id"]) == ("worker-1", "0000:10:1d.0")
    assert states(hangs / "written/subgroup.log") == {6: "suspect", 4: "waiting", 5: "waiting", 7: "waiting"}
    assert table(hangs / "written/damaged", "overview.files")["status"].tolist() == [*["failed"] * 3, "ok"]


def test_a_lost_gpu_is_the_one_root(samples):
    found = findings(samples / "hangs/written/gpu_lost").query("severity != 'info'")
    assert found.loc[found["caused_by"].isna(), "title"].tolist() == ["node02 GPU 9b:00 fell off the bus (Xid 79)"]
    assert sorted(found["rule"]) == ["crash", "gpu_fault", "hang"]
