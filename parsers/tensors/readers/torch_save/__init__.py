"""The files of `torch.save`, read without PyTorch."""

from parsers.tensors.readers.torch_save.containers import TorchLegacyReader, TorchZipReader
from parsers.tensors.readers.torch_save.distributed import DistributedIndexReader, DistributedShardReader

__all__ = ["DistributedIndexReader", "DistributedShardReader", "TorchLegacyReader", "TorchZipReader"]
