"""The zips of `torch.save`. Saving to an open file again appends another, as a distributed checkpoint does."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from parsers.core.errors import UnreadableError
from parsers.core.readers import pickles
from parsers.core.readers.base import NotThisFormatError
from parsers.core.sources.random_access import Extent, RandomAccessFile
from parsers.core.sources.zip_members import ZipMembers, find_member
from parsers.tensors import limits
from parsers.tensors.readers.torch_save.objects import contents_of
from parsers.tensors.readers.torch_save.storages import lost_storage, storages_in
from parsers.tensors.records.contents import Contents, Refused, members_of, too_many_tensors, unread_bytes

PICKLE_MEMBER = re.compile(r"(?P<folder>[^/]*/)data\.pkl")


class Saved(NamedTuple):
    """What one call of `torch.save` wrote: `<folder>/data.pkl`, and a `<folder>/data/<key>` for each storage."""

    start: int
    end: int | None  # None if it is cut or damaged
    contents: Contents


def first_saved(file: RandomAccessFile) -> Saved:
    """The zip at the file's start. Raises UnreadableError or NotThisFormatError."""
    return _saved_at(file, 0)


def saved_after(file: RandomAccessFile, previous: Saved) -> Iterator[Saved]:
    """The zips that follow one. Bytes between or after them come as damage without tensors."""
    for _ in range(limits.TENSORS):
        start = find_member(file, previous.end or previous.start + 1, PICKLE_MEMBER)
        if previous.end and (damage := unread_bytes(previous.end, start or file.size)):
            yield Saved(previous.end, start, Contents([], damage=damage))
        if start is None:
            return
        previous = saved_or_damage(file, start)
        yield previous
    raise too_many_tensors()


def saved_or_damage(file: RandomAccessFile, start: int) -> Saved:
    cause = "it holds no pickle"
    try:
        with suppress(NotThisFormatError):
            return _saved_at(file, start)
    except UnreadableError as error:
        cause = str(error)
    return Saved(start, None, Contents([], damage=f"the item at byte {start:,} was not read: {cause}"))


def _saved_at(file: RandomAccessFile, start: int) -> Saved:
    folder, pickle_extent = _find_pickle(file, start)
    pickled = pickles.unpickle_extent(file, pickle_extent)
    # PyTorch gives a member's size only after its data, but the pickle tells where to expect that.
    sizes = {f"{folder}data/{key}": storage.size for key, storage in storages_in(pickled).items()}
    archive = ZipMembers(file, start, expected_size=sizes.get)
    members = _own_members(archive)
    byte_order = members.get(f"{folder}byteorder")
    big_endian = isinstance(byte_order, Extent) and file.head(byte_order, 3) == b"big"

    def contents_in(pickled: pickles.Pickled, storages: str) -> Contents:
        return contents_of(
            pickled, lambda key: members.get(f"{folder}{storages}/{key}", lost_storage(file)), big_endian
        )

    contents = contents_in(pickled, "data")
    if isinstance(constants := members.get(f"{folder}constants.pkl"), Extent):  # TorchScript's
        try:
            contents.extend(
                named_within("constants", contents_in(pickles.unpickle_extent(file, constants), "constants"))
            )
        except UnreadableError as error:
            contents.damage = f"its constants were not read: {error}"
    if pickle_extent.size <= pickles.PICKLE_BYTES and not file.passes_checksum(pickle_extent):
        contents.damage = "its pickle fails its checksum, so names and shapes may be wrong. Copy it again"
    contents.damage = archive.damage or contents.damage
    return Saved(start, archive.end, contents)


def named_within(outer: str, contents: Contents) -> Contents:
    entries = [(f"{outer}.{name}" if name else outer, entry) for name, entry in contents.entries]
    return Contents(entries, damage=contents.damage, columns=contents.columns)


def _own_members(archive: ZipMembers) -> dict[str, Extent | Refused]:
    """The members up to the first whose name repeats. That is of the next zip, where this one's end is lost."""
    members: dict[str, Extent | Refused] = {}
    for name, member in members_of(archive):
        if name in members and archive.damage:
            break
        members[name] = member
    return members


def _find_pickle(file: RandomAccessFile, start: int) -> tuple[str, Extent]:
    """The folder in the zip that holds the pickle, and the pickle's extent."""
    archive = ZipMembers(file, start)
    for name, member in members_of(archive):
        if match := PICKLE_MEMBER.fullmatch(name):
            if isinstance(member, Refused):
                raise UnreadableError(f"its pickle {member.reason}")
            return match["folder"], member
    if archive.damage:
        raise UnreadableError(archive.damage)
    raise NotThisFormatError
