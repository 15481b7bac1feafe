"""Ten threads that take turns to load 40 MiB of small arrays, keep a score, and drop them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from meter import measure

ARRAY_BYTES = 24 << 10
threads = [ThreadPoolExecutor(1) for _ in range(10)]
scores: list[object] = []


def load() -> None:
    arrays = []
    for index in range((40 << 20) // ARRAY_BYTES):
        arrays.append(np.ones(ARRAY_BYTES, np.uint8))
        if index % 200 == 0:
            scores.append(np.ones(150))
    scores.append(np.ones(150))


def step() -> None:
    for thread in threads:
        thread.submit(load).result()


measure(step, steps=12)
