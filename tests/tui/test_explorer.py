"""The explorer's keys."""

import shlex
import shutil
import subprocess
import threading

import pytest

from parsers.core.model.registry import all_tabs, all_views
from parsers.core.tables.query import Query
from tests.logs import gemm_log, scale_line, scale_log
from tests.tui.driver import exploring
from tui.demo import OPTIONS
from tui.export.saving import Export


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log(write):
    return write(scale_log(layers=40))


async def test_one_kind_opens_on_its_tab_and_several_on_the_overview(write, log):
    async with exploring(log) as user:
        assert user.lines[1].startswith("─ Layers · Calibration")
        await user.press("5")
        assert "Nothing here. This tab shows" in user.screen
    async with exploring(log, write(gemm_log([("1x2x3", 4)]), "mm.out")) as user:
        assert "No findings" in user.screen


async def test_sorting_moving_and_the_chart_that_follows(log):
    async with exploring(log) as user:
        await user.press("[")
        assert user.column("layer")[8:12] == ["blocks.8.ffn", "blocks.9.ffn", "blocks.10.ffn", "blocks.11.ffn"]
        await user.press("G", "k")
        assert "─ blocks.38.ffn · scale · n 4 · p50" in user.screen
        assert "row 39 of 40" in user.lines[-1]
        await user.press("s")
        assert user.row["layer"] == "blocks.39.ffn"
        assert "layer▼" in user.lines[3]


async def test_the_key_column_and_header_stay_in_view(log):
    async with exploring(log) as user:
        await user.press("[", "$", "pagedown", "pagedown")
        assert user.lines[3].startswith("‹ layer▲")
        assert user.lines[3].endswith("non finite")
        assert user.lines[4].startswith("  blocks.1")


async def test_log_scale_and_bins(log):
    async with exploring(log) as user:
        await user.press("L")
        assert "log counts" in user.screen
        await user.press("+")
        assert "24 bins" in user.screen
        await user.press("-", "-")
        assert "12 bins" in user.screen


async def test_filters_have_errors_completion_and_history(log):
    async with exploring(log) as user:
        await user.filter("lyer=x")
        assert "has no column 'lyer'. Its columns are run, layer" in user.screen
        await user.press("ctrl+u", "c", "o", "tab")
        await user.type(">0 blocks.3")
        await user.press("enter")
        assert "row 1 of 11 (40 in all)" in user.lines[-1]
        await user.press("escape")
        assert "row 1 of 40" in user.lines[-1]
        await user.press("/", "up", "enter")
        assert "/ count>0 blocks.3" in user.screen


async def test_enter_goes_down_to_the_line_and_escape_returns_to_the_same_place(log):
    async with exploring(log) as user:
        await user.press("[", "j", "j", "l")
        before = user.screen
        await user.press("enter", "j", "enter")
        assert (user.row["line"], user.row["text"]) == (43, log.read_text().splitlines()[42])
        await user.press("escape", "q")
        assert user.screen == before
        user.burst("q")
        await user.has_quit()


@pytest.fixture
def held(monkeypatch):
    """Holds a function back, as a large file would, until the event is set."""

    def hold(owner, name):
        go = threading.Event()
        original = getattr(owner, name)

        def when_released(*arguments, **keywords):
            assert go.wait(60)
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, when_released)
        return go

    return hold


async def test_neither_details_nor_quitting_loses_an_export(log, tmp_path, held):
    async with exploring(log) as user:
        go = held(Export, "write")
        await user.type("Ei")
        await user.until(lambda: "Details" in user.screen)
        await user.type("qq")
        await user.until(lambda: "Quitting when the export is written" in user.screen)
        go.set()
        await user.has_quit()
    assert len(list(tmp_path.glob("gpulens-*.json"))) == 1


async def test_keys_typed_ahead_act_on_the_rows_asked_for(log, tmp_path, held):
    async with exploring(log) as user:
        go = held(Query, "apply")
        await user.type("V]eVjj")
        go.set()
        await user.settle()
        assert user.row["block"] == "blocks.2"
    (exported,) = tmp_path.glob("gpulens-scales-records-*.csv")
    assert exported.read_text().splitlines()[1].split(",")[1] == "160"


async def test_a_burst_of_keys_during_loading_reaches_the_dialogs_that_it_opens(demo, tmp_path):
    keys = [*"5!", "enter", *"/op~gather", "enter", "x", "down", "right", "enter"]
    # One run of traces: `!` goes by the cursor's run, and the cursor stays on whichever was read first.
    folder = shutil.copytree(demo, tmp_path / "demo", ignore=shutil.ignore_patterns("traces-one-gpu"))

    async with exploring(folder, typed_ahead=keys) as user:
        assert (set(user.column("last_rank")), set(user.column("op"))) == ({5}, {"all_gather"})
    assert len(list(tmp_path.glob("gpulens-kernels-collectives-*.json"))) == 1


async def test_quitting_does_not_wait_behind_a_held_key(log, held, monkeypatch):
    monkeypatch.setattr("tui.explorer.typeahead._STUCK_SECONDS", 0)
    async with exploring(log) as user:
        go = held(Query, "apply")
        await user.type("Vj")
        user.burst("q")
        await user.has_quit()
        go.set()


async def test_a_new_kind_does_not_change_the_tab(write, monkeypatch):
    monkeypatch.setattr("tui.explorer.state.session.POLL_SECONDS", 0.02)
    async with exploring(write(scale_log(), "job/a.txt").parent, follow=True) as user:
        write(gemm_log([("1x2x3", 4)]), "job/b.out")
        await user.until(lambda: len(user.explorer.state.session.workspace.kinds) == 2)
        await user.settle()
        assert user.lines[1].startswith("─ Layers")


async def test_details_help_columns_and_palette(log):
    async with exploring(log, size=(100, 50)) as user:
        await user.press("i")
        assert "distinct 40" in user.words
        assert str(user.row["scale_cv"]) in user.screen
        await user.press("escape", "?")
        assert "sort down by the cursor's column" in user.screen
        await user.press("escape", "c", "a", "a", "j", "space", "enter")
        assert user.lines[2].strip("│ ") == "layer"
        await user.press("ctrl+p")
        await user.type("calib")
        await user.press("enter")
        assert "input scale" in user.lines[3]


async def test_dials_and_settings_change_the_rows(log):
    async with exploring(log) as user:
        await user.press("v")
        before = user.row["input_scale"]
        await user.press("}")
        assert user.row["input_scale"] == pytest.approx(before / 1.08 * 1.1)
        assert "Steps" not in user.screen
        await user.press("ctrl+p", *"scales.st", "enter")
        assert "give --steps N" in user.screen
        await user.press("O", "x", "enter")
        assert "expected a whole number" in user.screen
        await user.press("backspace", "2", "enter")
        assert user.column("step")[:3] == [0, 1, 0]


async def test_the_copied_command_gives_the_exported_bytes(write, gpulens, tmp_path):
    async with exploring(write(scale_log(layers=12), "it's a [log].txt")) as user:
        await user.press("v", ")", "l", "]")
        await user.filter("layer!~'s.1'")
        await user.press("e", "Y")
        command = user.app.clipboard
        await user.press("y")
        assert user.app.clipboard.startswith("blocks.9.ffn\tnvfp4\t0.0")
    (exported,) = tmp_path.glob("gpulens-*.csv")
    assert "--percentile 99.99" in command
    assert gpulens(*shlex.split(command)[1:]).out.encode() == exported.read_bytes()


async def test_a_hostile_name_is_quoted_in_the_copied_command(write):
    name = "$(touch x)`y`;'\x1b[2J.txt"
    write(scale_log(), name)
    async with exploring(name) as user:
        await user.press("Y")
        command = user.app.clipboard
    assert command.isprintable()
    echoed = subprocess.run(["bash", "-c", f'gpulens() {{ printf %s "$3"; }}; {command}'], capture_output=True)
    assert echoed.stdout == name.encode()


async def test_exports_never_overwrite(log, tmp_path):
    async with exploring(log) as user:
        await user.press("e", "e", "E")
        assert "Wrote 40 rows to" in user.screen
        assert "\n scp " in user.screen
        assert sorted(path.suffix for path in tmp_path.glob("gpulens-*")) == [".csv", ".csv", ".json"]
        await user.press("x", "ctrl+u")
        await user.type("log.txt")
        await user.press("enter")
        assert "exists already" in user.words
    assert log.read_text() == scale_log(layers=40)


async def test_a_full_disk_gives_a_message_and_another_try(log, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    async with exploring(log) as user:
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            await user.press("e")
        assert "no space left on device" in user.words
        assert list(tmp_path.iterdir()) == [log]
        await user.press("ctrl+u")
        await user.type("one.md")
        await user.press("down", "down", "left", "enter")
    assert len((tmp_path / "one.md").read_text().splitlines()) == 3


async def test_open_completes_paths(log, write):
    write(gemm_log([("1x2x3", 4)]), "bench/mm.out")
    async with exploring(log) as user:
        await user.press("o", "z", "enter")
        assert "z: no such file or folder" in user.screen
        await user.press("backspace", "b", "tab", "tab", "enter", "6")
        assert user.row["run"] == "bench/mm.out"


async def test_following_keeps_cursor_sort_and_filter(write, monkeypatch):
    monkeypatch.setattr("tui.explorer.state.session.POLL_SECONDS", 0.02)
    log = write(scale_line("keep.b", 1) + scale_line("keep.c", 1) + scale_line("drop", 1))
    async with exploring(log) as user:
        await user.filter("keep")
        await user.press("[", "j", "f")
        with log.open("a") as file:
            file.write(scale_line("keep.a", 1) + "nvfp4\tdynamic\tkeep.half")
        await user.until(lambda: "keep.a" in user.screen)
        assert (user.column("layer"), user.row["layer"]) == (["keep.a", "keep.b", "keep.c"], "keep.c")
        assert "following" in user.lines[-1]
        assert "partial" not in user.screen


async def test_markup_and_controls_in_names_are_shown_as_text(write):
    name = "[/x][bold]a\x07b\x9b1m"
    async with exploring(write(scale_line(name, 1) + scale_line(name, 99), "[red].txt")) as user:
        for keys in ([], ["i"], ["escape", "enter"], ["enter"], ["1"], ["v"]):
            await user.press(*keys)
            assert all(line.isprintable() for line in user.lines)
            assert "[/x][bold]" in user.screen or "[red].txt" in user.screen


async def test_a_fault_in_one_view_leaves_the_others_working(log, monkeypatch):
    monkeypatch.setattr("parsers.scales.rows.share_above", lambda *_: 1 / 0)
    async with exploring(log) as user:
        await user.press("v")
        assert "ZeroDivisionError" in user.screen
        await user.press("V")
        assert "row 1 of 40" in user.lines[-1]


async def test_ascii_and_resizing(demo):
    async with exploring(demo / "input_scales.txt", ascii=True) as user:
        await user.press("?", "escape", "n")
        assert user.screen.isascii()
        await user.resize(250, 70)
        assert len(user.explorer.chart.drawn.figures) > 3
        await user.resize(30, 8)
        assert "ffn.2" in user.screen


@pytest.mark.parametrize("kind", [tab.kind for tab in all_tabs()])
async def test_every_view_draws_every_chart_and_drills(demo, kind):
    async with exploring(demo, options=OPTIONS) as user:
        for name, view in all_views().items():
            if name.startswith(kind):
                user.explorer.action_view(name)
                await user.settle()
                for key in [*"n" * (len(view.charts) + 1), "enter"]:
                    await user.press(key)
                    assert "A fault in gpulens" not in user.screen, (name, key)
                    assert "No row passes" not in user.screen, (name, key)


async def test_every_finding_leads_to_evidence(demo):
    async with exploring(demo) as user:
        await user.press("v")
        rules = user.column("rule")
        assert rules
        for _ in rules:
            await user.press("enter")
            assert len(user.explorer.table.sheet) > 0
            await user.press("escape", "j")
