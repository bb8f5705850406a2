import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import PAGE, reference

ROOT = Path(__file__).parents[1]
PRINTED_TABLE = re.compile(r"^\$ gpulens (show (?:.*\\\n)*.*)\n((?:[^$`…\n].*\n)+)", re.MULTILINE)
PRINTED_TABLES = [found for page in sorted(ROOT.glob("docs/*.md")) for found in PRINTED_TABLE.findall(page.read_text())]


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "run: python -m docs.generate"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("command", "table"), PRINTED_TABLES, ids=[command.split()[1] for command, _ in PRINTED_TABLES]
)
def test_a_table_in_the_manual_is_what_its_command_prints(gpulens, demo, monkeypatch, command, table):
    monkeypatch.chdir(demo.parent)
    monkeypatch.setenv("COLUMNS", "120")
    printed = gpulens(*shlex.split(command.replace("\\\n", ""))).out
    assert printed.split()[: len(table.split())] == table.split()


def test_the_examples_for_developers_work_as_written(tmp_path):
    for package in ("parsers", "tui"):
        shutil.copytree(ROOT / package, tmp_path / package)
    page = (ROOT / "docs" / "development.md").read_text()
    for name, code in re.findall(r"```python\n# (parsers/[\w/]+\.py).*?\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with (tmp_path / name).open("a") as file:
            file.write(code)
    lines = ["3: TICK 1 loss 2.5;", "DISK /scratch 40%", "DISK /home 10%", "DISK /scratch 97%", "3: TICK 2 loss nan;"]
    (tmp_path / "job.out").write_text("\n".join(lines))

    def exported(view, columns):
        command = [sys.executable, "-m", "tui", "export", view, "job.out", "--columns", columns]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()[1:]

    assert exported("training.points", "step,value") == ["1,2.5", "2,nan"]
    assert exported("disks.mounts", "mount,peak_frac") == ["/scratch,0.97", "/home,0.1"]
    assert exported("overview.findings", "kind,rule") == ["training,non_finite", "disks,full_disk"]
