"""What can be wrong in tensors. These work from the records alone, and never read a file."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, Severity, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.tensors.analysis.dump_error import loses_too_much
from parsers.tensors.records import dumps
from parsers.tensors.rows import error, stats

_MOST_NAMED = 10  # in each run: one NaN soon spreads to every tensor
_OUTLIER_RATIO = 6  # a channel is named if its absmax is this many times the median channel's
_EASILY_OVERFLOWING = ("float16", "float8_e5m2")


def findings(data: Data) -> Iterator[Finding]:
    yield from _non_finite(data)
    yield from _quantisation_loss(data)


def _non_finite(data: Data) -> Iterator[Finding]:
    tensors = data.derived(stats)
    has_non_finite = (tensors["nan"] + tensors["inf"]).fillna(0) > 0
    affected = _one_for_each_dump(tensors[has_non_finite])

    outside_dump = affected["layer"].isna()
    only_infinities_and_zeros = (affected["nan"] == 0) & (affected["absmax"].fillna(0) == 0)
    like_a_mask = outside_dump & only_infinities_and_zeros

    for tensor, unnamed in _first_of_each_run(affected[~like_a_mask]):
        message = _overflow_message(tensor) + _and_others(unnamed)
        yield _non_finite_finding("error", tensor, message)
    for tensor, unnamed in _first_of_each_run(affected[like_a_mask]):
        message = _mask_message(tensor) + _and_others(unnamed)
        yield _non_finite_finding("info", tensor, message)


def _one_for_each_dump(tensors: pd.DataFrame) -> pd.DataFrame:
    """Keeps one tensor of each dump: the original if it is there, since the others were made from it."""
    originals_first = tensors.sort_values("name", key=lambda names: names != dumps.ORIGINAL, kind="stable")
    outside_dump = originals_first["layer"].isna()
    first_of_file = ~originals_first.duplicated("file")
    return originals_first[outside_dump | first_of_file]


def _first_of_each_run(tensors: pd.DataFrame) -> Iterator[tuple[Row, int]]:
    """The tensors to name. The last of a run comes with the number of those left unnamed, and the others with 0."""
    for _, of_run in tensors.groupby("run"):
        *earlier, last = rows_in(of_run.head(_MOST_NAMED))
        for tensor in earlier:
            yield tensor, 0
        yield last, max(0, len(of_run) - _MOST_NAMED)


def _non_finite_finding(severity: Severity, tensor: Row, message: str) -> Finding:
    subject = tensor["layer"] or tensor["name"]
    evidence = rows_of("tensors.stats", {"file": tensor["file"], "name": tensor["name"]}, run=tensor["run"])
    title = f"{subject} holds {'NaN' if tensor['nan'] else 'infinite values'}"
    return Finding(severity, tensor["run"], "non_finite", subject, message, evidence, title=title)


def _overflow_message(tensor: Row) -> str:
    name = tensor["name"]
    if tensor["layer"]:
        name = f"{_dump_name(tensor)}: {name}"
    counts = []
    if tensor["nan"]:
        counts.append(f"{tensor['nan']:,} NaN")
    if tensor["inf"]:
        counts.append(f"{tensor['inf']:,} infinite")
    return f"{name} has {' and '.join(counts)} among {counted(tensor['count'], 'value')}. {_overflow_advice(tensor)}"


def _overflow_advice(tensor: Row) -> str:
    if tensor["layer"] and tensor["name"] in dumps.QUANTISED_NAMES:
        return "None is known in the original, so suspect the quantising: a scale of 0, or a cast that overflows."
    if tensor["inf"] and tensor["dtype"] in _EASILY_OVERFLOWING:
        return f"That may be {tensor['dtype']} overflowing: try bfloat16, or a lower loss scale."
    return "Look at what feeds it, or go back to an earlier checkpoint."


def _mask_message(tensor: Row) -> str:
    return (
        f"{tensor['name']} has {counted(tensor['inf'], 'infinite value')} and otherwise at most zeros. "
        "A mask or an unset minimum looks like that; if it is neither, it has overflowed."
    )


def _and_others(unnamed: int) -> str:
    if not unnamed:
        return ""
    return f" The same goes for {counted(unnamed, 'more tensor')}."


def _quantisation_loss(data: Data) -> Iterator[Finding]:
    worst_first = data.derived(error).sort_values("sqnr_db", kind="stable")
    for dump in rows_in(worst_first):
        if dump["sqnr_db"] is None or not loses_too_much(dump["sqnr_db"], dump["underflow_frac"]):
            continue
        sentences = [
            f"{_dump_name(dump)} keeps {dump['sqnr_db']:.1f} dB of SQNR, "
            f"and {dump['underflow_frac']:.0%} of its non-zero values are flushed to zero."
        ]
        ratio = dump["outlier_ratio"]
        if ratio is not None and ratio >= _OUTLIER_RATIO:
            sentences.append(f"Channel {dump['outlier_channel']} reaches {ratio:,.0f} times the median channel.")
        sentences.append(_remedy(dump))
        evidence = rows_of("tensors.error", {"file": dump["file"]}, run=dump["run"])
        message = " ".join(sentences)
        title = f"Quantising {dump['layer']} loses too much"
        yield Finding("warning", dump["run"], "quantisation_loss", dump["layer"], message, evidence, title=title)


def _remedy(dump: Row) -> str:
    format = dump["better_format"]
    if not format:
        return "None of nvfp4, fp8_e4m3 and int8 in blocks would cure that: keep it in bfloat16."
    if dump["better_block"]:
        format += f" with --block {dump['better_block']}"
    return (
        f"{format} would keep {dump['better_sqnr_db']:.1f} dB and flush {dump['better_underflow_frac']:.0%}, "
        f"at {dump['better_bits']:.3g} bits a value."
    )


def _dump_name(row: Row) -> str:
    """`h.0.mlp (Activation, forward)`."""
    layer: str = row["layer"]
    labels = [label for label in (row["aw"], row["fb"]) if label]
    if not labels:
        return layer
    return f"{layer} ({', '.join(labels)})"
