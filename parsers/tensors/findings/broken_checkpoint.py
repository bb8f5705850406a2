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
_FEWEST_ZERO_WEIGHTS = 2  # at a file's end, where others have values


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
    folders_with_tensors = {dirname(file) for file in data.derived(stats)["file"].unique()}
    for witness, shards in _expected_shards(data).items():
        missing = [basename(shard) for shard in shards if not _exists(data, shard, beside=witness)]
        if not missing:
            continue
        if len(missing) < len(shards):
            title = f"{len(missing):,} of {len(shards):,} shards missing"
            message = f"{title}: {listed(missing)}. The save or the copy did not finish: repeat it."
            yield _about_file(data, "error", witness, missing[0], title, message)
        elif dirname(witness) not in folders_with_tensors:  # or else it is the index of a format that was not fetched
            message = f"{basename(witness)} lists {counted(len(shards), 'shard')}, and none of them is beside it."
            yield _about_file(data, "info", witness, missing[0], "An index without its shards", message)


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
    """Whether a file was read, or is on disk: it may have failed, or the user may have named only another."""
    if file in data.derived(_loaded_names):
        return True
    source = data.derived(_sources)[beside]
    return source.member is None and (Path(source.path).parent / basename(file)).exists()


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
                f"{DISTRIBUTED_INDEX} is missing, so the checkpoint cannot be loaded and its tensors have no names. "
                "It is written last, and hidden: the save did not finish, or a copy with * left it behind."
            )
            yield _about_file(data, "warning", file, DISTRIBUTED_INDEX, f"No {DISTRIBUTED_INDEX}", message)


def _zero_filled(data: Data) -> Iterator[Finding]:
    """A download that stops may leave a file of its full size that ends in zeros. Zips have checksums against that."""
    tensors = data.derived(stats)
    files = [
        result.source.name for result in data.results if unpacked_name(result.source.name).endswith(".safetensors")
    ]
    backwards = tensors[tensors["file"].isin(files) & (tensors["count"] != 0)].iloc[::-1]
    is_zeros = (backwards["zero_frac"] == 1) & (backwards["nan"] + backwards["inf"] == 0)
    in_the_tail = is_zeros.fillna(False).groupby(backwards["file"]).cummin().astype(bool)
    needs_values = is_weight(backwards) & ~may_start_as_zeros(backwards)
    counts = pd.DataFrame({"all": 1, "zeros": in_the_tail, "weights": in_the_tail & needs_values})
    for file, count in counts.groupby(backwards["file"]).sum().query("weights > 0").iterrows():
        is_all_zeros = count["zeros"] == count["all"]
        if is_all_zeros or count["weights"] >= _FEWEST_ZERO_WEIGHTS:
            shard = basename(str(file))
            message = (
                f"The last {count['zeros']:,} of the {count['all']:,} tensors in {shard} hold only zeros, "
                "weights among them. An unfinished copy looks like that: compare its checksum with the source's."
            )
            severity: Severity = "error" if is_all_zeros else "warning"
            yield _about_file(data, severity, str(file), shard, f"{shard} ends in zeros", message)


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
