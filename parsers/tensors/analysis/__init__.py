"""Arithmetic on a tensor in its file, a tile at a time, so that memory does not depend on its size.

The readers use these modules too, so only `rereading` may import pandas.
"""
