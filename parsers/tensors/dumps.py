"""Quantisation dumps: a tensor, what came back after quantising it, and the codes in between."""

import re

from parsers.tensors.layout import Contents, printable

ORIGINAL, RESTORED, CODES = PARTS = ("tensor", "RQtensor", "Qtensor")

_IN_FOLDER = re.compile(
    r"(?:(.*)/)?(?i:activation|weight)/(?:forward|backward)/[^/]+|((?:.*/)?visualize)/[^/]+/[^/]+/[^/]+"
)


def run_of(file: str) -> str:
    """The folder that holds `<aw>/<fb>/<layer>.pt`; any other file is a run of its own."""
    match = _IN_FOLDER.fullmatch(file)
    return (match[1] or match[2] or ".") if match else file


def labels_of(contents: Contents, stem: str) -> dict[str, str | None]:
    """The layer, aw and fb of a dump; empty for any other file."""
    keys = {name for name, _ in contents.entries} | contents.labels.keys()
    if ORIGINAL not in keys or not keys & {RESTORED, "layer_name"}:
        return {}
    layer, aw, fb = (printable(contents.labels.get(key) or "") for key in ("layer_name", "aw", "fb"))
    return {"layer": layer or stem, "aw": aw or None, "fb": fb or None}
