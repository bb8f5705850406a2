"""A short pass through every library. .ci/run also runs it on the lowest versions that are allowed."""

import bz2
import gzip
import lzma

import pytest
import zstandard

import parsers
from tests.logs import scale_log
from tests.parsers.kernels.simulator import Job
from tests.parsers.kernels.traces import findings


def test_every_view_of_the_demo_is_shown_and_exported(gpulens, demo):
    workspace = parsers.load(demo)
    assert [result.detail for result in workspace.results if result.damaged] == []
    for view in workspace.views():
        assert gpulens("show", view, demo, "--top", 2).code == 0
    for name in ("a.csv", "a.json", "a.md", "a.parquet"):
        assert gpulens("export", "kernels.ranks", demo, "-o", name).code == 0


def test_a_straggler_in_compact_traces(tmp_path):
    assert [finding.subject for finding in findings(Job(fault="slow GPU", culprit=3).write(tmp_path), "straggler")] == [
        "3"
    ]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_a_packed_log_from_windows(write, pack):
    log = write(pack(scale_log(layers=3, calls=4).encode("utf-16")))
    assert len(parsers.load(log).table("scales.records")) == 12
