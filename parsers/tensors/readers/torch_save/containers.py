"""The two containers of `torch.save`. Each holds a pickle, and apart from it the storages with the values."""

from parsers.core.errors import UnreadableError
from parsers.core.readers import pickles
from parsers.core.sources.random_access import UNBOUNDED, Extent, RandomAccessFile
from parsers.core.sources.zip_members import first_member, may_be_zip
from parsers.tensors import limits
from parsers.tensors.readers.torch_save.objects import contents_of
from parsers.tensors.readers.torch_save.storages import Storage, lost_storage, storages_in
from parsers.tensors.readers.torch_save.zips import PICKLE_MEMBER, first_saved, saved_after
from parsers.tensors.records.contents import Contents, unread_bytes
from parsers.tensors.records.survey import TensorReader

_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt")

_ALIGNMENT_PADDING = b"FB"  # the extra field that PyTorch's writer gives every member

# A legacy file begins with a pickle of this number, which protocol 1 writes in decimal and later ones in binary.
_MAGIC = 0x1950A86A20F9469CFC6C
_DECIMAL_MAGIC = b"L%dL" % _MAGIC
_BINARY_MAGIC = _MAGIC.to_bytes(10, "little")
_MAGIC_WITHIN_BYTES = 32
_PICKLE_START = b"\x80"
_LEGACY_PICKLES = ("magic number", "protocol", "system", "object", "storage keys")
_COUNT_BYTES = 8  # before each legacy storage, its number of values


class TorchZipReader(TensorReader):
    format = "torch zip"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        member, extra = first_member(head)
        if PICKLE_MEMBER.fullmatch(member) or extra.startswith(_ALIGNMENT_PADDING):
            return 0.95  # a distributed checkpoint begins alike
        return 0.5 if may_be_zip(head) and name.endswith(_SUFFIXES) else 0

    def contents(self, file: RandomAccessFile) -> Contents:
        first = first_saved(file)
        contents = first.contents
        for saved in saved_after(file, first):
            contents.extend(saved.contents)
            if len(contents.entries) > limits.TENSORS:
                break
        return contents


class TorchLegacyReader(TensorReader):
    """Five pickles, and then the storages in the order of the keys in the last."""

    format = "torch legacy"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if _BINARY_MAGIC in head[:_MAGIC_WITHIN_BYTES] or head.startswith(_DECIMAL_MAGIC):
            return 1
        cut_within_magic = len(head) < _MAGIC_WITHIN_BYTES and head.startswith(_PICKLE_START)
        return 0.5 if cut_within_magic and name.endswith(_SUFFIXES) else 0

    def contents(self, file: RandomAccessFile) -> Contents:
        position = 0
        pickled = {}
        for role in _LEGACY_PICKLES:
            pickled[role] = pickles.unpickle_extent(file, Extent(position, UNBOUNDED))
            position += pickled[role].size
        keys = pickled["storage keys"].value
        if not isinstance(keys, list) or len(keys) > limits.TENSORS:
            raise UnreadableError(f"has no list of at most {limits.TENSORS:,} storages before byte {position:,}")
        storages = storages_in(pickled["object"])
        in_order = [storages.get(key) if isinstance(key, str) else None for key in keys]
        extents, damage = _legacy_extents(file, position, in_order)
        contents = contents_of(pickled["object"], lambda key: extents.get(key, lost_storage(file)))
        contents.damage = damage or contents.damage
        return contents


def _legacy_extents(
    file: RandomAccessFile, position: int, storages: list[Storage | None]
) -> tuple[dict[str, Extent], str | None]:
    """The extent of each storage from `position` on, and the damage that ended the list early.

    Each storage follows the one before, so the first that is wrong loses the rest.
    """
    extents: dict[str, Extent] = {}
    cut_short = f"ends at byte {file.size:,}, before its last storage does. Is it still being written?"
    for storage in storages:
        if storage is None or storage.size is None:
            return extents, f"the storage at byte {position:,} is of an unknown type, so the rest cannot be found"
        count = file.at(position, _COUNT_BYTES)
        if len(count) < _COUNT_BYTES:
            return extents, cut_short
        if int.from_bytes(count, "little") != storage.count:
            return extents, f"the storage at byte {position:,} is not of the size that the pickle gives it"
        extents[storage.key] = Extent(position + _COUNT_BYTES, min(storage.size, UNBOUNDED))
        position += _COUNT_BYTES + storage.size
    if position > file.size:
        return extents, cut_short
    return extents, unread_bytes(position, file.size)
