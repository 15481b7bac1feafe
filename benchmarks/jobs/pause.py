"""A leaking job with a large heap, which prints the longest that it was held up.

    memwhy run benchmarks/jobs/pause.py MILLIONS_OF_OBJECTS [MODULE_TO_IMPORT ...]

Nothing refers to the leaked blocks, so each search goes on until it has seen everything or its
budget is spent.
"""

import ctypes
import gc
import importlib
import os
import sys
import time

for module in sys.argv[2:]:
    importlib.import_module(module)
gc.disable()
heap: list[list[int]] = [[] for _ in range(int(sys.argv[1]) * 1_000_000)]
libc = ctypes.CDLL(None)
text = b"x" * (1 << 17)
longest = 0.0
for _ in range(1200):
    start = time.perf_counter()
    libc.strdup(text)
    time.sleep(0.005)
    longest = max(longest, time.perf_counter() - start)
print(f"longest pause: {longest:.2f} s", flush=True)
os._exit(0)
