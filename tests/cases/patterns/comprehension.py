"""A list that is still being built has no name yet."""

import time

import numpy as np


def predict():
    time.sleep(0.03)
    return np.ones(1 << 20, np.uint8)


def main():
    return len([predict() for _ in range(130)])


main()
