"""How the files of a sharded checkpoint are named."""

import re

from parsers.core.sources.file_names import folder_in, unpacked_name

DISTRIBUTED_SUFFIX = ".distcp"
DISTRIBUTED_INDEX = ".metadata"

NUMBERED_SHARD = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5,6})(?P<suffix>\.(?:safetensors|bin))")
JSON_INDEX = re.compile(r"(?P<stem>.*)(?P<suffix>\.(?:safetensors|bin))\.index(?P<variant>\.\w+)?\.json")


def checkpoint_of(file: str) -> str | None:
    """`out/model-*.safetensors` for those shards and their index, and the folder for a distributed checkpoint."""
    name = unpacked_name(file)
    if name.endswith(DISTRIBUTED_SUFFIX) or name.rpartition("/")[2] == DISTRIBUTED_INDEX:
        return folder_in(name)
    if shard := NUMBERED_SHARD.fullmatch(name):
        return f"{shard['stem']}-*{shard['suffix']}"
    if index := JSON_INDEX.fullmatch(name):
        return f"{index['stem']}{index['variant'] or ''}-*{index['suffix']}"
    return None


def item_name(start: int) -> str:
    """What an item of a distributed checkpoint is called until the index gives its name."""
    return f"item@{start}"
