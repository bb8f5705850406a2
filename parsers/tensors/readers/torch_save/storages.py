"""PyTorch's storages: the flat runs of values that tensors are views of. A pickle only refers to them."""

from dataclasses import dataclass, replace

from parsers.core.readers.pickles import Name, Pickled, Reference
from parsers.core.sources.random_access import RandomAccessFile
from parsers.tensors.records.contents import Refused, is_size
from parsers.tensors.records.dtypes import READABLE

_STORAGE_DTYPES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "UntypedStorage": "uint8",
    "BoolStorage": "bool",
    "QInt8Storage": "qint8",
    "QUInt8Storage": "quint8",
    "QInt32Storage": "qint32",
    "QUInt4x2Storage": "quint4x2",
    "QUInt2x4Storage": "quint2x4",
    "ComplexFloatStorage": "complex64",
    "ComplexDoubleStorage": "complex128",
}
ITEMSIZES = {name: dtype.itemsize for name, dtype in READABLE.items()}
ITEMSIZES |= {"quint4x2": 1, "quint2x4": 1, "complex64": 8, "complex128": 16}


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: str
    count: int
    offset: int = 0  # in values: before PyTorch 1.0, a storage could itself be a view

    @property
    def size(self) -> int | None:
        """In bytes; None for an unknown dtype."""
        if self.dtype not in ITEMSIZES:
            return None
        return self.count * ITEMSIZES[self.dtype]


def lost_storage(file: RandomAccessFile) -> Refused:
    return Refused(f"its storage is not among the file's {file.size:,} bytes")


def storages_in(pickled: Pickled) -> dict[str, Storage]:
    storages = map(as_storage, pickled.references)
    return {storage.key: storage for storage in storages if storage}


def as_storage(value: object) -> Storage | None:
    """The storage that a pickled value refers to, if it does."""
    match value:
        case Reference(["storage", Name(name=class_name), str(key), _device, int(count), *_] as id) if is_size(count):
            storage = Storage(key, _STORAGE_DTYPES.get(class_name, class_name), count)
            match id:
                case [_, _, _, _, _, [_view_key, int(view_offset), _view_count]]:
                    return replace(storage, offset=view_offset)
            return storage
    return None
