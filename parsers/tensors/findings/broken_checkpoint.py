"""The rule `broken_checkpoint`: a shard that is missing or was never filled, and weights without values."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from posixpath import basename, dirname, join

import pandas as pd

from parsers.core.model.findings import Finding, Severity, rows_of
from parsers.core.sources.file_names import unpacked_name
from parsers.core.sources.source import Source
from parsers.core.tables.data import Data
from parsers.core.words import counted, listed
from parsers.tensors.analysis.checkpoints import checkpoints, listed_tensors
from parsers.tensors.analysis.roles import is_weight, may_start_as_zeros
from parsers.tensors.findings.wording import first_of_each_checkpoint, row_of
from parsers.tensors.records.shards import DISTRIBUTED_INDEX, NUMBERED_SHARD
from parsers.tensors.rows import stats

_RULE = "broken_checkpoint"
_MOST_SHARDS = 10_000  # that a name is believed to announce
_PLACEHOLDERS = "zero_pp_rank_"  # DeepSpeed's own files of stage 3 keep empty weights by design
_FEWEST_ZERO_WEIGHTS = 2  # with nothing but zeros between them


def broken_checkpoint(data: Data) -> Iterator[Finding]:
    yield from _missing_shards(data)
    yield from _missing_tensors(data)
    yield from _missing_index(data)
    yield from _zero_filled(data)
    yield from _empty_weights(data)


def _about_file(data: Data, severity: Severity, file: str, subject: str, title: str, message: str) -> Finding:
    evidence = rows_of("tensors.stats", {"file": file}, checkpoint=data.derived(checkpoints)[file])
    return Finding(severity, data.runs[file], _RULE, subject, message, evidence, title=title)


def _missing_shards(data: Data) -> Iterator[Finding]:
    for witness, shards in _expected_shards(data).items():
        missing = [basename(shard) for shard in shards if not _exists(data, shard, beside=witness)]
        if missing and (severity := _severity_of_missing(data, witness, are_all=len(missing) == len(shards))):
            title = f"{len(missing):,} of {counted(len(shards), 'shard')} missing"
            message = f"{title} or empty: {listed(missing)}. The save or the copy did not finish: repeat it."
            yield _about_file(data, severity, witness, missing[0], title, message)


def _severity_of_missing(data: Data, witness: str, are_all: bool) -> Severity | None:
    """People fetch one shard to look at, an index without its weights, or only one of a model's formats."""
    if data.derived(_sources)[witness].named and NUMBERED_SHARD.fullmatch(unpacked_name(witness)):
        return "info"
    if not are_all:
        return "error"
    tensors = data.derived(stats)
    beside = tensors[tensors["file"].map(dirname) == dirname(witness)]
    if beside.empty:
        return "info"
    listed_rows = data.derived(listed_tensors)
    names = listed_rows["name"][listed_rows["index"] == witness]
    return None if names.isin(beside["name"]).any() else "error"


def _expected_shards(data: Data) -> dict[str, list[str]]:
    """The shards of each checkpoint, by the file that tells of them: its index, or else a numbered shard."""
    places = data.derived(listed_tensors)[["index", "file"]].drop_duplicates()
    expected = defaultdict(list)
    for index, file in places.sort_values("file").itertuples(index=False):
        expected[index].append(file)
    told_of = set(places["file"])
    for file in data.runs:
        shard = NUMBERED_SHARD.fullmatch(unpacked_name(file))
        if not shard or {file, shard[0]} & told_of or int(shard["count"]) > _MOST_SHARDS:
            continue
        expected[file] = _fellow_shards(data, file, shard)
        told_of.update(expected[file])
    return expected


def _fellow_shards(data: Data, file: str, shard: re.Match[str]) -> list[str]:
    """All the names that a shard's own announces. Most writers count from 1, and a few from 0."""
    numbers = range(int(shard["count"]) + 1)
    names = [f"{shard['stem']}-{number:05}-of-{shard['count']}{shard['suffix']}" for number in numbers]
    return names[:-1] if _exists(data, names[0], beside=file) else names[1:]


def _exists(data: Data, file: str, beside: str) -> bool:
    """Whether a file was read, or has bytes on disk: it may have failed, or the user may have named only another."""
    if file in data.derived(_loaded_names):
        return True
    source = data.derived(_sources)[beside]
    path = Path(source.path).parent / basename(file)
    return source.member is None and path.is_file() and path.stat().st_size > 0


def _loaded_names(data: Data) -> set[str]:
    return {name for file in data.runs for name in (file, unpacked_name(file))}


def _sources(data: Data) -> dict[str, Source]:
    return {result.source.name: result.source for result in data.results}


def _missing_tensors(data: Data) -> Iterator[Finding]:
    """Those that an index places in a shard which is whole and lacks them."""
    listed_rows = data.derived(listed_tensors)
    has_a_shape = listed_rows["item"].isna() | listed_rows["whole_shape"].notna()
    is_tensor = has_a_shape & ~listed_rows["name"].str.endswith("_extra_state")  # which may be any object
    whole_files = {result.source.name for result in data.results if not (result.problems or result.unfinished)}
    expected = listed_rows[is_tensor & listed_rows["file"].isin(whole_files)]
    present = pd.MultiIndex.from_frame(data.derived(stats)[["file", "name"]])
    absent = expected[~pd.MultiIndex.from_frame(expected[["file", "name"]]).isin(present)]
    for file, names in absent.groupby("file")["name"]:
        shard = basename(str(file))
        title = f"{shard} lacks {counted(len(names), 'tensor')}"
        message = f"{title} that the index lists: {listed(names)}. It is cut short, or from another save."
        yield _about_file(data, "error", str(file), shard, title, message)


def _missing_index(data: Data) -> Iterator[Finding]:
    tensors = data.derived(stats)
    for file in tensors.dropna(subset="item").drop_duplicates("checkpoint")["file"]:
        if not _exists(data, join(dirname(file), DISTRIBUTED_INDEX), beside=file):
            message = (
                f"{DISTRIBUTED_INDEX} is missing or empty, so the checkpoint cannot be loaded and its tensors have "
                "no names. It is written last, and hidden: the save did not finish, or a copy with * left it behind."
            )
            yield _about_file(data, "warning", file, DISTRIBUTED_INDEX, f"No {DISTRIBUTED_INDEX}", message)


def _zero_filled(data: Data) -> Iterator[Finding]:
    """A download that stops may leave a file of its full size, with zeros in it. Zips have checksums against that."""
    tensors = data.derived(stats)
    files = [file for file in data.runs if unpacked_name(file).endswith(".safetensors")]
    tensors = tensors[tensors["file"].isin(files) & (tensors["count"] != 0)]
    is_zeros = ((tensors["zero_frac"] == 1) & (tensors["nan"] + tensors["inf"] == 0)).fillna(False).astype(bool)
    tensors = tensors.assign(
        stretch=(~is_zeros).cumsum(), needs_values=is_weight(tensors) & ~may_start_as_zeros(tensors)
    )
    in_each_file = tensors["file"].value_counts()
    for file, zeros in tensors[is_zeros].groupby("file"):
        weights = zeros[zeros["needs_values"]]
        if weights.empty:
            continue
        severity: Severity = "info"  # some layers begin as zeros
        if len(zeros) == in_each_file[file]:
            severity = "error"
        elif weights["stretch"].value_counts().max() >= _FEWEST_ZERO_WEIGHTS:
            severity = "warning"
        shard = basename(str(file))
        message = (
            f"{len(zeros):,} of the {in_each_file[file]:,} tensors in {shard} hold only zeros, among them "
            f"{listed(weights['name'])}. An unfinished copy looks like that: compare its checksum with the source's."
        )
        yield _about_file(data, severity, str(file), shard, f"{shard} has weights that are all 0", message)


def _empty_weights(data: Data) -> Iterator[Finding]:
    tensors = data.derived(stats)
    empty = tensors[(tensors["count"] == 0).fillna(False)]
    is_a_ranks_part = empty["whole_shape"].notna() | empty["item"].notna() | empty["file"].str.contains(_PLACEHOLDERS)
    for weight, and_others in first_of_each_checkpoint(empty[is_weight(empty) & ~is_a_ranks_part]):
        name = weight["name"]
        message = (
            f"{name} is empty, with the shape {weight['shape']}.{and_others} ZeRO stage 3 and FSDP save such weights "
            "if they are not gathered first: rebuild them from the shards, as zero_to_fp32.py does."
        )
        yield Finding("error", weight["run"], _RULE, name, message, row_of(weight), title=f"{name} is empty")
