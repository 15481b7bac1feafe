"""64 threads that normalise images of many sizes, whose results the main thread frees."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from meter import measure

random.seed(0)
pool = ThreadPoolExecutor(64)


def prepare(side: int) -> object:
    image = np.full((3, side, side), 7, np.uint8).astype(np.float32)
    return (image / 255 - 0.45) / 0.22


def step() -> None:
    for _ in range(4):
        list(pool.map(prepare, [random.randint(80, 600) for _ in range(256)]))


measure(step, steps=7)
