"""Long logs are read by columns where nothing happens. That must give what reading each line gives."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsers.core.loading.text_scan import TextScan
from parsers.core.readers import alike_lines
from parsers.core.readers.batch import Batch
from parsers.core.sources.source import NO_IDENTITY, Source
from parsers.training.readers.megatron import Megatron
from parsers.training.readers.trainer.stdout import TrainerStdout

STEPS = 300
WORDS = [
    "nan",
    "inf",
    "0",
    "1",
    "-1",
    "1,064",
    "1e999",
    "+2",
    "1.",
    "",
    " ",
    "|",
    ",",
    "\n",
    "\r",
    "é",
    "99",
    "}",
    "7: ",
]
EDITS = st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 30), st.sampled_from(WORDS)), max_size=5)
JUMPS = st.dictionaries(st.integers(1, STEPS), st.integers(0, STEPS), max_size=2)


def megatron_line(step, style):
    stamp = f"2026-04-02 00:{step // 60:02}:{step % 60:02}"
    lead = [f" [{stamp}.250000]", f" 3:  [{stamp}]", "", f"[rank1]: [{stamp},5]"][style]
    loss = "" if step % 140 == 139 else f" lm loss: {0.9 + 9 / (1 + step):E} |"
    counters = "number of skipped iterations:   0 | number of nan iterations:   0 |"
    return f"{lead} iteration {step:8}/{STEPS:8} |{loss} grad norm: 0.{step} | {counters}\n"


def trainer_line(step, style):
    clock = f"{step // 60:02}:{step % 60:02}"
    bar = f"\r{step // 3:3}%|█  | {step}/{STEPS} [{'1:' * (style % 2)}{clock}<03:04,  1.00it/s]"
    entry = {"loss": round(9 / (1 + step), 4), "learning_rate": 4.8e-5, "epoch": round(step / STEPS, 2)}
    return f"{bar}\r   \r{ {key: str(value) for key, value in entry.items()} if style > 1 else entry }\n{bar}"


def read(reader, text):
    scan = TextScan("log", [reader])
    scan.feed(text.encode())
    (result,) = scan.results(Source("log", "log", NO_IDENTITY, True))
    tables = {name: [repr(row) for row in table.to_pylist()] for name, table in result.tables.items()}
    return result.records, result.detail, result.problems, tables


FORMATS = pytest.mark.parametrize(("reader", "line_of"), [(Megatron, megatron_line), (TrainerStdout, trainer_line)])


@FORMATS
@settings(deadline=None, max_examples=60)
@given(style=st.integers(0, 3), edits=EDITS, jumps=JUMPS)
def test_columns_give_what_single_lines_give(reader, line_of, style, edits, jumps):
    text = "".join(line_of(jumps.get(step, step), style) for step in range(1, STEPS + 1))
    for place, length, word in edits:
        at = int(place * len(text))
        text = text[:at] + word + text[at + length :]
    with patch.object(alike_lines, "SHORTEST_STRETCH", 10**9):
        singly = read(reader, text + "\n")
    assert read(reader, text + "\n") == singly


@FORMATS
@pytest.mark.parametrize("style", range(4))
def test_most_of_a_plain_log_is_read_by_columns(reader, line_of, style):
    text = "".join(line_of(step, style) for step in range(1, STEPS + 1))
    with patch.object(Batch, "add", autospec=True, side_effect=Batch.add) as add:
        read(reader, text + "\n")
    columns = [call.kwargs["value"] for call in add.call_args_list if "value" in call.kwargs]
    singly = sum(len(column) for column in columns if isinstance(column, tuple))
    assert singly < 0.15 * sum(map(len, columns))
