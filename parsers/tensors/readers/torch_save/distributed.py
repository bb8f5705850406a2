"""`torch.distributed.checkpoint`: each rank's items are zips in a row, and `.metadata` has their names."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from parsers.core.errors import UnreadableError
from parsers.core.readers import pickles
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.pickles import Call, attributes_of, items_of
from parsers.core.sources.file_names import unpacked_name
from parsers.core.sources.random_access import Extent, RandomAccessFile, open_random_access
from parsers.core.sources.stream import Stream
from parsers.tensors import limits
from parsers.tensors.readers.torch_save.zips import named_within, saved_after, saved_or_damage
from parsers.tensors.records import INDEX
from parsers.tensors.records.contents import Contents, as_shape, is_size, printable, shape_text
from parsers.tensors.records.shards import DISTRIBUTED_INDEX, DISTRIBUTED_SUFFIX, item_name
from parsers.tensors.records.survey import TensorReader

_METADATA_MODULE = b"torch.distributed.checkpoint.metadata"
_MODULE_WITHIN_BYTES = 64


class DistributedShardReader(TensorReader):
    format = "torch distributed"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(unpacked_name(name).endswith(DISTRIBUTED_SUFFIX))

    @classmethod
    def read_with(cls, path: Path) -> Iterable[Path]:
        return [path.with_name(DISTRIBUTED_INDEX)] if path.suffix == DISTRIBUTED_SUFFIX else []

    def contents(self, file: RandomAccessFile) -> Contents:
        contents = Contents([])
        first = saved_or_damage(file, 0)
        for saved in chain([first], saved_after(file, first)):
            item = named_within(item_name(saved.start), saved.contents)
            item.columns = {position: {"item": saved.start} for position in range(len(item.entries))}
            contents.extend(item)
            if len(contents.entries) > limits.TENSORS:
                break
        return contents


class DistributedIndexReader(FileReader):
    format = "torch distributed metadata"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(b"\x80") and _METADATA_MODULE in head[:_MODULE_WITHIN_BYTES])

    @classmethod
    def read_with(cls, path: Path) -> Iterable[Path]:
        return sorted(path.parent.glob(f"*{DISTRIBUTED_SUFFIX}")) if path.name == DISTRIBUTED_INDEX else []

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        with open_random_access(stream) as file:
            metadata = attributes_of(pickles.unpickle_extent(file, Extent(0, file.size)).value)
        rows = list(_index_rows(metadata))
        if not rows:
            raise UnreadableError("says of no item where it is stored")
        batch.add_rows(INDEX, rows)
        batch.records = len(rows)


def _index_rows(metadata: dict[str, object]) -> Iterator[dict[str, object]]:
    described = items_of(metadata.get("state_dict_metadata"))
    shapes = {name: _size_of(tensor) for name, tensor in described if isinstance(name, str)}
    for index, storage in items_of(metadata.get("storage_data")):
        name = attributes_of(index).get("fqn")
        place = attributes_of(storage)
        shard, start = place.get("relative_path"), place.get("offset")
        if isinstance(name, str) and isinstance(shard, str) and is_size(start):
            yield {"name": printable(name), "shard": printable(shard), "item": start, "whole_shape": shapes.get(name)}


def _size_of(tensor: object) -> str | None:
    match attributes_of(tensor).get("size"):
        case Call(arguments=[sizes]) if (shape := as_shape(sizes)) is not None:
            return shape_text(shape)
    return None
