"""Hugging Face's `model.safetensors.index.json`: which shard holds each tensor."""

import glob
from collections.abc import Iterable
from pathlib import Path

import msgspec

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.file_names import unpacked_name
from parsers.core.sources.stream import Stream
from parsers.tensors import limits
from parsers.tensors.records import INDEX
from parsers.tensors.records.contents import printable
from parsers.tensors.records.shards import JSON_INDEX


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


class ShardIndexReader(FileReader):
    format = "shard index"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(JSON_INDEX.fullmatch(unpacked_name(name))))

    @classmethod
    def read_with(cls, path: Path) -> Iterable[Path]:
        index = JSON_INDEX.fullmatch(path.name)
        if not index:
            return []
        stem = glob.escape(index["stem"] + (index["variant"] or ""))
        return sorted(path.parent.glob(f"{stem}-*{index['suffix']}"))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = bytearray()
        for block in stream:
            text += block
            if len(text) > limits.INDEX_BYTES:
                raise UnreadableError(f"is larger than the limit of {limits.INDEX_BYTES // MB} MB for an index")
        try:
            shards = msgspec.json.decode(text, type=_Index).weight_map
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UnreadableError(f"is damaged, so its checkpoint cannot be checked against it: {error}") from None
        batch.add(INDEX, name=list(map(printable, shards)), shard=list(map(printable, shards.values())))
        batch.records = len(shards)
