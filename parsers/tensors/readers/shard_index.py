"""Hugging Face's `model.safetensors.index.json`: which shard holds each tensor."""

from collections.abc import Iterable
from contextlib import suppress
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

_DECODING_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def _shards_in(text: str | bytearray) -> dict[str, str]:
    return msgspec.json.decode(text, type=_Index).weight_map


class ShardIndexReader(FileReader):
    format = "shard index"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(JSON_INDEX.fullmatch(unpacked_name(name))))

    @classmethod
    def read_with(cls, path: Path) -> Iterable[Path]:
        shards: set[str] = set()
        with suppress(OSError, *_DECODING_ERRORS):  # reading it will say why
            if JSON_INDEX.fullmatch(path.name) and path.stat().st_size <= limits.INDEX_BYTES:
                shards = set(_shards_in(path.read_text("utf-8-sig")).values())
        return sorted(other for other in path.parent.iterdir() if other.name in shards) if shards else []

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = bytearray()
        for block in stream:
            text += block
            if len(text) > limits.INDEX_BYTES:
                raise UnreadableError(f"is larger than the limit of {limits.INDEX_BYTES // MB} MB for an index")
        try:
            shards = _shards_in(text)
        except _DECODING_ERRORS as error:
            raise UnreadableError(f"is damaged, so its checkpoint cannot be checked against it: {error}") from None
        batch.add(INDEX, name=list(map(printable, shards)), shard=list(map(printable, shards.values())))
        batch.records = len(shards)
