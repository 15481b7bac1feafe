"""Builds a heap of some shape, and then notes the longest gap between its wake-ups.

    many_objects.py SHAPE MILLIONS

For each line on standard input, it prints the longest gap in seconds since the last.
"""

import ctypes
import gc
import random
import sys
import threading
import time
from typing import Any


class Row:
    def __init__(self, number: int) -> None:
        self.name = f"row {number}"
        self.tags: list[str] = []
        self.other: Row | None = None


def build(shape: str, objects: int) -> Any:
    rows = [Row(number) for number in range(objects // 3)]
    if shape == "shuffled":
        random.seed(0)
        random.shuffle(rows)
    if shape == "linked":
        random.seed(0)
        for row in rows:
            row.other = random.choice(rows)
    return (rows, {row.name: row for row in rows}) if shape == "indexed" else rows


longest = 0.0


def wake_often() -> None:
    global longest
    while True:
        before = time.perf_counter()
        time.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)


ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY, for Yama.
gc.disable()
heap = build(sys.argv[1], int(float(sys.argv[2]) * 1e6))
threading.Thread(target=wake_often, daemon=True).start()
for _ in sys.stdin:
    print(longest, flush=True)
    longest = 0.0
ctypes.CDLL(None)._exit(0)
