"""What is written is read back."""

import argparse
import gzip
import subprocess
import sys
import tarfile
from collections import OrderedDict

import ml_dtypes
import numpy as np
import pytest
from scipy import stats as scipy_stats

import parsers
from parsers.tensors.records.dtypes import FLOATS
from tests.parsers.tensors import writers
from tests.parsers.tensors.writers import CONTAINERS, Reduced, Storage, View, torch_name

NUMPY_DTYPES = ["float64", "float32", "float16", "bool", *(f"{s}int{b}" for s in ("", "u") for b in (8, 16, 32, 64))]
OTHER_DTYPES = [name for name in FLOATS if name not in NUMPY_DTYPES]


def assert_describes(row, array):
    x = array.astype(np.float64).ravel()
    finite = x[np.isfinite(x)]
    expected = {"count": x.size, "nan": np.isnan(x).sum(), "inf": np.isinf(x).sum()}
    if finite.size:
        expected |= {"min": finite.min(), "max": finite.max(), "mean": finite.mean(), "std": finite.std()}
        expected |= {"absmax": np.abs(finite).max(), "zero_frac": np.mean(finite == 0)}
    if finite.size and np.ptp(finite):
        expected["kurtosis"] = scipy_stats.kurtosis(finite)
    numbers = {name: value for name, value in row.items() if isinstance(value, int | float)}
    assert numbers == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert row["shape"] == str(array.shape).replace(",)", ")")
    assert row["dtype"] == array.dtype.name


def any_view(random, dtype):
    """Sliced, permuted and expanded at random."""
    shape = random.integers(1, 9, random.integers(0, 5))
    array = np.array(random.normal(3, 20, shape).astype(dtype))
    array = array[(*(slice(random.integers(size), None, random.integers(1, 3)) for size in shape), ...)]
    array = array.transpose(random.permutation(array.ndim))
    return np.broadcast_to(array, (3, *array.shape)) if random.random() < 0.2 else array


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_dtype(load, random, container):
    suffix, write = CONTAINERS[container]
    dtypes = NUMPY_DTYPES + ([] if suffix == ".npz" else OTHER_DTYPES)
    arrays = {dtype: random.uniform(0, 100, (5, 7)).astype(dtype) for dtype in dtypes}
    loaded = load(write(arrays), "no telling name")
    assert (loaded.file.status, loaded.file.records, loaded.file.skipped) == ("ok", len(arrays), 0)
    assert list(loaded.stats) == list(arrays)
    for name, row in loaded.stats.items():
        assert_describes(row, arrays[name])


@pytest.mark.parametrize("name", OTHER_DTYPES)
def test_every_bit_pattern_decodes_as_in_ml_dtypes(name):
    size = FLOATS[name].itemsize
    bits = np.arange(256**size).astype(f"u{size}")
    with np.errstate(invalid="ignore"):
        expected = bits.view(getattr(ml_dtypes, name)).astype(np.float64)
    np.testing.assert_array_equal(FLOATS[name].decoded(bits), expected)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.usefixtures("tiny_tiles")
def test_any_view(load, random, container):
    suffix, write = CONTAINERS[container]
    arrays = {f"t{i}": any_view(random, random.choice(["float32", "float16", "int64"])) for i in range(40)}
    loaded = load(write(arrays), f"x{suffix}")
    channels = loaded.workspace.table("tensors.channels").sort_values("channel").groupby("name")
    stats = loaded.stats
    for name, array in arrays.items():
        assert_describes(stats[name], array)
        columns = np.abs(array.reshape(-1, array.shape[-1] if array.ndim else 1))
        assert list(channels.get_group(name)["absmax"]) == list(columns.max(axis=0))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.usefixtures("tiny_tiles")
def test_nan_and_infinities_are_counted_apart(load, random, dtype):
    mixed = random.normal(size=500)
    mixed[:60], mixed[200:203], mixed[400], mixed[450:] = np.nan, np.inf, -np.inf, 0
    arrays = {"mixed": mixed, "all nan": np.full(9, np.nan), "empty": np.zeros((0, 4)), "same": np.full(77, 0.1)}
    arrays = {name: array.astype(dtype) for name, array in arrays.items()}
    stats = load(writers.torch_zip(arrays)).stats
    for name, array in arrays.items():
        assert_describes(stats[name], array)
    assert stats["same"]["std"] == 0


@pytest.mark.parametrize("size", [1e308, 1e-300])
def test_float64_at_its_extremes(load, size):
    loaded = load(writers.npy(np.array([-1, 1, 1, 1]) * size), "x.npy")
    row = loaded.stats["x"]
    assert [row["mean"] / size, row["std"] / size, row["kurtosis"]] == pytest.approx([0.5, 0.75**0.5, -2 / 3])
    assert {row["sqnr_db"] for row in loaded.rows("tensors.formats")} == {None}


def test_a_small_spread_far_from_zero(load, random):
    array = 1e9 + random.normal(size=200_000)
    assert load(writers.npy(array), "x.npy").stats["x"]["std"] == pytest.approx(array.std(), rel=1e-9)


@pytest.mark.parametrize("write", [writers.torch_zip, writers.torch_legacy])
@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
def test_names_in_a_training_checkpoint(load, write, protocol):
    weight = np.ones(3, np.float32)
    parameter = Reduced(torch_name("_rebuild_parameter"), weight, True, OrderedDict())
    plain = writers.view_of(weight).__reduce__()
    subclass = Reduced(torch_name("_rebuild_from_type_v2", "torch._tensor"), plain[0], dict, plain[1], {})
    checkpoint = {
        "model": OrderedDict({"embed.weight": weight, "head.weight": weight}),
        "model.embed": {"weight": parameter},
        "optimizer": {"state": {0: {"exp_avg": subclass}}, "groups": [{"lr": 0.1, "betas": (0.9, 0.99)}]},
        "args": argparse.Namespace(seen={1, 2}, kept=frozenset(), raw=b"\xff", big=2**90, history=[weight]),
        "module": argparse.Namespace(_modules={"fc": argparse.Namespace(_parameters={"bias": weight})}),
        "python2": Reduced(OrderedDict, [["bias", weight]]),
        (1, "\udc80"): weight,
    }
    assert list(load(write(checkpoint, protocol)).stats) == [
        "model.embed.weight",
        "model.head.weight",
        "model.embed.weight #2",
        "optimizer.state.0.exp_avg",
        "args.history.0",
        "module.fc.bias",
        "python2.bias",
        "1,\\udc80",
    ]


def test_views_of_one_storage(load):
    storage = Storage(np.arange(10, dtype=np.float32))
    stats = load(writers.torch_legacy([View(storage, (3,), (1,)), View(storage, (2,), (3,), offset=6)])).stats
    assert [(row["min"], row["max"]) for row in stats.values()] == [(0, 2), (6, 9)]


def test_big_endian(load):
    array = np.array([1.5, -300], np.float32)
    assert_describes(load(writers.torch_zip(array, byteorder="big")).stats["x"], array)
    assert_describes(load(writers.npy(array.astype(">f4")), "x.npy").stats["x"], array)


def test_npy_is_named_after_its_file_and_may_hold_several(load, random):
    first, second = np.asfortranarray(random.normal(size=(3, 4, 5))), np.arange(4)
    stats = load(gzip.compress(writers.npy(first) + writers.npy(second)), "w.0.npy.gz").stats
    assert_describes(stats["w.0"], first)
    assert_describes(stats["w.0 #2"], second)


def test_files_in_archives(load, tmp_path):
    load(writers.torch_zip({"w": np.array([[1.0, -8.0]])}))
    with tarfile.open(tmp_path / "job.tgz", "w:gz") as archive:
        archive.add(tmp_path / "x.pt", "x.pt")
    assert list(parsers.load(tmp_path / "job.tgz").table("tensors.channels")["absmax"]) == [8, 1]
    mixed = load(writers.zipped({"a.npy": writers.npy(np.ones(2)), "notes.txt": b"hello\n"}), "job.zip")
    assert list(mixed.stats) == ["a"]


def test_what_has_no_statistics_is_listed_with_the_reason(load):
    ones = Storage(np.ones(2, np.float32))
    loaded = load(
        writers.torch_zip(
            {
                "complex": np.ones(2, np.complex64),
                "sparse": Reduced(torch_name("_rebuild_sparse_tensor"), None, (np.ones(2), np.ones(2), (9,))),
                "sign": View(ones, (2,), (1,), more=({"neg": True},)),
                "good": np.ones(2),
            }
        )
    )
    assert (loaded.file.status, loaded.file.records, loaded.file.skipped) == ("ok", 1, 3)
    *listed, good = loaded.stats.values()
    assert [row["name"] for row in listed] == ["complex", "sparse", "sign"]
    for row in listed:
        assert row["name"] in row["note"]
        assert row["mean"] is None
        assert row["nan"] is None
    assert good["mean"] == 1


def test_arrays_that_are_not_numbers(load):
    arrays = {"object": np.array([{}]), "text": np.array(["a"]), "structured": np.zeros(1, "i4,f4"), "ok": np.ones(1)}
    stats = load(writers.npz(arrays), "x.npz").stats
    assert [row["dtype"] for row in stats.values()] == ["object", "text", "structured", "float64"]
    assert {name: row["note"] for name, row in stats.items()} == {
        "object": "an object array is a pickle, and is not read",
        "text": "not an array of numbers",
        "structured": "not an array of numbers",
        "ok": None,
    }


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(load, version):
    array = np.asfortranarray([[1.5, -3, 0], [4, 5, 6]])
    assert_describes(load(writers.npy(array, version), "x.npy").stats["x"], array)


def test_npy_with_many_fields_named_beyond_latin_1(load):
    fields = [(f"损失{number}", "f4") for number in range(1000)]  # a longer header than NumPy loads by default
    row = load(writers.npy(np.zeros(2, fields), (3, 0)), "x.npy").stats["x"]
    assert (row["dtype"], row["shape"]) == ("structured", "(2)")


def test_npy_of_python_2_is_read_without_a_warning(load, recwarn):
    array = np.array([[1.0, 2, 4]])
    content = writers.npy_with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (1L, 3L), }", array.tobytes())
    assert_describes(load(content, "x.npy").stats["x"], array)
    assert [str(warning.message) for warning in recwarn if warning.category is UserWarning] == []


def test_npy_of_a_dtype_that_numpy_cannot_load_is_listed(load):
    stats = load(writers.npz({"fp8": np.ones((2, 3), ml_dtypes.float8_e5m2), "ok": np.ones(1)}), "x.npz").stats
    assert stats["fp8"]["shape"] == "(2, 3)"
    assert stats["fp8"]["note"] == "its dtype 'float8' is unknown"


def test_an_unknown_dtype_leaves_the_others(load):
    header = {
        "new": {"dtype": "F3", "shape": [8], "data_offsets": [0, 3]},
        "old": {"dtype": "U8", "shape": [1], "data_offsets": [3, 4]},
    }
    loaded = load(writers.with_header(header, b"abc\x07"))
    assert (loaded.stats["old"]["max"], loaded.stats["new"]["shape"]) == (7, "(8)")
    assert loaded.problems == f"new: {loaded.stats['new']['note']}" == "new: its dtype 'F3' is unknown"


def test_a_pickle_without_tensors_is_not_of_this_kind(load):
    file = load(writers.torch_zip(argparse.Namespace(lr=0.1)), "training_args.bin").file
    assert (file.status, file.detail) == ("unrecognised", "it holds no tensors")


def test_text_under_a_tensor_files_name_is_still_text(load):
    line = b"nvfp4\tdynamic\tblocks.0.q\t0.001\t2.688\t(4, 4)\n"
    assert {load(line, f"x{suffix}").file.kind for suffix in (".pt", ".npy", ".npz", ".safetensors")} == {"scales"}


def test_no_heavy_library_is_imported(load):
    path = load(writers.torch_zip(np.ones(3, writers.BF16))).path
    code = f"import parsers, sys; parsers.load({str(path)!r}).table('tensors.formats'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=parsers.__path__[0] + "/..").split()
    assert "parsers.tensors.kind" in modules
    assert not {"torch", "ml_dtypes"} & set(modules)
