"""Futures are kept after they are done, and each has its result."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def decode():
    return np.ones(1 << 20, np.uint8)


def main():
    with ThreadPoolExecutor(2) as pool:
        pending = []
        for _ in range(130):
            pending.append(pool.submit(decode))
            time.sleep(0.03)


main()
