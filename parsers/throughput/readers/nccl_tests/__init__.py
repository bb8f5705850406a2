"""nccl-tests and rccl-tests: any number of tests in a file, among NCCL's own debug output."""

from parsers.throughput.readers.nccl_tests.nccl_json import NcclJson
from parsers.throughput.readers.nccl_tests.rccl_results import RcclResults
from parsers.throughput.readers.nccl_tests.reader import NcclTests

__all__ = ["NcclJson", "NcclTests", "RcclResults"]
