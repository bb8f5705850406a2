"""NVLOG, from NVIDIA's DeepLearningExamples, and MLPerf v0.5, which has the same syntax."""

from parsers.training.readers.nvlog.reader import MlperfV05, Nvlog

__all__ = ["MlperfV05", "Nvlog"]
