"""nccl-tests and rccl-tests: any number of tests in a file, among NCCL's own debug output."""

from parsers.throughput.readers.nccl_tests.reader import NcclTests
from parsers.throughput.readers.nccl_tests.result_files import NcclJson, RcclResults

__all__ = ["NcclJson", "NcclTests", "RcclResults"]
