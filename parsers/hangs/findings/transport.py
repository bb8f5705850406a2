"""`slow_transport`: NCCL uses sockets between hosts."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding, SourceLine
from parsers.core.words import counted, listed
from parsers.hangs.analysis.jobs import ranked_processes
from parsers.hangs.analysis.model import Job

_SOCKET = "Socket"


def slow_transport(job: Job) -> Iterator[Finding]:
    on_sockets = [
        process for process in ranked_processes(job.processes) or job.processes if process["network"] == _SOCKET
    ]
    hosts = sorted({process["host"] for process in on_sockets})
    if not on_sockets or not _spans_hosts(job):
        return
    if any(process["lacks_infiniband"] for process in on_sockets):
        reason = "It found no InfiniBand device: check ibstat, the container's /dev/infiniband, and NCCL_IB_HCA. "
        reason += "Other fabrics need their plugin, libnccl-net.so."
    else:
        reason = "Check NCCL_IB_DISABLE and NCCL_NET, and that the fabric's plugin is on the library path."
    message = (
        f"NCCL uses TCP sockets between hosts, on {counted(len(hosts), 'host')} ({listed(hosts)}), "
        f"which is many times slower than RDMA. {reason}"
    )
    evidence = SourceLine(on_sockets[0]["file"], on_sockets[0]["network_line"])
    title = "NCCL uses sockets between hosts"
    yield Finding("warning", job.run, "slow_transport", _SOCKET, message, evidence, title=title, likeness=_SOCKET)


def _spans_hosts(job: Job) -> bool:
    """A log may also hold separate launches, each on one host."""
    if nodes := [process["nodes"] for process in job.processes if process["nodes"]]:
        return bool(max(nodes) > 1)
    has_ranks = any(process["ranks"] for process in job.processes)
    together = ranked_processes(job.processes) if has_ranks else job.processes
    return len({process["host"] for process in together}) > 1
