"""For a file that no other reader knows: numbers that get their meaning from their names."""

from parsers.training.readers.last_resort.aligned_table import AlignedTable
from parsers.training.readers.last_resort.json_history import JsonHistory
from parsers.training.readers.last_resort.json_lines import JsonLines
from parsers.training.readers.last_resort.metrics_csv import MetricsCsv
from parsers.training.readers.last_resort.named_numbers import NamedNumbers

__all__ = ["AlignedTable", "JsonHistory", "JsonLines", "MetricsCsv", "NamedNumbers"]
