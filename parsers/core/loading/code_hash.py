"""Tells one version of the parsers from another, so that nobody has to remember to raise a number."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_hash() -> str:
    digest = hashlib.sha256()
    for module in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(module.read_bytes())
    return digest.hexdigest()
