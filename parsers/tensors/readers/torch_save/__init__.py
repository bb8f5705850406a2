"""The files of `torch.save`, read without PyTorch."""

from parsers.tensors.readers.torch_save.containers import TorchLegacyReader, TorchZipReader

__all__ = ["TorchLegacyReader", "TorchZipReader"]
