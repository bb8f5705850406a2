"""How well a matrix product's output divides into tiles, and those tiles among a GPU's SMs."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array

# The most efficient tile of cuBLAS, which may also choose smaller ones.
_TILE_HEIGHT = 128
_TILE_WIDTH = 256


def efficiencies(products: pd.DataFrame, sms: Array) -> tuple[Array, Array]:
    """How full each product's tiles are, and how full its waves of tiles keep the SMs. NaN where `sms` is."""
    b, m, n = (np.maximum(products[name].to_numpy(float), 1) for name in "bmn")
    # A linear layer, whose shape the log prints with `b=`, folds its batch into the rows of one product.
    is_linear = products["shape"].str.contains("b=", regex=False).to_numpy(bool)
    batches = np.where(is_linear, 1, b)
    rows = np.where(is_linear, b * m, m)

    tiles_upright = np.ceil(rows / _TILE_HEIGHT) * np.ceil(n / _TILE_WIDTH)
    tiles_turned = np.ceil(rows / _TILE_WIDTH) * np.ceil(n / _TILE_HEIGHT)
    tiles = batches * np.minimum(tiles_upright, tiles_turned)
    tile_efficiency = b * m * n / (tiles * (_TILE_HEIGHT * _TILE_WIDTH))

    waves = np.ceil(tiles / sms)
    wave_efficiency = tiles / (waves * sms)
    return np.where(np.isnan(sms), np.nan, tile_efficiency), wave_efficiency
