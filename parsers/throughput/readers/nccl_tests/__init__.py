"""nccl-tests and rccl-tests: any number of tests in a file, among NCCL's own debug output."""

from parsers.throughput.readers.nccl_tests.reader import NcclTests

__all__ = ["NcclTests"]
