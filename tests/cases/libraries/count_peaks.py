"""Count the loud samples in blocks of a signal with a compiled function."""

import sys

import numba
import numpy as np


@numba.njit
def count_mapped(block):
    loud = 0
    for level in map(int, block):
        loud += level > 2
    return loud


@numba.njit
def count_looped(block):
    loud = 0
    for sample in block:
        loud += int(sample) > 2
    return loud


def main():
    count_loud = count_looped if "--fixed" in sys.argv else count_mapped
    rng = np.random.default_rng(0)
    total = 0
    for _ in range(11_000):
        block = rng.normal(0, 8, size=(2000, 16)).mean(axis=1)
        total += count_loud(block)
    print(total)


main()
