"""Megatron-LM and its forks."""

from parsers.training.readers.megatron.reader import Megatron

__all__ = ["Megatron"]
