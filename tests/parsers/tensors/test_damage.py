"""Files that are cut short, corrupt, or claim too much."""

import os
import pickle
import struct
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from parsers.core.loading.files import INTERNAL_ERROR, read_file
from parsers.core.loading.tasks import Task
from parsers.core.monitor import Monitor
from parsers.core.sources.source import Identity, Source
from parsers.tensors import limits
from tests.parsers.tensors import writers
from tests.parsers.tensors.writers import CONTAINERS, Reduced, Storage, View

ARRAYS = {"a": np.arange(6, dtype=np.float32).reshape(2, 3) + 0.3, "b": np.arange(7, 12), "c": np.array([1.7, -2.1])}
ONES = np.ones(2, np.float32)


def read(path, content):
    """The file's result and records, without the cost of pandas."""
    path.write_bytes(content)
    source = Source(path.name, str(path), Identity.of(path.stat()), named=True)
    result, *_ = read_file(Task(source), Monitor()).results
    table = result.tables.get("tensors")
    return result, table.select(["name", "shape", "mean", "std", "note"]).to_pylist() if table else []


def pickled(data):
    return writers.zipped({"archive/data.pkl": data})


@pytest.fixture
def little_memory(load):
    load(writers.torch_zip(ONES)).rows("tensors.stats")  # so that imports do not count
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_prefix_gives_a_prefix_and_says_so(tmp_path, container):
    suffix, write = CONTAINERS[container]
    content, path = write(ARRAYS), tmp_path / f"x{suffix}"
    _, whole = read(path, content)
    assert [row["mean"] for row in whole] == pytest.approx([array.mean() for array in ARRAYS.values()])
    kept = 0
    for size in range(1, len(content)):
        result, rows = read(path, content[:size])
        assert rows == whole[: len(rows)], size
        assert len(rows) >= max(kept, sum(array.tobytes() in content[:size] for array in ARRAYS.values())), size
        assert result.status == ("partial" if rows else "failed"), size
        assert f"{size:,}" in result.detail, (size, result.detail)
        if result.records is not None and suffix != ".npz":  # an npz names its arrays only as they come
            assert result.records + result.skipped == len(ARRAYS), size
        kept = len(rows)
    ends_with_values = container in ("safetensors", "torch legacy")
    assert kept == (len(ARRAYS) - 1 if ends_with_values else len(ARRAYS))


def test_any_prefix_of_an_npy_fails_with_its_place(tmp_path):
    content = writers.npy(ARRAYS["a"])
    for size in range(1, len(content)):
        result, rows = read(tmp_path / "x.npy", content[:size])
        assert result.status == "failed"
        assert rows == []
        assert f" {size}" in result.detail


@pytest.mark.parametrize(
    "literal",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2,",
        "{'descr': '<f4', 'fortran_order': False}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}",
        "{'descr': (), 'fortran_order': False, 'shape': (2,)}",
        "{[]: 1}",
        "{\0}",
        pytest.param("{'descr': '<f4', 'fortran_order': True, 'shape': (" + "9," * 65 + ")}", id="65 axes"),
        pytest.param("{" + "(" * 5000 + "}", id="deep brackets"),
        pytest.param("{" + "-" * 10_000 + "1}", id="deep signs"),
        pytest.param("{" + "1+" * 10_000 + "1}", id="deep sum"),
    ],
)
def test_a_damaged_npy_header(load, literal):
    loaded = load(writers.npy_with_header(literal, ONES.tobytes()), "x.npy")
    assert loaded.problems == "x: its header at byte 0 is damaged"


def test_other_bytes_in_the_padding_of_an_npy_header_do_no_harm(load):
    loaded = load(writers.npy(ONES).replace(b"}   ", b"}\0\xff("), "x.npy")
    assert loaded.problems == ""
    assert loaded.stats["x"]["mean"] == 1


@pytest.mark.parametrize("container", CONTAINERS)
def test_changed_bytes_never_crash_a_reader(tmp_path, random, container):
    suffix, write = CONTAINERS[container]
    for _ in range(150):
        content = bytearray(write(ARRAYS))
        for place in random.integers(len(content), size=random.integers(1, 4)):
            content[place] = random.choice([0, 255, random.integers(256)])
        result, _ = read(tmp_path / f"x{suffix}", content)
        assert INTERNAL_ERROR not in result.detail


def test_a_view_in_the_intact_part_of_a_cut_storage_is_kept(load):
    storage = Storage(np.arange(100.0))
    content = writers.torch_zip({"front": View(storage, (10,), (1,)), "back": View(storage, (10,), (1,), 90)})
    loaded = load(content[: content.index(storage.values.tobytes()) + 400])
    assert {name: row["max"] for name, row in loaded.stats.items()} == {"front": 9}
    assert "back: its data reaches to byte" in loaded.problems


def test_a_cut_within_a_tensor_that_has_no_statistics_is_still_damage(load):
    loaded = load(writers.safetensors({"good": ONES, "complex": np.ones(4, np.complex64)})[:-1])
    assert (loaded.file.status, list(loaded.stats)) == ("partial", ["good"])


def test_an_npz_whose_writer_died_within_an_array(load, tmp_path):
    with (tmp_path / "live").open("wb", buffering=0) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", writers.npy(ONES))
        with archive.open("b.npy", "w", force_zip64=True) as member:
            member.write(writers.npy(np.ones(99))[:500])
            content = (tmp_path / "live").read_bytes()
    loaded = load(content, "x.npz")
    assert (list(loaded.stats), loaded.file.skipped) == (["a"], 1)
    assert "b: its data reaches to byte" in loaded.problems


def test_zeros_after_a_crash_do_not_pass_for_values(load):
    content = writers.torch_zip(ARRAYS)
    loaded = load(content[: content.index(ARRAYS["b"].tobytes()) + 8].ljust(len(content), b"\0"))
    assert (list(loaded.stats), loaded.file.skipped) == (["a"], 2)


@pytest.mark.parametrize("write", [writers.torch_zip, writers.npz])
def test_a_changed_value_fails_the_checksum(load, write):
    loaded = load(write(ARRAYS).replace(ARRAYS["b"].tobytes(), bytes(40)))
    notes = {name: row["note"] for name, row in loaded.stats.items()}
    assert notes == {"a": None, "b": "fails its checksum, so some values may be wrong", "c": None}
    assert loaded.problems.startswith("b: fails its checksum")


def test_a_damaged_zip_header_loses_only_its_member(load):
    content = bytearray(writers.npz(ARRAYS))
    content[content.index(b"b.npy") - 30] = 0
    loaded = load(content, "x.npz")
    assert list(loaded.stats) == ["a", "c"]
    assert "where a header should be" in loaded.problems


def test_values_that_look_like_zip_headers(load):
    decoy = np.frombuffer(b"PK\x07\x08" + bytes(12) + b"PK\x03\x04" + bytes(40) + b"PK\x05\x06", np.uint8).copy()
    loaded = load(writers.torch_zip({"decoy": decoy, "next": ONES}))
    assert (loaded.file.status, [row["count"] for row in loaded.stats.values()]) == ("ok", [64, 2])


@pytest.mark.parametrize("write", [writers.torch_zip, writers.torch_legacy])
def test_a_pickle_cannot_import_call_or_write(load, tmp_path, write):
    marker = tmp_path / "marker"
    attempts = [
        Reduced(os.mkdir, str(marker)),
        Reduced(exec, f"open({str(marker)!r}, 'w')"),
        Reduced(Path.touch, marker),
    ]
    loaded = load(write({"attempts": attempts, "good": ONES}))
    assert list(loaded.stats) == ["good"]
    load(pickled(b"cthis\ns\n."))  # importing `this` would leave it among the modules
    assert not marker.exists()
    assert "this" not in sys.modules


def test_an_object_array_is_not_unpickled(load, tmp_path):
    loaded = load(writers.npy(np.array([Reduced(os.mkdir, str(tmp_path / "marker"))])), "x.npy")
    assert "pickle" in loaded.stats["x"]["note"]
    assert not (tmp_path / "marker").exists()


def test_cycles_and_exponential_sharing(load):
    loop = {"w": ONES}
    loop["again"] = [loop]
    shared = (ONES,)
    for _ in range(80):
        shared = (shared, shared)
    assert list(load(writers.torch_zip({"loop": loop, "shared": shared})).stats) == ["loop.w", "shared" + ".0" * 81]


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"})" + b"2\x86" * 200 + b"Ns.", id="a key with 2^200 parts"),
        pytest.param(b"Nr\xff\xff\xff\x7f.", id="a memo of two billion places"),
    ],
)
def test_pickles_that_exhaust_the_standard_unpickler(load, data):
    assert load(pickled(data)).file.detail == "it holds no tensors"


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("view", "reason"),
    [
        (((3,), (1,)), "claims 12 bytes of a storage that has 8"),
        (((2,), (1 << 40,)), "of a storage that has 8"),
        (((1,), (1,), 2), "of a storage that has 8"),
        (((1,), (1,), -1), "offset or strides"),
        (((2,), (-1,), 1), "offset or strides"),
        (((2,), (1, 1)), "offset or strides"),
        (((-2,), (1,)), "its shape"),
        (((1,) * 99, (1,) * 99), "at most 32 sizes"),
        (((1 << 30, 1 << 30), (0, 0)), "limit of 268,"),
    ],
)
def test_an_impossible_view_is_refused(load, view, reason):
    loaded = load(writers.torch_zip({"bad": View(Storage(ONES), *view), "good": ONES}))
    assert (list(loaded.stats), loaded.file.skipped) == (["good"], 1)
    assert reason in loaded.problems


def test_an_empty_tensor_may_have_any_other_axes(load):
    loaded = load(writers.torch_zip(View(Storage(ONES), (1 << 60, 0, 1 << 60), (0, 0, 0))))
    assert (loaded.stats["x"]["count"], loaded.rows("tensors.channels"), loaded.rows("tensors.formats")) == (0, [], [])


def test_many_views_share_one_allowance(load, monkeypatch):
    monkeypatch.setattr(limits, "FREE_VALUES", 1_000_000)
    loaded = load(writers.torch_zip([View(Storage(ONES), (400_000,), (0,))] * 5))
    assert (loaded.file.records, loaded.file.skipped) == (2, 3)


def entry(**changes):
    return writers.with_header({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes}, bytes(8))


REFUSALS = {
    "the file ends at": entry(shape=[1 << 40], data_offsets=[0, 1 << 42]),
    "of a storage that has 8": entry(shape=[1 << 40]),
    "account for 4 of its 8 bytes": entry(shape=[1]),
    "not a range of bytes": entry(data_offsets=[8, 0]),
    "entry in the header is damaged": entry(shape="wide"),
    "header, from byte 8, is damaged": writers.with_header(b'{"data_offsets": oops}'),
    "past the limit of 100 MB": struct.pack("<Q", 1 << 60) + entry()[8:],
    "header nests deeper than the limit of 100": writers.with_header(b'{"data_offsets":' + b"[" * 100_000),
    "reaches to byte 8,000,000,000,128": writers.npy(np.ones(1)).replace(
        b"(1,), }" + b" " * 12, b"(1000000000000,), }"
    ),
    "past the limit of 64 kB": b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
    "pickle nests deeper than the limit of 100": pickled(b"]" * 50_000 + b"a" * 49_999 + b"."),
    "is not complete": pickled(b"\x8e" + struct.pack("<Q", 1 << 50)),
    "pickle is damaged before byte": pickled(b"a" * 9),
    "other than deflate": writers.zipped({"w.npy": writers.npy(ONES)}, False, zipfile.ZIP_BZIP2),
    "not of the size that the pickle gives it": writers.torch_legacy(ONES)[:-16] + bytes(16),
}


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("reason", REFUSALS)
def test_refusals_name_their_cause(tmp_path, reason):
    result, _ = read(tmp_path / "x", REFUSALS[reason])
    assert result.status == "failed"
    assert reason in result.detail


@pytest.mark.parametrize(
    ("limit", "value", "content", "words"),
    [
        (
            "core.readers.pickles.PICKLE_BYTES",
            5 << 20,
            lambda: pickled(pickle.dumps(bytes(6 << 20))),
            "larger than the limit of 5 MB",
        ),
        ("core.readers.pickles.PICKLE_STEPS", 1000, lambda: pickled(pickle.dumps([0] * 1000)), "limit of 1,000 steps"),
        ("tensors.limits.TENSORS", 2, lambda: writers.torch_zip([ONES] * 3), "limit of 2 tensors"),
        ("tensors.limits.TENSORS", 2, lambda: writers.safetensors(ARRAYS), "limit of 2 tensors"),
        ("tensors.limits.TENSORS", 2, lambda: writers.npz(ARRAYS), "limit of 2 tensors"),
    ],
)
def test_limits_are_named(load, monkeypatch, limit, value, content, words):
    monkeypatch.setattr(f"parsers.{limit}", value)
    assert words in load(content()).problems


def test_a_member_that_claims_to_inflate_without_end(load):
    content = bytearray(writers.zipped({"w.npy": writers.npy(ONES)}, False, zipfile.ZIP_DEFLATED))
    content[22:26] = struct.pack("<I", 4_000_000_000)
    assert "limit of 1,000 to 1" in load(content, "x.npz").problems
