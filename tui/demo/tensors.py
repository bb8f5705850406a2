"""Dumps of a model that is quantised to int8 per tensor. One layer's input has an outlier channel."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tui.demo import LABEL

OUTLIER_LAYER = "blocks.2.mlp.down"
OUTLIER_CHANNEL = 77

_LAYERS = [f"blocks.{block}.{part}" for block in range(3) for part in ("attn.out", "mlp.down")]
_SHAPE = (48, 256)
# The typical size of the values, by aw and fb.
_SPREADS = {("Activation", "forward"): 0.8, ("Activation", "backward"): 3e-4, ("Weight", "forward"): 0.02}
_LARGEST_INT8 = 127
_PICKLE_PROTOCOL = 2
_PICKLE_START = pickle.PROTO + bytes([_PICKLE_PROTOCOL])


def write(folder: Path, random: np.random.Generator) -> None:
    for (aw, fb), spread in _SPREADS.items():
        for layer in _LAYERS:
            degrees_of_freedom = random.integers(8, 30)
            values = random.standard_t(degrees_of_freedom, _SHAPE) * spread * random.lognormal(0, 0.3)
            if layer == OUTLIER_LAYER and aw == "Activation" and fb == "forward":
                usual = values.std()
                values[:, OUTLIER_CHANNEL] = random.normal(loc=150 * usual, scale=20 * usual, size=len(values))
            scale = np.abs(values).max() / _LARGEST_INT8
            codes = np.rint(values / scale)
            tensors = {"tensor": values, "RQtensor": codes * scale, "Qtensor": codes}
            labels = {"fb": fb, "aw": aw, "layer_name": layer, "note": LABEL}
            _save(folder / "visualize" / aw / fb / f"{layer}.pt", tensors, labels)


def _save(path: Path, tensors: dict[str, NDArray[np.float64]], labels: dict[str, str]) -> None:
    """Writes one dict of float32 tensors and texts, as `torch.save` would."""
    entries = [_plain(name) + _tensor(name, values.shape) for name, values in tensors.items()]
    entries += [_plain(key) + _plain(text) for key, text in labels.items()]
    pickled_dict = pickle.EMPTY_DICT + pickle.MARK + b"".join(entries) + pickle.SETITEMS
    members = {
        "data.pkl": _PICKLE_START + pickled_dict + pickle.STOP,
        **{f"data/{name}": values.astype("<f4").tobytes() for name, values in tensors.items()},
        "version": b"3\n",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"dump/{name}"), content)


def _tensor(key: str, shape: tuple[int, ...]) -> bytes:
    """The opcodes for a matrix whose values are in the storage with this key."""
    rows, columns = shape
    storage_id = _tuple(
        _plain("storage"), _global("torch", "FloatStorage"), _plain(key), _plain("cpu"), _plain(rows * columns)
    )
    arguments = _tuple(
        storage_id + pickle.BINPERSID,
        _plain(0),  # offset
        _plain(shape),
        _plain((columns, 1)),  # strides
        _plain(False),  # requires_grad
        _plain({}),  # backward hooks
    )
    return _global("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _plain(value: object) -> bytes:
    """The opcodes for one value, without the two that begin and end a pickle."""
    return pickle.dumps(value, _PICKLE_PROTOCOL).removeprefix(_PICKLE_START).removesuffix(pickle.STOP)
