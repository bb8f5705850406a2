"""The static scales in an FP8, NVFP4 or INT8 safetensors file. The Tensors tab reports what is damaged in one."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

import msgspec
import numpy as np

from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.json_values import storable
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.sources.random_access import RandomAccessFile, open_random_access
from parsers.core.sources.stream import Stream
from parsers.scales.records import FP8, FP8_E5M2, INPUT, INT8, NVFP4, QUANTISERS, divisor_of

_LENGTH_BYTES = 8
_LONGEST_HEADER = 100 * MB
_LONGEST_NAME = 1000
_CONFIG = "hf_quant_config.json"
_FORMAT_OF_WEIGHT = {"F8_E4M3": FP8, "F8_E4M3FNUZ": "fp8_e4m3fnuz", "F8_E5M2": FP8_E5M2, "I8": INT8}
_FORMAT_OF_ALGORITHM = {"FP8": FP8, "NVFP4": NVFP4, "NVFP4_AWQ": NVFP4}
_ONLY_IN_NVFP4 = {"weight_scale_2", "weight_global_scale", "input_global_scale"}
_ROLES = {
    "input_scale": INPUT,
    "input_global_scale": INPUT,
    "weight_scale": "weight",
    "weight_scale_2": "weight",
    "weight_global_scale": "weight",
}
_SCALAR_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<f4"}


class _Entry(msgspec.Struct):
    dtype: str = ""
    shape: list[int] = []
    data_offsets: tuple[int, int] = (0, 0)


_Layer = dict[str, _Entry]  # by the last part of the tensor's name


class CheckpointScales(FileReader):
    format = "checkpoint scales"
    companion = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head[_LENGTH_BYTES - 1 :].startswith(b"\0{") and b'"data_offsets"' in head)

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        batch.standing = Standing.ROUTINE
        with open_random_access(stream) as file, RowBuffer(batch) as rows:
            length = int.from_bytes(file.at(0, _LENGTH_BYTES), "little")
            layers = _layers_in(file.at(_LENGTH_BYTES, min(length, _LONGEST_HEADER)))
            formats = {name: _format_of(layer) for name, layer in layers.items()}
            if not layers:
                return
            known = set(formats.values()) - {None}
            # A shard may hold a layer's scales without its weight.
            has_one_format = len(known) == 1
            usual = known.pop() if has_one_format else _configured_format(stream.source.path)
            for name, layer in layers.items():
                format = formats[name] or usual
                divisor = divisor_of(format or "")
                for role, scale in _scales_of(layer, file, _LENGTH_BYTES + length):
                    rows.add(
                        QUANTISERS,
                        layer=storable(name, _LONGEST_NAME),
                        role=role,
                        format=format,
                        enabled=True,
                        amax=scale * divisor if divisor else None,
                        has_amax=bool(divisor),
                        scale=scale,
                    )
                    batch.records += 1
                    if not formats[name] and not has_one_format:
                        batch.rests_on_other_files = True


def _layers_in(header: bytes) -> dict[str, _Layer]:
    """Those that have a scale."""
    layers: dict[str, _Layer] = defaultdict(dict)
    if b"_scale" in header:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            for name, entry in msgspec.json.decode(header, type=dict[str, _Entry]).items():
                layer, _, part = name.rpartition(".")
                layers[layer][part] = entry
    return {name: layer for name, layer in layers.items() if name and layer.keys() & _ROLES.keys()}


def _format_of(layer: _Layer) -> str | None:
    if layer.keys() & _ONLY_IN_NVFP4:
        return NVFP4
    return _FORMAT_OF_WEIGHT.get(layer["weight"].dtype) if "weight" in layer else None


def _configured_format(checkpoint: str) -> str | None:
    config = Path(checkpoint).with_name(_CONFIG)
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError, LookupError, TypeError):
        if config.is_file():
            return _FORMAT_OF_ALGORITHM.get(msgspec.json.decode(config.read_bytes())["quantization"]["quant_algo"])
    return None


def _scales_of(layer: _Layer, file: RandomAccessFile, values_start: int) -> Iterator[tuple[str, float]]:
    """Each role's scale. compressed-tensors' global scales are the reciprocals."""
    for part, role in _ROLES.items():
        value = _scalar(layer[part], file, values_start) if part in layer else None
        if value is None:
            continue
        if "global" in part:
            value = 1 / value if value else inf
        yield role, value


def _scalar(entry: _Entry, file: RandomAccessFile, values_start: int) -> float | None:
    dtype = _SCALAR_TYPES.get(entry.dtype)
    start, end = (values_start + offset for offset in entry.data_offsets)
    if not dtype or set(entry.shape) - {1} or not values_start <= start < end <= min(file.size, start + _LENGTH_BYTES):
        return None
    raw = file.at(start, end - start)
    if entry.dtype == "BF16":  # the upper half of a float32
        raw = b"\0\0" + raw
    return float(np.frombuffer(raw, dtype)[0]) if len(raw) == np.dtype(dtype).itemsize else None
