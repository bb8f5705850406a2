"""Each limit, at its real size, in a process with a cap on memory and processor time."""

import gzip
import json
import resource
import subprocess
import sys

import pytest
import zstandard

import parsers
from tests.logs import scale_log

MB = 1 << 20


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    resource.setrlimit(resource.RLIMIT_DATA, (2000 * MB, 2000 * MB))


def file_row(path):
    command = [sys.executable, "-m", "tui", "export", "overview.files", path, "--as", "json", "--jobs", "1"]
    (row,) = json.loads(subprocess.run(command, capture_output=True, check=True, preexec_fn=capped).stdout)
    return row


def test_line_length(write):
    row = file_row(write(gzip.compress(scale_log().encode() + b"x" * (40 * MB) + b"\n" + scale_log().encode(), 1)))
    assert (row["status"], row["records"]) == ("partial", 24)
    assert "line 13: longer than the limit of 16 MB" in row["detail"]


def test_decompression_ratio(write):
    frame = zstandard.compress((b"x" * MB + b"\n") * 64)
    row = file_row(write(zstandard.compress(scale_log().encode()) + frame * 1000))
    assert (row["status"], row["records"]) == ("partial", 12)
    assert "limit of 1,000 to 1" in row["detail"]


def test_distinct_names(write):
    row = file_row(write("".join(f"dynamic\tl{n}\t0.1\t1\t()\n" for n in range(1_000_001))))
    assert (row["status"], row["detail"]) == ("failed", "has more than the limit of 1,000,000 distinct names")


def test_number_of_files(write, monkeypatch):
    monkeypatch.setattr("parsers.core.limits.FILES", 5)
    for number in range(9):
        folder = write(scale_log(), f"job/{number}.txt").parent
    files = parsers.load(folder).table("overview.files")
    assert files["status"].tolist() == ["failed", "ok", "ok", "ok", "ok"]
    assert "limit of 5 files" in files["detail"][0]


@pytest.mark.parametrize(("named", "status"), [(True, "ok"), (False, "skipped")])
def test_the_search_for_a_first_record_stops_unless_the_file_is_named(write, named, status):
    path = write(gzip.compress((b"~" * 999 + b"\n") * 40_000 + scale_log().encode(), 1), "job/out.gz")
    assert parsers.load(path if named else path.parent).table("overview.files")["status"].tolist() == [status]
