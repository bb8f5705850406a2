"""A diffusion model's scale log. One layer's input grows tenfold over the denoising steps."""

from pathlib import Path

import numpy as np

from tui.demo import LABEL, OPTIONS

STEPS = int(OPTIONS["steps"])
CFG_PASSES = int(OPTIONS["cfg_passes"])
IMAGES = 4
UNSTABLE_LAYER = "blocks.7.ffn.2"
_PARTS = ("self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "ffn.0", "ffn.2")
_NVFP4_DIVISOR = 2688


def write(folder: Path, random: np.random.Generator) -> None:
    layers = [f"blocks.{block}.{part}" for block in range(12) for part in _PARTS]
    typical = random.lognormal(2.8, 0.6, len(layers))
    spread = random.uniform(0.04, 0.2, len(layers))
    growth = np.array([_growth(layer) for layer in layers])
    lines = [f"# {LABEL}"]
    for call in range(IMAGES * STEPS * CFG_PASSES):
        step = call // CFG_PASSES % STEPS
        progress = step / STEPS
        amaxes = typical * np.exp(growth * progress) * random.lognormal(0, spread)
        lines += [
            f"nvfp4\tdynamic\t{layer}\t{amax / _NVFP4_DIVISOR:.6f}\t{amax:.6f}\t(33440, 3072)"
            for layer, amax in zip(layers, amaxes, strict=True)
        ]
    (folder / "input_scales.txt").write_text("\n".join(lines) + "\n")


def _growth(layer: str) -> float:
    """The natural logarithm of the factor by which a layer's input grows over the steps of one image."""
    if layer == UNSTABLE_LAYER:
        return 2.3
    if layer.endswith("ffn.2"):
        return 0.4
    return 0
