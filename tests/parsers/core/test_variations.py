"""An ordinary variation of a log gives the same rows as the clean one, whatever its kind."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pandas as pd
import pytest
import zstandard

import parsers
from parsers.core.readers.splitter import Splitter
from tests.logs import gemm_log, nccl_log, scale_line, scale_log

LOGS = {
    "scales.records": scale_log(),
    "throughput.gemm": gemm_log([("64x128x256", 12.5), ("bmm (2x64x128x256)", 20.125)]),
    "throughput.nccl": nccl_log(),
    "training.points": "".join(
        f" iteration {step}/ 9 | elapsed time per iteration (ms): 20.5 | lm loss: {9 - step}.5E+00 |\n"
        for step in (1, 2, 3)
    ),
}


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True)).encode()


def in_tar(text, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        entry = tarfile.TarInfo("../logs/a.txt")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def in_zip(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/a.gz", gzip.compress(text.encode()))
    return buffer.getvalue()


VARIATIONS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text[:-1].encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-be"),
    "utf-16 with colours": lambda text: text.replace("\n", "\x1b[0m\n\x1b[1;32m").encode("utf-16-le"),
    "a stray byte": lambda text: (text + "██\n").encode() + b"\xe2\x96 cut\n",
    "latin-1": lambda text: (text + "terminé à 9 h\n").encode("latin-1"),
    "colours": lambda text: ("\x1b[1;32m" + text.replace("\n", "\x1b[0m\n\x1b[38;2;1;2;3m")).encode(),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in members": lambda text: b"".join(
        gzip.compress(text[at : at + 37].encode()) for at in range(0, len(text), 37)
    ),
    "gzip padded": lambda text: gzip.compress(text.encode()) + bytes(512),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "xz padded": lambda text: lzma.compress(text.encode()) + bytes(512),
    "xz": lambda text: lzma.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "zstd in frames": lambda text: zstandard.compress(text[:50].encode()) + zstandard.compress(text[50:].encode()),
    "tar": in_tar,
    "tar.gz": lambda text: in_tar(text, "w:gz"),
    "zip": in_zip,
    "srun": prefixed(" 0: "),
    "mpirun": prefixed("[1,0]<stdout>:"),
    "Open MPI 5": prefixed("[prterun-node-123@1,0]<stdout>: "),
    "torchrun in srun": prefixed("0: [default0]:"),
    "ray": prefixed("\x1b[36m(Worker pid=12, ip=10.0.0.1)\x1b[0m "),
    "docker": prefixed("2026-01-05T10:00:00.123456789Z "),
    "kubectl": prefixed("[pod/train-0/main] 2026-01-05T10:00:00+01:00 "),
    "ts": prefixed("[2026-01-05 10:00:00] "),
    "pdsh": prefixed("node-1: "),
}


def rows(path, view):
    workspace = parsers.load(path)
    assert workspace.table("overview.problems").to_dict("records") == []
    # A collector's time stamp is a fact that the clean log lacks.
    varying = ["run", "time_s"] if view.startswith("training") else ["run"]
    return workspace.table(view).drop(columns=varying)


@pytest.mark.parametrize("view", LOGS)
@pytest.mark.parametrize("variation", VARIATIONS)
def test_same_rows(write, view, variation):
    clean = rows(write(LOGS[view], "clean.txt"), view)
    assert len(clean) >= 2
    pd.testing.assert_frame_equal(rows(write(VARIATIONS[variation](LOGS[view]), "é [v 1].json"), view), clean)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1"])
def test_a_name_keeps_its_accents(write, encoding):
    path = write((scale_line("tête.ffn", 20) * 3).encode(encoding))
    assert parsers.load(path).table("scales.layers")["layer"].tolist() == ["tête.ffn"]


def test_valid_utf_8_is_never_taken_for_latin_1(write):
    path = write(scale_log() + "nvfp4\tdynamic\t| `fan` | `ERR!`, 38 °C |\n")
    assert parsers.load(path).table("overview.problems")["text"][0].endswith("38 °C |")


def test_a_progress_bar_cut_within_a_character_leaves_the_file_utf_8(write):
    path = write(" 10%|██".encode()[:-1] + b"\n" + scale_line("tête.ffn", 20).encode())
    assert parsers.load(path).table("scales.layers")["layer"].tolist() == ["tête.ffn"]


def test_names_that_differ_in_a_stray_byte_stay_apart(write):
    path = write(b"starting\n" * 10_000 + (scale_line("tête", 20) + scale_line("tâte", 20)).encode("latin-1"))
    assert set(parsers.load(path).table("scales.layers")["layer"]) == {"t\\xeate", "t\\xe2te"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "noise", ["\ud83d", "🚀" * 20_000, "+-" * 500, "\0" * 500], ids=["half a pair", "emoji", "rule", "NULs"]
)
def test_utf_16_is_read_whatever_else_it_holds(write, encoding, noise):
    path = write(f"{scale_log()}{noise}\n{scale_log()}".encode(encoding, errors="surrogatepass"))
    assert len(parsers.load(path).table("scales.records")) == 24


@pytest.mark.parametrize("shift", range(3))
def test_a_character_across_the_end_of_the_head_leaves_the_file_utf_8(write, shift):
    bar = " " * shift + "█" * 30_000 + "\n"
    path = write(bar + scale_line("tête.ffn", 20))
    assert parsers.load(path).table("scales.layers")["layer"].tolist() == ["tête.ffn"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_format_that_takes_the_whole_file_is_decoded_too(write, encoding):
    state = '{"log_history": [{"step": 1, "loss": 2.5}, {"step": 2, "loss": 2.25}]}'
    assert rows(write(state.encode(encoding)), "training.points")["value"].tolist() == [2.5, 2.25]


def test_a_binary_file_that_begins_like_utf_16_is_not_decoded(write):
    # A safetensors file begins with its header's length, which here reads as a byte order mark.
    header = b'{"w": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}}'.ljust(0xFEFF)
    path = write(len(header).to_bytes(8, "little") + header + bytes([3, 7]), "w.safetensors")
    assert parsers.load(path).table("tensors.stats")["max"].tolist() == [7]


def test_one_file_can_feed_every_kind(write):
    files = parsers.load(write("".join(LOGS.values()))).table("overview.files")
    assert dict(zip(files["kind"], files["records"], strict=True)) == {"scales": 12, "throughput": 5, "training": 3}


def test_a_first_record_after_megabytes_keeps_its_line_number(write):
    path = write("Compiling a kernel, which takes a while\n" * 200_000 + scale_log(), "job/out")
    assert parsers.load(path.parent).table("scales.records")["line"].iloc[0] == 200_001


def test_a_progress_bar_does_not_shift_line_numbers(write):
    path = write("start\n 10%|#\r 20%|##\r" + scale_log(1, 2))
    assert parsers.load(path).table("scales.records")["line"].tolist() == [2, 3]


def test_line_numbers_do_not_depend_on_how_a_pipe_delivers_the_bytes():
    splitter = Splitter()
    chunks = filter(None, map(splitter.feed, [b"\rbar 1\r", b"bar 2\rx", b"\ny\n"]))
    assert [line for chunk in chunks for line in chunk.lines][-2:] == [(1, "x"), (2, "y")]


def test_kind_overrides_detection(write):
    path = write("".join(LOGS.values()))
    assert parsers.load(path, kind="scales").table("overview.files")["kind"].tolist() == ["scales"]
