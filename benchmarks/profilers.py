"""Compares what memwhy and other memory profilers add to a workload's step time.

    python benchmarks/profilers.py build/bin/memwhy WORKLOAD.py ...

It needs memray and scalene in this Python, and heaptrack. See heaps.py for what a workload prints.
scalene may not finish where torch is installed, so run workloads that need none without it.
"""

import argparse
import json
import operator
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

LONGEST_RUN = "75s"


def step_time(prefix: list[str], workload: Path) -> float | None:
    """None if the run crashed or took too long."""
    command = ["timeout", "--signal=KILL", LONGEST_RUN, *prefix, str(workload)]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    lines = [line for line in done.stdout.splitlines() if "step_seconds" in line]
    if not lines:
        print(f"{prefix} ended with {done.returncode} on {workload.name}", file=sys.stderr)
        return None
    return float(json.loads(lines[0])["step_seconds"])


def cells(prefixes: dict[str, list[str]], workload: Path, rounds: int) -> list[str]:
    times: dict[str, list[float]] = {name: [] for name in prefixes}
    for _ in range(rounds):
        for name in random.sample(sorted(times), len(times)):
            if seconds := step_time(prefixes[name], workload):
                times[name].append(seconds)
            else:
                del times[name]
    if "alone" not in times:
        sys.exit(f"{workload} does not run")
    return [
        f"{median(map(operator.truediv, times[name], times['alone'])):.2f}"
        if name in times
        else "did not finish"
        for name in prefixes
    ]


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
        row = cells(prefixes, workload.resolve(), options.rounds)
        print("|", workload.stem, "|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
