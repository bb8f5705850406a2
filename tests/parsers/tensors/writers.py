"""Writes tensor files as their real writers lay them out, with Python's own pickler and no PyTorch."""

import io
import json
import pickle
import struct
import sys
import zipfile
from collections import OrderedDict
from dataclasses import dataclass, field
from types import ModuleType
from unittest.mock import patch

import ml_dtypes
import numpy as np

STORAGES = {
    "float64": "DoubleStorage",
    "float32": "FloatStorage",
    "float16": "HalfStorage",
    "bfloat16": "BFloat16Storage",
    "int64": "LongStorage",
    "int32": "IntStorage",
    "int16": "ShortStorage",
    "int8": "CharStorage",
    "uint8": "ByteStorage",
    "bool": "BoolStorage",
    "complex64": "ComplexFloatStorage",
}
SAFETENSORS = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
}
BF16 = np.dtype(ml_dtypes.bfloat16)

_MODULES = {name: ModuleType(name) for name in ("torch", "torch._utils", "torch._tensor", "torch.storage")}


def torch_name(name, module="torch._utils"):
    """Something that pickles as `module.name`."""
    return vars(_MODULES[module]).setdefault(name, type(name, (), {"__module__": module}))


class Reduced:
    """Pickles as a call."""

    def __init__(self, function, *arguments):
        self.reduced = (function, arguments)

    def __reduce__(self):
        return self.reduced


@dataclass(eq=False)
class Storage:
    values: np.ndarray
    type: str = ""

    def __post_init__(self):
        self.type = self.type or STORAGES.get(self.values.dtype.name, "UntypedStorage")
        self.count = self.values.nbytes if self.type == "UntypedStorage" else self.values.size


@dataclass
class View:
    storage: Storage
    shape: tuple
    strides: tuple
    offset: int = 0
    more: tuple = field(default=())

    def __reduce__(self):
        arguments = (self.storage, self.offset, self.shape, self.strides, False, OrderedDict())
        if self.storage.type == "UntypedStorage":
            return torch_name("_rebuild_tensor_v3"), (*arguments, torch_name(self.storage.values.dtype.name, "torch"))
        return torch_name("_rebuild_tensor_v2"), (*arguments, *self.more)


def view_of(array):
    """Keeps a NumPy view's offset and strides over the array that owns its memory."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    offset = (array.ctypes.data - owner.ctypes.data) // array.itemsize
    return View(Storage(owner.ravel("K")), array.shape, tuple(s // array.itemsize for s in array.strides), offset)


def _pickled(value, protocol, legacy):
    storages = {}

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):
            return view_of(value).__reduce__() if isinstance(value, np.ndarray) else NotImplemented

        def persistent_id(self, value):
            if isinstance(value, Storage):
                key = storages.setdefault(value, str(len(storages)))
                reference = ("storage", torch_name(value.type, "torch"), key, "cuda:3", value.count)
                return (*reference, None) if legacy else reference
            return None

    out = io.BytesIO()
    with patch.dict(sys.modules, _MODULES):
        Pickler(out, protocol).dump(value)
    return out.getvalue(), storages


class _Unseekable(io.BytesIO):
    """Makes zipfile put each member's size after its data, as PyTorch does."""

    def seek(self, *_):
        raise OSError


def zipped(members, streamed=True, compression=zipfile.ZIP_STORED, zip64=False):
    out = _Unseekable() if streamed else io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return out.getvalue()


def torch_zip(value, protocol=2, byteorder="little", **how):
    data, storages = _pickled(value, protocol, legacy=False)
    members = {"archive/data.pkl": data, "archive/byteorder": byteorder.encode()}
    for storage, key in storages.items():
        values = storage.values.byteswap() if byteorder == "big" else storage.values
        members[f"archive/data/{key}"] = values.tobytes()
    return zipped(members | {"archive/version": b"3\n"}, **how)


def torch_legacy(value, protocol=2):
    data, storages = _pickled(value, protocol, legacy=True)
    lead = [pickle.dumps(part, protocol) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
    contents = [struct.pack("<q", storage.count) + storage.values.tobytes() for storage in storages]
    return b"".join([*lead, data, pickle.dumps(list(storages.values()), protocol), *contents])


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors(arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        dtype = SAFETENSORS.get(array.dtype.name, f"{array.dtype.kind.upper()}{8 * array.itemsize}")
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    return with_header(dict(sorted(header.items())), data)


def npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version)
    return out.getvalue()


def npy_with_header(literal, data):
    return np.lib.format.magic(1, 0) + struct.pack("<H", len(literal)) + literal.encode() + data


def npz(arrays, save=np.savez, streamed=False):
    if streamed:
        return zipped({f"{name}.npy": npy(array) for name, array in arrays.items()}, True, zipfile.ZIP_DEFLATED, True)
    out = io.BytesIO()
    save(out, **arrays)
    return out.getvalue()


def dump(original, restored=None, codes=None, layer="mlp", aw="Activation", fb="forward"):
    parts = {"tensor": original, "RQtensor": restored, "Qtensor": codes}
    return torch_zip(parts | {"fb": fb, "aw": aw, "layer_name": layer})


# Each container's usual suffix, and how to write a dict of arrays in it.
CONTAINERS = {
    "torch zip": (".pt", torch_zip),
    "torch zip64": (".pt", lambda arrays: torch_zip(arrays, zip64=True)),
    "torch zipped again": (".pt", lambda arrays: torch_zip(arrays, streamed=False, compression=zipfile.ZIP_DEFLATED)),
    "torch legacy": (".pt", torch_legacy),
    "safetensors": (".safetensors", safetensors),
    "npz": (".npz", npz),
    "npz compressed": (".npz", lambda arrays: npz(arrays, np.savez_compressed)),
    "npz streamed": (".npz", lambda arrays: npz(arrays, streamed=True)),
}
