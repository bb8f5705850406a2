"""Tensor dumps and checkpoints: their distributions, and what quantising them loses."""
