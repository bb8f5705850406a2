"""What can be wrong in tensors. These work from the records alone, and never read a file."""

from collections.abc import Iterator
from itertools import islice

from parsers.core.model.findings import Finding, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.tensors.analysis.dump_error import loses_too_much
from parsers.tensors.records import dumps
from parsers.tensors.rows import error, stats

_MOST_NAMED = 10  # in each run: one NaN soon spreads to every tensor
_OUTLIER_RATIO = 6


def findings(data: Data) -> Iterator[Finding]:
    yield from _non_finite(data)
    yield from _quantisation_loss(data)


def _place(row: Row) -> str:
    """`h.0.mlp (Activation, forward)`."""
    sides = ", ".join(filter(None, [row["aw"], row["fb"]]))
    return f"{row['layer']} ({sides})" if sides else row["layer"]


def _non_finite(data: Data) -> Iterator[Finding]:
    frame = data.derived(stats)
    hit = frame[(frame["nan"] + frame["inf"]).fillna(0) > 0]
    # A dump's original speaks for the tensors that were made from it.
    hit = hit.sort_values("name", key=lambda names: names != dumps.ORIGINAL, kind="stable")
    hit = hit[hit["layer"].isna() | ~hit.duplicated("file")]
    deliberate = hit["layer"].isna() & (hit["nan"] == 0) & (hit["absmax"].fillna(0) == 0)
    for finding, tensors in ((_overflow, hit[~deliberate]), (_mask, hit[deliberate])):
        for _, rows in tensors.groupby("run"):
            others = len(rows) - _MOST_NAMED
            for position, row in enumerate(islice(rows_in(rows), _MOST_NAMED), 1):
                last = position == _MOST_NAMED and others > 0
                yield finding(row, f" The same goes for {counted(others, 'more tensor')}." if last else "")


def _overflow(row: Row, others: str) -> Finding:
    counts = " and ".join(f"{row[name]:,} {word}" for name, word in (("nan", "NaN"), ("inf", "infinite")) if row[name])
    whose = f"{_place(row)}: {row['name']}" if row["layer"] else row["name"]
    if row["layer"] and row["name"] in (dumps.RESTORED, dumps.CODES):
        advice = "None is known in the original, so suspect the quantising: a scale of 0, or a cast that overflows."
    elif row["inf"] and row["dtype"] in ("float16", "float8_e5m2"):
        advice = f"That may be {row['dtype']} overflowing: try bfloat16, or a lower loss scale."
    else:
        advice = "Look at what feeds it, or go back to an earlier checkpoint."
    message = f"{whose} has {counts} among {counted(row['count'], 'value')}. {advice}{others}"
    evidence = rows_of("tensors.stats", {"file": row["file"], "name": row["name"]}, run=row["run"])
    return Finding("error", row["run"], "non_finite", row["layer"] or row["name"], message, evidence)


def _mask(row: Row, others: str) -> Finding:
    message = (
        f"{row['name']} has {counted(row['inf'], 'infinite value')} and otherwise at most zeros. A mask or an unset "
        f"minimum looks like that; if it is neither, it has overflowed.{others}"
    )
    evidence = rows_of("tensors.stats", {"file": row["file"], "name": row["name"]}, run=row["run"])
    return Finding("info", row["run"], "non_finite", row["name"], message, evidence)


def _quantisation_loss(data: Data) -> Iterator[Finding]:
    for row in rows_in(data.derived(error).sort_values("sqnr_db", kind="stable")):
        if row["sqnr_db"] is not None and loses_too_much(row["sqnr_db"], row["underflow_frac"]):
            message = (
                f"{_place(row)} keeps {row['sqnr_db']:.1f} dB of SQNR, and {row['underflow_frac']:.0%} of its "
                f"non-zero values are flushed to zero. {_cause(row)}{_remedy(row)}"
            )
            evidence = rows_of("tensors.error", {"file": row["file"]}, run=row["run"])
            yield Finding("warning", row["run"], "quantisation_loss", row["layer"], message, evidence)


def _cause(row: Row) -> str:
    if (row["outlier_ratio"] or 0) < _OUTLIER_RATIO:
        return ""
    return f"Channel {row['outlier_channel']} reaches {row['outlier_ratio']:,.0f} times the median channel. "


def _remedy(row: Row) -> str:
    if not row["better_format"]:
        return "None of nvfp4, fp8_e4m3 and int8 in blocks would cure that: keep it in bfloat16."
    block = f" with --block {row['better_block']}" if row["better_block"] else ""
    return (
        f"{row['better_format']}{block} would keep {row['better_sqnr_db']:.1f} dB and flush "
        f"{row['better_underflow_frac']:.0%}, at {row['better_bits']:.3g} bits a value."
    )
