"""Dumps of a model that is quantised to int8 per tensor. One layer's input has an outlier channel."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tui.demo import LABEL

OUTLIER_LAYER, OUTLIER_CHANNEL = "blocks.2.mlp.down", 77
_SHAPE = (48, 256)
_SPREADS = {("Activation", "forward"): 0.8, ("Activation", "backward"): 3e-4, ("Weight", "forward"): 0.02}


def write(folder: Path, random: np.random.Generator) -> None:
    for (aw, fb), spread in _SPREADS.items():
        for layer in (f"blocks.{block}.{part}" for block in range(3) for part in ("attn.out", "mlp.down")):
            values = random.standard_t(random.integers(8, 30), _SHAPE) * spread * random.lognormal(0, 0.3)
            if (layer, aw, fb) == (OUTLIER_LAYER, "Activation", "forward"):
                values[:, OUTLIER_CHANNEL] = random.normal(150 * values.std(), 20 * values.std(), len(values))
            scale = np.abs(values).max() / 127
            codes = np.rint(values / scale)
            tensors = {"tensor": values, "RQtensor": codes * scale, "Qtensor": codes}
            labels = {"fb": fb, "aw": aw, "layer_name": layer, "note": LABEL}
            _save(folder / "visualize" / aw / fb / f"{layer}.pt", tensors, labels)


def _save(path: Path, tensors: dict[str, NDArray[np.float64]], labels: dict[str, str]) -> None:
    """As `torch.save` would, in float32."""
    entries = [_plain(name) + _tensor(name, values.shape) for name, values in tensors.items()]
    entries += [_plain(key) + _plain(text) for key, text in labels.items()]
    members = {
        "data.pkl": b"\x80\x02" + pickle.EMPTY_DICT + pickle.MARK + b"".join(entries) + pickle.SETITEMS + pickle.STOP,
        **{f"data/{name}": values.astype("<f4").tobytes() for name, values in tensors.items()},
        "version": b"3\n",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"dump/{name}"), content)


def _tensor(key: str, shape: tuple[int, ...]) -> bytes:
    rows, columns = shape
    storage = _tuple(_plain("storage"), b"ctorch\nFloatStorage\n", *map(_plain, (key, "cpu", rows * columns)))
    view = map(_plain, (0, shape, (columns, 1), False, {}))
    return b"ctorch._utils\n_rebuild_tensor_v2\n" + _tuple(storage + pickle.BINPERSID, *view) + pickle.REDUCE


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _plain(value: object) -> bytes:
    """The opcodes for one value, without the two that begin and end a pickle."""
    return pickle.dumps(value, protocol=2)[2:-1]
