"""itertools.cycle keeps a copy of every batch that it has yielded."""

import itertools
import time

import numpy as np


def load():
    while True:
        yield np.ones(1 << 20, np.uint8)


batches = itertools.cycle(load())
for _ in range(130):
    next(batches).sum()
    time.sleep(0.03)
