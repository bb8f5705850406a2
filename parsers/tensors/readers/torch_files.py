"""The two containers of `torch.save`."""

import re

from parsers.core.errors import UnreadableError
from parsers.core.readers.base import NotThisFormatError
from parsers.tensors import limits
from parsers.tensors.layout import UNBOUNDED, Contents, Extent, Refused
from parsers.tensors.readers import zips
from parsers.tensors.readers.pickles import Pickled, unpickle
from parsers.tensors.readers.survey import TensorReader
from parsers.tensors.readers.torch_objects import Storage, contents_of, storages_in
from parsers.tensors.storage import TensorFile

_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt")
_PICKLE = re.compile(r"([^/]*/)data\.pkl")
_ALIGNMENT_PADDING = b"FB"  # the extra field that PyTorch's writer gives every member
_MAGIC = 0x1950A86A20F9469CFC6C
_COUNT_BYTES = 8


class TorchZipReader(TensorReader):
    format = "torch zip"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        member, extra = zips.first_member(head)
        if _PICKLE.fullmatch(member) or extra.startswith(_ALIGNMENT_PADDING):
            return 1
        return 0.5 if zips.MEMBER.startswith(head[:4]) and name.endswith(_SUFFIXES) else 0

    def contents(self, file: TensorFile) -> Contents:
        folder, extent = _find_pickle(file)
        pickled = unpickle(file, extent)
        sizes = {f"{folder}data/{key}": storage.size for key, storage in storages_in(pickled).items()}
        archive = zips.Zip(file, sizes.get)
        members = dict(archive)
        order = members.get(f"{folder}byteorder")
        big_endian = isinstance(order, Extent) and file.head(order, 3) == b"big"
        contents = contents_of(pickled, lambda key: members.get(f"{folder}data/{key}", _lost(file)), big_endian)
        if extent.size <= limits.PICKLE_BYTES and not file.passes_checksum(extent):
            contents.damage = "its pickle fails its checksum, so names and shapes may be wrong. Copy it again"
        contents.damage = archive.damage or contents.damage
        return contents


def _lost(file: TensorFile) -> Refused:
    return Refused(f"its storage is not among the file's {file.size:,} bytes")


def _find_pickle(file: TensorFile) -> tuple[str, Extent]:
    archive = zips.Zip(file)
    for name, extent in archive:
        if match := _PICKLE.fullmatch(name):
            if isinstance(extent, Refused):
                raise UnreadableError(f"its pickle {extent.reason}")
            return match[1], extent
    raise UnreadableError(archive.damage) if archive.damage else NotThisFormatError


class TorchLegacyReader(TensorReader):
    format = "torch legacy"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if _MAGIC.to_bytes(10, "little") in head[:32] or head.startswith(b"L%dL" % _MAGIC):
            return 1
        return 0.5 if len(head) < 32 and head.startswith(b"\x80") and name.endswith(_SUFFIXES) else 0

    def contents(self, file: TensorFile) -> Contents:
        position = 0
        pickles: list[Pickled] = []
        for _ in ("magic number", "protocol", "system", "object", "storage keys"):
            pickles.append(unpickle(file, Extent(position, UNBOUNDED)))
            position += pickles[-1].size
        *_, pickled, keys = pickles
        if not isinstance(keys.value, list) or len(keys.value) > limits.TENSORS:
            raise UnreadableError(f"has no list of at most {limits.TENSORS:,} storages before byte {position:,}")
        storages = storages_in(pickled)
        listed = [storages.get(key) if isinstance(key, str) else None for key in keys.value]
        extents, damage = _extents(file, position, listed)
        contents = contents_of(pickled, lambda key: extents.get(key, _lost(file)))
        contents.damage = damage or contents.damage
        return contents


def _extents(file: TensorFile, position: int, storages: list[Storage | None]) -> tuple[dict[str, Extent], str | None]:
    """Each storage follows the one before, so the first that is amiss loses the rest."""
    extents: dict[str, Extent] = {}
    cut = f"ends at byte {file.size:,}, before its last storage does. Is it still being written?"
    for storage in storages:
        if storage is None or storage.size is None:
            return extents, f"the storage at byte {position:,} is of an unknown type, so the rest cannot be found"
        count = file.at(position, _COUNT_BYTES)
        if len(count) < _COUNT_BYTES:
            return extents, cut
        if int.from_bytes(count, "little") != storage.count:
            return extents, f"the storage at byte {position:,} is not of the size that the pickle gives it"
        extents[storage.key] = Extent(position + _COUNT_BYTES, min(storage.size, UNBOUNDED))
        position += _COUNT_BYTES + storage.size
    return extents, cut if position > file.size else None
