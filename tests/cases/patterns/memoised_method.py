"""lru_cache on a method keeps every instance, as part of the key."""

import functools
import time

import numpy as np


class Scan:
    def __init__(self):
        self.voxels = np.ones(1 << 20, np.uint8)

    @functools.cache  # noqa: B019
    def mean(self):
        return float(self.voxels.mean())


for _ in range(130):
    Scan().mean()
    time.sleep(0.03)
