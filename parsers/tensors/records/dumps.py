"""Quantisation dumps: a tensor, what came back after quantising it, and the codes in between."""

import re

from parsers.tensors.records.contents import Contents, printable

# The names of a dump's tensors.
ORIGINAL = "tensor"
RESTORED = "RQtensor"
CODES = "Qtensor"
TENSOR_NAMES = (ORIGINAL, RESTORED, CODES)
QUANTISED_NAMES = (RESTORED, CODES)

# Dumps lie in `<run>/<aw>/<fb>/<layer>.pt`. Below a folder named `visualize`, aw and fb may be anything.
_WITH_USUAL_FOLDERS = re.compile(r"(?:(?P<run>.*)/)?(?i:activation|weight)/(?:forward|backward)/[^/]+")
_BELOW_VISUALIZE = re.compile(r"(?P<run>(?:.*/)?visualize)/[^/]+/[^/]+/[^/]+")


def run_of(file: str) -> str:
    """The folder that holds `<aw>/<fb>/<layer>.pt`; any other file is a run of its own."""
    match = _WITH_USUAL_FOLDERS.fullmatch(file) or _BELOW_VISUALIZE.fullmatch(file)
    if match is None:
        return file
    return match["run"] or "."


def labels_of(contents: Contents, stem: str) -> dict[str, str | None]:
    """The layer, aw and fb of a dump; empty for any other file."""
    keys = {name for name, _ in contents.entries} | contents.labels.keys()
    is_dump = ORIGINAL in keys and (RESTORED in keys or "layer_name" in keys)
    if not is_dump:
        return {}

    def label(key: str) -> str | None:
        return printable(contents.labels.get(key) or "") or None

    return {"layer": label("layer_name") or stem, "aw": label("aw"), "fb": label("fb")}
