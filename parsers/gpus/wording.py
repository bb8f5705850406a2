"""How findings and charts name a GPU."""

from parsers.core.model.views import Row
from parsers.core.readers.pci import short_bus_id


def gpu_name(gpu: Row, device: str = "GPU") -> str:
    """`node02 GPU 9b:00`, `GPU 2`, or `GPU 2 (9b:00)`."""
    index, address = gpu.get("index"), short_bus_id(gpu["bus_id"] or "")
    which = address
    if index is not None:
        which = f"{index} ({address})" if address else str(index)
    return " ".join(filter(None, (gpu["host"], device, which)))


def subject_of(gpu: Row) -> str:
    return gpu["bus_id"] or ("" if gpu.get("index") is None else str(gpu["index"]))


def cursor_on(gpu: Row) -> dict[str, object]:
    """The values by which to find the GPU's rows within its run."""
    return {name: gpu[name] for name in ("host", "index", "bus_id") if gpu.get(name) is not None}
