"""Times a workload's steps and prints its speed and memory as one JSON line."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

REST_SECONDS = 3


def mebibytes(pid: int, file: str, name: str) -> float:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0]) / 1024


def in_children(pid: int) -> float:
    """What they share with nobody, so that no page counts twice."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(mebibytes(int(child), "smaps_rollup", "Private_Dirty") for child in children)


def take_turns(step: Callable[[], object], answers: int) -> None:
    """For turns.py: it answers with its pid, and again after each step that it is asked for."""
    pid = str(os.getpid()).encode()
    os.write(answers, pid)
    for _ in sys.stdin:
        step()
        os.write(answers, pid)


def measure(step: Callable[[], object], steps: int) -> None:
    """The first step only warms up. A rest follows, so that an allocator can give memory back."""
    if "--turns" in sys.argv:
        return take_turns(step, int(sys.argv[-1]))
    pid = os.getpid()
    step()
    seconds, own, children = [], [], []
    for _ in range(steps - 1):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
        own.append(mebibytes(pid, "status", "VmRSS"))
        children.append(in_children(pid))
    time.sleep(REST_SECONDS)
    figures = {
        "step_seconds": statistics.median(seconds),
        "peak_mib": mebibytes(pid, "status", "VmHWM") + max(children),
        "between_steps_mib": statistics.median(own) + statistics.median(children),
        "at_rest_mib": mebibytes(pid, "status", "VmRSS") + in_children(pid),
    }
    print(json.dumps(figures))
