"""A damaged file gives every intact record, and a problem that names the file, the place and the cause."""

import bz2
import gzip
import lzma
import os
import tarfile
import zlib

import pytest
import zstandard

import parsers
from parsers.core.loading.files import read_file
from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings
from parsers.core.loading.tasks import Task
from parsers.core.monitor import Monitor
from tests.logs import gemm_log, scale_log

LOG = scale_log(layers=50, calls=100)


def outcome(path):
    workspace = parsers.load(path)
    return workspace.table("scales.records"), workspace.table("overview.problems"), workspace


def statuses(path):
    files = parsers.load(path).table("overview.files").fillna({"detail": ""})
    return {row.path.rpartition("/")[2]: (row.status, row.detail) for row in files.itertuples()}


def test_a_cut_number_is_never_read(write):
    workspace = parsers.load(write(gemm_log([("1x2x3", 10)]) + "Throughput (in TFLOP/s) for 4x5x6: 25"))
    assert workspace.table("throughput.gemm")["tflops"].tolist() == [10]
    (problem,) = workspace.table("overview.problems").itertuples()
    assert problem.line == 4
    assert "cut short" in problem.problem


@pytest.mark.parametrize(("ending", "status"), [("nvfp4\tdy", "partial"), ("All done", "ok")])
def test_a_last_line_is_damage_only_if_it_begins_like_a_record(write, ending, status):
    assert statuses(write(scale_log() + ending))["log.txt"][0] == status


@pytest.mark.parametrize(
    ("compress", "decompressor"),
    [
        (gzip.compress, lambda: zlib.decompressobj(31)),
        (lzma.compress, lzma.LZMADecompressor),
        (lambda text: bz2.compress(text, 1), bz2.BZ2Decompressor),
        (zstandard.compress, lambda: zstandard.ZstdDecompressor().decompressobj()),
    ],
    ids=["gzip", "xz", "bz2", "zstd"],
)
def test_a_cut_compressed_file_keeps_all_that_can_be_decoded(write, compress, decompressor):
    packed = compress(LOG.encode())
    cut = packed[: len(packed) * 3 // 4]
    records, problems, workspace = outcome(write(cut))
    assert len(records) == decompressor().decompress(cut).count(b")") > 1000
    assert problems["problem"].str.contains("ends in the middle").any()
    assert workspace.table("overview.findings")[["severity", "rule"]].iloc[-1].tolist() == ["warning", "damaged_file"]


def test_corruption_keeps_what_came_before_it(write):
    packer = zlib.compressobj(wbits=31)
    good = packer.compress(LOG.encode()) + packer.flush(zlib.Z_FULL_FLUSH)
    records, problems, _ = outcome(write(good + b"\xff" * 500))
    assert len(records) == 5000
    assert problems["problem"].str.contains("corrupt").any()


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress, zstandard.compress])
def test_a_later_member_that_begins_badly_is_reported(write, compress):
    packed = compress(LOG.encode())
    records, problems, _ = outcome(write(packed + b"\xff" * 20 + packed[20:]))
    assert len(records) == 5000
    assert "corrupt" in problems["problem"].iloc[-1]


def test_a_later_xz_member_keeps_what_precedes_its_corruption(write):
    packed = lzma.compress(scale_log(calls=100).encode())
    cut = len(packed) * 3 // 4
    before_the_damage = lzma.LZMADecompressor().decompress(packed[:cut]).count(b"\n")
    records, _, _ = outcome(write(packed + packed[:cut] + b"\xff" * 100))
    assert len(records) >= 300 + before_the_damage > 400


def test_a_bz2_block_that_fails_its_checksum_gives_no_records(write):
    packed = bytearray(bz2.compress(scale_log(calls=100).encode()))
    packed[10] ^= 1  # in the block's checksum
    assert statuses(write(bytes(packed)))["log.txt"][0] == "failed"


def test_a_wrong_checksum_is_reported(write):
    packed = gzip.compress(LOG.encode())
    assert "corrupt" in statuses(write(packed[:-8] + bytes(4) + packed[-4:]))["log.txt"][1]


def test_nuls_cost_only_the_line_that_they_cut(write):
    lines = scale_log().splitlines(keepends=True)
    records, problems, _ = outcome(write("".join(lines[:5]) + lines[5][:-20] + "\0" * 5_000_000 + "".join(lines[6:])))
    assert len(records) == 11
    assert [(row.line, row.problem[:9]) for row in problems.itertuples()] == [(6, "NUL bytes")]


def test_nuls_at_the_end_are_reported(write):
    records, problems, _ = outcome(write(scale_log() + "\0" * 4096))
    assert (len(records), problems["line"].tolist()) == (12, [13])


def test_a_cut_archive_keeps_its_first_members_and_part_of_the_last(write, tmp_path):
    with tarfile.open(tmp_path / "job.tar", "w") as archive:
        for name in ("a.txt", "b.txt"):
            archive.add(write(LOG, name), name)
    path = write((tmp_path / "job.tar").read_bytes()[: len(LOG) * 3 // 2], "cut.tar")
    counts = outcome(path)[0]["run"].value_counts()
    assert counts[f"{path}/a.txt"] == 5000
    assert 2400 < counts[f"{path}/b.txt"] < 2500
    assert statuses(path)["b.txt"][0] == "partial"


def test_nothing_in_a_folder_stops_the_rest(write, tmp_path):
    folder = write(scale_log(), "job/good.txt").parent
    (folder / "loop").symlink_to(folder)
    (folder / "self").symlink_to("self")
    (folder / "gone").symlink_to("nowhere")
    (folder / "zero").symlink_to("/dev/zero")
    os.mkfifo(folder / "fifo")
    write("", "job/empty.err")
    write(bytes(range(256)) * 50, "job/core")
    write(f'EXAMPLE = """\n{scale_log()}"""', "job/code.py")
    write(scale_log(), "job/.git/x")
    write(scale_log(), "job/gpulens-scales-records-20260101-101500.csv")
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text(scale_log())
    assert {name: status for name, (status, _) in statuses(folder).items()} == {
        "good.txt": "ok",
        "caf\\xe9.txt": "ok",
        "self": "failed",
        "gone": "failed",
        "core": "unrecognised",
        **dict.fromkeys(["zero", "fifo", "empty.err", "code.py", ".git"], "skipped"),
        "gpulens-scales-records-20260101-101500.csv": "skipped",
    }


def test_unreadable_records_count_even_where_none_of_their_kind_is_readable(write):
    broken = "nvfp4\tdynamic\tbroken\n" * 3
    files = parsers.load(write(gemm_log([("1x2x3", 4)]) + broken)).table("overview.files")
    assert files[["kind", "status", "skipped"]].to_numpy().tolist() == [
        ["scales", "failed", 3],
        ["throughput", "ok", 0],
    ]
    assert statuses(write(broken, "job/a.txt").parent)["a.txt"][1].startswith("3 lines like those of scale log")


def test_a_name_that_a_tar_holds_twice_is_two_runs(write, tmp_path):
    with tarfile.open(tmp_path / "job.tar", "w") as archive:
        for calls in (1, 2):
            archive.add(write(scale_log(calls=calls), f"{calls}.txt"), "a.log")
    counts = outcome(tmp_path / "job.tar")[0]["run"].value_counts()
    assert {run.rpartition("/")[2]: count for run, count in counts.items()} == {"a.log": 3, "a.log#2": 6}


@pytest.mark.parametrize(("packed", "status"), [(scale_log(), "skipped"), (scale_log(calls=5), "ok")])
def test_a_packed_copy_beside_its_original_is_read_once(write, packed, status):
    write(gzip.compress(packed.encode()), "job/a.txt.gz")
    assert statuses(write(scale_log(), "job/a.txt").parent)["a.txt.gz"][0] == status


def test_an_absurd_length_in_a_tars_extended_header_is_damage(write):
    record = b"9" * 30 + b" path=x\n"
    header = tarfile.TarInfo("x")
    header.type, header.size = tarfile.XHDTYPE, len(record)
    status, detail = statuses(write(header.tobuf(tarfile.USTAR_FORMAT) + record.ljust(2048, b"\0")))["log.txt"]
    assert status == "failed"
    assert "fault in gpulens" not in detail


def test_a_named_empty_file_says_so(write):
    assert statuses(write("")) == {"log.txt": ("failed", "the file is empty")}


def test_a_file_that_vanishes_is_listed_with_the_cause(write):
    path = write(scale_log())
    loader = Loader([str(path)], LoadSettings())
    loader.refresh()
    path.unlink()
    (result,) = read_file(Task(loader.results[0].source), Monitor()).results
    assert (result.status, result.detail) == ("failed", "no such file or directory")


def test_a_fault_in_a_reader_stays_with_its_file(write, monkeypatch):
    monkeypatch.setattr("parsers.scales.readers.scale_log.ScaleLog.read", lambda *_: 1 / 0)
    write(scale_log(), "job/scales.txt")
    found = statuses(write(gemm_log([("1x2x3", 4)]), "job/mm.out").parent)
    assert found["mm.out"][0] == "ok"
    assert "ZeroDivisionError" in found["scales.txt"][1]


def test_problems_past_the_listed_ones_are_still_counted(write):
    _, problems, workspace = outcome(write(scale_log() + "nvfp4\tdynamic\tbroken\n" * 1500))
    assert workspace.table("overview.files")["skipped"].tolist() == [1500]
    assert (len(problems), problems["problem"].iloc[-1]) == (1001, "and 500 more problems, which are not listed")
