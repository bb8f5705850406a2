"""Asking questions on the screen: jobs, groups, marks, charts, comparisons, the log, the mouse and the report."""

import csv
import random
import shlex

import numpy as np
import pytest

from parsers.core.tables.excerpt import spans_matching
from tests.logs import scale_line, scale_log, training_log
from tests.tui.driver import exploring
from tui.demo import OPTIONS
from tui.explorer.screens import keys
from tui.explorer.state.log import search_pattern

LOSSES = 2 + 1 / np.arange(1, 41)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def two_runs(write):
    write(training_log(LOSSES), "a.log")
    write(training_log(LOSSES - 0.01, learning_rate=0.2), "b.log")
    return "a.log", "b.log"


def exported(tmp_path):
    (path,) = tmp_path.glob("gpulens-*.csv")
    return path


async def test_several_jobs_open_on_their_list_and_one_on_its_causes(demo):
    async with exploring(demo) as user:
        assert user.row["job"].endswith("train_nan.log")
        assert "✖ loss is NaN at step 512" in user.screen
        await user.press("J", "enter")
        assert user.explorer.table.sheet.table.name == "overview.causes"
        assert "only train_nan.log" in user.lines[0]
        assert "5 Kern" not in user.lines[0]
        await user.press("tab")
        assert {run.rpartition("/")[2] for run in user.column("run")} == {"train_nan.log"}
        await user.press("escape")
        assert "5 Kern" in user.lines[0]


async def test_the_command_of_a_choice_of_jobs(demo, gpulens, tmp_path):
    async with exploring(demo) as user:
        await user.press("J", *"train_", "tab", "tab", "enter", "4", "e", "Y")
        assert len(set(user.column("run"))) == 2
        command = user.app.clipboard
    assert gpulens(*shlex.split(command)[1:]).out.encode() == exported(tmp_path).read_bytes()


async def test_the_banner_speaks_of_the_cursors_run(demo):
    async with exploring(demo) as user:
        await user.press("4")
        await user.filter("run~nan")
        assert "NaN at step 512" in user.lines[1]
        await user.filter("run~restarted")
        assert "NaN" not in user.lines[1]


async def test_the_row_that_a_finding_is_about_is_flagged(demo):
    async with exploring(demo / "traces") as user:
        await user.press("5", "v")
        assert [line.split()[1] for line in user.lines[3:12] if line.startswith("▲")] == ["5"]


async def test_groups_are_a_table_like_any_other(write, gpulens, tmp_path):
    amaxes = {"a": [1, 5], "b": [2, 3, 4], "c": [9]}
    log = write("".join(scale_line(layer, amax) for layer, values in amaxes.items() for amax in values))
    async with exploring(log) as user:
        await user.press("V")
        await user.filter("amax<9")
        await user.press("l", "F")
        assert (user.column("layer"), user.column("rows"), user.column("amax")) == (["b", "a"], [3, 2], [4, 5])
        assert user.column("share_frac") == [0.6, 0.4]
        await user.filter("rows=2")
        await user.press("e", "Y", "enter")
        assert user.column("amax") == [1, 5]
        command = user.app.clipboard
    assert gpulens(*shlex.split(command)[1:]).out.encode() == exported(tmp_path).read_bytes()


async def test_marked_curves_are_overlaid_and_marked_rows_exported(two_runs, tmp_path):
    async with exploring(two_runs[0]) as user:
        marked = [user.row["metric"]]
        await user.press("m")
        await user.filter("grad")
        marked.append(user.row["metric"])
        await user.press("m")
        assert [
            series.label.startswith(name)
            for series, name in zip(user.explorer.chart.figure.series, marked, strict=True)
        ] == [True] * 2
        await user.press("x", "enter", "M")
        assert "marked" not in user.lines[-1]
    assert [row["metric"] for row in csv.DictReader(exported(tmp_path).read_text().splitlines())] == marked


async def test_marks_stay_on_their_rows_when_the_log_grows(write):
    log = write(scale_line("b", 1) + scale_line("c", 1))
    async with exploring(log) as user:
        await user.press("[", "j", "m")
        log.write_text(scale_line("a", 1) + log.read_text())
        await user.press("r")
        assert [line.split()[1] for line in user.lines if line.startswith("●")] == ["c"]


async def test_the_charts_cursor_reads_each_curve_and_zoom_keeps_it_in_view(two_runs):
    async with exploring(*two_runs) as user:
        await user.press(",", ",")
        assert "step 39 ━ a.log 2.0256 ━ b.log 2.0156" in user.words
        await user.press("z", "z")
        assert "zoom ×4" in user.screen
        assert "step 39 ━" in user.words
        await user.press("n")
        assert "b.log − a.log" in user.screen


async def test_the_grid_has_the_main_metrics_of_both_runs(two_runs):
    async with exploring(*two_runs) as user:
        await user.press("d")
        charts = user.explorer.chart.figure.figures
        assert [chart.title for chart in charts][:2] == ["loss", "grad norm"]
        assert {len(chart.series) for chart in charts} == {2}


async def test_comparing_leads_with_the_answer_and_settings_give_their_diff(two_runs):
    async with exploring(*two_runs) as user:
        await user.press("b")
        assert "b.log ends with a loss of 2.015 at step 40, and a.log with 2.025." in user.words
        assert "lower at 40 of 40 logged steps" in user.words
        await user.press("escape", "v", "v", "b")
        assert [user.column(name) for name in ("key", "before", "after")] == [["lr"], ["0.1"], ["0.2"]]


async def test_a_log_is_read_like_in_less(write):
    lines = [f"line {number}" for number in range(1, 5001)]
    lines[2999] = lines[4499] = "Oops " + "x" * 150 + " the end"
    async with exploring(write(training_log([1, 2]) + "\n".join(lines) + "\n")) as user:
        await user.press("enter", "enter", "G")
        assert user.row["text"] == "line 5000"
        await user.press("/", *"oo+ps", "enter")
        assert (user.row["line"], user.lines[-2].strip()) == (3006, "Match 1 of 2")
        await user.press("n")
        assert user.row["line"] == 4506
        assert "the end" not in user.screen
        await user.press("N", "w")
        assert user.row["line"] == 3006
        assert "the end" in user.screen
        await user.press("&", *"oops", "enter")
        assert user.column("line") == [3006, 4506]


async def test_hiding_and_widening_a_column(write, tmp_path):
    name = "blocks." + "long." * 10
    async with exploring(write(scale_line(f"{name}a", 1) + scale_line(f"{name}b", 2))) as user:
        await user.press("V", "l")
        assert name not in user.lines[4]
        await user.press("_")
        assert name in user.lines[4]
        await user.press("H", "e")
        assert "blocks" not in user.lines[4]
    assert "layer" not in exported(tmp_path).read_text()


async def test_the_mouse(demo):
    async with exploring(demo / "traces", size=(120, 35)) as user:
        await user.click("Kernels")
        await user.click("Ranks")
        await user.click("compute  ")
        assert user.column("compute_ms") == sorted(user.column("compute_ms"), reverse=True)
        await user.click("▲    5")
        assert user.row["rank"] == 5
        await user.click("▲    5", times=2)
        assert "Ranks › " in user.screen


async def test_a_pin_and_its_note_are_in_the_report(two_runs, tmp_path):
    async with exploring(*two_runs) as user:
        await user.press("n", "P", *"<b>lower", "enter", "R", "enter")
        assert "Wrote the report" in user.screen
    (report,) = tmp_path.glob("gpulens-report-*.html")
    pinned = report.read_text().partition('<h2 id="Pinned">')[2].partition("<h2")[0]
    assert "<blockquote>&lt;b&gt;lower</blockquote>" in pinned
    assert "b.log − a.log" in pinned


async def test_a_key_that_does_nothing_here_says_so(write):
    async with exploring(write(scale_log())) as user:
        for key in "dwJM<!":
            await user.press(key)
            assert user.explorer._footer.notice, key


async def test_a_pane_that_was_too_short(demo):
    async with exploring(demo / "input_scales.txt") as user:
        await user.resize(80, 3)
        await user.press("v")
        await user.resize(80, 24)
        assert "input scale" in user.screen


LEAVES = {"q", "ctrl+z"}
KEYS_OF_EACH_SEED = 120
SIZES = [(20, 5), (31, 9), (80, 24), (91, 28), (160, 45), (200, 6), (24, 40)]


@pytest.mark.parametrize(("seed", "theme"), [(0, "dark"), (1, "ansi"), (2, "light")])
async def test_random_keys_and_sizes_never_crash(demo, seed, theme):
    chance = random.Random(seed)
    bound = [binding.key for binding in keys.BINDINGS if binding.key not in LEAVES]
    pool = [*bound, *"jjkhlGgvv", *["enter", "escape"] * 6, "ctrl+d", "pagedown", "dollar_sign"]
    async with exploring(demo, options=OPTIONS, theme=theme, ascii=theme == "ansi") as user:
        for _ in range(KEYS_OF_EACH_SEED):
            if chance.random() < 0.1:
                await user.resize(*chance.choice(SIZES))
            await user.press(chance.choice(pool))
            if user.app.screen is not user.explorer and chance.random() < 0.6:
                await user.press("escape")
            assert "A fault in gpulens" not in user.words
            assert "No chart" not in user.words


@pytest.mark.parametrize(
    ("search", "spans"), [("los+", [(2, 6), (8, 12)]), (r"(\w+\s*)+!", []), ("(?<=, )l", [(8, 9)]), ("Loss", [(2, 6)])]
)
def test_what_a_search_highlights(search, spans):
    assert spans_matching("é Loss, loss" + " and more" * 20, search_pattern(search)) == spans


async def test_a_comparison_takes_only_the_runs_that_the_filter_leaves(two_runs, write):
    write(training_log(LOSSES + 1), "other.txt")
    async with exploring(*two_runs, "other.txt") as user:
        await user.filter(".log")
        await user.press("g", "b")
        assert set(user.column("run")) == {"b.log"}
