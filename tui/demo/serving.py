"""A vLLM sweep that saturates at 32 requests at once, and its server's log."""

import json
from pathlib import Path

import numpy as np

from tui.demo import LABEL

_BATCH = 32


def write(folder: Path, random: np.random.Generator) -> None:
    (folder / "serving").mkdir(exist_ok=True)
    results, lines = [], [f"# {LABEL}"]
    for minute, concurrency in enumerate((1, 4, 16, 32, 64)):
        running = min(concurrency, _BATCH)
        tpot_ms = round(11 + 0.4 * running + random.normal(0, 0.1), 2)
        ttft_ms = round(40 + 6 * running + 190 * (concurrency - running), 2)
        tokens_s = round(1000 * running / tpot_ms, 1)
        result = {
            "note": LABEL,
            "backend": "vllm",
            "model_id": "demo-8b",
            "request_rate": "inf",
            "max_concurrency": concurrency,
            "completed": 256,
            "failed": 0,
            "output_throughput": tokens_s,
            "median_ttft_ms": ttft_ms,
            "p99_ttft_ms": 1.5 * ttft_ms,
            "median_tpot_ms": tpot_ms,
            "p99_tpot_ms": round(1.1 * tpot_ms, 2),
        }
        results.append(json.dumps(result))
        lines += [
            f"INFO 03-04 10:{minute:02}:{second:02} Engine 000: Avg prompt throughput: {2 * tokens_s:.1f} tokens/s, "
            f"Avg generation throughput: {tokens_s:.1f} tokens/s, Running: {running} reqs, "
            f"Waiting: {concurrency - running} reqs, GPU KV cache usage: {1.9 * running:.1f}%"
            for second in range(0, 60, 10)
        ]
    (folder / "serving/sweep.jsonl").write_text("\n".join([*results, ""]))
    (folder / "serving/server.log").write_text("\n".join([*lines, ""]))
