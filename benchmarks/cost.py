"""Measures the processor time that goes on memwhy.

Wall-clock times on a shared machine vary by more than the cost itself, so this counts `perf`
samples instead: those in the probe, with their system calls, and in the recorder.

    python benchmarks/cost.py build/bin/memwhy job.py other_job.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

HERTZ = 2000
# The system calls with which the probe checks an address. Stacks cannot be unwound through them.
PROBE_CALLS = ("rt_sigprocmask", "process_vm_readv")


def owner_of(sample: str) -> str:
    command, *frames = sample.strip().splitlines()
    if command.startswith("memwhy"):
        return "recorder"
    in_user_space = [frame for frame in frames if "[kernel" not in frame]
    innermost = in_user_space[0] if in_user_space else ""
    if "libmemwhy_" in innermost or any(call in sample for call in PROBE_CALLS):
        return "probe"
    return "job"


def profile(memwhy: Path, job: Path) -> tuple[Counter[str], float]:
    with tempfile.TemporaryDirectory() as folder:
        record = f"perf record --quiet -o samples -g -e cpu-clock -F {HERTZ} --".split()
        run = [str(memwhy.resolve()), "run", "--", sys.executable, str(job.resolve())]
        start = time.monotonic()
        subprocess.run(record + run, cwd=folder, check=True, capture_output=True)
        seconds = time.monotonic() - start
        script = ["perf", "script", "-i", "samples", "--no-demangle", "--no-inline"]
        script += ["-F", "comm,ip,sym,dso"]
        samples = subprocess.run(script, cwd=folder, check=True, capture_output=True, text=True)
    owners = (owner_of(sample) for sample in samples.stdout.split("\n\n") if sample.strip())
    return Counter(owners), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memwhy", type=Path)
    parser.add_argument("jobs", type=Path, nargs="+")
    options = parser.parse_args()
    print("| | probe, of the job's time | recorder, of one core |\n|---|---|---|")
    for job in options.jobs:
        counts, seconds = profile(options.memwhy, job)
        probe, recorder = counts["probe"] / counts["job"], counts["recorder"] / HERTZ / seconds
        print(f"| {job.stem} | {probe:.1%} | {recorder:.1%} |", flush=True)


if __name__ == "__main__":
    main()
