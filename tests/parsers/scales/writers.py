"""Writes quantised checkpoints."""

import json
import struct


def checkpoint(scalars, weights=()):
    """`weights` are the names and dtypes of tensors of one byte."""
    header, values = {}, b""
    tensors = [(name, "F32", [], struct.pack("<f", value)) for name, value in scalars.items()]
    for name, dtype, shape, data in [*tensors, *((name, dtype, [1, 1], b"8") for name, dtype in weights)]:
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(values), len(values) + len(data)]}
        values += data
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + values
