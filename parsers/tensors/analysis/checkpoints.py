"""Joins the files of a sharded checkpoint through its index."""

from posixpath import dirname, join, normpath

import pandas as pd

from parsers.core.sources.file_names import unpacked_name
from parsers.core.tables.data import Data
from parsers.tensors.records import INDEX, TENSORS
from parsers.tensors.records.shards import checkpoint_of, item_name


def all_tensors(data: Data) -> pd.DataFrame:
    """The fields of TENSORS and each one's `checkpoint`, with the names and shapes that an index gives."""
    tensors = data.records(TENSORS)
    tensors["checkpoint"] = tensors["file"].map(data.derived(checkpoints))
    if tensors["item"].notna().any():
        tensors = _with_names_of_items(tensors, data.derived(listed_tensors))
    if tensors["whole_shape"].notna().any():
        tensors = _with_notes_on_shards(tensors)
    return tensors


def listed_tensors(data: Data) -> pd.DataFrame:
    """The fields of INDEX, with the `index` that lists each tensor, and the `file` that should hold it."""
    listed = data.records(INDEX).rename(columns={"file": "index"}).astype({"index": "str", "shard": "str"})
    loaded = {unpacked_name(file): file for file in data.runs}
    places = listed[["index", "shard"]].drop_duplicates()
    paths = [normpath(join(dirname(index), shard)) for index, shard in places.itertuples(index=False)]
    return listed.merge(places.assign(file=pd.array([loaded.get(path, path) for path in paths], "str")))


def checkpoints(data: Data) -> dict[str, str]:
    """The checkpoint of each file. One that is no shard has its run."""
    by_name = {file: checkpoint_of(file) or run for file, run in data.runs.items()}
    places = data.derived(listed_tensors)[["file", "index"]].drop_duplicates()
    by_index = {file: by_name[index] for file, index in places.itertuples(index=False)}
    # Saving again with fewer ranks or shards leaves files that the new index does not list.
    with_index = set(by_index.values())
    indexes = set(places["index"])
    stale = {file: run for file, run in data.runs.items() if by_name[file] in with_index and file not in indexes}
    return by_name | stale | by_index


def absent_tensors(data: Data) -> "pd.Series[int]":
    """How many of the tensors that its index lists each checkpoint lacks."""
    listed = data.derived(listed_tensors)
    listed = listed[listed["item"].isna() | listed["whole_shape"].notna()]
    is_absent = (~listed["file"].isin(data.runs)).astype(int)
    return is_absent.groupby(listed["index"].map(data.derived(checkpoints))).sum()


def _with_names_of_items(tensors: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    items = listed.dropna(subset="item").drop_duplicates(["file", "item"])
    places = tensors[["file", "item"]].astype({"file": "str"})
    stated = places.merge(items, how="left")[["item", "name", "whole_shape"]].dropna(subset="name")
    names = tensors["name"].copy()
    names[stated.index] = [
        name.replace(item_name(item), stated_name, 1)
        for name, item, stated_name in zip(names[stated.index], stated["item"], stated["name"], strict=True)
    ]
    # One file can hold several shards of a tensor.
    copies = names.groupby([tensors["file"], names]).cumcount()
    names = names.where(copies == 0, names + " #" + (copies + 1).astype("str"))
    whole_shapes = tensors["whole_shape"].astype("str").fillna(stated["whole_shape"].astype("str"))
    return tensors.assign(name=names, whole_shape=whole_shapes)


def _with_notes_on_shards(tensors: pd.DataFrame) -> pd.DataFrame:
    shapes = tensors[["shape", "whole_shape"]].astype("str").dropna()
    shapes = shapes[shapes["shape"] != shapes["whole_shape"]]
    notes = "a " + shapes["shape"] + " shard of " + shapes["whole_shape"]
    return tensors.assign(note=tensors["note"].astype("str").fillna(notes))
