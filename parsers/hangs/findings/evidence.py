"""Sentences on what a verdict rests on, and on what would make the next one surer."""

from collections.abc import Iterator, Sequence

from parsers.hangs.analysis.model import Job
from parsers.hangs.analysis.waits import Wait
from parsers.hangs.wording import capitalised, ranks_in_words, wait_in_words

RECORD_DUMPS = (
    "To record every rank's calls next time, set TORCH_NCCL_TRACE_BUFFER_SIZE=2000, TORCH_NCCL_DUMP_ON_TIMEOUT=1 "
    "and TORCH_NCCL_DEBUG_INFO_TEMP_FILE=/shared/path/trace_rank_."
)
_RECORD_GLOOS_DUMPS = (
    "To record every rank's calls next time, set TORCH_FR_BUFFER_SIZE=2000, and have a thread in each rank write "
    "torch._C._distributed_c10d._dump_fr_trace() to a file when steps stop."
)
RECORD_STACKS = "While it hangs, `py-spy dump --pid PID > stack_rankN.txt` shows where a rank is."
_MOST_WAITS_TOLD = 3


def what_to_record(job: Job) -> str:
    if job.has_dumps:
        return RECORD_STACKS
    uses_gloo = job.timeouts and all(sign.op is None and sign.sequence is None for sign in job.timeouts)
    return _RECORD_GLOOS_DUMPS if uses_gloo else RECORD_DUMPS


def waits_in_words(waits: Sequence[Wait]) -> Iterator[str]:
    told = [wait_in_words(wait) for wait in waits[:_MOST_WAITS_TOLD]]
    if more := sum(len(wait.waiting) for wait in waits[_MOST_WAITS_TOLD:]):
        told.append(f"and {more:,} more in other calls")
    if told:
        yield f"{capitalised('; '.join(told))}."


def gaps_in_the_dumps(job: Job, apart_from: Sequence[int] = ()) -> Iterator[str]:
    if job.stale_dumps and not job.has_dumps:
        yield "The dumps are of another attempt, and were left out."
    if not job.has_dumps:
        return
    missing = {number for number, rank in job.ranks.items() if not rank.dump} - {*job.stale_dumps, *apart_from}
    if missing:
        yield f"There is no readable dump of {ranks_in_words(missing)}."
    if job.stale_dumps:
        yield f"The dump of {ranks_in_words(job.stale_dumps)} is of an earlier attempt, and was left out."


def only_a_snapshot(job: Job) -> Iterator[str]:
    if not job.has_failed:
        yield "No timeout is logged here: if the job may still be running, look again."
