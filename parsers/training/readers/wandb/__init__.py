"""Weights & Biases' run files."""

from parsers.training.readers.wandb.reader import RunFile

__all__ = ["RunFile"]
