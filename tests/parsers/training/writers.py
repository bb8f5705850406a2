"""The same steps as each format's writer would print them."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isnan

START = 1_772_442_000.0  # a Monday


@dataclass
class Step:
    step: int
    loss: float
    time_s: float
    took_s: float = 1.0


def stamp(at, fraction="."):
    return datetime.fromtimestamp(at.time_s, UTC).strftime(f"%F %T{fraction}%f")


def nvlog_line(time_s, tag, value=None, token=":::NVLOGv0.2.2"):
    return f"{token} model {time_s:.6f} (train.py:9) {tag}" + ("" if value is None else f": {json.dumps(value)}")


def mllog_line(time_s, key, value=None, **metadata):
    record = {"namespace": "", "time_ms": round(time_s * 1000), "key": key, "value": value, "metadata": metadata}
    return f":::MLLOG {json.dumps(record)}"


def bar(done, total, seconds):
    minutes, seconds = divmod(int(seconds), 60)
    return f"{100 * done // total:3}%|██  | {done}/{total} [{minutes:02}:{seconds:02}<00:09, 1.2it/s]"


def nvlog(at):
    records = (("train_iter_start", at.step), ("train_iteration_loss", at.loss))
    return "\n".join(nvlog_line(at.time_s, *record) for record in records)


def mlperf_v05(at):
    value = {"epoch": 0, "iteration": at.step, "value": at.loss}
    return nvlog_line(at.time_s, "train_loss", value, ":::MLPv0.5.0")


def mlperf_v06(at):
    return f":::MLL {at.time_s:.3f} train_loss: {json.dumps({'value': at.loss, 'metadata': {'step_num': at.step}})}"


def mllog(at):
    return mllog_line(at.time_s, "train_loss", at.loss, step=at.step)


def dllogger_json(at):
    record = {"timestamp": str(at.time_s), "type": "LOG", "step": [0, at.step], "data": {"train.loss": at.loss}}
    return f"DLLL {json.dumps(record)}"


def dllogger_stdout(at):
    return f"DLL {stamp(at)} - (0, {at.step}) train.loss : {at.loss}  train.ips : 310.50 images/s lr : 0.01 "


def megatron(at):
    loss = "grad norm: nan" if isnan(at.loss) else f"lm loss: {at.loss!r} | grad norm: 1.250"
    return (
        f" [{stamp(at)}] iteration {at.step:8}/ 9000000 | elapsed time per iteration (ms): {at.took_s * 1000:.1f} | "
        f"{loss} | number of skipped iterations:   0 | number of nan iterations:   0 |"
    )


def torchtitan(at):
    return (
        f"[titan] {stamp(at, ',')[:-3]} - root - INFO - \x1b[31mstep: {at.step:2}  \x1b[32mloss: {at.loss}  "
        "\x1b[38;2;54;234;195mmemory: 174.49GiB(94.68%)  \x1b[34mtps: 22,060  \x1b[35mmfu: 42.58%\x1b[39m"
    )


def trainer_stdout(at):
    entry = f"{{'loss': {at.loss}, 'learning_rate': 5e-05, 'epoch': {at.step / 9e6:.7f}}}"
    return f"\r{bar(at.step, 9_000_000, at.time_s - START)}\r     \r{entry}"


def json_lines(at):
    return json.dumps({"step": at.step, "timestamp": at.time_s, "loss": at.loss})


def metrics_csv(at):
    return f"{at.step},{at.time_s},{at.loss}"


def named_numbers(at):
    return f"{stamp(at)} step {at.step} loss={at.loss} lr=1e-4"


SPECIFIC = (nvlog, mlperf_v05, mlperf_v06, mllog, dllogger_json, dllogger_stdout, megatron, torchtitan, trainer_stdout)
WRITERS = (*SPECIFIC, json_lines, metrics_csv, named_numbers)


def text_of(writer, items):
    """An item is a Step, or a line of other output."""
    lines = [item if isinstance(item, str) else writer(item) for item in items]
    return "\n".join(["step,timestamp,loss"] * (writer is metrics_csv) + lines) + "\n"


def steady(count, first=1, start=START):
    return [Step(first + n, round(3 - n / 1000, 3), start + 2 * (n + 1), 2.0) for n in range(count)]
