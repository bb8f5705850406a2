"""Which files one launch left. When unsure they stay apart: a wrong merge gives a wrong verdict."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from posixpath import basename, commonprefix
from typing import NamedTuple

from parsers.core.loading.results import FileResult
from parsers.core.model.registry import kind_named, tab_named
from parsers.core.model.tabs import JobPart
from parsers.core.readers.batch import Standing
from parsers.core.sources.file_names import RANK_IN_NAME, folder_in, is_event_file, is_named_like_a_log, unpacked_name

_WANDB_RUN = re.compile(r"(.*?(?:^|/)(?:(?:offline-)?run-\d{8}_\d{6}-[^/]+|wandb/latest-run))/.*")
_TRAINER_FILE = re.compile(
    r"(?:(.*?)/)??(?:checkpoint-\d+/)?(?:trainer_state\.json|trainer_log\.jsonl|(?:all|train|eval)_results\.json)"
)
_PART_OF_A_LAUNCH = re.compile(r"train|validation|valid|val|eval|\d{10}\.\d+")
_WRITERS_SUBFOLDER = re.compile(r"(?i)hparams|.*(?:loss|acc).*|.*_(?:train|val|valid|eval|test)")
_STREAM_WORD = r"(?:std)?(?:out(?:put)?|err(?:or)?)s?"
_STREAM_SUFFIXES = re.compile(rf"(?:\.(?:{_STREAM_WORD}|log|txt|o|e))+$|(?<=\.)[oe](?=\d+$)")
_STREAM_IN_NAME = re.compile(rf"[-_.]?(?<![a-z]){_STREAM_WORD}(?![a-z])(?=[^/]*$)")
# `err/7.log`, and `logs_err/7.log`
_STREAM_IN_FOLDER = re.compile(rf"(?<![^/]){_STREAM_WORD}/(?=[^/]*$)|[-_.]{_STREAM_WORD}(?=/[^/]*$)")
_STDERR = re.compile(r"(?<![a-z])(?:std)?err(?:or)?s?(?![a-z])(?:/?[^/]*)$|\.e\d*$")
_HOST_IN_NAME = re.compile(r"(?<![a-z\d])(?:node|host)[-_]?[a-z]?(\d{1,7})(?!\d)", re.IGNORECASE)
# Beside the number of a rank or host, these differ too among the files of one launch.
_PROCESS_IN_NAME = re.compile(r"(?:(?<=pid)|(?<=pid[-_])|(?<=\*[-_]gpu))\d+(?=[^/]*$)")
_SCHEDULERS_OUTPUT = re.compile(r"(?:slurm-|(?=\d{4}))(\d+)\.(?:out|err)$|\.[oe](\d{4,})$")
_JOB_ID = re.compile(r"(?<![a-z\d])\d{5,}(?![a-z\d])")
_SEPARATORS = "-_."
_FEWEST_RANKS_WITHOUT_0 = 3
_LEAST_SHARE_OF_RANKS = 0.6  # that have left a log
_DEEPEST_BELOW_ITS_LOGS = 3  # folders, for traces and dumps
_NAMES_REMEMBERED = 2**16


class _Numbered(NamedTuple):
    """A job of one rank's or host's files, which may be part of a larger one."""

    job: str
    number: int


def jobs_of(results: Sequence[FileResult]) -> dict[str, str]:
    """Each file's job. A file that no kind could read has one only if it belongs with another."""
    results = _one_for_each_file(results)
    parts = {result.source.name: _part_of(result, result.kind) for result in results if result.kind}
    unknown = [result.source.name for result in results if result.source.name not in parts]
    outputs = [file for file, part in parts.items() if part is JobPart.OUTPUT]
    benchmarks = [file for file, part in parts.items() if part is JobPart.BENCHMARK]

    jobs = _with_their_stderr([*outputs, *benchmarks, *filter(is_named_like_a_log, unknown)])
    of_benchmarks = {jobs[file] for file in benchmarks}
    jobs = _renamed(jobs, _ranks_and_hosts_together(set(jobs.values()) - of_benchmarks))
    without_steps = {result.source.name for result in results if result.by_companion}
    jobs = _with_output_folders(
        jobs, [file for file in outputs if file not in without_steps], [*without_steps, *unknown]
    )

    jobs = _with_trackers(jobs, outputs)

    jobs_by_folder = _jobs_by_folder({file: jobs[file] for file in outputs})
    jobs_by_id = _jobs_by_id({file: jobs[file] for file in outputs})
    for result in results:
        file = result.source.name
        if result.kind and parts[file] is JobPart.BENCHMARK and result.format in kind_named(result.kind).folder_formats:
            jobs[file] = folder_in(file)
        elif result.kind and parts[file] in (JobPart.RECORDING, JobPart.BACKGROUND):
            kind = kind_named(result.kind)
            run = kind.run_of(file)
            folder = folder_in(file) if run == file else run
            launch = _wandb_run(file) or _job_by_id(file, jobs_by_id) or _only_job_above(folder, jobs_by_folder)
            jobs[file] = launch or kind.set_of(file) or run
    jobs |= _beside_a_recording(jobs, parts)
    known = {jobs[file] for file in parts}
    return {file: job for file, job in jobs.items() if job in known}


def unfinished_jobs(results: Sequence[FileResult], jobs: Mapping[str, str]) -> frozenset[str]:
    """Those with a file that is being read, and those that a file which waits to be read may join."""
    unfinished = {jobs.get(result.source.name, result.source.name) for result in results if result.unfinished}
    loose = [result.source.name for result in results if result.is_awaited and result.source.name not in jobs]
    launches = {file: file for file in loose if _SCHEDULERS_OUTPUT.search(unpacked_name(file))}
    others = [file for file in loose if file not in launches]
    if others:
        outputs = {result.source.name for result in results if _is_output(result)}
        launches |= {file: job for file, job in jobs.items() if file in outputs}
        by_id, by_folder = _jobs_by_id(launches), _jobs_by_folder(launches)
        folders = set(map(folder_in, others))
        unfinished |= folders  # the job of traces or dumps without a log
        unfinished.update(filter(None, (_only_job_above(folder, by_folder) for folder in folders)))
        unfinished.update(filter(None, (_wandb_run(file) or _job_by_id(file, by_id) for file in others)))
    return frozenset(unfinished & set(jobs.values()))


def _is_output(result: FileResult) -> bool:
    return result.kind is not None and _part_of(result, result.kind) is JobPart.OUTPUT


def _one_for_each_file(results: Sequence[FileResult]) -> list[FileResult]:
    """Of the kinds that read a file, the one that says most of what the file is."""

    def weight(result: FileResult) -> tuple[bool, bool, Standing]:
        is_output = bool(result.kind) and tab_named(result.kind or "").job_part is JobPart.OUTPUT
        return is_output, not result.by_companion, result.standing

    by_file = defaultdict(list)
    for result in results:
        by_file[result.source.name].append(result)
    return [max(own, key=weight) for own in by_file.values()]


def _beside_a_recording(jobs: dict[str, str], parts: dict[str, JobPart]) -> dict[str, str]:
    """New jobs for the hosts' logs that have found none, where traces or dumps are the only job around them."""
    alone = [file for file, part in parts.items() if part is JobPart.BACKGROUND and jobs[file] == file]
    around: dict[str, set[tuple[str, JobPart]]] = defaultdict(set)
    for file, part in parts.items() if alone else ():
        if part is not JobPart.BACKGROUND:
            for folder in (folder_in(file), folder_in(folder_in(file))):
                around[folder].add((jobs[file], part))
    found = {}
    for file in alone:
        match list(around[folder_in(file)] or around[folder_in(folder_in(file))]):
            case [(job, JobPart.RECORDING)]:
                found[file] = job
    return found


def _part_of(result: FileResult, kind: str) -> JobPart:
    is_schedulers = result.by_companion and _SCHEDULERS_OUTPUT.search(unpacked_name(result.source.name))
    if result.standing is not Standing.OWN or is_schedulers:
        return JobPart.OUTPUT
    return tab_named(kind).job_part


def _jobs_by_id(jobs: dict[str, str]) -> dict[str, set[str]]:
    by_id = defaultdict(set)
    for file, job in jobs.items():
        if found := _SCHEDULERS_OUTPUT.search(unpacked_name(file)):
            by_id[found[1] or found[2]].add(job)
    return by_id


def _job_by_id(file: str, jobs_by_id: dict[str, set[str]]) -> str | None:
    """`slurm-48213` for `gpus-48213.csv` or `dumps/48213/rank_0`."""
    jobs = {job for number in _JOB_ID.findall(file) for job in jobs_by_id.get(number, ())}
    if len(jobs) != 1:
        return None
    job = jobs.pop()
    # A number in the path that they have in common says nothing.
    own_part = file.removeprefix(commonprefix([file, f"{folder_in(job)}/"]))
    return job if any(number in jobs_by_id for number in _JOB_ID.findall(own_part)) else None


def _with_their_stderr(files: Iterable[str]) -> dict[str, str]:
    """Joins `slurm-12.out` and `slurm-12.err` as `slurm-12`. Any other file is a job by itself."""
    by_stem = defaultdict(list)
    for file in files:
        by_stem[_without_stream(_STREAM_IN_FOLDER.sub("", file))].append(file)
    jobs: dict[str, str] = {}
    for stem, streams in by_stem.items():
        is_pair = len(streams) > 1 and any(_STDERR.search(unpacked_name(file)) for file in streams)
        jobs |= {file: stem if is_pair else file for file in streams}
    return jobs


@lru_cache(_NAMES_REMEMBERED)  # asked several times for each file, and again whenever more have been read
def _without_stream(file: str) -> str:
    stem = _STREAM_IN_NAME.sub("", _STREAM_SUFFIXES.sub("", unpacked_name(file)))
    folder, slash, name = stem.rpartition("/")
    name = name.strip(_SEPARATORS)
    return f"{folder}{slash}{name}" if name else folder or "."


def _ranks_and_hosts_together(jobs: set[str]) -> dict[str, str]:
    """New names for the jobs that differ only in the number of a rank or host: `rank*` for `rank3.log`."""
    by_stem = {_without_stream(job): job for job in sorted(jobs)}
    by_rank: dict[str, str] = {}
    for pattern, members in _numbered(jobs, RANK_IN_NAME).items():
        # Some frameworks give rank 0 no number: `log.txt`, `log.txt.rank1`.
        stem = _without_stream(re.sub(r"[-_.]?rank[-_.]?\*", "", pattern))
        if unnumbered := by_stem.get(stem):
            members.append(_Numbered(unnumbered, 0))
        if _are_ranks({member.number for member in members}):
            by_rank |= {member.job: pattern for member in members}
    by_host: dict[str, str] = {}
    for pattern, members in _numbered({by_rank.get(job, job) for job in jobs}, _HOST_IN_NAME).items():
        if _are_hosts({member.number for member in members}):
            by_host |= {member.job: pattern for member in members}
    return _renamed({job: by_rank.get(job, job) for job in jobs}, by_host)


def _numbered(jobs: Iterable[str], number: re.Pattern[str]) -> dict[str, list[_Numbered]]:
    """The jobs that have such a number, by their name with `*` for the last one."""
    by_pattern = defaultdict(list)
    for job in jobs:
        stem = _without_stream(job)  # since only some ranks may have a stderr
        if matches := list(number.finditer(stem)):
            last = matches[-1]
            pattern = f"{stem[: last.start(1)]}*{stem[last.end(1) :]}"
            pattern = _PROCESS_IN_NAME.sub("*", pattern)
            by_pattern[pattern].append(_Numbered(job, int(last[1])))
    return by_pattern


def _are_ranks(numbers: set[int]) -> bool:
    """Ranks count from 0, or at least without gaps. `rank8` and `rank16` are a sweep over LoRA's rank."""
    span = max(numbers) - min(numbers) + 1
    has_no_gaps = len(numbers) == span
    if 0 in numbers:
        is_one_of_each_host = len({later - earlier for earlier, later in pairwise(sorted(numbers))}) == 1
        return len(numbers) > 1 and (is_one_of_each_host or len(numbers) > _LEAST_SHARE_OF_RANKS * span)
    return has_no_gaps and len(numbers) >= _FEWEST_RANKS_WITHOUT_0


def _are_hosts(numbers: set[int]) -> bool:
    """`node1`, `node2` and `node4` are runs on so many nodes."""
    are_sizes = all(number.bit_count() == 1 for number in numbers) and numbers != {1, 2}
    return len(numbers) > 1 and not are_sizes


def _with_output_folders(jobs: dict[str, str], with_steps: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """Makes one job of a W&B run's folder, and of a Trainer's with its checkpoints and its only log of steps."""
    of_trainers = {}
    for file in (*with_steps, *others):
        if found := _TRAINER_FILE.fullmatch(unpacked_name(file)):
            of_trainers[file] = found[1] or "."
    trainer_folders = {folder for file, folder in of_trainers.items() if file in jobs}
    other_jobs = _jobs_by_folder({file: jobs[file] for file in with_steps if file not in of_trainers})
    only_logs = {min(other_jobs[folder]): folder for folder in trainer_folders if len(other_jobs[folder]) == 1}
    of_wandb = {file: run for file in (*with_steps, *others) if (run := _wandb_run(file))}
    return _renamed(jobs, only_logs) | of_trainers | of_wandb


def _with_trackers(jobs: dict[str, str], outputs: Sequence[str]) -> dict[str, str]:
    """A tracker's run joins the only log in or above its folder, unless that has several of the same tracker."""
    folders = {folder_in(file) for file in outputs if is_event_file(file)}
    boards = {file: _wandb_run(file) or _board_of(folder_in(file), folders) for file in outputs if is_event_file(file)}
    wandb = {file: run for file in outputs if (run := _wandb_run(file))}
    logs = _jobs_by_folder({file: jobs[file] for file in outputs if file not in boards and file not in wandb})
    jobs = jobs | boards
    for runs in (set(boards.values()) - set(wandb.values()), set(wandb.values())):
        above = {run: job for run in runs if (job := _only_job_above(run, logs))}
        counts = Counter(above.values())
        jobs = _renamed(jobs, {run: job for run, job in above.items() if counts[job] == 1})
    return jobs


def _board_of(folder: str, folders: set[str]) -> str:
    """The folder of the launch that wrote event files here. Keras, `add_scalars` and `add_hparams` make subfolders."""
    parent, name = folder_in(folder), basename(folder)
    is_subfolder = parent in folders and _WRITERS_SUBFOLDER.fullmatch(name)
    return parent if is_subfolder or _PART_OF_A_LAUNCH.fullmatch(name) else folder


def _only_job_above(folder: str, jobs_by_folder: dict[str, set[str]]) -> str | None:
    """The job whose logs are in the folder or nearest above it, unless several share that place."""
    for _ in range(_DEEPEST_BELOW_ITS_LOGS + 1):
        if jobs := jobs_by_folder.get(folder):
            return min(jobs) if len(jobs) == 1 else None
        folder = folder_in(folder)
    return None


def _jobs_by_folder(jobs: dict[str, str]) -> dict[str, set[str]]:
    by_folder = defaultdict(set)
    for file, job in jobs.items():
        is_named_after_a_folder = file.startswith(f"{job}/")
        by_folder[job if is_named_after_a_folder else folder_in(file)].add(job)
    return by_folder


def _renamed(jobs: dict[str, str], new_names: dict[str, str]) -> dict[str, str]:
    return {file: new_names.get(job, job) for file, job in jobs.items()}


def _wandb_run(file: str) -> str | None:
    found = _WANDB_RUN.fullmatch(file)
    return found[1] if found else None
