"""The quickest thing that a capable user would write instead: `baselines.py KIND PATH`. Each imports only its own."""

import sys
from pathlib import Path


def scales(path):
    """DuckDB, on all cores."""
    import duckdb

    log = duckdb.read_csv(
        str(path), sep="\t", names=["format", "mode", "layer", "scale", "amax", "shape"], header=False
    )
    figures = ["min({})", "max({})", "mean({})", "stddev_pop({})", "kurtosis_pop({})"]
    figures.append("quantile_cont({}, [0.5, 0.9, 0.95, 0.99, 0.999])")
    columns = ", ".join(figure.format(name) for name in ("scale", "amax") for figure in figures)
    return log.aggregate(f"format, mode, layer, count(*), {columns}").fetchall()[0]


def kernels(folder):
    """gunzip and jq into pandas, two files at a time."""
    import subprocess
    from multiprocessing.pool import ThreadPool

    import pandas as pd

    pipeline = """gunzip <"$0" | jq -r '.traceEvents[] | select(.cat == "kernel") | "\\(.dur)\t\\(.name)"'"""

    def communication_us(trace):
        with subprocess.Popen(["sh", "-c", pipeline, trace], stdout=subprocess.PIPE) as jq:
            calls = pd.read_table(jq.stdout, names=["us", "name"])
        return calls.loc[calls["name"].str.contains("nccl"), "us"].sum()

    return ThreadPool(2).map(communication_us, sorted(folder.iterdir()))


def _matches(pattern, path):
    import re

    with path.open() as file:
        yield from filter(None, map(re.compile(pattern).match, file))


def throughput(path):
    """A regular expression on each line, into pandas."""
    import pandas as pd

    found = _matches(r"Throughput .* for (\d+)x(\d+)x(\d+): (\S+)", path)
    return pd.DataFrame((*map(int, match.groups()[:3]), float(match[4])) for match in found).nlargest(10, 3)


def training(path):
    """A regular expression and `json.loads` on each line, into pandas."""
    import json

    import pandas as pd

    found = _matches(r":::NVLOG\S+ \S+ (\S+) \S+ (\S+): (.+)", path)
    points = pd.DataFrame((float(match[1]), match[2], json.loads(match[3])) for match in found)
    return points.groupby(1)[2].agg(["size", "min", "max", "mean"])


def tensors(path):
    """NumPy, with the whole tensor in memory."""
    import ml_dtypes
    import numpy as np

    start = 8 + int(np.fromfile(path, "<u8", 1)[0])
    values = np.fromfile(path, ml_dtypes.bfloat16, offset=start).astype("f4")
    counts, _ = np.histogram(values, bins=1000)
    return np.count_nonzero(np.isnan(values)), values.min(), values.max(), values.mean(), values.std(), counts.max()


def _megatron_frame(text):
    import re

    import pandas as pd

    pairs = re.compile(r" ([^|:]+): +([\d.E+-]+) \|").findall
    return pd.DataFrame({name: float(number) for name, number in pairs(line)} for line in text if "iteration" in line)


def megatron(path):
    """A regex for each line's fields, into pandas."""
    with path.open() as text:
        return _megatron_frame(text).describe()


def trainer(path):
    """literal_eval of each entry, into pandas. It has no steps and no times."""
    from ast import literal_eval

    import pandas as pd

    with path.open() as text:
        return pd.DataFrame(literal_eval(line) for line in text if line.startswith("{")).describe()


def jobs(folder):
    """The last loss of each job, and whether it printed a traceback."""
    texts = (path.read_text() for path in folder.iterdir())
    return max((_megatron_frame(text.splitlines())["lm loss"].iloc[-1], "Traceback" in text) for text in texts)


def events(folder):
    """TensorBoard's reader, without its sampling."""
    from tensorboard.backend.event_processing import event_accumulator

    run = event_accumulator.EventAccumulator(str(folder), event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE)
    run.Reload()
    return {tag: run.Scalars(tag)[-1].value for tag in run.Tags()["scalars"]}


if __name__ == "__main__":
    print(globals()[sys.argv[1]](Path(sys.argv[2])))
