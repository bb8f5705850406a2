"""The fields of a dump that are used."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from parsers.hangs import limits

Text = Annotated[str, Meta(max_length=1000)]
Count = Annotated[int, Meta(ge=-1, lt=2**62)]


class Entry(Struct, gc=False):
    profiling_name: Text
    process_group: tuple[Text, Text] | None = None  # its name and description
    pg_id: Count = 0
    record_id: Count | None = None
    collective_seq_id: Count | None = None
    seq_id: Count | None = None  # in version 1, where sends and receives count too
    is_p2p: bool = False
    time_created_ns: Count | None = None
    timeout_ms: Count | None = None
    state: Text = "scheduled"
    retired: bool = False
    # A pickle can repeat a long list in every entry for two bytes each, so these are not copied.
    input_sizes: Any = None
    input_dtypes: Any = None
    frames: Any = None


class Group(Struct):
    desc: Text = ""
    ranks: Annotated[str, Meta(max_length=10 * limits.RANKS)] = ""


class Status(Struct):
    last_enqueued_collective: Count = -1
    last_completed_collective: Annotated[int, Meta(ge=-1)] = -1


class Dump(Struct):
    version: Text
    pg_config: dict[Text, Group] = {}
    pg_status: dict[Text, Status] = {}
    entries: Annotated[list[Entry], Meta(max_length=limits.ENTRIES)] = []
