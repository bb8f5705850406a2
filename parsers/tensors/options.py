"""The options of the tensor views."""

import re

from parsers.core.model.options import Dial, Option, number_between

Block = tuple[int, int]  # rows and columns; -1 is a whole axis

PER_TENSOR: Block = (-1, -1)
FORMAT_NAMES = ("fp8_e4m3", "fp8_e5m2", "int8", "int4", "mxfp8", "mxfp8_rceil", "mxfp4", "nvfp4")

_BLOCK_SIDE = "-1|[1-9][0-9]{0,9}"


def block_text(block: Block) -> str:
    rows, columns = block
    return f"{rows}x{columns}"


def _parse_block(text: str) -> Block:
    match = re.fullmatch(f"({_BLOCK_SIDE}) *[xX×] *({_BLOCK_SIDE})", text)
    if not match:
        raise ValueError("expected ROWSxCOLS, such as 1x128 or 128x128, with -1 for a whole axis")
    return int(match[1]), int(match[2])


def _parse_format(text: str) -> str:
    if text.lower() not in FORMAT_NAMES:
        raise ValueError(f"expected one of {', '.join(FORMAT_NAMES)}")
    return text.lower()


BLOCK = Option(
    "block",
    block_text(PER_TENSOR),
    _parse_block,
    "ROWSxCOLS",
    "Values that share a scale in the fp8 and int formats. -1 is a whole axis: 1x-1 scales each row.",
)
TARGET_SQNR = Option(
    "target_sqnr",
    "30",
    number_between(0, 200),
    "DB",
    "The cheapest format that reaches this SQNR is marked.",
    Dial("(", ")", (10, 15, 18, 20, 25, 30, 35, 40, 45, 50, 60)),
)
QUANT_FORMAT = Option(
    "quant_format", "fp8_e4m3", _parse_format, "NAME", "The format whose range the chart of magnitudes marks."
)

OPTIONS = (BLOCK, TARGET_SQNR, QUANT_FORMAT)
