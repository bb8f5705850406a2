"""Checkpoints of several files, what else a pickle can hold, and what can be wrong with a whole model."""

import json
import pickle
import sys
from types import ModuleType
from unittest.mock import patch

import ml_dtypes
import numpy as np
import pytest

from tests.parsers.tensors.conftest import Loaded
from tests.parsers.tensors.writers import (
    CONTAINERS,
    Reduced,
    npy,
    safetensors,
    torch_name,
    torch_zip,
    with_header,
    zipped,
)

ONES = np.ones((4, 8), np.float32)
NANS = np.full((4, 8), np.nan, np.float32)
DCP = ModuleType("torch.distributed.checkpoint.metadata")


def findings(loaded):
    return [(row["severity"], row["rule"], row["subject"]) for row in loaded.rows("overview.findings")]


def dcp_object(name, **attributes):
    made = vars(DCP).setdefault(name, type(name, (), {"__module__": DCP.__name__}))()
    vars(made).update(attributes)
    return made


def write_distributed(folder, items_of_ranks, whole_shapes):
    """Each rank's items are pairs of a name and a value."""
    places = {}
    for rank, items in enumerate(items_of_ranks):
        shard, content = f"__{rank}_0.distcp", b""
        for name, value in items:
            place = dcp_object("_StorageInfo", relative_path=shard, offset=len(content))
            places[dcp_object("MetadataIndex", fqn=name)] = place
            content += torch_zip(value)
        (folder / shard).write_bytes(content)
    size = torch_name("Size", "torch")
    described = {name: dcp_object("Tensor", size=Reduced(size, shape)) for name, shape in whole_shapes.items()}
    torch = ModuleType("torch")
    torch.Size = size
    with patch.dict(sys.modules, {"torch": torch, DCP.__name__: DCP}):
        metadata = pickle.dumps(dcp_object("Metadata", state_dict_metadata=described, storage_data=places))
    (folder / ".metadata").write_bytes(metadata)
    return folder


@pytest.fixture
def distributed(tmp_path):
    first = [("step", 7), ("a.weight", ONES), ("b.weight", 2 * ONES), ("b.weight", 3 * ONES)]
    return write_distributed(tmp_path, [first, [("a.weight", NANS)]], {"a.weight": (8, 8), "b.weight": (8, 8)})


def test_a_distributed_checkpoint(distributed):
    loaded = Loaded(distributed)
    rows = [(row["name"], row["max"], row["nan"]) for row in loaded.rows("tensors.stats")]
    assert rows == [("a.weight", 1, 0), ("b.weight", 2, 0), ("b.weight #2", 3, 0), ("a.weight", None, 32)]
    assert {row["note"] for row in loaded.rows("tensors.stats")} == {"a (4, 8) shard of (8, 8)"}
    assert findings(loaded) == [("error", "non_finite", "a.weight")]
    assert len(loaded.rows("overview.jobs")) == 1


def test_one_named_shard_has_its_names_and_misses_nothing(distributed):
    loaded = Loaded(distributed / "__0_0.distcp")
    assert list(loaded.stats) == ["a.weight", "b.weight", "b.weight #2"]
    assert findings(loaded) == []


@pytest.mark.parametrize(("gone", "severity"), [("__1_0.distcp", "error"), (".metadata", "warning")])
@pytest.mark.parametrize("is_empty", [False, True])
def test_a_distributed_checkpoint_lacks_a_file(distributed, gone, severity, is_empty):
    (distributed / gone).unlink()
    if is_empty:
        (distributed / gone).touch()
    assert (severity, "broken_checkpoint", gone) in findings(Loaded(distributed))


def test_a_shard_that_is_cut_between_two_items(distributed):
    shard = distributed / "__0_0.distcp"
    shard.write_bytes(shard.read_bytes()[: len(torch_zip(7) + torch_zip(ONES))])
    assert findings(Loaded(shard)) == [("error", "broken_checkpoint", "__0_0.distcp")]


def test_damage_to_one_item_never_changes_another(load):
    items = [torch_zip(value * ONES) for value in (1, 2, 3)]
    starts = [0, len(items[0]), len(items[0] + items[1])]
    whole = b"".join(items)
    for place in range(starts[1], starts[2] - 40, 7):
        loaded = load(whole[:place] + bytes(40) + whole[place + 40 :], "__0_0.distcp")
        means = {name: row["mean"] for name, row in loaded.stats.items()}
        assert (means["item@0"], means[f"item@{starts[2]}"]) == (1, 3)
        assert means.get(f"item@{starts[1]}") == 2 or loaded.file.status == "partial"


def test_saving_twice_to_one_file(load):
    loaded = load(torch_zip({"w": ONES}) + torch_zip({"w": NANS}))
    assert {name: row["nan"] for name, row in loaded.stats.items()} == {"w": 0, "w #2": 32}
    assert loaded.file.status == "ok"


@pytest.mark.parametrize("container", CONTAINERS)
def test_bytes_that_were_not_read_make_a_file_partial(load, container):
    suffix, write = CONTAINERS[container]
    loaded = load(write({"w": ONES}) + b"x" * 300, f"a{suffix}")
    assert (loaded.file.status, list(loaded.stats)) == ("partial", ["w"])
    assert "the 300 bytes" in loaded.problems


def test_a_hole_in_safetensors(load):
    header = {"w": {"dtype": "U8", "shape": [4], "data_offsets": [6, 10]}}
    assert "the 6 bytes" in load(with_header(header, bytes(10)), "a.safetensors").problems


def test_an_array_after_one_without_statistics(load):
    assert load(npy(np.ones(3, complex)) + npy(NANS), "a.npy").stats["a #2"]["nan"] == 32


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_arrays_in_a_pickle(load, protocol):
    arrays = {
        "fortran": np.asfortranarray([[1.0, 200.0], [3.0, 4.0]]),
        "big": np.array([1, 300], ">i2"),
        "nan": np.array([np.nan, -2.5], np.float16),
        "brain": np.array([1.5, 7], ml_dtypes.bfloat16),
    }
    loaded = load(zipped({"archive/data.pkl": pickle.dumps({"norm": arrays}, protocol)}))
    figures = {name: (row["max"], row["nan"]) for name, row in loaded.stats.items()}
    assert figures == {"norm.fortran": (200, 0), "norm.big": (300, 0), "norm.nan": (-2.5, 1), "norm.brain": (7, 0)}
    channels = {
        row["channel"]: row["absmax"] for row in loaded.rows("tensors.channels") if row["name"] == "norm.fortran"
    }
    assert channels == {0: 3, 1: 200}


def test_a_dtensor_is_its_shard(load):
    subclass = torch_name("DTensor", "torch._tensor")
    state = (None, {"_local_tensor": ONES[:0], "_spec": {"_rank_map": np.arange(4)}})
    wrapper = torch_name("_rebuild_wrapper_subclass")
    dtensor = Reduced(torch_name("_rebuild_from_type_v2"), wrapper, subclass, (subclass, None, (3, 8)), state)
    loaded = load(torch_zip({"a.weight": dtensor}))
    assert {name: row["note"] for name, row in loaded.stats.items()} == {"a.weight": "a (0, 8) shard of (3, 8)"}
    assert findings(loaded) == []


def shard_name(number):
    return f"model-{number:05}-of-00003.safetensors"


@pytest.fixture
def sharded(tmp_path):
    for number in (1, 2, 3):
        (tmp_path / shard_name(number)).write_bytes(safetensors({f"{number}.weight": ONES}))
    index = {"weight_map": {f"{number}.weight": shard_name(number) for number in (1, 2, 3)}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    return tmp_path


@pytest.mark.parametrize(("named", "tensors"), [("", 3), ("model.safetensors.index.json", 3), (shard_name(2), 1)])
def test_a_whole_sharded_checkpoint_is_healthy(sharded, named, tensors):
    loaded = Loaded(sharded / named)
    assert (len(loaded.stats), len(loaded.rows("overview.jobs")), findings(loaded)) == (tensors, 1, [])


@pytest.mark.parametrize("has_index", [True, False])
def test_a_missing_shard(sharded, has_index):
    (sharded / shard_name(2)).unlink()
    if not has_index:
        (sharded / "model.safetensors.index.json").unlink()
    assert findings(Loaded(sharded)) == [("error", "broken_checkpoint", shard_name(2))]


def test_the_index_of_another_format_is_no_fault(sharded):
    (sharded / "pytorch_model.bin.index.json").write_text(
        '{"weight_map": {"1.weight": "pytorch_model-00001-of-00001.bin"}}'
    )
    assert findings(Loaded(sharded)) == []


@pytest.mark.parametrize(
    ("content", "rule", "words"),
    [
        (bytes(400), "damaged_file", "begins with zeros"),
        (b"version https://git-lfs.github.com/spec/v1\n", "damaged_file", "git lfs pull"),
        (safetensors({"2.weight": 0 * ONES}), "broken_checkpoint", "only zeros"),
        (safetensors({"other.weight": ONES}), "broken_checkpoint", "lacks 1 tensor that the index lists: 2.weight"),
    ],
    ids=["zeros", "pointer", "zeros after the header", "of another save"],
)
def test_a_bad_shard(sharded, content, rule, words):
    (sharded / shard_name(2)).write_bytes(content)
    (finding,) = Loaded(sharded).rows("overview.findings")
    assert (finding["severity"], finding["rule"]) == ("error", rule)
    assert words in finding["message"]


def test_all_shards_are_missing_beside_the_optimizer(sharded):
    for number in (1, 2, 3):
        (sharded / shard_name(number)).unlink()
    assert findings(Loaded(sharded)) == [("info", "broken_checkpoint", shard_name(1))]
    (sharded / "optimizer.pt").write_bytes(torch_zip({"exp_avg": ONES}))
    assert findings(Loaded(sharded)) == [("error", "broken_checkpoint", shard_name(1))]


def test_an_index_opens_shards_of_any_name(tmp_path):
    (tmp_path / "layer0.safetensors").write_bytes(safetensors({"w": ONES}))
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"w": "layer0.safetensors"}}')
    assert list(Loaded(tmp_path / "model.safetensors.index.json").stats) == ["w"]


@pytest.mark.parametrize(("zeros", "severity"), [("b", "info"), ("bd", "info"), ("bc", "warning")])
def test_zeros_in_the_middle_of_a_file(load, zeros, severity):
    weights = {f"{name}.weight": ONES * (name not in zeros) for name in "abcde"}
    assert findings(load(safetensors(weights), "a.safetensors")) == [(severity, "broken_checkpoint", "a.safetensors")]


def test_a_models_size_leaves_out_stale_shards_and_says_what_it_lacks(sharded):
    (sharded / shard_name(3)).rename(sharded / "model-00004-of-00004.safetensors")
    rows = [row for row in Loaded(sharded).rows("tensors.model") if row["format"] == "int8"]
    assert [(row["tensors"], row["note"]) for row in rows] == [(2, "lacks 1 tensor of its index"), (1, None)]


def scalar(value):
    return np.array(value, np.float32)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("q.weight", ONES[:0], ("error", "broken_checkpoint")),
        ("q.g_idx", ONES[:0], None),
        ("q.lora_B.weight", 0 * ONES, None),
        ("q.input_global_scale", scalar([np.inf]), ("error", "non_finite")),
        ("q.weight", np.inf * ONES, ("error", "non_finite")),
        ("observer.min_val", scalar(np.inf), ("info", "non_finite")),
        ("q.input_scale", scalar(0), ("error", "bad_scale")),
        ("attn.k_scale", scalar(-1), ("error", "bad_scale")),
        ("q.weight_scale_2", scalar(1e-42), ("warning", "bad_scale")),
        ("q.weight_scale_inv", scalar([0, 1]), ("warning", "bad_scale")),
        ("q.input_scale", scalar(1e-30), None),
        ("q.weight_scale", np.array([0, 2], ml_dtypes.float8_e4m3fn), None),
        ("logit_scale", scalar(-1), None),
        ("q.weight_scale", scalar([-1, 2]), None),
        ("q.scales", scalar([0, 0]), ("error", "bad_scale")),
        ("q.oft_R.weight", 0 * ONES, None),
    ],
)
def test_what_a_tensors_role_allows(load, name, values, expected):
    loaded = load(safetensors({"first.weight": ONES, name: values}), "a.safetensors")
    assert findings(loaded) == ([(*expected, name)] if expected else [])


def test_a_whole_model(tmp_path, random):
    smooth = random.uniform(-1, 1, (100, 100)).astype(np.float32)
    spiky = smooth.copy()
    spiky[0, 0] = 50
    shards = [{"a.weight": smooth, "a.bias": smooth[0]}, {"b.weight": spiky}, {"state.0.square_avg": smooth}]
    for number, tensors in enumerate(shards, 1):
        (tmp_path / shard_name(number)).write_bytes(safetensors(tensors))
    loaded = Loaded(tmp_path)
    int8 = loaded.by("format", "tensors.model")["int8"]

    def sqnr(x):
        step = np.abs(x).max() / 127
        return 10 * np.log10((x**2).sum() / ((x - np.round(x / step) * step) ** 2).sum())

    assert (int8["tensors"], int8["misses"], int8["worst_tensor"]) == (2, 1, "b.weight")
    assert int8["worst_sqnr_db"] == pytest.approx(sqnr(spiky), abs=0.01)
    assert int8["median_sqnr_db"] == pytest.approx((sqnr(spiky) + sqnr(smooth)) / 2, abs=0.01)
    sizes = [int8[name] * 1e9 for name in ("stored_gb", "size_gb", "mixed_size_gb")]
    assert sizes == pytest.approx([80_400, 2 * 10_004 + 400, 10_004 + 40_000 + 400])
