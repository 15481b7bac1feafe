"""Each request makes a thread pool and opens a file, and neither is ever closed."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

pools = []
for _ in range(130):
    pools.append(ThreadPoolExecutor(1))
    pools[-1].submit(int).result()
    os.open(os.devnull, os.O_RDONLY)
    time.sleep(0.03)
