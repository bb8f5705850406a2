"""Timing whole processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GPULENS = str(Path(sys.executable).with_name("gpulens"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    output: str


@dataclass(frozen=True)
class Bench:
    work: Path
    scripts: Path  # has workloads.py and baselines.py

    @property
    def environment(self):
        return os.environ | {"GPULENS_CACHE_DIR": str(self.work / "cache")}

    def workload(self, kind, scale=1, scripts=None):
        path = self.work / f"{(scripts or self.scripts).name}-{kind}-x{scale}"
        if not path.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".draft")
            writer = (scripts or self.scripts) / "workloads.py"
            subprocess.run([sys.executable, writer, kind, draft, "--scale", str(scale)], check=True)
            draft.rename(path)
            os.sync()  # or writing it out would compete with the first timings
        return path

    def empty_cache(self):
        shutil.rmtree(self.work / "cache", ignore_errors=True)

    def timed(self, *command):
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, env=self.environment)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, command)
            output.seek(0)
            return Timing(seconds, usage.ru_maxrss * 1024 / 1e6, output.read())

    def cold(self, *arguments):
        self.empty_cache()
        return self.timed(GPULENS, *arguments)
