"""The PyTorch profiler's JSON traces, which its library Kineto writes."""

from parsers.kernels.readers.kineto.reader import KinetoTrace

__all__ = ["KinetoTrace"]
