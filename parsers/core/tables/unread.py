"""The files that a verdict has not seen, and perhaps should have. Silence must mean health."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parsers.core.loading.results import FileResult
from parsers.core.readers.batch import Standing
from parsers.core.sources.file_names import is_named_like_a_log, is_wandbs_own_log
from parsers.core.words import counted, listed

_NAMED_LIKE_A_RECORDING = re.compile(r"tfevents|\.(?:wandb|nsys-rep|qdrep|ncu-rep)$")
_MOST_NAMED = 3


def left_unread(results: Sequence[FileResult], jobs: Mapping[str, str]) -> list[FileResult]:
    unread = [result for result in results if _may_matter(result, has_job=result.source.name in jobs)]
    return unread + _read_for_routine_lines_only(results, jobs)


def _read_for_routine_lines_only(results: Sequence[FileResult], jobs: Mapping[str, str]) -> list[FileResult]:
    """A log in an unknown format is not made known by the table of nvidia-smi at its top."""
    known = {jobs.get(result.source.name) for result in results if result.kind and result.standing > Standing.ROUTINE}
    routine = [result for result in results if result.standing is Standing.ROUTINE]
    return list({result.source.name: result for result in routine if jobs[result.source.name] not in known}.values())


def stderrs_left_out(results: Sequence[FileResult]) -> list[str]:
    """`slurm-12.err`, if it has content and only `slurm-12.out` was named."""
    paths = {result.source.path for result in results}
    outputs = {result.source for result in results if result.source.named and result.source.path.endswith(".out")}
    left_out = []
    for output in outputs:
        stderr = Path(output.path).with_suffix(".err")
        with suppress(OSError):
            if str(stderr) not in paths and stderr.stat().st_size:
                left_out.append(f"{output.name.removesuffix('.out')}.err")
    return sorted(left_out)


def unread_message(unread: Sequence[FileResult]) -> str:
    names = listed(map(_unread_part, unread), _MOST_NAMED)
    return f"Not read, and so not checked: {counted(len(unread), 'file')} that may matter ({names})."


def _unread_part(result: FileResult) -> str:
    name = result.source.name
    return f"{name} apart from its {result.format}" if result.standing is Standing.ROUTINE else name


def _may_matter(result: FileResult, has_job: bool) -> bool:
    if result.status == "failed" or result.deferred:
        return True
    if result.may_be_a_log:
        return not has_job or is_named_like_a_log(result.source.name)
    if result.status != "unrecognised" or not result.source.identity.size:
        return False
    name = result.source.name
    if result.source.named or _NAMED_LIKE_A_RECORDING.search(name):
        return True
    # Beside a log that was read, one without a curve or an error is the job's quiet stderr.
    return is_named_like_a_log(name) and not has_job and not is_wandbs_own_log(name)
