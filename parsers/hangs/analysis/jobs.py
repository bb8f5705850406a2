"""Gathers each job's records into what is known of its ranks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import pandas as pd

from parsers.core.hosts import same_host
from parsers.core.model.views import Row
from parsers.core.quantities import NS_PER_S
from parsers.core.readers.records import RecordType
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.hangs.analysis.attempts import (
    contradict_the_timeouts,
    dumps_of_the_last_attempt,
    signs_of_the_last_attempt,
)
from parsers.hangs.analysis.dumps import add_calls, members_of_groups
from parsers.hangs.analysis.model import Job, Stack
from parsers.hangs.analysis.timeouts import add_timeouts
from parsers.hangs.records import CALLS, DEFAULT_GROUP, DUMPS, GROUPS, LINK_ERRORS, PROCESSES, RAS_RANKS, RAS_REPORTS
from parsers.hangs.records.frames import STACKS, Activity
from parsers.hangs.records.signs import SIGNS, Seen, Sign


def all_jobs(data: Data) -> dict[str, Job]:
    """By run. Call it through `data.derived`."""
    jobs = {}
    for run in dict.fromkeys(data.runs.values()):
        data.monitor.advance()
        jobs[run] = _job(data, run)
    return jobs


def _job(data: Data, run: str) -> Job:
    dumps = dumps_of_the_last_attempt(data.derived(_rows_by_run, DUMPS).get(run, []))
    job = _job_with(data, run, dumps)
    return _job_with(data, run, []) if contradict_the_timeouts(job) else job


def _job_with(data: Data, run: str, dumps: Sequence[Row]) -> Job:
    def own(type: RecordType) -> list[Row]:
        return data.derived(_rows_by_run, type).get(run, [])

    job = Job(run, processes=own(PROCESSES), ras_reports=len(own(RAS_REPORTS)))
    _add_signs(job, own(SIGNS), own(LINK_ERRORS))
    _add_processes(job)
    _add_ras(job, own(RAS_RANKS))
    _add_stacks(job, own(STACKS))
    calls = _calls_of(data, dumps)
    for dump in dumps:
        rank = job.rank(dump["rank"])
        rank.dump = dump if len(calls) else None  # or the recorder was off
    job.stale_dumps = sorted({dump["rank"] for dump in own(DUMPS)} - {dump["rank"] for dump in dumps})
    job.members = members_of_groups(data.derived(_groups_by_run).get(run, []) if dumps else [])
    size = _stated_size(job, own(RAS_REPORTS))
    job.size_is_known = size > 0
    _add_silent_ranks(job, size)
    if len(calls):
        add_calls(job, calls, data.derived(_written_s))
    add_timeouts(job)
    _add_silent_ranks(job, size)
    return job


def _rows_by_run(data: Data, type: RecordType) -> dict[str, list[Row]]:
    return _by_run(data.records(type))


def _groups_by_run(data: Data) -> dict[str, list[Row]]:
    return _by_run(data.records(GROUPS, "run", "group", "members").drop_duplicates())


def _by_run(frame: pd.DataFrame) -> dict[str, list[Row]]:
    by_run = defaultdict(list)
    for row in rows_in(frame):
        by_run[row["run"]].append(row)
    return by_run


def _written_s(data: Data) -> dict[str, float]:
    return {result.source.name: result.source.identity.modified_ns / NS_PER_S for result in data.results}


def _calls_of(data: Data, dumps: Sequence[Row]) -> pd.DataFrame:
    if not dumps:
        return pd.DataFrame()
    calls = data.records(CALLS)
    counts = calls["file"].isin([dump["file"] for dump in dumps])
    return calls if counts.all() else calls[counts]


def _add_signs(job: Job, rows: Sequence[Row], link_errors: Sequence[Row]) -> None:
    signs: list[Sign] = []
    begins_after: dict[str, int] = {}
    for file, of_file in groupby(rows, key=lambda row: row["file"]):
        own, begins_after[file] = signs_of_the_last_attempt([_sign_of(row) for row in of_file])
        signs += own
    job.link_errors = [error for error in link_errors if error["line"] > begins_after.get(error["file"], 0)]
    # A report on a desync counts ranks within their group.
    has_groups = any(sign.group_rank not in (None, sign.rank) for sign in signs if sign.rank is not None)
    job.signs = [sign for sign in signs if not (has_groups and sign.seen is Seen.DESYNC)]
    for sign in job.signs:
        if sign.rank is not None:
            rank = job.rank(sign.rank)
            rank.signs.append(sign)
            rank.host, rank.pid = sign.host or rank.host, sign.pid or rank.pid


def _sign_of(row: Row) -> Sign:
    fields = {name: row[name] for name in SIGNS.schema.names if name != "seen"}
    return Sign(seen=Seen(row["seen"]), file=row["file"], **fields)


def _add_processes(job: Job) -> None:
    job.host_of_address = {process["address"]: process["host"] for process in job.processes if process["address"]}
    for process in ranked_processes(job.processes):
        rank = job.rank(process["rank"])
        is_of_another_attempt = rank.host and not same_host(rank.host, process["host"])
        if not is_of_another_attempt:
            rank.host, rank.bus_id = rank.host or process["host"], process["bus_id"]
            rank.pid = rank.pid or process["pid"]


def ranked_processes(processes: Sequence[Row]) -> list[Row]:
    """The last process on each GPU. None if two have one rank: they are then of groups, or of separate launches."""
    size = max((process["ranks"] or 0 for process in processes), default=0)
    largest = sorted(
        (each for each in processes if each["ranks"] == size), key=lambda each: (each["file"], each["line"])
    )
    on_gpus = list({(process["host"], process["bus_id"]): process for process in largest}.values())
    return on_gpus if len({process["rank"] for process in on_gpus}) == len(on_gpus) else []


def _add_ras(job: Job, rows: Sequence[Row]) -> None:
    rank_of_process = {(rank.host, rank.pid): number for number, rank in job.ranks.items() if rank.pid}
    in_the_world = {(row["address"], row["pid"]): row["rank"] for row in rows if row["is_world"] and row["pid"]}
    for row in rows:
        host = job.host_of_address.get(row["address"], row["address"])
        elsewhere = in_the_world.get((row["address"], row["pid"]), rank_of_process.get((host, row["pid"])))
        number = row["rank"] if row["is_world"] else row["world_rank"]
        number = elsewhere if number is None else number
        job.ras_ranks.append({**row, "global_rank": number, "host": host})
        if number is not None:
            rank = job.rank(number)
            rank.host, rank.pid = rank.host or host, rank.pid or row["pid"]


def _add_stacks(job: Job, rows: Sequence[Row]) -> None:
    latest: dict[object, Stack] = {}
    for number, stack in enumerate(_stacks_of(job, rows)):
        process = (
            ("rank", stack.rank) if stack.rank is not None else (stack.pid or -number, stack.file.rpartition("/")[0])
        )
        earlier = latest.get(process)
        latest[process] = replace(stack, has_moved=earlier is not None and earlier.stack != stack.stack)
    job.stacks = list(latest.values())
    for stack in job.stacks:
        if stack.rank is not None:
            rank = job.rank(stack.rank)
            rank.stack, rank.pid = stack, rank.pid or stack.pid


def _stacks_of(job: Job, rows: Sequence[Row]) -> Iterator[Stack]:
    ranks_of_pid = _ranks_by_pid({number: rank.pid for number, rank in job.ranks.items()})
    for row in rows:
        by_pid = ranks_of_pid.get(row["pid"], [])
        rank = by_pid[0] if row["rank"] is None and len(by_pid) == 1 else row["rank"]
        yield Stack(
            row["file"], row["line"], rank, row["pid"], Activity(row["activity"]), row["location"], row["stack"]
        )


def _ranks_by_pid(pids: Mapping[int, int | None]) -> dict[int, list[int]]:
    ranks = defaultdict(list)
    for rank, pid in pids.items():
        if pid is not None:
            ranks[pid].append(rank)
    return ranks


def _stated_size(job: Job, ras_reports: Sequence[Row]) -> int:
    sizes = [report["ranks"] or 0 for report in ras_reports]
    sizes += [process["ranks"] for process in ranked_processes(job.processes)]
    sizes += [max(job.members.get(group) or [-1]) + 1 for group in ("", DEFAULT_GROUP)]
    return int(max(sizes))


def _add_silent_ranks(job: Job, size: int) -> None:
    """Ranks count from 0, so every number below a known one is a rank, unless only a few groups are in sight."""
    counting_globally = [sign.rank for sign in job.timeouts if sign.group_rank in (None, sign.rank)]
    with_dumps = [number for number, rank in job.ranks.items() if rank.dump]
    highest = max((number for number in counting_globally + with_dumps if number is not None), default=-1)
    in_groups = {number for members in job.members.values() for number in members}
    for number in {*range(max(size, highest + 1)), *in_groups}:
        job.rank(number)
    job.ranks = dict(sorted(job.ranks.items()))
    job.members[DEFAULT_GROUP] = list(job.ranks)
