"""Runs a workload's steps, and prints its figures for benchmarks/heaps.py."""

import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def mebibytes(pid: int | str, file: str, name: str) -> float:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0]) / 1024


def in_children() -> float:
    """What they share with nobody, so that no page counts twice."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return sum(mebibytes(child, "smaps_rollup", "Private_Dirty") for child in children)


def run_steps(step: Callable[[], object], count: int) -> None:
    step()
    times, own, children = [], [], []
    for _ in range(count):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
        own.append(mebibytes("self", "status", "VmRSS"))
        children.append(in_children())
    time.sleep(3)
    figures = {
        "step_seconds": statistics.median(times),
        "peak_mib": mebibytes("self", "status", "VmHWM") + max(children),
        "between_steps_mib": statistics.median(own) + statistics.median(children),
        "at_rest_mib": mebibytes("self", "status", "VmRSS") + in_children(),
    }
    print(json.dumps(figures))
