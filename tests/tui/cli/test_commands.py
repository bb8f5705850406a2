import csv
import io
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import parsers
from parsers.core.model.registry import all_views
from tests.logs import scale_line, scale_log

ROOT = Path(__file__).parents[3]


def program(*arguments, **keywords):
    return subprocess.run(
        [sys.executable, "-m", "tui", *map(str, arguments)], capture_output=True, cwd=ROOT, **keywords
    )


def test_every_format_holds_the_same_rows_in_full_precision(gpulens, write):
    log = write(scale_log())
    expected = parsers.load(log).table("scales.layers")[["layer", "count", "scale_cv"]]
    readers = {"csv": lambda p: pd.read_csv(p, converters={"scale_cv": float}), "parquet": pd.read_parquet}
    readers["json"] = lambda p: pd.DataFrame(json.loads(Path(p).read_text()))
    for suffix, read in readers.items():
        gpulens("export", "scales.layers", log, "-o", f"o.{suffix}", "--columns", "layer,count,scale_cv")
        pd.testing.assert_frame_equal(read(f"o.{suffix}"), expected, check_exact=True)


def test_selection_flags(gpulens, write):
    flags = ["--where", "layer!~.4.", "--sort", "amax_max", "--desc", "--top", "2", "--columns", "layer"]
    assert (
        gpulens("export", "scales.layers", write(scale_log(layers=5)), *flags).out
        == "layer\r\nblocks.3.ffn\r\nblocks.2.ffn\r\n"
    )


def test_nan_is_null_in_json_and_told_from_unknown_in_csv(gpulens, write):
    log = write("nvfp4\tprovided\ta\tnan\t-\t(1,)\nnvfp4\tdynamic\ta\t-inf\tinf\t(1,)\n")
    export = ["export", "scales.records", log, "--columns", "scale,amax"]
    assert gpulens(*export, "--as", "json").json == [{"scale": None, "amax": None}] * 2
    assert gpulens(*export).out == "scale,amax\r\nnan,\r\n-inf,inf\r\n"


def test_no_rows_is_a_header_or_an_empty_array(gpulens, tmp_path):
    assert gpulens("export", "overview.problems", tmp_path).out == "path,line,problem,text\r\n"
    assert gpulens("export", "overview.findings", tmp_path, "--as", "json").json == []


@pytest.mark.parametrize(
    ("name", "in_csv", "in_markdown"),
    [
        ("=SUM(A1)", "'=SUM(A1)", "=SUM(A1)"),
        ('@a,"b"c', '\'@a,"b"c', '@a,"b"c'),
        ("a\x07|[b](c)<i>_d_", "a\\x07|[b](c)<i>_d_", r"a\\x07\|\[b\](c)\<i\>\_d\_"),
    ],
)
def test_text_stays_text(gpulens, write, name, in_csv, in_markdown):
    export = ["export", "scales.layers", write(scale_line(name, 1)), "--columns", "layer"]
    assert list(csv.reader(io.StringIO(gpulens(*export).out)))[1] == [in_csv]
    assert gpulens(*export, "--as", "md").out.splitlines()[2] == f"| {in_markdown} |"
    assert gpulens(*export, "--as", "json").json == [{"layer": name}]
    assert name.replace("\x07", "\\x07") in gpulens("show", *export[1:]).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "scales.layer", "log.txt"], "Did you mean scales.layers?"),
        (["export", "kernels.ranks", "log.txt"], "nothing in log.txt for kernels"),
        (["export", "scales.layers", "missing"], "missing: no such file"),
        (["export", "scales.layers", "--sort", "x"], "Its columns are run, layer"),
        (["export", "scales.layers", "--margin", "x"], "--margin 'x': expected a number"),
        (["export", "scales.layers", "-o", "a.xlsx"], "no format goes with .xlsx"),
        (["export", "scales.layers", "-o", "no/a.csv"], "cannot write no/a.csv: no such file"),
        (["export", "scales.layers", "-o", "link.csv"], "is one of the inputs"),
        (["export", "scales.layers", "--kind", "x"], "no kind 'x'"),
        (["export", "--nonsense"], "No such option"),
        (["demo", "--write", "."], "is not empty"),
        (["exprot"], "exprot: no such file"),
    ],
)
def test_a_wrong_call_exits_2_and_says_why(gpulens, write, tmp_path, arguments, message):
    (tmp_path / "link.csv").symlink_to(write(scale_log()))
    ran = gpulens(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert (tmp_path / "log.txt").read_text() == scale_log()


def test_damage_is_said_on_stderr_and_exits_0(gpulens, write):
    ran = gpulens("export", "scales.records", write(scale_log()[:-9]), "--as", "json")
    assert (ran.code, len(ran.json)) == (0, 11)
    assert "is partial (11 records read, 1 skipped): line 12: the last line is cut short" in ran.err


def test_without_a_terminal_the_findings_and_files_are_printed(gpulens, write):
    write(scale_line("wild", 1) + scale_line("wild", 99))
    out = gpulens().out
    assert out.startswith("warning unstable_layer: wild is unstable")
    assert "log.txt  scales  scale log" in out


def test_show_prints_the_table_and_its_chart(gpulens, write):
    out = gpulens("show", "scales.layers", write(scale_log()), "--sort", "layer").out
    assert out.splitlines()[1].startswith("blocks.0.ffn")
    assert "─ blocks.0.ffn · scale · n 4" in out


@pytest.mark.parametrize(
    ("text", "flags", "code"),
    [
        (scale_log(), ["--fail-on", "warning"], 0),
        (scale_line("a", 1) + scale_line("a", 99), [], 0),
        (scale_line("a", 1) + scale_line("a", 99), ["--fail-on", "warning"], 1),
        (scale_line("a", float("nan")), [], 1),
    ],
)
def test_check(gpulens, write, text, flags, code):
    assert gpulens("check", write(text), *flags).code == code


@pytest.mark.parametrize(
    ("name", "argument", "code"), [("job/a.log", "job/a.log", 1), ("job/41.err", "job", 1), ("job/nohup.out", "job", 1)]
)
def test_a_job_that_died_before_its_first_step(gpulens, write, name, argument, code):
    write('Traceback (most recent call last):\n  File "train.py", line 3\nImportError: no flash\n', name)
    assert gpulens("check", argument).code == code


def test_a_folder_for_each_rank_is_one_job(gpulens, demo, write):
    for rank in range(8):
        write((demo / f"traces/rank{rank}.pt.trace.json.gz").read_bytes(), f"job/rank_{rank}/trace.json.gz")
    rows = gpulens("check", "job", "--as", "json").json
    assert [(row["run"], row["subject"]) for row in rows if row["rule"] == "straggler"] == [("job", "5")]


def test_check_as_markdown(gpulens, write):
    lines = gpulens("check", write(scale_line("a", float("nan"))), "--as", "md").out.splitlines()
    assert lines[0].startswith("| severity | kind | run | rule | subject | message |")
    assert lines[2].startswith("| error | scales |")


def test_views_lists_every_view(gpulens):
    assert {row["view"] for row in gpulens("views", "--as", "json").json} == set(all_views())
    assert "lateness_ms" in gpulens("views").out


def test_the_demo_is_seeded_and_each_planted_fault_is_found(gpulens, demo, tmp_path):
    gpulens("demo", "--write", "again")
    files = [path for path in demo.rglob("*") if path.is_file()]
    assert files
    assert all((tmp_path / "again" / path.relative_to(demo)).read_bytes() == path.read_bytes() for path in files)
    found = {(row["rule"], row["subject"].rpartition("/")[2]) for row in gpulens("check", demo, "--as", "json").json}
    assert {("unstable_layer", "blocks.7.ffn.2"), ("straggler", "5"), ("slow_link", "all_reduce_0_3.log")} <= found
    rules = {rule for rule, _ in found}
    assert {"slow_shape", "quantisation_loss", "loss_spike", "restart", "non_finite", "gpu_idle"} <= rules


def test_stdin():
    ran = program("export", "scales.layers", "-", "--columns", "run,count", input=scale_log(1).encode())
    assert ran.stdout == b"run,count\r\nstdin,4\r\n"


def test_output_replaces_neither_an_unreadable_input_nor_stdin(gpulens, write):
    broken = write(b"\x1f\x8b\x08 broken", "job/rank1.json.gz")
    assert "is one of the inputs" in gpulens("export", "overview.files", "job", "--as", "csv", "-o", broken).err
    log = write(scale_log(), "in.csv")
    with log.open() as stdin:
        assert program("export", "scales.layers", "-", "-o", log, stdin=stdin).returncode == 2


@pytest.mark.parametrize(
    ("command", "code"),
    [("export scales.records", 0), ("show scales.records", 0), ("check", 1), ("check --as md", 1)],
)
def test_a_closed_pipe_ends_quietly_and_keeps_a_gates_verdict(write, command, code):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "tui", *command.split(), write(scale_line("a", float("nan")) * 500)]
    ran = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (code, b"")


@pytest.mark.parametrize(("command", "code"), [("check", 1), ("export scales.layers", 0), ("export kernels.ranks", 2)])
def test_a_closed_stderr_keeps_the_exit_code(write, command, code):
    reader, writer = os.pipe()
    os.close(reader)
    cut_short = write(scale_line("a", float("nan")) + scale_line("a", 1)[:-12])
    ran = subprocess.run(
        [sys.executable, "-m", "tui", *command.split(), cut_short], stdout=writer, stderr=writer, cwd=ROOT
    )
    os.close(writer)
    assert ran.returncode == code


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], "numpy pandas pyarrow textual"), (["show", "scales.layers", "-"], "textual")],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    ran = program(*arguments, input=scale_log().encode(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & set(unwanted.split())


def test_a_users_parsers_module_does_not_stop_the_command(write):
    folder = write("raise SystemExit('shadowed')", "theirs/parsers.py").parent
    write("", "theirs/tui/__init__.py")
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"}
    start = f"import runpy; runpy.run_path({str(ROOT / 'tui/launcher.py')!r})['main']()"
    ran = subprocess.run(
        [sys.executable, "-P", "-c", start, "--version"], env=environment, capture_output=True, text=True
    )
    assert ran.stdout == f"gpulens {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n"


def test_shell_completion_knows_the_views():
    words = {"_GPULENS_COMPLETE": "complete_bash", "COMP_WORDS": "gpulens export kernels.rank", "COMP_CWORD": "2"}
    assert program(env=os.environ | words).stdout.split() == [b"kernels.ranks"]


def test_check_folds_jobs_that_died_alike(gpulens, write):
    for job in range(12):
        write('Traceback (most recent call last):\n  File "a.py", line 3\nImportError: no flash\n', f"jobs/{job}.err")
    first, second = gpulens("check", "jobs").out.splitlines()
    assert first.startswith("error crash in 12 jobs")
    assert second.endswith("in jobs/0.err, jobs/1.err, jobs/2.err and 9 more")


@pytest.mark.parametrize(
    ("files", "strict_code", "unread"),
    [({"a.log": scale_log()}, 0, False), ({"a.log": scale_log(), "b.log": "?\n"}, 1, True), ({"a.txt": "?"}, 1, False)],
)
def test_check_strict(gpulens, write, files, strict_code, unread):
    for name, text in files.items():
        write(text, f"job/{name}")
    lenient = gpulens("check", "job")
    assert lenient.code == 0
    assert ("1 file that may matter (job/b.log)" in lenient.out) == unread
    assert gpulens("check", "job", "--strict").code == strict_code


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(gpulens, write, mode):
    output = write("old", "out.csv")
    output.chmod(mode)
    assert gpulens("export", "scales", write(scale_log()), "-o", output).code == 0
    assert output.stat().st_mode & 0o777 == mode


def test_leading_zeros_do_not_change_the_order(gpulens, write):
    log = write("".join(scale_line(layer, 20) for layer in ("blk_20", "blk_010", "blk_9")))
    ran = gpulens("export", "scales", log, "--sort", "layer", "--columns", "layer")
    assert ran.out.split() == ["layer", "blk_9", "blk_010", "blk_20"]
