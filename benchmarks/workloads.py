"""Large seeded inputs: `workloads.py KIND PATH [--scale FACTOR]`."""

import argparse
import io
import json
import pickle
import tarfile
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import ml_dtypes
import numpy as np
from isal import igzip

from tui.demo.trackers.encoding import event_file, scalar_event

OPERATORS = ("aten::linear", "aten::t", "aten::matmul", "aten::mm")
EVENT = """  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": 7,
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {id}, "correlation": {id}, "device": 0, "stream": 7, "Sequence number": {id},
      "Input Dims": [[4096, 4096], [4096, 4096], []], "Input type": ["float", "float", "Scalar"]
    }}
  }},
"""
BARE_EVENT = (
    '{{"ph":"X","cat":"{}","name":"{}","pid":0,"tid":7,"ts":{:.3f},"dur":{:.3f},'
    '"args":{{"device":0,"stream":7,"correlation":{id}}}}},\n'
)
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0"
KERNELS_A_STEP = 200
STEP_BYTES = 330_000


def scales(path, scale, random):
    """5 million records of 300 layers."""
    layers = np.array([f"blocks.{n // 10}.linear_layer.{n % 10}" for n in range(300)])
    levels = np.exp(random.normal(3, 0.8, len(layers)))
    with path.open("w") as file:
        for _ in range(round(scale * 5e6 / len(layers))):
            for layer, amax in zip(
                layers.tolist(), (levels * np.exp(random.normal(0, 0.2, 300))).tolist(), strict=True
            ):
                file.write(f"nvfp4\tdynamic\t{layer}\t{amax / 2688:f}\t{amax:f}\t(33440, 3072)\n")


def throughput(path, scale, random):
    """500,000 results of the cookbook's mm benchmark."""
    count = round(scale * 500_000)
    with path.open("w") as file:
        for sizes, tflops in zip(
            random.choice(range(64, 16384, 64), (count, 3)), random.uniform(200, 250, count), strict=True
        ):
            shape, seconds = "x".join(map(str, sizes)), sizes.prod() * 2 / tflops / 1e12
            print(f"Elapsed time for {shape}: {seconds:.3f}", file=file)
            print(f"Throughput (in TFLOP/s) for {shape}: {tflops:.3f}", "-" * 80, sep="\n", file=file)


def training(path, scale, random):
    """1 million NVLOG records."""
    with path.open("w") as file:
        for step in range(round(scale * 250_000)):
            values = {
                "train_iter_start": step,
                "train_iteration_loss": 2 + 8 / (1 + step / 400) + random.normal(0, 0.02),
                "train_iter_stop": step,
                "train_iter_items/sec": random.normal(9000, 100),
            }
            for place, (tag, value) in enumerate(values.items()):
                print(
                    f":::NVLOGv0.2.2 net {1.7e9 + step / 2 + place / 10:.9f} (train.py:100) {tag}: {value}", file=file
                )


def tensors(path, scale, random):
    """128 million bfloat16 values in a safetensors file."""
    slabs, slab = round(scale * 128), (256, 4096)
    entry = {"dtype": "BF16", "shape": [slabs * slab[0], slab[1]], "data_offsets": [0, slabs << 21]}
    header = json.dumps({"weight": entry}).encode().ljust(248)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _ in range(slabs):
            file.write(random.standard_normal(slab, np.float32).astype(ml_dtypes.bfloat16).tobytes())


def job(folder, ranks, megabytes, random, straggler=None):
    """Each rank computes, then all meet in an all-reduce. Most events are the CPU's, as in a real trace."""
    folder.mkdir(parents=True, exist_ok=True)
    phases = max(1, round(megabytes * 1e6 / STEP_BYTES)) * 10
    compute = random.normal(1000, 10, (ranks, phases)) * np.where(np.arange(ranks) == straggler, 1.3, 1)[:, None]
    ends = np.cumsum(compute.max(axis=0) + 100) + 1e6
    for rank in range(ranks):
        with igzip.open(folder / f"rank{rank}.pt.trace.json.gz", "wt", compresslevel=1) as file:
            file.write(f'{{"distributedInfo": {{"rank": {rank}, "world_size": {ranks}}}, "traceEvents": [\n')
            for phase, (start, end) in enumerate(zip([1e6, *ends], ends, strict=False)):
                file.writelines(_phase(phase, start, start + compute[rank, phase], end))
                if phase % 10 == 0:
                    name, length = f"ProfilerStep#{phase // 10}", ends[phase + 9] - start
                    file.write(EVENT.format("user_annotation", name, start, length, id=0))
            file.write('  {"ph": "M", "name": "process_name"}\n]}\n')


def _phase(phase, start, arrival, end, kernels=KERNELS_A_STEP // 10, operators=OPERATORS, event=EVENT):
    each = (arrival - start) / (kernels - 1)
    for n in range(kernels):
        at, id = start + n * each, phase * kernels + n + 1
        last = n == kernels - 1
        name = (
            "ncclDevKernel_AllReduce_Sum_f32_RING_LL" if last else f"void at::native::gemm_kernel<float, {n}>(Params)"
        )
        for operator in operators:
            yield event.format("cpu_op", operator, at + 1, 8, id=id)
        yield event.format("cuda_runtime", "cudaLaunchKernel", at + 2, 4, id=id)
        yield event.format("kernel", name, at, end - at if last else each, id=id)


def collectives(folder, scale, random, is_bare=True, ranks=1024, straggler=777):
    """Of each rank's 4,800 kernels, every fourth is an all-reduce. A bare trace has nothing else, and is not packed."""
    folder.mkdir()
    phases, phases_a_step = round(scale * 1200), 100
    slowness = np.where(np.arange(ranks) == straggler, 1.3, 1)
    compute = random.normal(900, 10, (ranks, phases)) * slowness[:, None]
    edges = (np.append(0, np.cumsum(compute.max(axis=0) + 100)) + 1e6).tolist()
    for rank in range(ranks):
        text = [f'{{"distributedInfo": {{"rank": {rank}, "world_size": {ranks}}}, "traceEvents": [\n']
        for phase, busy in enumerate(compute[rank].tolist()):
            start, end = edges[phase : phase + 2]
            times = (phase, start, start + busy, end)
            if is_bare:
                text += list(_phase(*times, kernels=4, operators=(), event=BARE_EVENT))[1::2]
            else:
                text += _phase(*times, kernels=4, operators=())
        for step, (start, end) in enumerate(pairwise(edges[::phases_a_step])):
            text.append(EVENT.format("user_annotation", f"ProfilerStep#{step}", start, end - start, id=0))
        trace = "".join([*text, '  {"ph": "M", "name": "process_name"}\n]}\n']).encode()
        if is_bare:
            (folder / f"rank{rank}.pt.trace.json").write_bytes(trace)
        else:
            (folder / f"rank{rank}.pt.trace.json.gz").write_bytes(igzip.compress(trace, 1))


def dumps(path, scale, random, ranks=1024, entries=2000, culprit=777):
    """Dumps of a job with groups of 8 and of 128, and 30 frames for each call. One rank stops early."""
    path.mkdir()
    frames = [{"name": f"f{n}", "filename": f"/job/model/part{n}.py", "line": n} for n in range(90)]
    stacks = [frames[:30], frames[30:60], frames[60:]]
    for rank in range(ranks):
        groups = {"0": range(ranks), f"{1 + rank // 8}": range(rank // 8 * 8, rank // 8 * 8 + 8)}
        groups[f"{1000 + rank % 8}"] = range(rank % 8, ranks, 8)
        names = [(name, description) for name, description in zip(groups, ("default_pg", "tp", "dp"), strict=True)]
        counts, calls = [0, 0, 0], []
        for number in range(entries + 1 - (rank == culprit)):
            group = 0 if number % 100 == 0 else 2 if number % 10 == 0 else 1
            counts[group] += 1
            calls.append(_entry(number, group, names[group], counts[group], stacks[group], number < entries))
        config = {name: {"name": name, "desc": "", "ranks": str(list(members))} for name, members in groups.items()}
        dump = {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": calls[-entries:]}
        (path / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(dump, protocol=2))


def _entry(number, pg_id, group, sequence, frames, is_done):
    return {
        "frames": list(frames),
        "record_id": number,
        "pg_id": pg_id,
        "process_group": (*group[:1], *group[1:]),
        "thread_name": "python",
        "thread_id": "140296922938432",
        "collective_seq_id": sequence,
        "p2p_seq_id": 0,
        "op_id": sequence,
        "profiling_name": "nccl:all_reduce",
        "time_created_ns": 1_700_000_000 * 10**9 + number * 10**7,
        "input_sizes": [[4096, 1 + number % 7]],
        "input_dtypes": ["BFloat16"],
        "output_sizes": [[4096, 1 + number % 7]],
        "output_dtypes": ["BFloat16"],
        "state": "completed" if is_done else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": 1_700_000_001 * 10**9 + number * 10**7 if is_done else None,
        "retired": is_done,
        "timeout_ms": 600_000,
        "is_p2p": False,
    }


def events(folder, scale, random):
    """A million TensorBoard scalars of 20 tags."""
    tags = ["train/loss", *(f"layer_{number}/grad_norm" for number in range(19))]
    steps = range(round(scale * 50_000))
    scalars = (scalar_event(1.7e9 + step, step, tag, random.normal(2, 0.05)) for step in steps for tag in tags)
    folder.mkdir(parents=True)
    (folder / "events.out.tfevents.1700000000.node").write_bytes(event_file(scalars))


def megatron_lines(steps, total, random):
    for step in range(1, steps + 1):
        stamp = datetime.fromtimestamp(1.77e9 + 2.25 * step, UTC)
        fields = {
            "consumed samples": f"{512 * step:12}",
            "elapsed time per iteration (ms)": f"{random.normal(2250, 6):.1f}",
            "throughput per GPU (TFLOP/s/GPU)": f"{random.normal(380, 1):.1f}",
            "learning rate": f"{1e-4 * (1 - step / 2 / total):E}",
            "global batch size": "  512",
            "lm loss": f"{random.normal(2.2 + 8 * step**-0.35, 0.01):E}",
            "loss scale": "1.0",
            "grad norm": f"{random.normal(0.8, 0.05):.3f}",
            "number of skipped iterations": "  0",
            "number of nan iterations": "  0",
        }
        cells = "".join(f" {name}: {value} |" for name, value in fields.items())
        yield f" [{stamp:%F %T.%f}] iteration {step:8}/{total:8} |{cells}\n"


def megatron(path, scale, random):
    """200,000 iterations."""
    steps = round(scale * 200_000)
    with path.open("w") as file:
        file.writelines(megatron_lines(steps, steps, random))


def trainer(path, scale, random):
    """200,000 entries, each between two drawings of the bar."""
    steps = round(scale * 200_000)
    with path.open("w", newline="") as file:
        for step in range(1, steps + 1):
            minutes, seconds = divmod(step, 60)
            clock = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
            bar = f"\r{step / steps:4.0%}|█████     | {step}/{steps} [{clock}<2:10:00,  1.00it/s]"
            loss, norm = random.normal([2.2 + 8 * step**-0.35, 0.8], 0.01).tolist()
            entry = {"loss": round(loss, 4), "grad_norm": norm, "learning_rate": 2e-5, "epoch": round(step / steps, 2)}
            file.write(f"{bar}\r{'':50}\r{entry}\n{bar}")
        file.write("\n")


def jobs(folder, scale, random):
    """2,000 short jobs, of which a tenth crash halfway."""
    stack = '  File "model.py", line 88, in forward\n    x = block(x)\n' * 25
    error = f"Traceback (most recent call last):\n{stack}torch.OutOfMemoryError: CUDA out of memory.\n"
    folder.mkdir(parents=True)
    for number in range(round(scale * 2000)):
        crashes = number % 10 == 9
        output = "".join(megatron_lines(20 if crashes else 40, 40, random))
        (folder / f"slurm-{500_000 + number}.out").write_text(output + error * crashes)


def clutter(folder, scale, random):
    """A data set of 5,000 small files, and one log."""
    labels = {
        "jsonl": '{"caption": "two dogs in the snow", "split": 1}\n' * 40,
        "csv": "frame,left,top\n" + "7,0.25,12\n" * 100,
        "txt": "3 0.41 0.62 0.10 0.25\n" * 5,
        "json": '{"file": "0001.jpg", "points": [[10, 20], [30, 40]]}',
    }
    suffixes = [*["jpg"] * 6, *labels]
    for number in range(round(scale * 5000)):
        suffix = suffixes[number % len(suffixes)]
        path = folder / f"part{number // 500}" / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(labels[suffix].encode() if suffix in labels else JPEG + random.bytes(2000))
    (folder / "slurm-1.out").write_text("".join(megatron_lines(40, 40, random)))


def tar(path, scale, random):
    """A shard of a data set, with 5,000 images."""
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for number in range(round(scale * 5000)):
            image = JPEG + random.bytes(500)
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(image)
            archive.addfile(member, io.BytesIO(image))


def checkpoint(path, scale, random):
    """The 5,000 small tensors of a mixture of experts."""
    count, size = round(scale * 5000), 1024
    entries = {
        f"layers.{n // 500}.experts.{n % 500}.weight": {
            "dtype": "F32",
            "shape": [16, 16],
            "data_offsets": [n * size, (n + 1) * size],
        }
        for n in range(count)
    }
    header = json.dumps(entries).encode()
    values = random.standard_normal(count * 256, np.float32)
    path.write_bytes(len(header).to_bytes(8, "little") + header + values.tobytes())


def bars(path, scale, random):
    """About 46 MB of a progress bar that is drawn for every step, with the Trainer's entry after each MB."""
    entries, steps_between = round(scale * 50), 13_000
    total = entries * steps_between
    with path.open("w", encoding="utf-8") as file:
        for step in range(1, total + 1):
            clock = f"{step // 36_000}:{step // 600 % 60:02d}:{step // 10 % 60:02d}"
            file.write(f"\r{step / total:4.0%}|█████     | {step}/{total} [{clock}<2:10:00, 10.00it/s]")
            if step % steps_between == 0:
                entry = {"loss": round(random.normal(2, 0.01), 4), "learning_rate": 5e-05, "epoch": step / total}
                file.write(f"\r{' ' * 60}\r{entry}\n")


WRITERS = {
    "megatron": megatron,
    "trainer": trainer,
    "jobs": jobs,
    "events": events,
    "dumps": dumps,
    "collectives": collectives,
    "launched-collectives": lambda path, scale, random: collectives(path, scale, random, is_bare=False),
    "clutter": clutter,
    "tar": tar,
    "checkpoint": checkpoint,
    "bars": bars,
    "scales": scales,
    "kernels": lambda path, scale, random: job(path, 8, 100 * scale, random),
    "throughput": throughput,
    "training": training,
    "tensors": tensors,
    "one-trace": lambda path, scale, random: job(path, 1, 2000 * scale, random),
    "many-ranks": lambda path, scale, random: job(path, 1024, scale, random, straggler=777),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=WRITERS)
    parser.add_argument("path", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    asked = parser.parse_args()
    WRITERS[asked.kind](asked.path, asked.scale, np.random.default_rng(1))
