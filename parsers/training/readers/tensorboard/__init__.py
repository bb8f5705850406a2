"""TensorBoard's event files."""

from parsers.training.readers.tensorboard.reader import EventFile

__all__ = ["EventFile"]
