"""Normalise blocks of sensor readings and skip the blocks that are out of range."""

import sys
import time
from contextlib import suppress

import numpy as np
from numba import njit


@njit
def check_peak(peak):
    if peak > 3.8:
        raise ValueError("reading out of range")


@njit
def normalise(block):
    scaled = (block - block.mean()) / block.std()
    check_peak(block.max())
    return scaled


for _ in range(1800):
    block = np.random.normal(size=12_000)
    if "--fixed" not in sys.argv or block.max() <= 3.8:
        with suppress(ValueError):
            print(normalise(block).min())
    time.sleep(0.005)
