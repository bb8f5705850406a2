import pytest

import parsers


class Read:
    """A workspace's tables by their short names."""

    def __init__(self, *paths):
        self.workspace = parsers.load(paths, cache=False)

    def __getattr__(self, view):
        kind = "overview" if view in ("files", "problems", "findings") else "training"
        return self.workspace.table(f"{kind}.{view}")

    def values(self, metric, column="value"):
        points = self.points
        return points.loc[points["metric"] == metric, column].tolist()

    @property
    def verdicts(self):
        findings = self.findings.query("kind != 'hangs'")
        return list(findings[["severity", "rule", "subject"]].itertuples(index=False, name=None))

    @property
    def run(self):
        (row,) = self.runs.to_dict("records")
        return row

    @property
    def setting(self):
        return dict(zip(self.settings["key"], self.settings["value"], strict=True))


@pytest.fixture
def load():
    return Read


@pytest.fixture
def read(tmp_path):
    """Writes a text, or some lines, to a file and reads that."""

    def write_and_read(*lines, text=None):
        path = tmp_path / "job.log"
        path.write_bytes(("\n".join([*lines, ""]) if text is None else text).encode())
        return Read(path)

    return write_and_read
