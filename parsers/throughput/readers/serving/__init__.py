"""vLLM's and SGLang's benchmarks and servers."""

from parsers.throughput.readers.serving.printed import PrintedResults
from parsers.throughput.readers.serving.saved import SavedResults
from parsers.throughput.readers.serving.server import ServerLog

__all__ = ["PrintedResults", "SavedResults", "ServerLog"]
