"""Tensor dumps and checkpoints: their distributions, and what quantising them loses."""

from parsers.core.model.tabs import Tab

TAB = Tab("tensors", digit=3, has_companions=True)
