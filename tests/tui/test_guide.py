"""What a user does in `gpulens demo`, in a few keys each."""

import csv

import pytest

from tests.tui.driver import exploring


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def test_find_the_straggler_and_export_its_collectives(demo, tmp_path):
    async with exploring(demo) as user:
        await user.press("5")
        assert "Rank 5" in user.lines[1]
        await user.press("!", "enter", "e")
    (exported,) = tmp_path.glob("gpulens-kernels-collectives-*.csv")
    assert {row["last_rank"] for row in csv.DictReader(exported.read_text().splitlines())} == {"5"}


async def test_export_the_unstable_layers(demo, tmp_path):
    async with exploring(demo) as user:
        await user.press("2", "!", "x", "down", "left", "enter")
        assert "Wrote 1 row to" in user.screen
    (exported,) = tmp_path.glob("gpulens-scales-calibration-unstable-*.txt")
    assert exported.read_text() == "blocks.7.ffn.2\n"


async def test_find_the_first_nan_and_read_the_lines_around_it(demo):
    lines = (demo / "train_nan.log").read_text().splitlines()
    async with exploring(demo) as user:
        await user.press("enter")
        assert user.row["text"] == next(line for line in lines if "grad norm: nan" in line)
        await user.press("w")
        assert "number of nan iterations" in user.screen


async def test_choose_a_format_for_the_worst_tensor(demo):
    async with exploring(demo) as user:
        await user.press("3", "!", "enter")
        table = user.explorer.table.sheet.table
        assert (table.name, set(user.column("layer"))) == ("tensors.formats", {"blocks.2.mlp.down"})
        reaching = table.frame[table.frame["sqnr_db"] >= 30]
        marked = table.frame[table.frame["cheapest"]]
        assert len(marked) == 1
        assert marked["format"].tolist() == reaching.nsmallest(1, "bits_per_value")["format"].tolist()


async def test_find_what_got_slower_between_two_runs(demo):
    async with exploring(demo) as user:
        await user.press("6", "V", "V", "V", "b")
        assert user.row["status"] == "worse"
        assert "_3" in user.row["run"]
        assert user.row["percent"] == pytest.approx(-50, abs=3)
        assert "slower than all_reduce_0_1.log" in user.lines[1]
