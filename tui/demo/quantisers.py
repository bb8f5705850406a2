"""A ModelOpt summary with an outlier, and Transformer Engine's statistics with a layer that underflows at times."""

from pathlib import Path

import numpy as np

from tui.demo import LABEL

_LAYERS = 6
_PLANTED = 4


def write(folder: Path, random: np.random.Generator) -> None:
    (folder / "fp8").mkdir(exist_ok=True)
    (folder / "fp8/quant_summary.txt").write_text("\n".join([f"# {LABEL}", *_summary(random), ""]))
    (folder / "fp8/nvdlfw_inspect_globalrank-0.log").write_text("\n".join([f"# {LABEL}", *_statistics(random), ""]))


def _summary(random: np.random.Generator) -> list[str]:
    lines = []
    for layer in range(_LAYERS):
        for name in ("self_attn.o_proj", "mlp.up_proj", "mlp.down_proj"):
            amax = 310 if (layer, name) == (_PLANTED, "mlp.down_proj") else random.uniform(3, 9)
            quantiser = f"model.layers.{layer}.{name}.input_quantizer"
            lines.append(f"{quantiser:80} TensorQuantizer((4, 3) bit fake per-tensor amax={amax:.2e} quant)")
    return lines


def _statistics(random: np.random.Generator) -> list[str]:
    lines = []
    for iteration in range(0, 300, 10):
        for layer in range(_LAYERS):
            percent = random.uniform(0, 12 if layer == _PLANTED else 1)
            name = f"model.layers.{layer}.mlp.fc1_gradient_underflows%"
            lines.append(f"INFO - {name} \t iteration={iteration:06} \t value={percent:.4f}")
    return lines
