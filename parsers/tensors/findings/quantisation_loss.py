"""The rule `quantisation_loss`: a dump that quantising hurt, and the format that would do better."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.tensors.analysis.dump_error import loses_too_much
from parsers.tensors.findings.wording import dump_name
from parsers.tensors.rows import error

_OUTLIER_RATIO = 6  # a channel is named if its absmax is this many times the median channel's


def quantisation_loss(data: Data) -> Iterator[Finding]:
    worst_first = data.derived(error).sort_values("sqnr_db", kind="stable")
    for dump in rows_in(worst_first):
        if dump["sqnr_db"] is None or not loses_too_much(dump["sqnr_db"], dump["underflow_frac"]):
            continue
        sentences = [
            f"{dump_name(dump)} keeps {dump['sqnr_db']:.1f} dB of SQNR, "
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
