"""Nsight Systems' SQLite exports, and its reports, which must be exported first."""

from parsers.kernels.readers.nsight.reader import NsightExport, NsightReport

__all__ = ["NsightExport", "NsightReport"]
