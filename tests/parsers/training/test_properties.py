"""What holds for every text reader, on seeded logs."""

import json
import math
import random
import re

import pytest

from parsers.core.loading.formats import all_readers
from parsers.core.loading.text_scan import TextScan
from parsers.core.sources.source import Identity, Source
from tests.parsers.training import writers
from tests.parsers.training.writers import SPECIFIC, START, WRITERS, Step, steady, text_of

SOURCE = Source("job.log", "/job.log", Identity(0, 0, 0, 0), named=True)
OTHER_OUTPUT = ("", "Loading the data set ...", "Saving checkpoint to out/a", "UserWarning: the loss scale is too low")
PREFIXES = (
    "0: ",
    " 12: ",
    "[rank3]:",
    "9: [default3]:",
    "[1,5]<stdout>:",
    "node-1: ",
    "(Trainer pid=4242) ",
    "2026-03-02T09:00:00.123456789Z ",
)

each_writer = pytest.mark.parametrize("writer", WRITERS)


def seeded(writer, count=12):
    chance = random.Random(writer.__name__)
    steps = [Step(10 * n + 10, chance.lognormvariate(0, 3), START + 20 * n + 20) for n in range(count)]
    steps[5].loss, steps[7].loss = math.nan, steps[6].loss
    items = [item for step in steps for item in (step, chance.choice(OTHER_OUTPUT))]
    return steps, text_of(writer, ["Hello", *items]).encode()


def scan(writer, data, size=1 << 30):
    wanted = writer not in SPECIFIC
    readers = [r for r in all_readers() if r.kind() == "training" and hasattr(r, "signature")]
    scanner = TextScan("job.log", [r for r in readers if r.companion or r.last_resort == wanted])
    for start in range(0, len(data), size):
        scanner.feed(data[start : start + size])
    return next(iter(scanner.results(SOURCE)), None)


def rows(result, table="points"):
    """As text, so that NaN equals NaN."""
    return [repr(row) for row in result.tables[table].to_pylist()] if result and table in result.tables else []


@each_writer
def test_what_is_written_is_read_back(read, writer):
    steps, data = seeded(writer)
    log = read(text=data.decode())
    assert log.values("loss") == pytest.approx([step.loss for step in steps], nan_ok=True, rel=0, abs=0)
    assert log.values("loss", "step") == [step.step for step in steps]
    times = log.values("loss", "time_s")
    assert [time - times[0] for time in times] == [step.time_s - steps[0].time_s for step in steps]
    assert log.files["status"].item() == "ok"
    assert ("last-resort" in str(log.files["detail"].item())) == (writer not in SPECIFIC)


@each_writer
def test_records_do_not_depend_on_where_chunks_end(writer):
    data = seeded(writer)[1]
    whole = scan(writer, data)
    for size in (7, 311):
        pieces = scan(writer, data, size)
        assert (pieces.records, pieces.problems) == (whole.records, whole.problems)
        assert {name: rows(pieces, name) for name in whole.tables} == {name: rows(whole, name) for name in whole.tables}


@each_writer
def test_any_prefix_gives_a_prefix_of_the_records(writer):
    data = seeded(writer)[1]
    everything = rows(scan(writer, data))
    near_line_ends = [found.start() - back for found in re.finditer(b"\n", data) for back in (0, 1, 3)][12:30]
    for cut in (*near_line_ends, *random.Random(1).sample(range(len(data)), 12)):
        some = rows(scan(writer, data[:cut]))
        assert some == everything[: len(some)]
        assert len(some) >= len(rows(scan(writer, data[: data.rfind(b"\n", 0, cut) + 1])))


@each_writer
def test_a_record_cut_before_its_end_is_counted_as_skipped(writer):
    data = text_of(writer, steady(4)).encode()
    whole, cut = scan(writer, data), scan(writer, data[:-9] if writer is writers.torchtitan else data[:-3])
    assert (cut.records, cut.skipped, cut.status) == (whole.records - 1, 1, "partial")


@each_writer
def test_records_and_skipped_account_for_every_damaged_line(writer):
    """A NaN is never made up from damage, and no line vanishes."""
    text = text_of(writer, steady(12))
    lines = [f"{line}\n" for line in text.split("\n")[:-1]]
    # Named numbers that are cut before their first value look like prose, unless the next record runs into them.
    ending = " " if writer is writers.named_numbers else "\n"
    for index in (3, 8, 9):
        lines[index] = lines[index][:-15] + ending
    whole = scan(writer, text.encode())
    damaged = scan(writer, "".join(lines).encode())
    assert (rows(damaged), damaged.problems) != (rows(whole), whole.problems)
    assert damaged.records + damaged.skipped == whole.records
    assert not any("'value': nan" in row for row in rows(damaged))


@pytest.mark.parametrize(
    "writer", [writers.mlperf_v05, writers.mlperf_v06, writers.mllog, writers.dllogger_json, writers.megatron,
               writers.torchtitan, writers.trainer_stdout, writers.json_lines]
)  # fmt: skip
def test_a_closed_record_is_kept_without_its_newline_and_before_another_ranks(writer):
    steps = steady(4)
    data = text_of(writer, steps).encode()
    assert rows(scan(writer, data[:-1])) == rows(scan(writer, data))
    mingled = scan(writer, text_of(writer, [steps[0], writer(steps[1]) + writer(steps[2]), "", steps[3]]).encode())
    assert (mingled.records, mingled.skipped) == (4, 0)


@pytest.mark.parametrize("writer", [w for w in WRITERS if w not in (writers.metrics_csv, writers.trainer_stdout)])
def test_a_record_that_another_rank_broke_into_gives_no_shortened_number(read, writer):
    first, broken, second = (Step(n, loss, START + n) for n, loss in ((1, 3.25), (2, 2.71828), (3, 1.5)))
    head, tail = writer(broken).split("2.71")
    log = read(text=text_of(writer, [first, f"{head}2.71 {writer(second).splitlines()[-1]}", tail]))
    # JSON Lines has no token that would show where the intruding record begins, so that one is lost too.
    assert log.values("loss") == ([3.25] if writer is writers.json_lines else [3.25, 1.5])
    assert log.files["skipped"].item() == 1


@each_writer
def test_ordinary_variations_give_the_same_rows(read, writer):
    text = text_of(writer, steady(5))
    clean = read(text=text).points
    variations = ["".join(prefix + line + "\n" for line in text.split("\n")[:-1]) for prefix in PREFIXES]
    variations += [text.replace("\n", "\r\n"), "\ufeff" + text, text.replace("\n", "  \n")]
    for variation in variations:
        assert read(text=variation).points.equals(clean), variation[:80]


@each_writer
def test_absurd_numbers_never_stop_the_reading(read, writer):
    text = text_of(writer, [Step(1, 2.5, START), Step(777, 1.234, START + 1), Step(778, 1.5, START + 2)])
    for absurd in ("9" * 5000, "9" * 30, "1e999"):
        log = read(text=text.replace("777", absurd).replace("1.234", absurd))
        assert {2.5, 1.5} <= set(log.values("loss"))
        assert len(log.runs) == 1
        assert "fault in gpulens" not in json.dumps([log.findings.to_dict(), log.epochs.to_dict()], default=str)


@pytest.mark.parametrize("writer", [w for w in WRITERS if w is not writers.trainer_stdout])
def test_an_impossible_time_costs_only_the_time(read, writer):
    steps = steady(30)
    steps[15].time_s = 9e9
    log = read(text=text_of(writer, steps))
    assert log.values("loss") == [step.loss for step in steps]
    assert math.isnan(log.values("loss", "time_s")[15])
    assert [rule for _, rule, _ in log.verdicts] == ["damaged_file"]


@pytest.mark.parametrize("writer", [writers.nvlog, writers.mlperf_v06, writers.mllog, writers.dllogger_json])
@pytest.mark.parametrize("depth", [70, 100_000])
def test_json_nested_too_deeply_is_refused_by_name(read, writer, depth):
    text = text_of(writer, [Step(1, 2.5, START), Step(2, 1.234, START)])
    log = read(text=text.replace("1.234", "[" * depth + "]" * depth))
    assert log.values("loss") == [2.5]
    assert "deeper than the limit of 64" in log.problems["problem"].item()


def test_prose_and_configuration_raise_no_noise(tmp_path, load):
    texts = {
        "notes.txt": "At step 10 the loss = 2.3, so we restarted.\nIf you see CUDA out of memory, lower the batch.\n",
        "config.txt": "loss: cross_entropy\nstep: 10\n  loss_scale ........ 12\n{'loss': 'mse', 'epoch': 3}\n",
        "script.txt": "log = {'loss': 0.5, 'epoch': 1}\nprint(f'step: {step} loss: {loss} memory: {m}GiB')\n",
        "faq.txt": "If you see\n```\ntorch.OutOfMemoryError: CUDA out of memory.\n```\nlower the batch size.\n",
        "args.txt": "--- arguments ---\n  lr ...... 0.1\n--- end of arguments ---\n",
        "metrics.csv": "insurer,loss\n1,2.5\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    folder = load(tmp_path)
    assert len(folder.files) == len(texts)
    assert set(folder.files["status"]) <= {"unrecognised", "skipped"}
    assert folder.verdicts == []
