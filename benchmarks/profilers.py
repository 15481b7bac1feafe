"""Compares what memwhy and other memory profilers add to a workload's step time.

    python benchmarks/profilers.py build/bin/memwhy WORKLOAD.py ...

It needs memray and scalene in this Python, and heaptrack. See heaps.py for what a workload prints.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median


def step_time(prefix: list[str], workload: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([*prefix, workload], cwd=folder, capture_output=True, text=True)
    lines = [line for line in done.stdout.splitlines() if "step_seconds" in line]
    if not lines:
        sys.exit(f"{prefix} failed on {workload}:\n{done.stderr[-500:]}")
    return float(json.loads(lines[0])["step_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memwhy", type=Path)
    parser.add_argument("workloads", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = sys.executable
    prefixes = {
        "alone": [python],
        "alone again": [python],
        "memwhy": [str(options.memwhy.resolve()), "run", python],
        "memray": [python, "-m", "memray", "run", "--native", "--aggregate"],
        "scalene": [python, "-m", "scalene", "run"],
        "heaptrack": ["heaptrack", python],
    }
    print("| |", " | ".join(prefixes), "|\n" + "|---" * (len(prefixes) + 1) + "|")
    for workload in options.workloads:
        rounds = []
        for _ in range(options.rounds):
            order = random.sample(sorted(prefixes), len(prefixes))
            rounds.append({name: step_time(prefixes[name], workload.resolve()) for name in order})
        ratios = (median(times[name] / times["alone"] for times in rounds) for name in prefixes)
        print(
            "|", workload.stem, "|", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|", flush=True
        )


if __name__ == "__main__":
    main()
