"""What holds for any scale or throughput log. The other kinds' readers have the same tests in their own folders."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsers.core.loading.formats import all_readers
from parsers.core.loading.text_scan import TextScan
from parsers.core.readers.base import TextReader
from parsers.core.sources.source import Identity, Source
from tests.logs import NCCL_HEADER

SOURCE = Source("log", "/log", Identity(1, 1, 1, 1), named=True)
READERS = [r for r in all_readers() if issubclass(r, TextReader) and r.kind() in ("scales", "throughput")]

size = st.integers(1, 99_999)
figure = st.integers(1, 9_999_999).map(lambda n: n / 1000)
layer = st.from_regex(r"[a-z]{1,6}(\.[0-9]{1,2})?\.[a-zé_]{1,5}", fullmatch=True)

# For each format: its header, its table, a line's template, the values in it, and a line that cannot be read.
FORMATS = {
    "scale log": (
        "",
        "scales",
        "nvfp4\tdynamic\t{layer}\t{scale:.6f}\t{amax:.6f}\t(48, 768)",
        {"layer": layer, "scale": figure, "amax": figure},
        "nvfp4\tdynamic\tx\t?\t1\t(1,)",
    ),
    "console": (
        "",
        "scales",
        "[nvfp4] layer={layer} dynamic input_scale={scale:.6f} amax={amax:.6f} shape=(48, 768)",
        {"layer": layer, "scale": figure, "amax": figure},
        "[nvfp4] layer=x dynamic input_scale=?",
    ),
    "cookbook": (
        "",
        "products",
        "Throughput (in TFLOP/s) for {m}x{k}x{n}: {tflops:.3f}",
        {"m": size, "n": size, "k": size, "tflops": figure},
        "Throughput (in TFLOP/s) for 1x2x3: ?",
    ),
    "mamf": (
        "",
        "products",
        "     7 |  1.0(mean) {tflops:6.3f}(median)  2.0(max) @ {m}x{n}x{k}   | best:  3.0(mean) TFLOPS",
        {"m": size, "n": size, "k": size, "tflops": figure},
        "     7 |  1.0(mean) ?",
    ),
    "nccl-tests": (
        "#   in-place\n" + NCCL_HEADER.splitlines()[1][:85] + "\n",
        "transfers",
        "{bytes:12} 1 float sum -1 {time_us:8.3f} 0.01 {busbw_gb_s:.3f} {wrong}",
        {"bytes": size, "time_us": figure, "busbw_gb_s": figure, "wrong": st.sampled_from([0, 128])},
        "  64 16 float sum -1 ? ? ? ?",
    ),
}


def scanned(data, table, fields, piece=1 << 20):
    scan = TextScan("log", READERS)
    for at in range(0, len(data), piece):
        scan.feed(data[at : at + piece])
    results = scan.results(SOURCE)
    rows = [
        row for result in results if table in result.tables for row in result.tables[table].select(fields).to_pylist()
    ]
    return rows, sum(result.skipped for result in results)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_round_trip_prefixes_and_accounting(format, data):
    header, table, template, fields, broken = FORMATS[format]
    items = data.draw(
        st.lists(st.fixed_dictionaries(fields) | st.sampled_from([broken, "other output", ""]), max_size=8)
    )
    written = [item for item in items if isinstance(item, dict)]
    lines = [template.format(**item) if isinstance(item, dict) else item for item in items]
    log = (header + "".join(f"{line}\n" for line in lines)).encode()

    assert scanned(log, table, list(fields), data.draw(st.integers(20, 400))) == (written, items.count(broken))

    cut = log[: data.draw(st.integers(0, len(log)))]
    kept, _ = scanned(cut, table, list(fields))
    whole_lines = items[: max(0, cut.count(b"\n") - header.count("\n"))]
    assert kept == written[: len(kept)]
    assert len(kept) >= sum(isinstance(item, dict) for item in whole_lines)


@pytest.mark.parametrize("format", FORMATS)
def test_no_cut_of_a_line_gives_a_shortened_number(format):
    header, table, template, fields, _ = FORMATS[format]
    values = {
        name: {"layer": "a.b"}.get(name, 123 if name in ("m", "n", "k", "bytes", "wrong") else 45.678)
        for name in fields
    }
    line = template.format(**values)
    for end in range(len(line) + 1):
        assert scanned(f"{header}{line[:end]}".encode(), table, list(fields))[0] in ([], [values]), line[:end]
