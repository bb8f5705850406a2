import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tui.cli.main import main
from tui.demo import write_demo

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GPULENS_CACHE_DIR", str(folder))
    monkeypatch.delenv("GPULENS_NO_CACHE", raising=False)
    return folder


@pytest.fixture(scope="session")
def samples():
    """Real logs, which are not part of the project."""
    if not (SHARED / "samples").is_dir():
        pytest.skip("the real sample logs are not beside this checkout")
    return SHARED / "samples"


@pytest.fixture(scope="session")
def expected(samples):
    """What the original scripts, and PyTorch, make of some samples."""
    return samples.parent / "expected"


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "demo"
    write_demo(folder)
    return folder


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def gpulens(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, with `tmp_path` as its working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Ran(code, *capfd.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a new file, and gives its path."""

    def written(content, name="log.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written
