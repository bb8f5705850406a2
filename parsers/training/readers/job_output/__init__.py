"""What any job prints around its records: how it died, when it paused, and where it began and ended."""

from parsers.training.readers.job_output.reader import JobOutput

__all__ = ["JobOutput"]
