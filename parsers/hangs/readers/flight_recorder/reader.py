import pickle
import re

import msgspec
import numpy as np

from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.plain_pickles import plain_data
from parsers.core.sources.file_names import unpacked_name
from parsers.core.sources.stream import Stream
from parsers.hangs.readers.flight_recorder.calls import columns_of, operation_of
from parsers.hangs.readers.flight_recorder.document import Dump
from parsers.hangs.records import CALLS, DUMPS, GROUPS
from parsers.hangs.records.documents import decoded, whole
from parsers.hangs.records.names import rank_of_dump

_USUAL_NAME = re.compile(r"trace_rank_\d+$")
_PICKLED_DICT = re.compile(rb"\x80[\x02-\x05](?:\x95.{8})?}", re.DOTALL)
_PICKLED_KEY = re.compile(rb"[\x00\x09\x0e](?:pg_config|pg_status|profiling_name)")
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:comm_lib_version|nccl_version|entries|version|nccl_comm_state|pg_config)"')
_JSON_KEY = re.compile(rb'"(?:pg_status|pg_config|profiling_name)"\s*:')
_MS_PER_S = 1000
_RARE_PAUSES = 3  # for start-up, evaluation or a checkpoint
_MOST_GROUPS = 10_000  # of one rank


class PickledDump(FileReader):
    format = "flight recorder"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if _PICKLED_DICT.match(head) and _PICKLED_KEY.search(head):
            return 0.9
        may_be_a_pickle = head[:1] in (pickle.PROTO, b"")
        return 0.6 if may_be_a_pickle and _USUAL_NAME.search(unpacked_name(name)) else 0

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        try:
            dump = msgspec.convert(plain_data(whole(stream)), Dump, strict=False)
        except msgspec.ValidationError as error:
            raise UnreadableError(f"is no flight-recorder dump: {error}") from None
        _add_dump(dump, stream.source.name, batch)


class JsonDump(FileReader):
    format = "flight recorder (JSON)"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_JSON_OBJECT.match(head) and _JSON_KEY.search(head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        _add_dump(decoded(whole(stream), Dump), stream.source.name, batch)


def _add_dump(dump: Dump, name: str, batch: Batch) -> None:
    rank = rank_of_dump(name)
    if rank is None:
        raise UnreadableError("only its name can say which rank wrote a dump. End the name in the rank: `trace_3`")
    if max(len(dump.pg_config), len(dump.pg_status)) > _MOST_GROUPS:
        raise UnreadableError(f"has more than the limit of {_MOST_GROUPS:,} process groups")
    entries = dump.entries
    is_gloo = operation_of(entries[0].profiling_name).backend == "gloo" if entries else "" in dump.pg_config
    times, finished_calls = np.zeros(0), 0
    if entries:
        columns = columns_of(entries, is_gloo)
        batch.add(CALLS, rank=rank, **columns)
        times = np.sort(columns["time_s"][~np.isnan(columns["time_s"])])
        finished_calls = columns["is_open"].count(False)

    with_entries = {str(entry.pg_id) for entry in entries}
    others = [status for pg_id, status in dump.pg_status.items() if pg_id not in with_entries]
    row = {
        "rank": rank,
        "is_gloo": is_gloo,
        "has_frames": any(entry.frames for entry in entries),
        "is_whole": bool(entries) and entries[0].record_id == 0 and entries[-1].record_id == len(entries) - 1,
        "finished_calls": finished_calls,
        "timeout_s": max((entry.timeout_ms or 0 for entry in entries), default=0) / _MS_PER_S or None,
        "other_issued": [status.last_enqueued_collective for status in others],
        "other_finished": [min(status.last_completed_collective, status.last_enqueued_collective) for status in others],
    }
    if len(times):
        row |= {"first_s": times[0], "last_s": times[-1], "usual_pause_s": _longest_usual_pause(times)}
    batch.add_rows(DUMPS, [row])
    groups = dump.pg_config.items()
    batch.add_rows(GROUPS, [{"group": key, "description": group.desc, "members": group.ranks} for key, group in groups])
    batch.records = len(entries)
    if not entries:
        batch.detail = "it has no entries: the rank had no call under way, or the recorder was off"


def _longest_usual_pause(times: Array) -> float:
    return float(np.sort(np.diff(times))[:-_RARE_PAUSES].max(initial=0))
