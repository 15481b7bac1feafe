"""Healthy: a cache over a fixed set of keys fills ever more slowly."""

import random
import time

import numpy as np

random.seed(0)
cache = {}
for _ in range(500):
    key = random.randrange(100)
    if key not in cache:
        cache[key] = np.ones(1 << 20, np.uint8)
    time.sleep(0.01)
