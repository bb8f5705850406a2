"""The rule `non_finite`: NaN and infinite values."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, Severity
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.tensors.analysis.roles import is_scale, may_be_infinite_by_design
from parsers.tensors.findings.wording import dump_name, first_of_each_checkpoint, row_of
from parsers.tensors.records import dumps
from parsers.tensors.rows import stats

_EASILY_OVERFLOWING = ("float16", "float8_e5m2")


def non_finite(data: Data) -> Iterator[Finding]:
    tensors = data.derived(stats)
    has_non_finite = (tensors["nan"] + tensors["inf"]).fillna(0) > 0
    affected = _one_for_each_dump(tensors[has_non_finite])
    affected["is_scale"] = is_scale(affected)

    outside_dump = affected["layer"].isna()
    only_infinities_and_zeros = (affected["nan"] == 0) & (affected["absmax"].fillna(0) == 0)
    like_a_mask = outside_dump & only_infinities_and_zeros & may_be_infinite_by_design(affected)

    for tensor, and_others in first_of_each_checkpoint(affected[~like_a_mask]):
        message = _overflow_message(tensor) + and_others
        yield _non_finite_finding("error", tensor, message)
    for tensor, and_others in first_of_each_checkpoint(affected[like_a_mask]):
        message = _mask_message(tensor) + and_others
        yield _non_finite_finding("info", tensor, message)


def _one_for_each_dump(tensors: pd.DataFrame) -> pd.DataFrame:
    """Keeps one tensor of each dump: the original if it is there, since the others were made from it."""
    originals_first = tensors.sort_values("name", key=lambda names: names != dumps.ORIGINAL, kind="stable")
    outside_dump = originals_first["layer"].isna()
    first_of_file = ~originals_first.duplicated("file")
    return originals_first[outside_dump | first_of_file]


def _non_finite_finding(severity: Severity, tensor: Row, message: str) -> Finding:
    subject = tensor["layer"] or tensor["name"]
    title = f"{subject} holds {'NaN' if tensor['nan'] else 'infinite values'}"
    return Finding(severity, tensor["run"], "non_finite", subject, message, row_of(tensor), title=title)


def _overflow_message(tensor: Row) -> str:
    name = tensor["name"]
    if tensor["layer"]:
        name = f"{dump_name(tensor)}: {name}"
    counts = []
    if tensor["nan"]:
        counts.append(f"{tensor['nan']:,} NaN")
    if tensor["inf"]:
        counts.append(f"{tensor['inf']:,} infinite")
    if tensor["count"] == 1:
        return f"{name} is {'NaN' if tensor['nan'] else 'infinite'}. {_overflow_advice(tensor)}"
    return f"{name} has {' and '.join(counts)} among {counted(tensor['count'], 'value')}. {_overflow_advice(tensor)}"


def _overflow_advice(tensor: Row) -> str:
    if tensor["layer"] and tensor["name"] in dumps.QUANTISED_NAMES:
        return "None is known in the original, so suspect the quantising: a scale of 0, or a cast that overflows."
    if tensor["is_scale"]:
        return (
            "Such a scale ruins every value that it is applied to. Calibrate again: the amax was unset or not finite."
        )
    if tensor["inf"] and tensor["dtype"] in _EASILY_OVERFLOWING:
        return f"That may be {tensor['dtype']} overflowing: try bfloat16, or a lower loss scale."
    return "Look at what feeds it, or go back to an earlier checkpoint."


def _mask_message(tensor: Row) -> str:
    return (
        f"{tensor['name']} has {counted(tensor['inf'], 'infinite value')} and otherwise at most zeros. "
        "A mask or an unset minimum looks like that; if it is neither, it has overflowed."
    )
